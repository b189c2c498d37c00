/* The values that the readers of boxes give, and their conduct on damaged files. */
#include "data/album.h"
#include "data/annotation/coco.h"
#include "data/annotation/voc.h"
#include "data/annotation/yolo.h"

/* The same two boxes, in a photo of 40 by 20. The second crosses the right edge. */
static const char xml[] =
    "<?xml version='1.0' encoding='GBK'?><annotation>"
    "<object><name>\xB9\xB7</name><bndbox><xmin>5</xmin><ymin>2.5</ymin><xmax>30</xmax>"
    "<ymax>15</ymax></bndbox></object>"
    "<object><difficult>1</difficult><name>cat</name><bndbox><ymax>10</ymax><xmax>50</xmax>"
    "<ymin>5</ymin><xmin>20</xmin></bndbox></object></annotation>";
static const char coco[] =
    "{\"annotations\": [{\"image_id\": 4, \"category_id\": 9, \"bbox\": [5, 2.5, 25, 12.5]},"
    "{\"image_id\": 4, \"category_id\": 2, \"bbox\": [20, 5, 30, 5], \"iscrowd\": 1, \"x\": [{}]}],"
    "\"categories\": [{\"id\": 9, \"name\": \"\\u72d7\"}, {\"id\": 2, \"name\": \"cat\"}],"
    "\"images\": [{\"id\": 4, \"file_name\": \"a.png\"}]}";
static const char labels[] = "1 0.4375 0.4375 0.625 0.625\n0 0.875 0.375 0.75 0.25\n";
static const char yaml[] = "train: .\nnc: 2\nnames: {0: cat, 1: \u72D7}\n";

static int write_files(void **state) {
    (void)state;
    save_noise("a.png", (image_size){40, 20}, 1);
    scratch_text("a.xml", xml);
    scratch_text("list", "a.png a.xml");
    scratch_text("coco.json", coco);
    scratch_text("a.txt", labels);
    scratch_text("data.yaml", yaml);
    return 0;
}

static const photo *first_photo(const sample_set *set) {
    return photo_at(set->rows, set->members[0]);
}

static void truths_are_shares_of_the_photo(void **state) {
    (void)state;
    static const struct {
        const char *data;
        bool has_difficult;
    } cases[] = {{"list", true}, {"coco.json", true}, {"data.yaml", false}};
    static const box wanted[] = {{0.125f, 0.125f, 0.75f, 0.75f}, {0.5f, 0.25f, 1, 0.5f}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        dataset *d =
            must_load((data_options){.data = scratch_path(cases[i].data), .val = "none"}, NULL);
        const photo *p = first_photo(&d->train);
        assert_int_equal(d->schema.task, DATA_TASK_DETECT);
        assert_int_equal(d->schema.class_count, 2);
        assert_int_equal(p->truth_count, 2);
        assert_memory_equal(&p->truths[0].box, &wanted[0], sizeof(box));
        assert_memory_equal(&p->truths[1].box, &wanted[1], sizeof(box));
        assert_string_equal(d->schema.classes[p->truths[0].label], "\u72D7");
        assert_string_equal(d->schema.classes[p->truths[1].label], "cat");
        assert_false(p->truths[0].difficult);
        assert_int_equal(p->truths[1].difficult, cases[i].has_difficult);
        dataset_destroy(d);
    }
}

static void a_schema_drops_the_classes_that_training_dropped(void **state) {
    (void)state;
    data_options options = {.data = scratch_path("list"), .val = "none"};
    options.classes = scratch_text("wanted", "cat");
    dataset *trained = must_load(options, NULL), *scored;
    options = (data_options){.data = scratch_path("coco.json")};
    ASSERT_OK(
        dataset_load_for_scoring(&options, &trained->schema, &(reporter){0}, &scored, &last_error));
    assert_int_equal(first_photo(&scored->val)->truth_count, 1);
    assert_int_equal(scored->val.class_counts[0], 1);
    dataset_destroy(scored);
    trained->schema.ignores_other_classes = false;
    ASSERT_FAILS(
        dataset_load_for_scoring(&options, &trained->schema, &(reporter){0}, &scored, &last_error),
        KEEL_EINPUT, "is not in the training data");
    dataset_destroy(trained);
}

