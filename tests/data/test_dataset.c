/* The validation split, the saved schema and the content hash. */
#include "fixtures.h"

enum { ROWS = 1000 };

/* Classes of 700, 200, 99 and 1 rows, sorted. Each row comes `copies` times in a run. */
static const char *skewed_table(const char *name, int copies) {
    strbuf text = {0};
    for (int line = 0; line < ROWS; line++) {
        int i = line / copies * copies, kind = (i >= 700) + (i >= 900) + (i >= 999);
        strbuf_format(&text, "id%d,%d.1,%c,%c\n", line, i * i, 'p' + i % 3, 'a' + kind);
    }
    const char *path = scratch_text(name, text.data);
    strbuf_free(&text);
    return path;
}

static void a_tenth_of_each_class_is_held_out(void **state) {
    (void)state;
    dataset *d = must_load((data_options){.data = skewed_table("t.csv", 1)}, NULL);
    assert_memory_equal(d->val.class_counts, ((int64_t[]){70, 20, 10, 0}), 4 * sizeof(int64_t));
    assert_memory_equal(d->train.class_counts, ((int64_t[]){630, 180, 89, 1}), 4 * sizeof(int64_t));
    int uses[ROWS] = {0};
    double sum = 0;
    for (uint32_t i = 0; i < d->train.count; i++) {
        int64_t at = samples_line(&d->train, i) - 1;
        uses[at]++;
        sum += (double)(at * at) + 0.1;
    }
    for (uint32_t i = 0; i < d->val.count; i++) uses[samples_line(&d->val, i) - 1]++;
    for (int i = 0; i < ROWS; i++) assert_int_equal(uses[i], 1);
    assert_float_equal(d->schema.columns[1].scaling.mean, sum / 900, 0.1);
    assert_in_range(samples_line(&d->val, 35), 200, 500); /* spread over the first class */
    dataset_destroy(d);
}

static void identical_samples_stay_together(void **state) {
    (void)state;
    dataset *d = must_load((data_options){.data = skewed_table("t.csv", 4), .val = "20%"}, NULL);
    assert_int_equal(d->val.count, 200);
    for (uint32_t i = 0; i < d->val.count; i++)
        assert_int_equal((samples_line(&d->val, i) - 1) / 4,
                         (samples_line(&d->val, i / 4 * 4) - 1) / 4);
    dataset_destroy(d);
}

static void val_is_a_share_a_path_or_none(void **state) {
    (void)state;
    const char *path = skewed_table("t.csv", 1);
    const struct {
        const char *val;
        size_t train, held;
    } cases[] = {{"none", ROWS, 0}, {"0.25", 750, 250}, {"1e-9", ROWS - 1, 1}, {path, ROWS, ROWS}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        dataset *d = must_load((data_options){.data = path, .val = cases[i].val}, NULL);
        assert_int_equal(d->train.count, cases[i].train);
        assert_int_equal(d->val.count, cases[i].held);
        dataset_destroy(d);
    }
    transcript heard;
    dataset *d;
    static const char tiny[] = "1,a\n2,b\n";
    ASSERT_FAILS(load_text(tiny, (data_options){.val = "20"}, &heard, &d), KEEL_EINPUT,
                 "between 0 and 1");
    ASSERT_FAILS(load_text(tiny, (data_options){.val = "absent.csv"}, &heard, &d), KEEL_EINPUT,
                 "no file or folder absent.csv");
    ASSERT_FAILS(load_text(tiny, (data_options){.val = "0.5"}, &heard, &d), KEEL_EINPUT, "too few");
    data_options options = {.data = scratch_text("t.csv", tiny)};
    ASSERT_OK(dataset_load(&options, NULL, transcript_start(&heard), &d, &last_error));
    ASSERT_HAS(heard.lines.message, "warning: no validation");
    dataset_destroy(d);
}

