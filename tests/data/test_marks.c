/* Targets follow the pixels. The photos show their own marks, so what the network is fed tells what
 * its targets must be, whatever the augmentation did. */
#include <math.h>

#include "boxes/matching.h"
#include "data/album.h"

enum { PHOTOS = 6, WIDTH = 32, HEIGHT = 24, AREA = WIDTH * HEIGHT, PRIORS = 6 * 8, STEPS = 20 };
enum { CLASSES = IMAGE_CHANNELS, BLOCK = 23, MOST_PIXELS = 100 * 100 };

/* The backdrop is then 0, and a full channel 1. */
static const image_preparation plain = {
    .size = {WIDTH, HEIGHT}, .crop_share = 0.5, .deviation = {1, 1, 1}};
static const image_augmentation lively = {.expand = 2,
                                          .area = {0.3, 1},
                                          .aspect = {0.5, 2},
                                          .overlap = {0.1, 0.9},
                                          .chance = {.expand = 0.5, .crop = 0.8, .flip = 0.5}};

static image_size size_of(uint32_t sample) {
    return (image_size){90 - 7 * (int)sample, 50 + 9 * (int)sample};
}

static const char *numbered(uint32_t sample, const char *suffix) {
    char name[20];
    (void)snprintf(name, sizeof name, "%u%s", sample, suffix);
    return scratch_path(name);
}

/* Blocks of each class, and of none. */
static int class_at(uint32_t sample, int x, int y) {
    return (x / BLOCK + 2 * (y / BLOCK) + (int)sample) % (CLASSES + 1);
}

/* A class is its channel. The last photo has no label at all. */
static int mask_class(uint32_t sample, int x, int y) {
    return sample == PHOTOS - 1 ? CLASSES : class_at(sample, x, y);
}

/* One box, of the class that is its channel. The last photo has none. */
static box object_of(uint32_t sample) {
    float shift = 3 * (float)sample;
    return sample == PHOTOS - 1 ? (box){0} : (box){4 + shift, 10, 30 + shift, 38 + shift};
}

static int box_class(uint32_t sample, int x, int y) {
    box pixel = {(float)x, (float)y, (float)x + 1, (float)y + 1};
    return box_overlap(pixel, object_of(sample)) > 0 ? (int)sample % CLASSES : CLASSES;
}

static void save_photo(uint32_t sample, int (*channel_at)(uint32_t, int, int)) {
    image picture;
    ASSERT_OK(image_create(size_of(sample), &picture, &last_error));
    for (int y = 0; y < picture.size.height; y++)
        for (int x = 0; x < picture.size.width; x++)
            if (channel_at(sample, x, y) < CLASSES)
                image_at(&picture, x, y)[channel_at(sample, x, y)] = UINT8_MAX;
    ASSERT_OK(png_save(&picture, numbered(sample, ".png"), &last_error));
    image_destroy(&picture);
}

static void save_mask(uint32_t sample, uint32_t of) {
    static const mask_value value_of[] = {3, 20, 300, USUAL_IGNORED};
    mask_value values[MOST_PIXELS];
    image_size size = size_of(sample);
    for (int i = 0; i < size.width * size.height; i++)
        values[i] = value_of[mask_class(of, i % size.width, i / size.width)];
    ASSERT_OK(png_save_mask(size, values, numbered(sample, "m.png"), &last_error));
}

static void save_xml(uint32_t sample) {
    box b = object_of(sample);
    FILE *file = fopen(numbered(sample, ".xml"), "w");
    (void)fprintf(file, "<annotation>");
    if (!box_is_empty(b))
        (void)fprintf(file,
                      "<object><name>c%u</name><bndbox><xmin>%d</xmin><ymin>%d</ymin><xmax>%d</"
                      "xmax><ymax>%d</ymax></bndbox></object>",
                      sample % CLASSES, (int)b.xmin, (int)b.ymin, (int)b.xmax, (int)b.ymax);
    (void)fprintf(file, "</annotation>");
    assert_int_equal(fclose(file), 0);
}

/* Validation has the same photos. */
static dataset *load_marked(data_task task) {
    strbuf lines = {0};
    for (uint32_t i = 0; i < PHOTOS; i++) {
        bool has_mask = task == DATA_TASK_SEGMENT;
        save_photo(i, has_mask ? mask_class : box_class);
        has_mask ? save_mask(i, i) : save_xml(i);
        strbuf_format(&lines, "%u.png %u%s\n", i, i, has_mask ? "m.png" : ".xml");
    }
    const char *list = scratch_text("list.txt", strbuf_text(&lines));
    strbuf_free(&lines);
    return must_load((data_options){.data = list, .val = list, .photo = &plain}, NULL);
}

