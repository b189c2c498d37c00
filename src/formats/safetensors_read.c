#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/file_control.h"
#include "base/json_read.h"
#include "formats/safetensors_layout.h"
#include "formats/stored_float.h"

enum { CHUNK_BYTES = 1 << 14 };

/* ---- Element types ---- */

typedef struct stored_type {
    const char *name;
    int64_t bytes;
    float (*convert)(const unsigned char *bytes); /* NULL for a type that cannot be a weight */
} stored_type;

static const stored_type types[] = {
    {"F32", 4, from_f32}, {"F16", 2, from_f16}, {"BF16", 2, from_bf16}, {"F64", 8, from_f64},
    {"BOOL", 1, NULL},    {"U8", 1, NULL},      {"I8", 1, NULL},        {"U16", 2, NULL},
    {"I16", 2, NULL},     {"U32", 4, NULL},     {"I32", 4, NULL},       {"U64", 8, NULL},
    {"I64", 8, NULL},     {"F8_E4M3", 1, NULL}, {"F8_E5M2", 1, NULL},
};

static const stored_type *type_named(const char *name) {
    for (size_t i = 0; i < COUNT(types); i++)
        if (strcmp(types[i].name, name) == 0) return &types[i];
    return NULL;
}

/* ---- Bytes ---- */

static keel_status read_at(safetensors *file, int64_t offset, void *data, int64_t bytes,
                           keel_error *error) {
    return file_read_at(file->stream, file->path, offset, data, (size_t)bytes, error);
}

static keel_status fail_truncated(const safetensors *file, uint64_t wanted, keel_error *error) {
    return fail(error, KEEL_EINPUT,
                "%s is truncated: it has %" PRId64 " bytes, and needs at least %" PRIu64,
                file->path, file->size, wanted);
}

/* ---- The header ---- */

#define PICKLE_ADVICE                                                                              \
    "; if PyTorch saved it, save its state_dict again with safetensors.torch.save_file"

/* What users have in hand when they think that they have the weights. */
static const char *likely_mistake(const char *start) {
    static const struct {
        const char *start, *advice;
    } kinds[] = {
        {"PK\3\4", PICKLE_ADVICE},
        {"\x80\x02", PICKLE_ADVICE},
        {"version h", "; it is a pointer of Git LFS, and `git lfs pull` fetches the file"},
        {"<!", "; it looks like a web page about the file, so download it again"},
    };
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (memcmp(start, kinds[i].start, strlen(kinds[i].start)) == 0) return kinds[i].advice;
    return "";
}

static keel_status locate_data(safetensors *file, keel_error *error) {
    char start[LENGTH_BYTES + 1];
    if (file->size < (int64_t)sizeof start) return fail_truncated(file, sizeof start, error);
    TRY(read_at(file, 0, start, sizeof start, error));
    if (start[LENGTH_BYTES] != '{')
        return fail(error, KEEL_EINPUT, "%s is not a safetensors file%s", file->path,
                    likely_mistake(start));
    uint64_t length;
    memcpy(&length, start, sizeof length);
    if (length > SAFETENSORS_MAX_HEADER)
        return fail(error, KEEL_EINPUT,
                    "%s claims a header of %" PRIu64 " bytes, and the limit is %d", file->path,
                    length, SAFETENSORS_MAX_HEADER);
    file->data_start = LENGTH_BYTES + (int64_t)length;
    if (file->data_start <= file->size) return KEEL_OK;
    return fail_truncated(file, (uint64_t)file->data_start, error);
}

/* Returns what is wrong, or NULL. */
static const char *parse_shape(const json_t *dims, stored_tensor *tensor) {
    if (!json_is_array(dims)) return "has no shape";
    if (json_array_size(dims) > KEEL_MAX_RANK) return "has more dimensions than Keel supports";
    tensor->shape.rank = (int)json_array_size(dims);
    int64_t bytes = tensor->type->bytes;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        const json_t *dim = json_array_get(dims, (size_t)axis);
        int64_t size = json_integer_value(dim);
        if (!json_is_integer(dim) || size < 0 || (size > 0 && bytes > INT64_MAX / size))
            return "has an impossible shape";
        tensor->shape.dim[axis] = size;
        bytes *= size;
    }
    return bytes == tensor->end - tensor->begin ? NULL : "has offsets that do not fit its shape";
}

