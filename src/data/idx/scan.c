/* Reading an IDX file of images, with its labels, into raw samples. */
#include "data/idx/idx.h"
#include "data/loading/loading.h"
#include "data/table/cells.h"

static keel_status read_sample(scan *s, idx_file *images, idx_file *labels, keel_error *error) {
    sample_rows *rows = s->rows;
    uint8_t label;
    TRY(samples_reserve(rows, error));
    TRY(idx_read(images, sample_at(rows, rows->count), error));
    TRY(idx_read(labels, &label, error));
    uint32_t name = dictionary_add(&s->label_names, name_of_number(label).text);
    if (name == NO_ENTRY) return fail_memory(error);
    rows->targets[rows->count].class_index = (int32_t)name;
    rows->lines[rows->count++] = images->done;
    return KEEL_OK;
}

static keel_status read_samples(loader *l, scan *s, idx_file *images, byte_source *label_source,
                                keel_error *error) {
    idx_file labels;
    TRY(idx_open_labels(&labels, label_source, error));
    if (labels.count != images->count)
        return fail(error, KEEL_EINPUT, "%s has %u images, and %s has %u labels", s->rows->path,
                    images->count, source_path(label_source), labels.count);
    if (images->count == 0) return fail(error, KEEL_EINPUT, "%s has no images", s->rows->path);
    while (images->done < images->count) {
        TRY(read_sample(s, images, &labels, error));
        TRY(scan_progress(l, s, error));
    }
    TRY(idx_finish(images, error));
    return idx_finish(&labels, error);
}

keel_status scan_images(loader *l, byte_source *source, scan *s, keel_error *error) {
    TRY(refuse_table_options(l, s, "images", error));
    TRY(labels_read_classes(l, s, error));
    idx_file images;
    TRY(idx_open_images(&images, source, l->learning ? NULL : l->schema, error));
    l->schema->shape = images.shape;
    if (l->learning && l->prior && l->prior->channels &&
        l->prior->shape.dim[2] == images.shape.dim[2]) {
        l->schema->channels = l->prior->channels;
        l->inherits_inputs = true;
    }
    s->rows->row_bytes = images.item_bytes;
    const char *label_path;
    byte_source *label_source;
    TRY(idx_find_labels(l->memory, s->rows->path, &label_path, error));
    TRY(source_open(label_path, &label_source, error));
    keel_status status = read_samples(l, s, &images, label_source, error);
    source_close(label_source);
    return status;
}
