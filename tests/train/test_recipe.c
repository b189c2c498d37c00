#include <stdio.h>
#include <string.h>

#include "support/testing.h"
#include "train/recipe/keys.h"

static recipe loaded;
static strbuf warnings;

static bool keep_warning(void *context, const keel_event *event) {
    strbuf_format(context, "%s\n", event->text);
    return true;
}

static keel_status load_into(recipe *r, const char *yaml, const recipe_override *overrides,
                             size_t count) {
    recipe_free(r);
    strbuf_clear(&warnings);
    TRY(recipe_read(r, scratch_text("r.yaml", yaml), overrides, count, &last_error));
    return recipe_resolve(r, (inheritance){0}, NEEDS_MODEL,
                          &(reporter){.listener = keep_warning, .context = &warnings}, &last_error);
}

static keel_status load(const char *yaml) {
    return load_into(&loaded, yaml, NULL, 0);
}

static int clean_up(void **state) {
    (void)state;
    recipe_free(&loaded);
    strbuf_free(&warnings);
    return 0;
}

static void every_spelling_gives_the_same_values(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "model: mlp\nhidden: [8, 4]\nlr: 0.001\nlabel: größe\nheader: yes\n",
        "{model: mlp, hidden: [8,4], lr: 1e-3, label: \"gr\\xF6\\xDFe\", header: true}",
        "model: MLP\nhidden:\n- '8'\n- 4.0\nlr: \"1.0E-3\"\nlabel: 'größe'\nheader: "
        "\"yes\"\nseed:\n",
        "\xEF\xBB\xBFmodel: mlp \r\n\t\r\nhidden: 8, 4\t\r\nlr: .001 # slow\r\nlabel: "
        "größe\r\nheader: on",
        "---\nmodel: mlp\nbatch: &n 8\nhidden: [*n, 4]\nlr: +1e-3\nlabel: größe\nheader: "
        "Yes\n---\n",
    };
    for (size_t i = 0; i < COUNT(spellings); i++) {
        ASSERT_OK(load(spellings[i]));
        assert_string_equal(loaded.model.name, "mlp");
        assert_int_equal(loaded.model.layers.count, 5);
        assert_int_equal(loaded.model.layers.items[0].units, 8);
        assert_int_equal(loaded.model.layers.items[2].units, 4);
        assert_true(loaded.schedule.rate == 0.001);
        assert_string_equal(loaded.data.label, "größe");
        assert_int_equal(loaded.data.spelling.header, DATA_HEADER_YES);
        assert_true(recipe_gave(&loaded, "lr") && !recipe_gave(&loaded, "seed"));
    }
}

