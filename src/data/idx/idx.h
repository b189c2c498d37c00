/* IDX, the format of MNIST: a file of images, and one of labels beside it. */
#ifndef KEEL_DATA_IDX_IDX_H
#define KEEL_DATA_IDX_IDX_H

#include "base/files.h"
#include "base/text_source.h"
#include "data/schema.h"
#include "data/sources.h"

typedef struct idx_file {
    byte_source *source;
    keel_shape shape; /* of one item: [H, W, C], or rank 0 for a label */
    size_t item_bytes;
    uint32_t count, done;
} idx_file;

bool idx_recognise(const byte_source *source);
/* `known` is the schema that the images must fit, or NULL. The source must outlive the file. */
keel_status idx_open_images(idx_file *file, byte_source *source, const data_schema *known,
                            keel_error *error);
keel_status idx_open_labels(idx_file *file, byte_source *source, keel_error *error);
/* The next item; for done < count. */
keel_status idx_read(idx_file *file, uint8_t *item, keel_error *error);
/* After the last item: checks that the file ends, and with that its gzip checksum. */
keel_status idx_finish(idx_file *file, keel_error *error);

/* The files of images among a folder's names; none is no failure. */
keel_status idx_find_split(arena *a, const char *folder, const name_list *names, data_paths *paths,
                           keel_error *error);
keel_status idx_find_labels(arena *a, const char *images, const char **labels, keel_error *error);
/* Whether the file has a name like train-labels-idx1-ubyte. */
bool idx_is_named_labels(const char *path);

#endif