/* Returns what is wrong, or NULL. */
static const char *parse_tensor(json_t *entry, stored_tensor *tensor) {
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    json_int_t begin = 0, end = 0;
    /* Unpacking a list, unlike an object, allocates nothing. */
    if (!type ||
        unpack_json(json_object_get(entry, "data_offsets"), "[II!]", &begin, &end) != KEEL_OK)
        return "lacks a dtype or its two offsets";
    if (begin < 0 || end < begin) return "has impossible offsets";
    tensor->begin = begin;
    tensor->end = end;
    tensor->type = type_named(type);
    if (!tensor->type) return "has an unknown dtype";
    return parse_shape(json_object_get(entry, "shape"), tensor);
}

static bool is_metadata(json_t *metadata) {
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value)) return false;
    }
    return json_is_object(metadata) || json_is_null(metadata);
}

static keel_status parse_header(safetensors *file, const char *text, size_t length,
                                keel_error *error) {
    json_error_t problem;
    TRY(parse_json(text, length, JSON_REJECT_DUPLICATES, &file->header, &problem, error));
    if (!file->header)
        return fail(error, KEEL_EINPUT, "%s is damaged: its header is not valid JSON at byte %d",
                    file->path, LENGTH_BYTES + problem.position);
    file->tensors = ARENA_NEW(&file->memory, stored_tensor, json_object_size(file->header) + 1);
    if (!file->tensors) return fail_memory(error);
    const char *name;
    json_t *entry;
    json_object_foreach(file->header, name, entry) {
        const char *wrong = NULL;
        if (strcmp(name, METADATA_KEY) != 0) {
            stored_tensor *tensor = &file->tensors[file->count++];
            tensor->name = name;
            wrong = parse_tensor(entry, tensor);
        } else if (!is_metadata(entry)) {
            wrong = "holds something other than texts";
        }
        if (wrong) return fail(error, KEEL_EINPUT, "%s: %s %s", file->path, name, wrong);
    }
    return KEEL_OK;
}

static int compare_places(const void *a, const void *b) {
    const stored_tensor *x = a, *y = b;
    if (x->begin != y->begin) return x->begin < y->begin ? -1 : 1;
    return (x->end > y->end) - (x->end < y->end);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const stored_tensor *)a)->name, ((const stored_tensor *)b)->name);
}

/* The format wants every byte after the header in exactly one tensor. */
static keel_status check_tiling(safetensors *file, keel_error *error) {
    qsort(file->tensors, file->count, sizeof *file->tensors, compare_places);
    int64_t end = 0;
    for (size_t i = 0; i < file->count; i++) {
        const stored_tensor *tensor = &file->tensors[i];
        if (tensor->begin != end)
            return fail(error, KEEL_EINPUT, "%s: %s %s", file->path, tensor->name,
                        tensor->begin < end ? "overlaps another tensor" : "comes after a gap");
        end = tensor->end;
    }
    qsort(file->tensors, file->count, sizeof *file->tensors, compare_names);
    int64_t held = file->size - file->data_start;
    if (held < end) return fail_truncated(file, (uint64_t)file->data_start + (uint64_t)end, error);
    if (held == end) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is damaged: %" PRId64 " bytes follow its last tensor",
                file->path, held - end);
}

/* ---- The checksum ---- */

static keel_status hash_data(safetensors *file, XXH3_state_t *state, keel_error *error) {
    unsigned char chunk[CHUNK_BYTES];
    for (int64_t at = file->data_start; at < file->size; at += CHUNK_BYTES) {
        int64_t bytes = min_i64(CHUNK_BYTES, file->size - at);
        TRY(read_at(file, at, chunk, bytes, error));
        XXH3_64bits_update(state, chunk, (size_t)bytes);
    }
    return KEEL_OK;
}

/* `start` is the file up to its data, with a NUL after it. */
static keel_status verify_checksum(safetensors *file, char *start, keel_error *error) {
    const char *claimed = safetensors_metadata(file, CHECKSUM_KEY);
    if (!claimed) return KEEL_OK;
    char *lead = strstr(start + LENGTH_BYTES, CHECKSUM_LEAD);
    if (lead && strlen(claimed) == CHECKSUM_DIGITS)
        memset(lead + strlen(CHECKSUM_LEAD), '0', CHECKSUM_DIGITS);

    XXH3_state_t *state = XXH3_createState();
    if (!state) return fail_memory(error);
    XXH3_64bits_reset(state);
    XXH3_64bits_update(state, start, (size_t)file->data_start);
    keel_status status = hash_data(file, state, error);
    char actual[CHECKSUM_DIGITS + 1];
    (void)snprintf(actual, sizeof actual, "%016" PRIx64, (uint64_t)XXH3_64bits_digest(state));
    XXH3_freeState(state);
    TRY(status);

    file->checksummed = strcmp(actual, claimed) == 0;
    if (file->checksummed) return KEEL_OK;
    return fail(error, KEEL_EINPUT,
                "%s is damaged: its checksum is wrong (weights edited on purpose must leave "
                "\"" CHECKSUM_KEY "\" out of their metadata)",
                file->path);
}