static void a_detector_keeps_its_classes_while_they_suffice(void **state) {
    (void)state;
    data_options options = {.data = scratch_path("list"), .val = "none"};
    dataset *first = must_load(options, NULL);
    data_schema prior = first->schema;
    prior.classes = (const char *[]){"bird", "cat", "\u72D7"};
    for (prior.class_count = 2; prior.class_count <= 3; prior.class_count++) {
        dataset *d;
        ASSERT_OK(dataset_load_for_weights(&options, &prior, &(reporter){0}, &d, &last_error));
        assert_string_equal(d->schema.classes[0], prior.class_count == 3 ? "bird" : "cat");
        assert_string_equal(d->schema.classes[first_photo(&d->train)->truths[1].label], "cat");
        dataset_destroy(d);
    }
    dataset_destroy(first);
}

/* ---- Damage ---- */

typedef keel_status (*read_function)(annotation_set *set, const char *path, keel_error *error);

static keel_status read_coco(annotation_set *set, const char *path, keel_error *error) {
    byte_source *source;
    TRY(source_open(path, &source, error));
    keel_status status = coco_read(set, source, error);
    source_close(source);
    return status;
}

static keel_status read_labels(annotation_set *set, const char *path, keel_error *error) {
    yolo_description d;
    TRY(yolo_describe(set, scratch_path("data.yaml"), &d, error));
    return yolo_read(set, &d, path, error);
}

static keel_status read_description(annotation_set *set, const char *path, keel_error *error) {
    yolo_description d;
    TRY(yolo_describe(set, path, &d, error));
    return yolo_read(set, &d, scratch_path("a.txt"), error);
}

/* Whatever comes, the boxes refer to what exists, and a refusal names a file. */
static bool is_accepted(read_function read, const char *text, size_t length) {
    (void)remove(
        scratch_path("damaged")); /* overwriting makes some file systems wait for the disk */
    problem_list problems = {0};
    annotation_set set = {.problems = &problems};
    keel_status status = read(&set, scratch_file("damaged", text, length), &last_error);
    for (size_t i = 0; status == KEEL_OK && i < set.box_count; i++)
        assert_true(set.boxes[i].owner < set.items.count && set.boxes[i].name < set.names.count);
    status = problems_finish(&problems, status, &last_error);
    annotations_free(&set);
    if (status != KEEL_OK) ASSERT_FAILS(status, KEEL_EINPUT, scratch_path(""));
    return status == KEEL_OK;
}

static void a_file_that_is_cut_short_is_refused(void **state) {
    (void)state;
    for (size_t length = 0; length < sizeof xml; length++)
        assert_int_equal(is_accepted(voc_read, xml, length), length == strlen(xml));
    for (size_t length = 0; length < sizeof coco; length++)
        assert_int_equal(is_accepted(read_coco, coco, length), length == strlen(coco));
}

static void damage_is_read_or_refused(void **state) {
    (void)state;
    static const struct {
        read_function read;
        const char *text;
    } cases[] = {
        {voc_read, xml}, {read_coco, coco}, {read_labels, labels}, {read_description, yaml}};
    enum { TRIALS = 500 };
    uint64_t seed = 5;
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t length = strlen(cases[i].text), accepted = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            char text[512];
            assert_true(length < sizeof text);
            memcpy(text, cases[i].text, length);
            text[next_bits(&seed) % length] = text[next_bits(&seed) % length];
            if (trial % 4 == 0) text[next_bits(&seed) % length] = (char)next_bits(&seed);
            accepted += is_accepted(cases[i].read, text, length);
        }
        assert_in_range(accepted, 1, TRIALS - 1);
    }
}

/* The reader's pieces end at every place in the document, in turn. */
static void coco_is_read_across_pieces(void **state) {
    (void)state;
    enum { PIECE_BYTES = 1 << 16 };
    static char text[PIECE_BYTES + sizeof coco];
    for (size_t blanks = PIECE_BYTES - strlen(coco); blanks <= PIECE_BYTES; blanks++) {
        memset(text, ' ', blanks);
        memcpy(text + blanks, coco, sizeof coco);
        assert_true(is_accepted(read_coco, text, strlen(text)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(truths_are_shares_of_the_photo),
        cmocka_unit_test(a_schema_drops_the_classes_that_training_dropped),
        cmocka_unit_test(a_detector_keeps_its_classes_while_they_suffice),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
        cmocka_unit_test(damage_is_read_or_refused),
        cmocka_unit_test(coco_is_read_across_pieces),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
