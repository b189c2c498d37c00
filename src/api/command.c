#include "keel/command.h"

#include <stdlib.h>

#include "base/environment.h"
#include "base/json_text.h"
#include "train/output.h"
#include "train/verbs.h"

static keel_status describe_command(const options *o, reporter *report, keel_error *error) {
    strbuf text = {0};
    if (o->version)
        strbuf_format(&text, "keel %s\n", keel_version());
    else
        options_help(o->verb, &text);
    return output_text(report, &text, error);
}

static keel_status verb_recipe(const options *o, reporter *report, json_t **result,
                               keel_error *error) {
    recipe r = {0};
    strbuf yaml = {0};
    keel_status status =
        recipe_read(&r, o->recipe_path, o->overrides.items, o->overrides.count, error);
    if (status == KEEL_OK) status = recipe_complete(&r, report, error);
    if (status == KEEL_OK) status = recipe_to_json(&r, result, error);
    if (status == KEEL_OK && !o->json) status = recipe_write(&r, &yaml, error);
    if (status == KEEL_OK && !o->json) status = output_text(report, &yaml, error);
    strbuf_free(&yaml);
    recipe_free(&r);
    return status;
}

static keel_status dispatch(const options *o, reporter *report, json_t **result,
                            keel_error *error) {
    switch (o->help ? VERB_NONE : o->verb) {
    case VERB_TRAIN: return verb_train(o, report, result, error);
    case VERB_PLAN: return verb_plan(o, report, result, error);
    case VERB_EVAL: return verb_eval(o, report, result, error);
    case VERB_PREDICT: return verb_predict(o, report, result, error);
    case VERB_VERIFY: return verb_verify(o, report, result, error);
    case VERB_RECIPE: return verb_recipe(o, report, result, error);
    case VERB_NONE: break;
    }
    return describe_command(o, report, error);
}

static strbuf json_line(const json_t *value) {
    strbuf line = {0};
    append_json(&line, value);
    strbuf_append(&line, "\n", 1);
    return line;
}

/* Prints a verb's result under --json, and hands it to a caller who wants it. */
static keel_status deliver(const options *o, const json_t *result, reporter *report, char **json,
                           keel_error *error) {
    if (o->json) {
        strbuf printed = json_line(result);
        TRY(output_text(report, &printed, error));
    }
    if (!json) return KEEL_OK;
    strbuf handed = json_line(result);
    if (handed.failed) strbuf_free(&handed);
    *json = handed.data;
    return *json ? KEEL_OK : fail_memory(error);
}

keel_status keel_perform(const char *const *arguments, size_t count, keel_listener listener,
                         void *context, char **json, keel_error *error) {
    if (json) *json = NULL;
    for (size_t i = 0; i < count; i++)
        if (!arguments || !arguments[i])
            return fail(error, KEEL_EINPUT, "argument %zu is NULL", i + 1);

    host_environment host = environment_enter();
    arena memory = {0};
    reporter report = {.listener = listener, .context = context};
    options o;
    json_t *result = NULL;
    keel_error failure = {0}; /* the verbs build on each other's messages, so they need one */
    keel_status status = options_parse(&memory, arguments, count, &o, &failure);
    if (status == KEEL_OK) status = dispatch(&o, &report, &result, &failure);
    if (result && (status == KEEL_OK || o.verb == VERB_VERIFY)) {
        keel_status delivery = deliver(&o, result, &report, json, &failure);
        if (delivery != KEEL_OK) status = delivery;
    }
    if (status != KEEL_OK && error) *error = failure;
    json_decref(result);
    arena_free(&memory);
    environment_leave(&host);
    return status;
}

void keel_free(void *memory) {
    free(memory);
}