static feed_plan plan_for(const dataset *d) {
    return (feed_plan){.data = d,
                       .sizes = {{PHOTOS, 2}, {PHOTOS, 2}},
                       .devices = 1,
                       .all_devices = 1,
                       .threads = 2,
                       .seed = 7,
                       .augmentation = lively};
}

typedef struct fed_batch {
    float features[PHOTOS][AREA][IMAGE_CHANNELS];
    int32_t targets[PHOTOS * AREA];
    float offsets[PHOTOS][PRIORS][BOX_OFFSETS], weights[PHOTOS][AREA];
} fed_batch;

static fed_batch fed;

static keel_status load_batch(feeder *f) {
    memset(&fed, 0xFF, sizeof fed);
    feed_arrays arrays = {(float *)fed.features, fed.targets, (float *)fed.offsets,
                          (float *)fed.weights};
    return feeder_load(f, 0, PHOTOS, arrays, &last_error);
}

/* ---- Masks ---- */

/* A pixel on an edge is a blend, and tells nothing. Returns whether this one told. */
static bool check_pixel(const float *colour, int32_t label, float weight,
                        const float *class_weights) {
    bool is_black = colour[0] + colour[1] + colour[2] == 0;
    if (is_black) assert_true(label == 0 && weight == 0);
    for (int c = 0; c < CLASSES; c++) {
        if (colour[c] < 1) continue;
        assert_true(label == c && weight == class_weights[c]);
        return true;
    }
    return false;
}

static void labels_follow_the_pixels(void **state) {
    (void)state;
    dataset *d = load_marked(DATA_TASK_SEGMENT);
    feed_plan plan = plan_for(d);
    plan.class_weights = (const float[]){0.5f, 2, 3};
    feeder *f = must_feed(&plan);
    int told = 0;
    for (int step = 0; step < STEPS; step++) {
        feeder_begin(f, FEED_TRAIN, step);
        ASSERT_OK(load_batch(f));
        for (int i = 0; i < PHOTOS; i++)
            for (int at = 0; at < AREA; at++)
                told += check_pixel(fed.features[i][at], fed.targets[i * AREA + at],
                                    fed.weights[i][at], plan.class_weights);
    }
    assert_true(told > STEPS * PHOTOS * AREA / 4);
    feeder_destroy(f);
    dataset_destroy(d);
}

static void scoring_gets_whole_masks(void **state) {
    (void)state;
    dataset *d = load_marked(DATA_TASK_SEGMENT);
    feed_plan plan = plan_for(d);
    feeder *f = must_feed(&plan);
    feeder_begin(f, FEED_VAL, 0);
    for (uint32_t i = 0; i < PHOTOS; i++) {
        sample_truth truth;
        ASSERT_OK(feeder_truth(f, i, &truth, &last_error));
        image_size size = size_of(i);
        assert_memory_equal(&truth.size, &size, sizeof size);
        for (int at = 0; at < size.width * size.height; at++) {
            int wanted = mask_class(i, at % size.width, at / size.width);
            assert_int_equal(truth.labels[at], wanted < CLASSES ? wanted : NO_LABEL);
        }
    }
    feeder_destroy(f);
    dataset_destroy(d);
}

static void a_mask_that_changes_is_named(void **state) {
    (void)state;
    dataset *d = load_marked(DATA_TASK_SEGMENT);
    save_mask(2, 3);
    feed_plan plan = plan_for(d);
    feeder *f = must_feed(&plan);
    feeder_begin(f, FEED_TRAIN, 0);
    ASSERT_FAILS(load_batch(f), KEEL_EINPUT, "2m.png has changed");
    feeder_begin(f, FEED_VAL, 0);
    ASSERT_FAILS(feeder_truth(f, 2, &(sample_truth){0}, &last_error), KEEL_EINPUT,
                 "2m.png has changed");
    feeder_destroy(f);
    dataset_destroy(d);
}

static void the_saved_rule_gives_the_same_data(void **state) {
    (void)state;
    dataset *d = load_marked(DATA_TASK_SEGMENT);
    data_options options = {.data = d->train.path, .val = d->train.path};
    dataset *again = must_load(options, &d->schema);
    assert_true(again->hash == d->hash && again->schema.photo->stretched);
    assert_int_equal(again->schema.masks.values[2], 300);
    assert_int_equal(again->schema.masks.ignored, USUAL_IGNORED);
    dataset_destroy(again);

    /* Starting weights keep their classes, though this data lacks them all. */
    options = (data_options){.data = scratch_text("few.txt", "5.png 5m.png\n"), .val = "none"};
    ASSERT_OK(dataset_load_for_weights(&options, &d->schema, &(reporter){0}, &again, &last_error));
    assert_int_equal(again->schema.class_count, CLASSES);
    dataset_destroy(again);

    json_t *json = schema_to_json(&d->schema);
    json_t *values = json_object_get(json_object_get(json, "masks"), "values");
    static const char *const wrong[] = {"3", "255", "none", "65536", "#12"};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        arena memory = {0};
        assert_int_equal(json_array_set_new(values, 1, json_string(wrong[i])), 0);
        ASSERT_FAILS(schema_from_json(&memory, json, &(data_schema){0}, &last_error), KEEL_EINPUT,
                     "masks");
        arena_free(&memory);
    }
    json_decref(json);
    dataset_destroy(d);
}

