/* What becomes of columns and labels. */
#include "fixtures.h"

static transcript heard;

static dataset *table(const char *text, data_options options) {
    dataset *d;
    ASSERT_OK(load_text(text, options, &heard, &d));
    return d;
}

static void check_features(const dataset *d, const sample_set *set, uint32_t sample,
                           const float *wanted, size_t count) {
    assert_int_equal(schema_features(&d->schema), count);
    gathered got = gather_one(d, set, sample);
    assert_memory_equal(got.features, wanted, count * sizeof *wanted);
}

#define CHECK_FEATURES(d, set, sample, ...)                                                        \
    check_features(d, &(d)->set, sample, (float[]){__VA_ARGS__}, COUNT(((float[]){__VA_ARGS__})))

static void training_rows_alone_scale_and_fill(void **state) {
    (void)state;
    const char *val =
        scratch_text("v.csv", "Price,colour,extra,X,same\n40,teal,z,103,5\n10,N/A,z,null,7\n");
    dataset *d = table("x,same,colour,price\n1,5,red,10\n5,5,blue,30\nNA,5,red,10\n?,NaN,,30\n",
                       (data_options){.val = val, .task = DATA_TASK_REGRESS});
    CHECK_FEATURES(d, train, 0, -1, 0, 1, 0, 0);
    CHECK_FEATURES(d, train, 1, 1, 0, 0, 1, 0);
    CHECK_FEATURES(d, train, 3, 0, 0, 1, 0, 0);
    CHECK_FEATURES(d, val, 0, 50, 0, 0, 0, 1);
    CHECK_FEATURES(d, val, 1, 0, 2, 1, 0, 0);
    assert_true(d->schema.target.mean == 20 && d->schema.target.scale == 10);
    assert_true(gather_one(d, &d->val, 0).target.value == 2);
    ASSERT_HAS(heard.lines.message, "t.csv: filling 4 missing cells, most often in column \"x\"");
    ASSERT_HAS(heard.lines.message, "column \"colour\" holds text");
    ASSERT_HAS(heard.lines.message, "does not know, such as \"teal\"");
    ASSERT_HAS(heard.lines.message, "does not use column \"extra\"");
    dataset_destroy(d);
}

static void large_targets_keep_their_small_differences(void **state) {
    (void)state;
    dataset *d = table("1,1000000000.25\n2,1000000000.75\n", (data_options){0});
    assert_true(d->schema.target.scale == 0.25 && gather_one(d, &d->train, 1).target.value == 1);
    dataset_destroy(d);
}

static void columns_are_chosen_by_name_or_number(void **state) {
    (void)state;
    static const char text[] =
        "kind,zip,x,Next Day,note\na,10,1,0,n\nb,20.0,3,0,n\na,20,1,0,n\nb,20,3,1,n\n";
    dataset *d = table(text, (data_options){.label = "1",
                                            .drop = COLUMNS("next_day", "5"),
                                            .categorical = COLUMNS("zip")});
    CHECK_FEATURES(d, train, 0, 0, 1, 0, -1);
    CHECK_FEATURES(d, train, 1, 1, 0, 0, 1);
    dataset_destroy(d);
    d = table(text, (data_options){.drop = COLUMNS("4", "note")});
    assert_int_equal(schema_label_column(&d->schema), 2);
    dataset_destroy(d);
    ASSERT_FAILS(load_text(text, (data_options){.label = "size"}, &heard, &d), KEEL_EINPUT,
                 "has no column \"size\"; give a number from 1 to 5, or one of \"kind\"");
    ASSERT_FAILS(load_text(text, (data_options){.label = "0"}, &heard, &d), KEEL_EINPUT, "--label");
    ASSERT_FAILS(load_text(text, (data_options){.label = "x", .drop = COLUMNS("3")}, &heard, &d),
                 KEEL_EINPUT, "--drop: column \"x\" is the label");
    ASSERT_FAILS(load_text("a,a,k\n1,2,x\n3,4,y\n", (data_options){.label = "a"}, &heard, &d),
                 KEEL_EINPUT, "2 columns named \"a\"");
}

