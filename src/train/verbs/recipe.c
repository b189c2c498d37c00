#include "train/job/job.h"
#include "train/verbs/output.h"
#include "train/verbs/verbs.h"

/* The starting weights are opened, since they decide some defaults. */
static keel_status show_recipe(job *j, strbuf *yaml, json_t **result, keel_error *error) {
    TRY(job_read_recipe(j, error));
    TRY(job_resolve(j, NEEDS_MODEL, error));
    TRY(recipe_to_json(&j->recipe, result, error));
    if (j->options->json) return KEEL_OK;
    TRY(recipe_write(&j->recipe, yaml, error));
    return output_text(j->report, yaml, error);
}

keel_status verb_recipe(const options *o, reporter *report, json_t **result, keel_error *error) {
    job j = {.options = o, .report = report};
    strbuf yaml = {0};
    keel_status status = show_recipe(&j, &yaml, result, error);
    strbuf_free(&yaml);
    job_free(&j);
    return status;
}