/* ---- Boxes ---- */

/* Around the pixels of a sample in which the channel is bright. */
static box bright_part(int sample, int channel) {
    box b = {1, 1, 0, 0};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            if (fed.features[sample][y * WIDTH + x][channel] > 0.5f)
                b = (box){fminf(b.xmin, (float)x / WIDTH), fminf(b.ymin, (float)y / HEIGHT),
                          fmaxf(b.xmax, (float)(x + 1) / WIDTH),
                          fmaxf(b.ymax, (float)(y + 1) / HEIGHT)};
    return b;
}

static void assert_within_a_pixel(box a, box b) {
    assert_true(fabsf(a.xmin - b.xmin) * WIDTH < 1 && fabsf(a.xmax - b.xmax) * WIDTH < 1);
    assert_true(fabsf(a.ymin - b.ymin) * HEIGHT < 1 && fabsf(a.ymax - b.ymax) * HEIGHT < 1);
}

/* As the SSD paper defines it. */
static box decode(box prior, const float *offsets) {
    float width = prior.xmax - prior.xmin, height = prior.ymax - prior.ymin;
    float x = prior.xmin + width * (0.5f + 0.1f * offsets[0]);
    float y = prior.ymin + height * (0.5f + 0.1f * offsets[1]);
    width *= expf(0.2f * offsets[2]) / 2;
    height *= expf(0.2f * offsets[3]) / 2;
    return (box){x - width, y - height, x + width, y + height};
}

static void check_boxes(feeder *f, const prior_set *priors, int index, uint32_t sample) {
    int label = (int)sample % CLASSES, matched = 0;
    box shown = bright_part(index, label);
    for (int p = 0; p < PRIORS; p++) {
        int32_t target = fed.targets[index * PRIORS + p];
        if (target == BACKGROUND) continue;
        matched++;
        assert_int_equal(target, label + 1);
        assert_within_a_pixel(decode(priors->boxes[p], fed.offsets[index][p]), shown);
    }
    sample_truth truth;
    ASSERT_OK(feeder_truth(f, index, &truth, &last_error));
    assert_int_equal(truth.box_count, sample < PHOTOS - 1);
    assert_int_equal(matched > 0, truth.box_count);
    if (truth.box_count > 0) assert_within_a_pixel(truth.boxes[0].box, shown);
}

static void matches_follow_the_pixels(void **state) {
    (void)state;
    dataset *d = load_marked(DATA_TASK_DETECT);
    arena memory = {0};
    prior_set priors;
    prior_map map = {.rows = 6, .columns = 8, .size_count = 1, .min_sizes = {12}};
    assert_true(priors_lay_out(&memory, &map, 1, WIDTH, HEIGHT, &priors));
    feed_plan plan = plan_for(d);
    plan.priors = &priors;
    feeder *f = must_feed(&plan);
    for (int step = 0; step < STEPS; step++) {
        feed_batch batch = feeder_begin(f, FEED_TRAIN, step);
        ASSERT_OK(load_batch(f));
        for (int i = 0; i < PHOTOS; i++) check_boxes(f, &priors, i, batch.samples[i]);
    }
    feeder_destroy(f);
    arena_free(&memory);
    dataset_destroy(d);
}

static void validation_sees_whole_photos(void **state) {
    (void)state;
    dataset *d = load_marked(DATA_TASK_DETECT);
    feed_plan plan = plan_for(d);
    feeder *f = must_feed(&plan);
    feeder_begin(f, FEED_VAL, 0);
    ASSERT_OK(load_batch(f));
    for (int i = 0; i < PHOTOS - 1; i++) {
        sample_truth truth;
        ASSERT_OK(feeder_truth(f, i, &truth, &last_error));
        assert_int_equal(truth.box_count, 1);
        assert_within_a_pixel(truth.boxes[0].box, bright_part(i, i % CLASSES));
    }
    feeder_destroy(f);
    dataset_destroy(d);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_follow_the_pixels),
        cmocka_unit_test(scoring_gets_whole_masks),
        cmocka_unit_test(a_mask_that_changes_is_named),
        cmocka_unit_test(the_saved_rule_gives_the_same_data),
        cmocka_unit_test(matches_follow_the_pixels),
        cmocka_unit_test(validation_sees_whole_photos),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