static void faults_are_named_with_their_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"model: mlp\nepohcs: 3", "r.yaml:2: unknown key 'epohcs'; did you mean 'epochs'?"},
        {"learning_rate: 1", "did you mean 'lr'?"},
        {"batch_size: 1", "did you mean 'batch'?"},
        {"weight-decay: 1", "did you mean 'weight_decay'?"},
        {"colour: red", "`keel recipe --model mlp` lists the keys"},
        {"lr: 1\n\nlr: 2", "r.yaml:3: key 'lr' is repeated; it was set on line 1"},
        {"layers: [dense: {units: 1, units: 2}]", "key 'units' is repeated"},
        {"batch: 0", "r.yaml:1: batch must be a whole number from 1 to 16777216, not '0'"},
        {"epochs: 2.5", "epochs must be a whole number"},
        {"seed: 9223372036854775808", "seed must be a whole number"},
        {"lr: 0", "lr must be above 0"},
        {"lr: 1e999", "lr must be above 0 and at most"},
        {"lr: .nan", "lr must be a number, not '.nan'"},
        {"lr: 0,01", "lr must be written with a point"},
        {"lr: [1]", "lr must be a number, not a list"},
        {"beta1: 1", "beta1 must be at least 0 and below 1"},
        {"val: 1.5", "val must be a path, a share between 0 and 1, or none"},
        {"val: 1,5", "val must be a path, a share"},
        {"balance: maybe", "balance must be true or false"},
        {"hidden: [3, null]", "item 2 of hidden is empty"},
        {"optimizer: adamm", "unknown optimizer 'adamm'; did you mean 'adam'?"},
        {"model: vgg16", "unknown model 'vgg16'; choose from mlp, cnn, resnet18"},
        {"milestones: [3, 2]", "milestones must rise"},
        {"model: mlp\n\tlr: 1", "indent with spaces"},
        {"model: mlp\nhidden: [1, 2\nlr: 1", "this is not YAML"},
        {"model:\xC2\xA0mlp\nlr: 1", "no-break spaces"},
        {"```yaml\nlr: 1\n```", "remove the lines with ```"},
        {"data: \"C:\\data\"", "single quotes"},
        {"lr: 1\nlabel: \x01", "r.yaml:2: this is not YAML"},
        {"label: \"a\\0b\"", "NUL"},
        {"lr: 1\n---\nlr: 2", "r.yaml:3: a second document"},
        {"a,b\n1,2\n", "give it with --data"},
        {"hidden: &a [*a]", "no finished anchor"},
        {"? [a]\n: 1", "a key must be a plain name"},
        {"", "no model is chosen"},
        {"model: mlp\nlayers: [relu]", "r.yaml:2: layers cannot stand beside `model: mlp`"},
        {"model: mlp\nschedule: piecewise", "needs milestones"},
        {"{model: mlp, schedule: piecewise, milestones: [1], milestone_factors: [1, 2]}",
         "one item for each"},
        {"{model: mlp, epochs: 2, extensions: [{step: 4, epochs: 2}]}", "extensions must rise"},
        {"extensions: [4]", "must be like {step: 500, epochs: 4}"},
        {"{model: cnn, freeze: [cnov1]}", "no weights named 'cnov1'; did you mean 'conv1'?"},
        {"{model: cnn, lr_factors: {conv1.bias: 2}}", "no weights named 'conv1.bias'"},
        {"{model: cnn, freeze: [body, head]}", "every layer is frozen"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_FAILS(load(cases[i][0]), KEEL_EINPUT, cases[i][1]);
}

static void problems_come_together_up_to_twenty(void **state) {
    (void)state;
    strbuf yaml = {0};
    strbuf_format(&yaml, "lr: -1\nlayers: [rleu, dense: 0]\n");
    for (int i = 0; i < 20; i++) strbuf_format(&yaml, "key%d: 1\n", i);
    keel_status status = load(strbuf_text(&yaml));
    strbuf_free(&yaml);
    static const char *const parts[] = {":1: lr must", "'rleu'", "units must", "'key16'",
                                        "23 problems; the first 20:\n"};
    for (size_t i = 0; i < COUNT(parts); i++) ASSERT_FAILS(status, KEEL_EINPUT, parts[i]);
    assert_null(strstr(last_error.message, "key17"));
}

