#include <string.h>

#include "support/testing.h"
#include "train/options/listing.h"

static arena memory;
static options parsed;

/* The line's words are split at spaces. */
static keel_status parse(const char *line) {
    word_list words = {0};
    for (char *rest = arena_text(&memory, line); rest && *rest;)
        assert_true(LIST_PUSH(&memory, &words, strsep(&rest, " ")));
    return options_parse(&memory, words.items, words.count, &parsed, &last_error);
}

static int clean_up(void **state) {
    (void)state;
    arena_free(&memory);
    return 0;
}

static void recipe_options_become_overrides_in_order(void **state) {
    (void)state;
    ASSERT_OK(parse(
        "train --lr -1 --drop a --balance r.yaml --drop=b,c --set label=x=y --steps=1e3 --json"));
    static const char *const wanted[][2] = {
        {"lr", "-1"}, {"drop", "a,b,c"}, {"balance", "true"}, {"label", "x=y"}};
    assert_int_equal(parsed.overrides.count, COUNT(wanted));
    for (size_t i = 0; i < COUNT(wanted); i++) {
        assert_string_equal(parsed.overrides.items[i].key, wanted[i][0]);
        assert_string_equal(parsed.overrides.items[i].value, wanted[i][1]);
    }
    assert_string_equal(parsed.recipe_path, "r.yaml");
    assert_true(parsed.steps == 1000 && parsed.json);
}

static void predict_takes_a_run_and_inputs(void **state) {
    (void)state;
    ASSERT_OK(parse("predict run a --keep x,y - --header no -- --help"));
    assert_false(parsed.help);
    assert_string_equal(parsed.run, "run");
    assert_int_equal(parsed.inputs.count, 3);
    assert_string_equal(parsed.inputs.items[2], "--help");
    assert_string_equal(parsed.keep, "x,y");
    assert_int_equal(parsed.spelling.header, DATA_HEADER_NO);
    ASSERT_FAILS(parse("predict run a --keep x --keep y"), KEEL_EINPUT, "only one column");
}

static void sizes_are_binary(void **state) {
    (void)state;
    static const struct {
        const char *line;
        uint64_t bytes;
    } cases[] = {{"plan --memory 900M", 943718400},
                 {"plan --memory 1.5g", 1610612736},
                 {"plan --memory 2GiB", 2147483648},
                 {"plan --memory 3kB", 3072},
                 {"plan --memory 4096", 4096}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        ASSERT_OK(parse(cases[i].line));
        assert_int_equal(parsed.memory.host, cases[i].bytes);
        assert_int_equal(parsed.memory.each_gpu, cases[i].bytes);
    }
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "a verb is missing"},
        {"trian", "did you mean 'train'?"},
        {"--model mlp", "a verb must come before --model"},
        {"--verison", "did you mean --version?"},
        {"-help", "did you mean --help?"},
        {"train --gpus 0", "did you mean --device?"},
        {"train --epoch 3", "did you mean --epochs?"},
        {"train -lr 3", "did you mean --lr?"},
        {"train --batch-size 3", "did you mean --batch?"},
        {"train --weight-decay 1", "did you mean --set weight_decay=VALUE?"},
        {"train --zzz", "`keel train --help` lists"},
        {"predict run --data new.csv", "inputs need no --data: keel predict RUN INPUT..."},
        {"train --top 3", "--top is an option of `keel predict`, not of `keel train`"},
        {"train --data --epochs 3", "--data needs a value"},
        {"train --out=", "empty value"},
        {"train --set lr", "KEY=VALUE"},
        {"train --threads 0 --steps x", "not '0'\n--steps: "},
        {"train --memory 2X", "a size like 900M"},
        {"train --memory host=1G,cpu=1G", "host=8G,gpu=10G"},
        {"train --memory host=1G,host=2G", "host=8G,gpu=10G"},
        {"train --memory gpu=1G,", "host=8G,gpu=10G"},
        {"train --memory gpu=0", "host=8G,gpu=10G"},
        {"train --memory 0", "a size like 900M"},
        {"train --memory 99999999T", "a size like 900M"},
        {"train --resume", "add --out DIR"},
        {"train a b", "'b' is one argument too many"},
        {"eval run", "--data is missing"},
        {"eval --data d", "RUN is missing"},
        {"predict run", "INPUT is missing"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(parse(cases[i][0]), KEEL_EINPUT, cases[i][1]);
}

static void every_example_is_a_valid_command(void **state) {
    (void)state;
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++) {
        char *redirected = arena_text(&memory, verb_specs[v].example);
        const char *command = strsep(&redirected, ">");
        assert_memory_equal(command, "keel ", strlen("keel "));
        ASSERT_OK(parse(command + strlen("keel ")));
        assert_int_equal(parsed.verb, v);
        recipe r = {0};
        keel_status status =
            recipe_read(&r, NULL, parsed.overrides.items, parsed.overrides.count, &last_error);
        recipe_free(&r);
        ASSERT_OK(status);
    }
}

static void the_help_of_an_option_names_each_of_its_choices(void **state) {
    (void)state;
    size_t seen = 0;
    for (verb v = VERB_TRAIN; v < (verb)VERB_COUNT; v++) {
        option_listing listing = options_list(&memory, v);
        for (const listed_option *o = listing.items; o < listing.items + listing.count; o++) {
            const char *const *choice = o->field ? o->field->choices : NULL;
            for (; choice && *choice; choice++, seen++)
                if (!strstr(o->comment, *choice)) FAIL_TEST("--%s lacks %s", o->name, *choice);
        }
    }
    assert_true(seen > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recipe_options_become_overrides_in_order),
        cmocka_unit_test(predict_takes_a_run_and_inputs),
        cmocka_unit_test(sizes_are_binary),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(every_example_is_a_valid_command),
        cmocka_unit_test(the_help_of_an_option_names_each_of_its_choices),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
