#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/json_build.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/safetensors_layout.h"
#include "graph/shape.h"

/* The checksum opens the header, so that its digits can be written in last. */
#define HEADER_OPENING "{\"" METADATA_KEY "\":{" CHECKSUM_LEAD

typedef struct writer {
    const char *path;
    const safetensors_contents *contents;
    atomic_file file;
    XXH3_state_t *hash;
    strbuf header;
    float *values; /* room for the largest tensor */
} writer;

static int64_t tensor_bytes(const tensor_heading *tensor) {
    return shape_elements(tensor->shape) * (int64_t)sizeof(float);
}

/* NULL when memory runs out. */
static json_t *describe_tensor(const tensor_heading *tensor, int64_t begin) {
    json_t *dims = json_array();
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        dims = with_item(dims, json_integer(tensor->shape.dim[axis]));
    return json_pack("{s:s, s:o, s:[II]}", "dtype", "F32", "shape", dims, "data_offsets",
                     (json_int_t)begin, (json_int_t)begin + tensor_bytes(tensor));
}

/* Jansson keeps the order of insertion, which is what makes the header deterministic. */
static keel_status fill_header(const writer *w, json_t *header, keel_error *error) {
    const safetensors_contents *contents = w->contents;
    json_t *metadata = json_object_get(header, METADATA_KEY);
    for (size_t i = 0; i < contents->metadata_count; i++) {
        const metadata_entry *entry = &contents->metadata[i];
        if (json_object_set_new(metadata, entry->key, json_string(entry->value)) != 0)
            return fail_memory(error);
    }
    int64_t begin = 0;
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const tensor_heading *tensor = &contents->tensors[i];
        if (json_object_get(header, tensor->name) ||
            !text_is_utf8(tensor->name, strlen(tensor->name)))
            return fail(error, KEEL_EINPUT, "cannot write %s: the name %s is taken, or not UTF-8",
                        w->path, tensor->name);
        if (json_object_set_new(header, tensor->name, describe_tensor(tensor, begin)) != 0)
            return fail_memory(error);
        begin += tensor_bytes(tensor);
    }
    return KEEL_OK;
}

static keel_status prepare(writer *w, keel_error *error) {
    json_t *header = json_pack("{s:{s:s}}", METADATA_KEY, CHECKSUM_KEY, CHECKSUM_BLANK);
    keel_status status = header ? fill_header(w, header, error) : fail_memory(error);
    if (status == KEEL_OK) append_compact_json(&w->header, header);
    json_decref(header);
    TRY(status);

    int64_t largest = sizeof(float);
    for (size_t i = 0; i < w->contents->tensor_count; i++)
        largest = max_i64(largest, tensor_bytes(&w->contents->tensors[i]));
    w->values = malloc((size_t)largest);
    w->hash = XXH3_createState();
    if (w->header.failed || !w->values || !w->hash) return fail_memory(error);
    XXH3_64bits_reset(w->hash);
    if (w->header.length <= SAFETENSORS_MAX_HEADER) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "cannot write %s: its header would pass the limit of %d bytes",
                w->path, SAFETENSORS_MAX_HEADER);
}

static keel_status put(writer *w, const void *data, size_t bytes, keel_error *error) {
    XXH3_64bits_update(w->hash, data, bytes);
    return atomic_file_write(&w->file, data, bytes, error);
}

/* Blanks pad the header, so that a reader that maps the file finds the tensors aligned. */
static keel_status put_header(writer *w, keel_error *error) {
    size_t length = w->header.length;
    uint64_t padded = (uint64_t)round_up((int64_t)length, 8);
    TRY(put(w, &padded, sizeof padded, error));
    TRY(put(w, w->header.data, length, error));
    return put(w, "        ", padded - length, error);
}

static keel_status put_checksum(writer *w, keel_error *error) {
    char digits[CHECKSUM_DIGITS + 1];
    (void)snprintf(digits, sizeof digits, "%016" PRIx64, (uint64_t)XXH3_64bits_digest(w->hash));
    TRY(atomic_file_seek(&w->file, LENGTH_BYTES + sizeof HEADER_OPENING - 1, error));
    return atomic_file_write(&w->file, digits, CHECKSUM_DIGITS, error);
}

static keel_status put_all(writer *w, keel_error *error) {
    const safetensors_contents *contents = w->contents;
    TRY(put_header(w, error));
    for (size_t i = 0; i < contents->tensor_count; i++) {
        TRY(contents->fill(contents->context, i, w->values, error));
        TRY(put(w, w->values, (size_t)tensor_bytes(&contents->tensors[i]), error));
    }
    return put_checksum(w, error);
}

static keel_status write_file(writer *w, keel_error *error) {
    TRY(prepare(w, error));
    TRY(atomic_file_begin(&w->file, w->path, error));
    keel_status status = put_all(w, error);
    if (status == KEEL_OK) return atomic_file_commit(&w->file, error);
    atomic_file_abandon(&w->file);
    return status;
}

keel_status safetensors_write(const char *path, const safetensors_contents *contents,
                              keel_error *error) {
    writer w = {.path = path, .contents = contents};
    keel_status status = write_file(&w, error);
    XXH3_freeState(w.hash);
    free(w.values);
    strbuf_free(&w.header);
    return status;
}
