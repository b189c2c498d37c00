#include "train/verbs/preview.h"

#include "base/paths.h"
#include "image/png_save.h"
#include "image/sheet.h"

enum { MOST_TILES = 32, MOST_PIXELS = 4 << 20 };

typedef struct preview {
    const task *task;
    task_setup setup;
    image_size tile;
    arena memory;
    feeder *feeder;
    image_sheet sheet;
} preview;

/* Undoes the scaling and the order of a pixel's channels. IDX images may be grey. */
static double shade_of(const data_schema *schema, const float *pixel, int colour) {
    const image_preparation *photo = schema->photo;
    if (photo) {
        int c = photo->order == CHANNELS_BGR ? IMAGE_CHANNELS - 1 - colour : colour;
        return ((double)pixel[c] * photo->deviation[c] + photo->mean[c]) * UINT8_MAX;
    }
    int c = schema->shape.dim[2] < IMAGE_CHANNELS ? 0 : colour;
    return pixel[c] * schema->channels[c].scale + schema->channels[c].mean;
}

static void paint(const preview *p, const float *features, uint8_t *pixels) {
    for (size_t i = 0; i < image_area(p->tile); i++, features += p->setup.schema->shape.dim[2])
        for (int colour = 0; colour < IMAGE_CHANNELS; colour++)
            *pixels++ = (uint8_t)(shade_of(p->setup.schema, features, colour) + 0.5);
}

/* Offsets mean nothing without priors, so a task that takes them shows the truth itself. */
static feed_arrays room_for_sample(preview *p) {
    const task_training *t = &p->task->training;
    feed_arrays fed = {.features = ARENA_NEW(&p->memory, float, schema_features(p->setup.schema))};
    if (t->takes_offsets) return fed;
    keel_shape shape = t->target_shape ? t->target_shape(&p->setup) : (keel_shape){0};
    size_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= (size_t)shape.dim[axis];
    fed.targets = arena_array(&p->memory, count, sizeof(int32_t));
    if (t->weights != WEIGHTS_NEVER) fed.weights = ARENA_NEW(&p->memory, float, count);
    return fed;
}

static keel_status fill_sheet(preview *p, keel_error *error) {
    feed_batch batch = feeder_begin(p->feeder, FEED_TRAIN, 0);
    feed_arrays fed = room_for_sample(p);
    image picture = {p->tile, ARENA_NEW(&p->memory, uint8_t, image_bytes(p->tile))};
    if (p->memory.failed) return fail_memory(error);
    TRY(sheet_create((int)batch.count, p->tile, &p->sheet, error));
    for (int i = 0; i < batch.count; i++) {
        sample_truth truth;
        TRY(feeder_load(p->feeder, i, 1, fed, error));
        TRY(feeder_truth(p->feeder, i, &truth, error));
        paint(p, fed.features, picture.pixels);
        const char *caption =
            p->task->show_truth ? p->task->show_truth(&p->setup, &truth, fed, &picture) : NULL;
        sheet_place(&p->sheet, i, picture.pixels, caption ? caption : "");
    }
    return KEEL_OK;
}

keel_status draw_preview(const job *j, const char *path, keel_error *error) {
    const data_schema *schema = &j->data->schema;
    if (!has_suffix(path, ".png"))
        return fail(error, KEEL_EINPUT, "--preview writes a PNG, so %s must end in .png", path);
    if (!schema->photo && !schema->channels)
        return fail(error, KEEL_EINPUT, "--preview draws images, and %s is a table",
                    j->data->train.path);
    preview p = {
        .task = task_for(schema), .setup = {.schema = schema}, .tile = schema_picture_size(schema)};
    int64_t tiles = min_i64(MOST_TILES, ceil_div(MOST_PIXELS, (int64_t)image_area(p.tile)));
    feed_plan plan = {.data = j->data,
                      .sizes[FEED_TRAIN] = {.batch = tiles, .group = 1},
                      .devices = 1,
                      .all_devices = 1,
                      .threads = (int)j->options->threads,
                      .seed = j->recipe.seed,
                      .augmentation = j->recipe.augmentation};
    keel_status status = feeder_create(&plan, j->report, &p.feeder, error);
    if (status == KEEL_OK) status = fill_sheet(&p, error);
    if (status == KEEL_OK) status = png_save(&p.sheet.page, path, error);
    if (status == KEEL_OK) report_notice(j->report, "drew the first training images in %s", path);
    image_destroy(&p.sheet.page);
    if (p.feeder) feeder_destroy(p.feeder);
    arena_free(&p.memory);
    return status;
}