static void ids_go_and_rare_values_share_a_feature(void **state) {
    (void)state;
    strbuf text = {0};
    strbuf_format(&text, "id,city,row,k\n");
    for (int i = 0; i < 70000; i++)
        strbuf_format(&text, "u%d,c%03d,%d,%d\n", i, i % 2 ? 149 : i / 2 % 150, i, i % 3);
    dataset *d = table(text.data, (data_options){0});
    assert_int_equal(d->schema.columns[0].role, COLUMN_DROPPED);
    assert_int_equal(schema_features(&d->schema), 102);
    assert_true(gather_one(d, &d->train, 1).features[0] == 1);
    assert_true(gather_one(d, &d->train, 2 * 98).features[99] == 1);
    assert_true(gather_one(d, &d->train, 2 * 99).features[100] == 1);
    ASSERT_HAS(heard.lines.message, "dropping column \"id\"");
    ASSERT_HAS(heard.lines.message, "warning: column \"row\" only counts the rows; --drop");
    /* Two values, a target, a line and an index for each sample. */
    assert_in_range(d->bytes, 70000 * 20, 70000 * 21);
    assert_true(d->peak_bytes > d->bytes);

    reporter stopped = {.stop_wanted = true};
    dataset *none;
    ASSERT_FAILS(
        dataset_load(&(data_options){.data = d->train.path}, NULL, &stopped, &none, &last_error),
        KEEL_ESTOPPED, "t.csv");
    dataset_destroy(d);
    strbuf_free(&text);
}

/* A table of 60 rows whose first column is `odd` or `even` with the row's number for its "#". */
static keel_status load_pattern(const char *odd, const char *even, const char *label, dataset **d) {
    strbuf text = {0};
    strbuf_format(&text, "a,b,k\n");
    for (int i = 0; i < 60; i++) {
        const char *pattern = i % 2 ? odd : even;
        int before = (int)strcspn(pattern, "#");
        strbuf_format(&text, "%.*s", before, pattern);
        if (pattern[before]) strbuf_format(&text, "%d%s", 3 * i, pattern + before + 1);
        strbuf_format(&text, ",%d,%s\n", i % 7, i % 3 ? "cat" : i == 30 ? label : "dog");
    }
    keel_status status = load_text(text.data, (data_options){0}, &heard, d);
    strbuf_free(&text);
    return status;
}

static void quantities_are_never_taken_for_text(void **state) {
    (void)state;
    static const char *const quantities[][2] = {
        {"$#", "$#"}, {"#%", "#%"}, {"#.5 kg", "# kg"}, {"#", "unknown"}};
    static const char *const texts[][2] = {
        {"36 months", "60 months"}, {"#", "PC #"}, {"#-9", "#-8"}};
    dataset *d;
    for (size_t i = 0; i < COUNT(quantities); i++)
        ASSERT_FAILS(load_pattern(quantities[i][0], quantities[i][1], "dog", &d), KEEL_EINPUT,
                     "is not a number");
    for (size_t i = 0; i < COUNT(texts); i++) {
        ASSERT_OK(load_pattern(texts[i][0], texts[i][1], "dog", &d));
        assert_int_not_equal(d->schema.columns[0].role, COLUMN_NUMBER);
        dataset_destroy(d);
    }
}

static void mistyped_classes_get_a_warning(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"Dog.", "warning: \"dog\" and \"Dog.\" look alike"},
                                           {"ｄｏｇ", "t.csv:32: no other training sample has"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        dataset *d;
        ASSERT_OK(load_pattern("#", "#", cases[i][0], &d));
        ASSERT_HAS(heard.lines.message, cases[i][1]);
        dataset_destroy(d);
    }
}

