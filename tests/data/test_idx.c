#include <math.h>
#include <stdio.h>

#include "base/files.h"
#include "data/stream.h"
#include "fixtures.h"

#define IMAGES_2X2(count) "\0\0\x08\3\0\0\0" count "\0\0\0\2\0\0\0\2"
#define LABELS(count) "\0\0\x08\1\0\0\0" count

static void make_folder(const char *name) {
    ASSERT_OK(folder_make(scratch_path(name), NULL, &last_error));
}

static void a_folder_brings_its_own_split(void **state) {
    (void)state;
    make_folder("set");
    const char *train =
        scratch_gzip("set/train-images-idx3-ubyte.gz", BYTES(IMAGES_2X2("\2") "\0\0\0\4\4\4\4\0"));
    scratch_file("set/train-labels-idx1-ubyte", BYTES(LABELS("\2") "\7\3"));
    const char *test =
        scratch_file("set/t10k-images.idx3-ubyte", BYTES(IMAGES_2X2("\1") "\0\2\4\10"));
    scratch_gzip("set/t10k-labels.idx1-ubyte.gz", BYTES(LABELS("\1") "\7"));
    static const float wanted[] = {-1, 0, 1, 3};

    dataset *d = must_load((data_options){.data = scratch_path("set")}, NULL), *other;
    assert_true(d->train.count == 2 && d->val.count == 1 && d->schema.shape.rank == 3);
    gathered got = gather_one(d, &d->val, 0);
    assert_memory_equal(got.features, wanted, sizeof wanted);
    assert_string_equal(d->schema.classes[got.target.class_index], "7");

    other = must_load((data_options){.data = train, .val = test}, &d->schema);
    assert_int_equal(other->hash, d->hash);
    dataset_destroy(other);
    other = must_load((data_options){.data = train}, NULL); /* a file brings no sibling */
    assert_int_equal(other->val.count, 0);
    dataset_destroy(other);
    ASSERT_OK(dataset_load_for_scoring(&(data_options){.data = scratch_path("set")}, &d->schema,
                                       &(reporter){0}, &other, &last_error));
    assert_string_equal(other->val.path, test);
    dataset_destroy(other);

    sample_stream *stream;
    stream_record record;
    float features[4];
    ASSERT_OK(stream_open(test, &d->schema, (table_spelling){0}, NULL, &(reporter){0}, &stream,
                          &last_error));
    ASSERT_OK(stream_next(stream, features, &record, &last_error));
    assert_true(record.line == 1 && !record.end && !record.problem);
    assert_memory_equal(features, wanted, sizeof wanted);
    ASSERT_OK(stream_next(stream, features, &record, &last_error));
    assert_true(record.end);
    stream_close(stream);

    const char *wrong[][2] = {{scratch_file("wide", BYTES("\0\0\x08\3\0\0\0\0\0\0\0\1\0\0\0\4")),
                               "images of [1,4,1], and the model takes [2,2,1]"},
                              {scratch_text("t.csv", "1,2,3,4\n"), "the model takes images"}};
    for (size_t i = 0; i < COUNT(wrong); i++)
        ASSERT_FAILS(stream_open(wrong[i][0], &d->schema, (table_spelling){0}, NULL, &(reporter){0},
                                 &stream, &last_error),
                     KEEL_EINPUT, wrong[i][1]);
    dataset_destroy(d);
}

/* 35 pixels are two vector blocks and a rest. */
static void each_channel_has_its_own_mean_and_scale(void **state) {
    (void)state;
    enum { PIXELS = 35, HEADER = 20 };
    scratch_file("c-labels", BYTES(LABELS("\2") "\0\1"));
    for (uint8_t channels = 1; channels <= 3; channels += 2) {
        uint8_t file[HEADER + 2 * PIXELS * 3] = {0, 0, 8, 4, 0, 0, 0, 2, 0, 0,
                                                 0, 5, 0, 0, 0, 7, 0, 0, 0, channels};
        uint8_t *pixels = file + HEADER;
        size_t values = (size_t)PIXELS * channels;
        double mean[3] = {0}, variance[3] = {0};
        for (size_t i = 0; i < 2 * values; i++)
            pixels[i] = (uint8_t)(i * i % (80 * (1 + i % channels)));
        for (size_t i = 0; i < 2 * values; i++) mean[i % channels] += pixels[i] / (2.0 * PIXELS);
        for (size_t i = 0; i < 2 * values; i++)
            variance[i % channels] += pow(pixels[i] - mean[i % channels], 2) / (2.0 * PIXELS);
        dataset *d =
            must_load((data_options){.data = scratch_file("c-images", file, HEADER + 2 * values),
                                     .val = "none"},
                      NULL);
        gathered got = gather_one(d, &d->train, 1);
        for (size_t i = 0; i < values; i++) {
            double wanted =
                (pixels[values + i] - mean[i % channels]) / sqrt(variance[i % channels]);
            assert_true(fabs(got.features[i] - wanted) < 1e-6);
        }
        dataset_destroy(d);
    }
}

static void broken_files_are_named(void **state) {
    (void)state;
    static const struct {
        const char *bytes;
        size_t count;
        const char *words;
    } cases[] = {
        {BYTES(IMAGES_2X2("\2") "12345"), "b-images is truncated: it holds 1 of its 2"},
        {BYTES(IMAGES_2X2("\2") "123456789"), "goes on after the 2 items"},
        {BYTES(IMAGES_2X2("\1") "1234"), "has 1 images, and"},
        {BYTES("\0\0\x08\3\0\0\0\2\0\0"), "truncated in its header"},
        {BYTES("\0\0\x08\3\0\0\0\2\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"), "from 1 to 16777216 values"},
        {BYTES("\0\0\x0D\3\0\0\0\2"), "only unsigned bytes"},
        {BYTES(LABELS("\2") "\0\1"), "holds labels"},
    };
    const char *labels = scratch_file("b-labels", BYTES(LABELS("\2") "\0\1"));
    dataset *d;
    data_options options = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        options.data = scratch_file("b-images", cases[i].bytes, cases[i].count);
        ASSERT_FAILS(dataset_load(&options, NULL, &(reporter){0}, &d, &last_error), KEEL_EINPUT,
                     cases[i].words);
    }
    scratch_file("b-images", BYTES(IMAGES_2X2("\2") "12345678"));
    assert_int_equal(remove(labels), 0);
    ASSERT_FAILS(dataset_load(&options, NULL, &(reporter){0}, &d, &last_error), KEEL_EINPUT,
                 "has no labels");
    options.label = "1";
    ASSERT_FAILS(dataset_load(&options, NULL, &(reporter){0}, &d, &last_error), KEEL_EINPUT,
                 "--label is for tables");
    make_folder("empty");
    options.data = scratch_path("empty");
    ASSERT_FAILS(dataset_load(&options, NULL, &(reporter){0}, &d, &last_error), KEEL_EINPUT,
                 "has no IDX files");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_brings_its_own_split),
        cmocka_unit_test(each_channel_has_its_own_mean_and_scale),
        cmocka_unit_test(broken_files_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
