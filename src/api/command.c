#include "keel/command.h"

#include <stdlib.h>

#include "base/environment.h"
#include "base/json_text.h"
#include "train/verbs/output.h"
#include "train/verbs/verbs.h"

static keel_status describe_command(const options *o, reporter *report, keel_error *error) {
    strbuf text = {0};
    if (o->version)
        strbuf_format(&text, "keel %s\n", keel_version());
    else
        options_help(o->verb, &text);
    return output_text(report, &text, error);
}

static keel_status dispatch(const options *o, cluster *c, reporter *report, json_t **result,
                            keel_error *error) {
    switch (o->help ? VERB_NONE : o->verb) {
    case VERB_TRAIN: return verb_train(o, c, report, result, error);
    case VERB_PLAN: return verb_plan(o, c, report, result, error);
    case VERB_CHECK: return verb_check(o, report, result, error);
    case VERB_EVAL: return verb_eval(o, report, result, error);
    case VERB_PREDICT: return verb_predict(o, report, result, error);
    case VERB_EXPORT: return verb_export(o, report, result, error);
    case VERB_VERIFY: return verb_verify(o, report, result, error);
    case VERB_DEVICES: return verb_devices(o, report, result, error);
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

static keel_status perform(const options *o, cluster *c, reporter *report, char **json,
                           keel_error *error) {
    json_t *result = NULL;
    keel_status status = cluster_conclude(c, dispatch(o, c, report, &result, error), error);
    if (result && (status == KEEL_OK || o->verb == VERB_VERIFY)) {
        keel_status delivery = deliver(o, result, report, json, error);
        if (delivery != KEEL_OK) status = delivery;
    }
    json_decref(result);
    return status;
}

static bool is_shared_by_ranks(const options *o) {
    return !o->help && (o->verb == VERB_TRAIN || o->verb == VERB_PLAN);
}

/* Ranks also join to refuse a command line, so that they say it once. */
static keel_status perform_together(const options *o, keel_status parsing, reporter *report,
                                    char **json, keel_error *error) {
    cluster *c;
    keel_status status = cluster_join(report, &c, error);
    if (status == KEEL_OK) status = parsing;
    reporter muted = reporter_muting(report);
    if (status == KEEL_OK)
        status = perform(o, c, cluster_place_of(c).rank == 0 ? report : &muted, json, error);
    else
        status = cluster_conclude(c, status, error);
    cluster_leave(c);
    return status;
}

static keel_status perform_alone(const options *o, reporter *report, char **json,
                                 keel_error *error) {
    cluster_place place = cluster_launched_as();
    if (place.rank > 0) return KEEL_OK;
    if (place.ranks > 1 && !o->help && !o->version)
        report_notice(report, "ranks share only `train` and `plan`, so rank 0 does this alone");
    return perform(o, NULL, report, json, error);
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
    keel_error failure = {0}; /* the verbs build on each other's messages, so they need one */
    options o;
    keel_status status = options_parse(&memory, arguments, count, &o, &failure);
    if (status != KEEL_OK || is_shared_by_ranks(&o))
        status = perform_together(&o, status, &report, json, &failure);
    else
        status = perform_alone(&o, &report, json, &failure);
    if (status != KEEL_OK && error) *error = failure;
    arena_free(&memory);
    environment_leave(&host);
    return status;
}

void keel_free(void *memory) {
    free(memory);
}