static void a_saved_schema_gives_the_same_samples(void **state) {
    (void)state;
    data_options options = {.data = skewed_table("t.csv", 1)};
    for (int regress = 0; regress < 2; regress++, options.label = "2") {
        dataset *d = must_load(options, NULL);
        assert_int_equal(d->schema.task, regress ? DATA_TASK_REGRESS : DATA_TASK_CLASSIFY);
        json_t *json = schema_to_json(&d->schema);
        char *text = json_dumps(json, 0);
        json_t *parsed = json_loads(text, 0, NULL);
        arena a = {0};
        data_schema saved;
        ASSERT_OK(schema_from_json(&a, parsed, &saved, &last_error));
        dataset *again = must_load((data_options){.data = skewed_table("moved.txt", 1)}, &saved);
        arena_free(&a);
        assert_int_equal(again->hash, d->hash);
        json_t *rewritten = schema_to_json(&again->schema);
        assert_true(json_equal(json, rewritten));
        dataset_destroy(again);

        ASSERT_OK(dataset_load_for_scoring(&(data_options){.data = options.data}, &d->schema,
                                           &(reporter){0}, &again, &last_error));
        assert_true(again->train.count == 0 && again->val.count == ROWS);
        gathered before = gather_one(d, &d->val, 0);
        gathered after = gather_one(again, &again->val, (uint32_t)samples_line(&d->val, 0) - 1);
        assert_memory_equal(&before, &after, sizeof before);
        json_decref(json), json_decref(parsed), json_decref(rewritten);
        free(text);
        dataset_destroy(again);
        dataset_destroy(d);
    }
}

static void any_change_of_content_changes_the_hash(void **state) {
    (void)state;
    static const char *const tables[] = {"1,a\n2,b\n4,a\n", "1,a\n2,b\n5,a\n", "1,a\n2,b\n4,b\n",
                                         "2,b\n1,a\n4,a\n", "2,a\n4,b\n8,a\n", "1,a\n2,b\n"};
    uint64_t hashes[COUNT(tables)];
    for (size_t i = 0; i < COUNT(tables); i++) {
        transcript heard;
        dataset *d;
        ASSERT_OK(load_text(tables[i], (data_options){0}, &heard, &d));
        hashes[i] = d->hash;
        for (size_t j = 0; j < i; j++) assert_int_not_equal(hashes[i], hashes[j]);
        dataset_destroy(d);
    }
}

static void a_damaged_schema_is_refused(void **state) {
    (void)state;
    static const char whole[] =
        "{\"task\": \"classify\", \"shape\": [1], \"classes\": [\"a\", \"b\"], \"labels\": "
        "\"names\", "
        "\"columns\": [{\"name\": \"x\", \"role\": \"number\", \"mean\": 1, \"scale\": 2}, "
        "{\"name\": \"k\", \"role\": \"label\"}]}";
    static const char *const cases[][3] = {
        {"task", "\"auto\"", "task"},
        {"task", "\"regress\"", "target"},
        {"shape", "[0]", "shape"},
        {"shape", "[65536, 65536, 1]", "shape"},
        {"shape", "[2]", "columns"},
        {"shape", "[2, 2, 1]", "channels"},
        {"classes", "[1, 2]", "classes"},
        {"columns", "[]", "columns"},
        {"columns", "[{\"name\": \"x\", \"role\": \"number\", \"mean\": 1, \"scale\": 0}]",
         "columns"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        arena a = {0};
        data_schema schema;
        json_t *json = json_loads(whole, 0, NULL);
        ASSERT_OK(schema_from_json(&a, json, &schema, &last_error));
        json_object_set_new(json, cases[i][0], json_loads(cases[i][1], JSON_DECODE_ANY, NULL));
        ASSERT_FAILS(schema_from_json(&a, json, &schema, &last_error), KEEL_EINPUT, cases[i][2]);
        json_decref(json);
        arena_free(&a);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tenth_of_each_class_is_held_out),
        cmocka_unit_test(identical_samples_stay_together),
        cmocka_unit_test(val_is_a_share_a_path_or_none),
        cmocka_unit_test(a_saved_schema_gives_the_same_samples),
        cmocka_unit_test(any_change_of_content_changes_the_hash),
        cmocka_unit_test(a_damaged_schema_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
