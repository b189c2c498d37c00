/* However photos are asked for, they are those that reading each one by itself gives. */
#include <pthread.h>

#include "data/album.h"
#include "data/feeder.h"
#include "image/prepare.h"
#include "kernels/random.h"
#include "run/tree.h"

enum { PHOTOS = 29, SIDE = 4, FEATURES = SIDE * SIDE * IMAGE_CHANNELS, MOST_DEVICES = 5 };

static const image_preparation tiny = {
    .size = {SIDE, SIDE}, .crop_share = 1, .mean = {0.5f, 0.4f, 0.3f}, .deviation = {1, 2, 3}};
static const image_augmentation lively = {.area = {0.3, 1},
                                          .aspect = {0.75, 1.3},
                                          .brightness = 0.4,
                                          .chance = {.crop = 1, .flip = 0.5, .brightness = 1}};

static dataset *load_album(const char *folder, int count, const char *val) {
    data_options options = {.data = save_album(folder, count), .val = val, .photo = &tiny};
    return must_load(options, NULL);
}

static feed_plan plan_for(const dataset *d, feed_sizes sizes) {
    return (feed_plan){.data = d,
                       .sizes = {sizes, sizes},
                       .devices = 1,
                       .all_devices = 1,
                       .threads = 2,
                       .seed = 7,
                       .augmentation = lively};
}

static const char *path_of(const sample_set *set, uint32_t sample) {
    return photo_at(set->rows, set->members[sample])->path;
}

static void read_alone(const char *path, image_augmentation augmentation, sample_key key,
                       float features[FEATURES]) {
    image_file file;
    image_facts facts;
    uint8_t pixels[FEATURES];
    ASSERT_OK(image_file_read(path, &file, &last_error));
    ASSERT_OK(image_probe(&file, &facts, &last_error));
    ASSERT_OK(image_prepare(&file, &facts, &tiny, &augmentation, key, pixels, &last_error));
    image_file_release(&file);
    image_to_floats(pixels, &tiny, features);
}

/* One device's groups of a batch, loaded on a thread of its own. */
typedef struct device_part {
    feeder *feeder;
    int64_t samples, groups;
    share own;
    float (*features)[FEATURES];
    keel_status status;
    pthread_t thread;
} device_part;

static void *load_part(void *argument) {
    device_part *p = argument;
    for (int64_t g = p->own.first; p->status == KEEL_OK && g < p->own.end; g++) {
        share group = share_of(p->samples, p->groups, g, g + 1);
        p->status = feeder_load(p->feeder, group.first, share_size(group),
                                (feed_arrays){.features = p->features[group.first]}, NULL);
    }
    return NULL;
}

/* Returns the samples that the plan's devices took. */
static share load_as_executor(feeder *f, const feed_plan *plan, feed_pass pass, int64_t samples,
                              float (*features)[FEATURES]) {
    int64_t groups = ceil_div(samples, plan->sizes[pass].group);
    device_part parts[MOST_DEVICES];
    for (int i = 0; i < plan->devices; i++) {
        int device = plan->first_device + i;
        share own = share_of(groups, plan->all_devices, device, device + 1);
        parts[i] = (device_part){f, samples, groups, own, features, .status = KEEL_OK};
        assert_int_equal(pthread_create(&parts[i].thread, NULL, load_part, &parts[i]), 0);
    }
    for (int i = 0; i < plan->devices; i++)
        assert_int_equal(pthread_join(parts[i].thread, NULL), 0);
    for (int i = 0; i < plan->devices; i++) assert_int_equal(parts[i].status, KEEL_OK);
    share own =
        share_of(groups, plan->all_devices, plan->first_device, plan->first_device + plan->devices);
    return share_of(samples, groups, own.first, own.end);
}

static void check_features(const feed_plan *plan, feed_pass pass, int64_t step, share range,
                           float (*features)[FEATURES]) {
    const sample_set *set = pass == FEED_TRAIN ? &plan->data->train : &plan->data->val;
    int64_t batch = plan->sizes[pass].batch, steps = ceil_div((int64_t)set->count, batch);
    uint64_t epoch = (uint64_t)(step / steps);
    uint32_t order[PHOTOS];
    for (uint32_t i = 0; i < PHOTOS; i++) order[i] = i;
    if (pass == FEED_TRAIN)
        random_permutation(random_stream_for(plan->seed, "shuffle"), epoch, order, set->count);
    for (int64_t i = range.first; i < range.end; i++) {
        uint32_t sample = order[step % steps * batch + i];
        float wanted[FEATURES];
        read_alone(path_of(set, sample), pass == FEED_TRAIN ? lively : (image_augmentation){0},
                   (sample_key){plan->seed, epoch, sample}, wanted);
        assert_memory_equal(features[i], wanted, sizeof wanted);
    }
}

static void check_step(feeder *f, const feed_plan *plan, feed_pass pass, int64_t step) {
    float features[PHOTOS][FEATURES];
    feed_batch batch = feeder_begin(f, pass, step);
    assert_in_range(batch.count, 1, plan->sizes[pass].batch);
    check_features(plan, pass, step, load_as_executor(f, plan, pass, batch.count, features),
                   features);
}