static void bombs_are_refused(void **state) {
    (void)state;
    strbuf yaml = {0};
    strbuf_format(&yaml, "hidden: ");
    for (int i = 0; i < 100000; i++) strbuf_append(&yaml, "[", 1);
    ASSERT_FAILS(load(strbuf_text(&yaml)), KEEL_EINPUT, "nest more than 16 deep");
    strbuf_clear(&yaml);
    strbuf_format(&yaml, "k0: &a0 [1, 1]\n");
    for (int i = 1; i < 80; i++)
        strbuf_format(&yaml, "k%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    ASSERT_FAILS(load(strbuf_text(&yaml)), KEEL_EINPUT, "counting aliases");
    strbuf_free(&yaml);
}

static void defaults_follow_the_model_and_the_optimizer(void **state) {
    (void)state;
    ASSERT_OK(load("model: mlp"));
    assert_int_equal(loaded.optimizer.method, KEEL_ADAMAX);
    assert_true(loaded.schedule.rate == 0.005 && loaded.batch == 128);
    ASSERT_OK(load("{model: cnn, beta1: 0.5, beta2: 0.75}"));
    assert_int_equal(loaded.optimizer.method, KEEL_ADAM);
    assert_true(loaded.optimizer.momentum == 0.5 && loaded.optimizer.beta2 == 0.75);
    ASSERT_OK(load("{model: cnn, optimizer: rmsprop}"));
    assert_true(loaded.optimizer.momentum == 0 && loaded.optimizer.beta2 == 0.95);
    assert_true(loaded.optimizer.epsilon == 1e-6);
    ASSERT_OK(load("{model: cnn, optimizer: nesterov, momentum: 0.25}"));
    assert_true(loaded.optimizer.momentum == 0.25);
    assert_string_equal(strbuf_text(&warnings), "");
    ASSERT_OK(load("{model: cnn, momentum: 0.25, decay: 0.5, rho: 0.95}"));
    assert_true(loaded.optimizer.momentum == 0.9);
    assert_string_equal(strbuf_text(&warnings), "momentum has no effect with the adam optimizer\n"
                                                "decay has no effect with the cosine schedule\n");
}

static void options_override_and_displace(void **state) {
    (void)state;
    static const recipe_override overrides[] = {
        {"--model", "model", "mlp"}, {"--set", "hidden", "[3]"},  {"--label", "label", "[null]"},
        {"--set", "lr", "null"},     {"--epochs", "epochs", "2"},
    };
    ASSERT_OK(load_into(&loaded,
                        "{layers: [tanh], lr: 7, epochs: 9, extensions: [{step: 5, epochs: 3}]}",
                        overrides, COUNT(overrides)));
    assert_int_equal(loaded.model.layers.items[0].units, 3);
    assert_string_equal(loaded.data.label, "[null]");
    assert_true(loaded.schedule.rate == 0.005);
    assert_int_equal(loaded.schedule.extensions.count, 0);
}

static void the_narrowest_name_sets_a_rate_factor(void **state) {
    (void)state;
    ASSERT_OK(
        load("{model: cnn, freeze: body, lr_factors: {bn2: 1, fc1: 0.5, fc1.bias: 2, head: 3}}"));
    static const keel_rate_factor wanted[] = {{"conv1", 0}, {"bn1", 0},      {"conv2", 0},
                                              {"fc1", 0.5}, {"fc1.bias", 2}, {"fc2", 3}};
    assert_int_equal(loaded.rate_factor_count, COUNT(wanted));
    for (size_t i = 0; i < COUNT(wanted); i++) {
        assert_string_equal(loaded.rate_factors[i].name, wanted[i].name);
        assert_true(loaded.rate_factors[i].factor == wanted[i].factor);
    }
}

/* Writes `loaded`, reads that back, and compares every key and the model. */
static void check_round_trip(void) {
    strbuf yaml = {0};
    ASSERT_OK(recipe_write(&loaded, &yaml, &last_error));
    recipe again = {0};
    ASSERT_OK(load_into(&again, strbuf_text(&yaml), NULL, 0));
    for (const recipe_key *key = recipe_keys; key->field.name; key++) {
        bool equal = false;
        ASSERT_OK(recipe_key_equal(key, &loaded, &again, &equal, &last_error));
        if (!equal) FAIL_TEST("%s changed in\n%s", key->field.name, strbuf_text(&yaml));
    }
    assert_string_equal(loaded.model.name, again.model.name);
    assert_int_equal(loaded.model.layers.count, again.model.layers.count);
    recipe_free(&again);
    strbuf_free(&yaml);
}

static void a_written_recipe_reads_back_exactly(void **state) {
    (void)state;
    static const char *const recipes[] = {
        "model: mlp",
        "{model: cnn, hidden: [], optimizer: sgd, val: 20%, seed: 9223372036854775807}",
        "{model: mlp, lr: 0.30000000000000004, weight_decay: 5e-324, clip_norm: 1e30, data: /a "
        "b/c}",
        "{model: mlp, label: 'null', drop: ['a,b', '1', ' x ', '#', 'y: z', '中文', '😀', "
        "\"\\N\\L\\e\\n\\\"\\\\\\x7F\\uFEFF\"]}",
        "{model: mlp, schedule: piecewise, milestones: [0.1, 3], milestone_factors: [0.5, 0], "
        "epochs: 9,"
        " extensions: [{step: 3, epochs: 2}], lr_factors: {fc1.bias: 2}, freeze: fc2}",
        "layers: [conv: {filters: 4, size: [2, 3], padding: same, dilation: 3, name: a.0}, "
        "batch_norm,"
        " average_pool: {size: 3, stride: [1, 2]}, leaky_relu: 0.2, dropout, global_pool]",
    };
    for (size_t i = 0; i < COUNT(recipes); i++) {
        ASSERT_OK(load(recipes[i]));
        check_round_trip();
    }
}

static void the_model_of_loaded_weights_is_recorded(void **state) {
    (void)state;
    static const char *const sources[] = {"{model: cnn, hidden: [7, 5]}",
                                          "layers: [dense: 7, tanh]"};
    for (size_t i = 0; i < COUNT(sources); i++) {
        recipe source = {0};
        ASSERT_OK(load_into(&source, sources[i], NULL, 0));
        json_t *wanted = model_to_json(&source.model);
        recipe_free(&loaded);
        ASSERT_OK(recipe_read(&loaded, scratch_text("r.yaml", "{data: /d, weights: /w}"), NULL, 0,
                              &last_error));
        ASSERT_OK(recipe_resolve(&loaded, (inheritance){.model = &source.model}, NEEDS_ALL,
                                 &(reporter){0}, &last_error));
        recipe_free(&source);
        json_t *got = model_to_json(&loaded.model);
        assert_true(json_equal(got, wanted));
        json_decref(got);
        json_decref(wanted);
        check_round_trip();
    }
}

static keel_status resume(const char *yaml, int64_t step, bool *changed) {
    recipe asked = {0};
    keel_status status = recipe_read(&asked, scratch_text("a.yaml", yaml), NULL, 0, &last_error);
    if (status == KEEL_OK) status = recipe_resume(&loaded, &asked, step, changed, &last_error);
    recipe_free(&asked);
    return status;
}

static void resuming_takes_moved_data_and_nothing_else(void **state) {
    (void)state;
    bool changed = true;
    ASSERT_OK(load("{model: mlp, data: /old, val: 0.2, epochs: 4}"));
    ASSERT_OK(
        resume("{model: mlp, data: /old, lr: 5e-3, epochs: 4, hidden: '470,470'}", 5, &changed));
    assert_false(changed);
    ASSERT_FAILS(resume("lr: 0.5", 5, &changed), KEEL_EINPUT,
                 "another lr: the run's is 0.005, and this command's is 0.5");
    ASSERT_FAILS(resume("epochs: 3", 5, &changed), KEEL_EINPUT, "another epochs");
    ASSERT_FAILS(resume("val: /file", 5, &changed), KEEL_EINPUT, "another val");
    ASSERT_FAILS(resume("weights: /w", 5, &changed), KEEL_EINPUT, "the run's is not set");
    ASSERT_OK(resume("data: /new", 5, &changed));
    assert_true(changed);
    assert_string_equal(loaded.data.data, "/new");
}

/* Whatever the order of extensions, a step that was taken keeps its rate. */
static void more_epochs_leave_past_rates_alone(void **state) {
    (void)state;
    enum { STEPS = 10 };
    static const extension resumes[] = {{0, 3}, {12, 4}, {12, 5}, {31, 6}, {20, 7}, {70, 8}};
    ASSERT_OK(load("{model: mlp, epochs: 2}"));
    for (size_t i = 0; i < COUNT(resumes); i++) {
        schedule before = loaded.schedule;
        schedule fresh = {.kind = before.kind, .rate = before.rate, .epochs = resumes[i].epochs};
        char yaml[32];
        (void)snprintf(yaml, sizeof yaml, "epochs: %d", (int)resumes[i].epochs);
        bool changed = false;
        ASSERT_OK(resume(yaml, resumes[i].step, &changed));
        assert_true(changed);
        for (int64_t step = 0; step < fresh.epochs * STEPS; step++) {
            const schedule *wanted = step < resumes[i].step ? &before : &fresh;
            assert_true(schedule_rate(&loaded.schedule, step, STEPS) ==
                        schedule_rate(wanted, step, STEPS));
        }
        check_round_trip();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_values),
        cmocka_unit_test(faults_are_named_with_their_line),
        cmocka_unit_test(problems_come_together_up_to_twenty),
        cmocka_unit_test(bombs_are_refused),
        cmocka_unit_test(defaults_follow_the_model_and_the_optimizer),
        cmocka_unit_test(options_override_and_displace),
        cmocka_unit_test(the_narrowest_name_sets_a_rate_factor),
        cmocka_unit_test(a_written_recipe_reads_back_exactly),
        cmocka_unit_test(the_model_of_loaded_weights_is_recorded),
        cmocka_unit_test(resuming_takes_moved_data_and_nothing_else),
        cmocka_unit_test(more_epochs_leave_past_rates_alone),
    };
    return cmocka_run_group_tests(tests, NULL, clean_up);
}