/* ---- The file ---- */

static keel_status read_structure(safetensors *file, keel_error *error) {
    TRY(file_measure(file->stream, file->path, &file->size, error));
    TRY(locate_data(file, error));
    size_t bytes = (size_t)file->data_start;
    char *start = calloc(bytes + 1, 1);
    if (!start) return fail_memory(error);
    keel_status status = read_at(file, 0, start, file->data_start, error);
    if (status == KEEL_OK)
        status = parse_header(file, start + LENGTH_BYTES, bytes - LENGTH_BYTES, error);
    if (status == KEEL_OK) status = check_tiling(file, error);
    if (status == KEEL_OK) status = verify_checksum(file, start, error);
    free(start);
    return status;
}

keel_status safetensors_open(safetensors *file, const char *path, keel_error *error) {
    *file = (safetensors){0};
    file->path = arena_text(&file->memory, path);
    keel_status status = file->path ? file_open(path, &file->stream, error) : fail_memory(error);
    if (status == KEEL_OK) status = read_structure(file, error);
    if (status != KEEL_OK) safetensors_close(file);
    return status;
}

void safetensors_close(safetensors *file) {
    if (file->stream) (void)fclose(file->stream);
    json_decref(file->header);
    arena_free(&file->memory);
    *file = (safetensors){0};
}

const stored_tensor *safetensors_find(const safetensors *file, const char *name) {
    stored_tensor wanted = {.name = name};
    return bsearch(&wanted, file->tensors, file->count, sizeof wanted, compare_names);
}

const char *safetensors_metadata(const safetensors *file, const char *key) {
    return json_string_value(json_object_get(json_object_get(file->header, METADATA_KEY), key));
}

/* Names that start alike keep their order without that start. */
void safetensors_narrow(safetensors *file, const char *prefix) {
    size_t length = strlen(prefix), kept = 0;
    for (size_t i = 0; i < file->count; i++) {
        if (strncmp(file->tensors[i].name, prefix, length) != 0) continue;
        file->tensors[kept] = file->tensors[i];
        file->tensors[kept++].name += length;
    }
    file->count = kept;
}

keel_status safetensors_read(safetensors *file, const stored_tensor *tensor, float *values,
                             keel_error *error) {
    const stored_type *type = tensor->type;
    if (!type->convert)
        return fail(error, KEEL_EINPUT, "%s: %s is %s, and F32, F16, BF16 or F64 is wanted",
                    file->path, tensor->name, type->name);
    unsigned char chunk[CHUNK_BYTES];
    for (int64_t at = tensor->begin; at < tensor->end; at += CHUNK_BYTES) {
        int64_t bytes = min_i64(CHUNK_BYTES, tensor->end - at);
        TRY(read_at(file, file->data_start + at, chunk, bytes, error));
        for (int64_t i = 0; i < bytes; i += type->bytes) *values++ = type->convert(chunk + i);
    }
    return KEEL_OK;
}

keel_status safetensors_holds(safetensors *file, safetensors *part, bool *holds,
                              keel_error *error) {
    unsigned char wanted[CHUNK_BYTES], found[CHUNK_BYTES];
    *holds = true;
    for (size_t i = 0; *holds && i < part->count; i++) {
        const stored_tensor *t = &part->tensors[i];
        const stored_tensor *own = safetensors_find(file, t->name);
        int64_t size = t->end - t->begin;
        *holds = own && own->end - own->begin == size;
        for (int64_t at = 0; *holds && at < size; at += CHUNK_BYTES) {
            int64_t bytes = min_i64(CHUNK_BYTES, size - at);
            TRY(read_at(part, part->data_start + t->begin + at, wanted, bytes, error));
            TRY(read_at(file, file->data_start + own->begin + at, found, bytes, error));
            *holds = memcmp(wanted, found, (size_t)bytes) == 0;
        }
    }
    return KEEL_OK;
}
