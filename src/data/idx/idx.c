#include "data/idx/idx.h"

#include <string.h>

#include "base/text.h"
#include "graph/shape.h"

enum { TYPE_U8 = 0x08, TYPE_LAST = 0x0E, MOST_DIMENSIONS = 4 };

bool idx_recognise(const byte_source *source) {
    size_t count;
    const uint8_t *head = source_head(source, &count);
    return count >= 4 && head[0] == 0 && head[1] == 0 && head[2] >= TYPE_U8 &&
           head[2] <= TYPE_LAST && head[3] >= 1;
}

static keel_status read_word(idx_file *file, uint32_t *word, keel_error *error) {
    uint8_t bytes[4];
    size_t got;
    TRY(source_read(file->source, bytes, sizeof bytes, &got, error));
    if (got < sizeof bytes)
        return fail(error, KEEL_EINPUT, "%s is truncated in its header", source_path(file->source));
    *word = 0;
    for (size_t i = 0; i < sizeof bytes; i++) *word = *word << 8 | bytes[i];
    return KEEL_OK;
}

/* Reads as far as the count of items. */
static keel_status open_file(idx_file *file, byte_source *source, uint32_t *dimensions,
                             keel_error *error) {
    *file = (idx_file){.source = source, .item_bytes = 1};
    const char *path = source_path(source);
    if (!idx_recognise(source)) return fail(error, KEEL_EINPUT, "%s is not an IDX file", path);
    uint32_t magic;
    TRY(read_word(file, &magic, error));
    *dimensions = magic & 0xFF;
    if (magic >> 8 != TYPE_U8)
        return fail(error, KEEL_EINPUT,
                    "%s holds IDX type 0x%02X, and only unsigned bytes (0x08) are supported", path,
                    magic >> 8);
    TRY(read_word(file, &file->count, error));
    if (file->count <= INT32_MAX) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s claims %u items, and the limit is %d", path, file->count,
                INT32_MAX);
}

keel_status idx_open_labels(idx_file *file, byte_source *source, keel_error *error) {
    uint32_t dimensions;
    TRY(open_file(file, source, &dimensions, error));
    if (dimensions == 1) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s has %u dimensions, and labels have 1", source_path(source),
                dimensions);
}

keel_status idx_open_images(idx_file *file, byte_source *source, const data_schema *known,
                            keel_error *error) {
    const char *path = source_path(source);
    uint32_t dimensions;
    TRY(open_file(file, source, &dimensions, error));
    if (dimensions == 1)
        return fail(error, KEEL_EINPUT, "%s holds labels; name the file of images", path);
    if (dimensions < 3 || dimensions > MOST_DIMENSIONS)
        return fail(error, KEEL_EINPUT, "%s has %u dimensions, and images have 3 or 4", path,
                    dimensions);
    file->shape = KEEL_SHAPE(1, 1, 1);
    for (uint32_t i = 0; i + 1 < dimensions; i++) {
        uint32_t size;
        TRY(read_word(file, &size, error));
        file->shape.dim[i] = size;
        file->item_bytes *= size;
        if (size == 0 || file->item_bytes > DATA_MAX_FEATURES)
            return fail(error, KEEL_EINPUT, "%s: an image must have from 1 to %d values", path,
                        DATA_MAX_FEATURES);
    }
    if (known && !known->channels)
        return fail(error, KEEL_EINPUT, "%s holds images, and the model takes %s", path,
                    schema_input_kind(known));
    if (!known || shape_equal(file->shape, known->shape)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s holds images of %s, and the model takes %s", path,
                show_shape(file->shape).text, show_shape(known->shape).text);
}

keel_status idx_read(idx_file *file, uint8_t *item, keel_error *error) {
    size_t got;
    TRY(source_read(file->source, item, file->item_bytes, &got, error));
    if (got < file->item_bytes)
        return fail(error, KEEL_EINPUT, "%s is truncated: it holds %u of its %u items",
                    source_path(file->source), file->done, file->count);
    file->done++;
    return KEEL_OK;
}

keel_status idx_finish(idx_file *file, keel_error *error) {
    uint8_t byte;
    size_t got;
    TRY(source_read(file->source, &byte, 1, &got, error));
    if (got == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s goes on after the %u items that its header counts",
                source_path(file->source), file->count);
}

/* ---- Names ---- */

static size_t length_unpacked(const char *name) {
    size_t length = strlen(name);
    return length > 3 && strcmp(name + length - 3, ".gz") == 0 ? length - 3 : length;
}

/* Of a file and its gzipped copy, the first in the listing will do. */
static keel_status choose_file(const char **chosen, const char *path, keel_error *error) {
    if (!*chosen) *chosen = path;
    size_t length = length_unpacked(path);
    if (length == length_unpacked(*chosen) && strncmp(path, *chosen, length) == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "both %s and %s could be meant; name the files, not the folder",
                show_text(*chosen).text, show_text(path).text);
}

keel_status idx_find_split(arena *a, const char *folder, const name_list *names, data_paths *paths,
                           keel_error *error) {
    *paths = (data_paths){0};
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i], *file = path_join(a, folder, name);
        if (!file) return fail_memory(error);
        if (!strstr(name, "images") || !strstr(name, "idx") || path_kind_of(file) != PATH_FILE)
            continue;
        if (strstr(name, "train"))
            TRY(choose_file(&paths->train, file, error));
        else if (strstr(name, "t10k") || strstr(name, "test"))
            TRY(choose_file(&paths->val, file, error));
    }
    return KEEL_OK;
}

keel_status idx_find_labels(arena *a, const char *images, const char **labels, keel_error *error) {
    char *plain = arena_format(a, "%.*s", (int)length_unpacked(images), images);
    if (!plain) return fail_memory(error);
    char *slash = strrchr(plain, '/'), *name = slash ? slash + 1 : plain;
    char *kind = strstr(name, "images"), *rank = strstr(name, "idx");
    if (!kind)
        return fail(error, KEEL_EINPUT,
                    "%s holds images, and their labels are found by a name like "
                    "train-images-idx3-ubyte, with \"labels\" for \"images\"",
                    images);
    for (const char *letter = "labels"; *letter; letter++) *kind++ = *letter;
    if (rank && (rank[3] == '3' || rank[3] == '4')) rank[3] = '1';
    *labels = path_kind_of(plain) == PATH_FILE ? plain : arena_format(a, "%s.gz", plain);
    if (!*labels) return fail_memory(error);
    if (path_kind_of(*labels) == PATH_FILE) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s has no labels: there is no %s, gzipped or not", images,
                plain);
}

bool idx_is_named_labels(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return strstr(name, "labels") && strstr(name, "idx1");
}