static void the_labels_decide_the_task(void **state) {
    (void)state;
    static const struct {
        int rows, values;
        double first, step;
        data_task asked;
        size_t classes;
    } cases[] = {
        {100, 7, 3, 1, DATA_TASK_AUTO, 7},     {100, 7, 3, 1, DATA_TASK_REGRESS, 0},
        {100, 7, 0, 0.5, DATA_TASK_AUTO, 0},   {100, 7, 0, 0.5, DATA_TASK_CLASSIFY, 7},
        {500, 100, 0, 1, DATA_TASK_AUTO, 100}, {500, 60, 18, 1, DATA_TASK_AUTO, 0},
        {10, 10, 1000, 50, DATA_TASK_AUTO, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        strbuf text = {0};
        for (int j = 0; j < cases[i].rows; j++)
            strbuf_format(&text, "%d,%02g\n", j % 9,
                          cases[i].first + cases[i].step * (j % cases[i].values));
        dataset *d = table(text.data, (data_options){.task = cases[i].asked,
                                                     .val = scratch_text("v.csv", text.data)});
        assert_int_equal(d->schema.class_count, cases[i].classes);
        assert_int_equal(d->schema.task, cases[i].classes ? DATA_TASK_CLASSIFY : DATA_TASK_REGRESS);
        for (uint32_t j = 0; j < cases[i].classes; j++)
            assert_int_equal(gather_one(d, &d->val, j).target.class_index, j);
        dataset_destroy(d);
        strbuf_free(&text);
    }
}

static void a_classes_file_names_and_orders(void **state) {
    (void)state;
    data_options options = {.classes = scratch_text("classes", "dog \r\n\r\nNA\r\n猫")};
    static const char *const spellings[] = {"5,猫\n6,dog\n8,NA\n", "5,2\n6,0\n8,1\n",
                                            "5,3\n6,1\n8,2\n"};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        options.val = scratch_text("v.csv", spellings[i]);
        dataset *d = table(spellings[i], options);
        assert_string_equal(d->schema.classes[gather_one(d, &d->train, 0).target.class_index],
                            "猫");
        assert_int_equal(gather_one(d, &d->val, 2).target.class_index, 1);
        dataset_destroy(d);
    }
    dataset *d;
    options.val = NULL;
    ASSERT_FAILS(load_text("5,dog\n6,cow\n", options, &heard, &d), KEEL_EINPUT,
                 "t.csv:2: the label \"cow\" is not one of the 3 classes");
    ASSERT_FAILS(load_text("5,0\n6,3\n", options, &heard, &d), KEEL_EINPUT,
                 "t.csv:2: the label \"3\"");
    options.val = scratch_text("v.csv", "7,dog\n5,猫\n");
    ASSERT_FAILS(load_text("5,dog\n6,NA\n", options, &heard, &d), KEEL_EINPUT,
                 "v.csv:2: the class \"猫\" is not in the training data");
    options.classes = scratch_text("classes", "a\nb\na\n");
    ASSERT_FAILS(load_text("5,a\n6,b\n", options, &heard, &d), KEEL_EINPUT,
                 "classes:3: the class \"a\" is listed twice");
}

static void a_value_may_overflow_only_once_scaled(void **state) {
    (void)state;
    dataset *d;
    data_options options = {.val = scratch_text("v.csv", "3e38,a\n")};
    ASSERT_FAILS(load_text("0.001,a\n0.002,b\n", options, &heard, &d), KEEL_EINPUT,
                 "v.csv:1: column 1: 3e+38, once standardised, is beyond");
}

static void a_categorical_column_may_be_empty(void **state) {
    (void)state;
    dataset *d = table("1,,a\n3,NA,b\n", (data_options){.categorical = COLUMNS("2")});
    CHECK_FEATURES(d, train, 0, -1, 1, 0);
    CHECK_FEATURES(d, train, 1, 1, 1, 0);
    dataset_destroy(d);
}

/* As --resume loads it. Knowing the names, one could take line 2 for the header. */
static void a_table_fits_the_schema_that_came_of_it(void **state) {
    (void)state;
    dataset *first = table("size colour kind\ntall kind colour\nwide pale plain\nwide pale other\n",
                           (data_options){0});
    dataset *again =
        must_load((data_options){.data = scratch_path("t.csv"), .val = "none"}, &first->schema);
    assert_int_equal(again->train.count, 3);
    assert_true(again->hash == first->hash);
    dataset_destroy(again);
    dataset_destroy(first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_rows_alone_scale_and_fill),
        cmocka_unit_test(large_targets_keep_their_small_differences),
        cmocka_unit_test(columns_are_chosen_by_name_or_number),
        cmocka_unit_test(ids_go_and_rare_values_share_a_feature),
        cmocka_unit_test(quantities_are_never_taken_for_text),
        cmocka_unit_test(mistyped_classes_get_a_warning),
        cmocka_unit_test(the_labels_decide_the_task),
        cmocka_unit_test(a_classes_file_names_and_orders),
        cmocka_unit_test(a_value_may_overflow_only_once_scaled),
        cmocka_unit_test(a_categorical_column_may_be_empty),
        cmocka_unit_test(a_table_fits_the_schema_that_came_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