static int64_t from_1_to(int64_t most, uint64_t *state) {
    return 1 + (int64_t)(next_bits(state) % (uint64_t)most);
}

static feed_plan draw_plan(const dataset *d, uint64_t *state) {
    feed_sizes sizes = {.batch = from_1_to(PHOTOS, state)};
    sizes.group = from_1_to(6, state);
    feed_plan plan = plan_for(d, sizes);
    plan.all_devices = (int)from_1_to(MOST_DEVICES, state);
    plan.devices = (int)from_1_to(plan.all_devices, state);
    plan.first_device = (int)from_1_to(plan.all_devices - plan.devices + 1, state) - 1;
    plan.threads = (int)from_1_to(4, state);
    return plan;
}

static void any_team_gets_its_samples_through_epochs_and_validations(void **unused) {
    (void)unused;
    dataset *d = load_album("teams", PHOTOS, "0.25");
    for (uint64_t trial = 0, state = 1; trial < 40; trial++) {
        feed_plan plan = draw_plan(d, &state);
        int64_t batch = plan.sizes[FEED_TRAIN].batch;
        int64_t steps = ceil_div((int64_t)d->train.count, batch);
        feeder *f = must_feed(&plan);
        for (int64_t step = from_1_to(steps, &state) - 1; step < 3 * steps; step++) {
            check_step(f, &plan, FEED_TRAIN, step);
            for (int64_t v = 0; (step + 1) % steps == 0 && v * batch < (int64_t)d->val.count; v++)
                check_step(f, &plan, FEED_VAL, v);
        }
        feeder_destroy(f);
    }
    dataset_destroy(d);
}

/* As the search for a fault asks. */
static void any_range_of_any_step_can_be_loaded_again(void **unused) {
    (void)unused;
    dataset *d = load_album("jumps", PHOTOS, "none");
    for (uint64_t trial = 0, state = 2; trial < 30; trial++) {
        feed_plan plan = draw_plan(d, &state);
        feeder *f = must_feed(&plan);
        for (int jump = 0; jump < 8; jump++) {
            int64_t step = from_1_to(6, &state) - 1;
            feed_batch batch = feeder_begin(f, FEED_TRAIN, step);
            for (int64_t loads = from_1_to(3, &state) - 1; loads > 0; loads--) {
                share range = {.end = from_1_to(batch.count, &state)};
                range.first = from_1_to(range.end, &state) - 1;
                float features[PHOTOS][FEATURES];
                ASSERT_OK(feeder_load(f, range.first, share_size(range),
                                      (feed_arrays){.features = features[range.first]},
                                      &last_error));
                check_features(&plan, FEED_TRAIN, step, range, features);
            }
        }
        feeder_destroy(f);
    }
    dataset_destroy(d);
}

static void a_photo_that_changes_after_the_scan_is_named(void **unused) {
    (void)unused;
    dataset *d = load_album("changing", 4, "none");
    feed_plan plan = plan_for(d, (feed_sizes){4, 2});
    float features[4][FEATURES];
    const char *path = save_noise("changing/1/03.png", (image_size){12, 11}, 99);
    feeder *f = must_feed(&plan);
    feeder_begin(f, FEED_TRAIN, 0);
    ASSERT_FAILS(feeder_load(f, 0, 4, (feed_arrays){.features = features[0]}, &last_error),
                 KEEL_EINPUT, "changing/1/03.png has changed since the data was scanned");
    assert_int_equal(remove(path), 0);
    feeder_begin(f, FEED_TRAIN, 5);
    ASSERT_FAILS(feeder_load(f, 0, 4, (feed_arrays){.features = features[0]}, &last_error),
                 KEEL_EINPUT, "03.png: No such file or directory; it was there during the scan");
    feeder_destroy(f);
    dataset_destroy(d);
}

static void memory_follows_the_group_and_not_the_batch_or_the_data(void **unused) {
    (void)unused;
    dataset *few = load_album("few", 35, "none"), *many = load_album("many", 70, "none");
    feed_plan plan = plan_for(few, (feed_sizes){8, 8});
    uint64_t bytes = feeder_bytes(&plan);
    plan.sizes[FEED_TRAIN].batch = 512;
    assert_int_equal(feeder_bytes(&plan), bytes);
    plan.data = many;
    assert_in_range(feeder_bytes(&plan), bytes, bytes + 16 * few->train.count);
    plan.sizes[FEED_TRAIN].group = 16;
    assert_true(feeder_bytes(&plan) > bytes + (uint64_t)16 * FEATURES);
    dataset_destroy(few);
    dataset_destroy(many);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_team_gets_its_samples_through_epochs_and_validations),
        cmocka_unit_test(any_range_of_any_step_can_be_loaded_again),
        cmocka_unit_test(a_photo_that_changes_after_the_scan_is_named),
        cmocka_unit_test(memory_follows_the_group_and_not_the_batch_or_the_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
