#include <inttypes.h>

#include "base/text.h"
#include "graph/shape.h"
#include "train/job.h"
#include "train/output.h"
#include "train/verbs.h"

#define LAYER_NAMES "%-14s %-12s %-18s"

static void format_layers(const job *j, strbuf *text) {
    strbuf_format(text, LAYER_NAMES " %12s %14s\n", "layer", "kind", "output", "parameters",
                  "FLOPs/sample");
    int64_t flops = 0;
    for (size_t i = 0; i < j->layers.count; i++) {
        const layer_summary *l = &j->layers.items[i];
        strbuf_format(text, LAYER_NAMES " %12" PRId64 " %14" PRId64 "\n", show_text(l->name).text,
                      l->kind, show_shape(l->shape).text, l->parameters, l->flops);
        flops += l->flops;
    }
    strbuf_format(text, LAYER_NAMES " %12" PRId64 " %14" PRId64 "\n", "total", "", "",
                  job_parameters(j), flops);
}

static void format_memory(const job *j, strbuf *text) {
    const memory_plan *plan = &j->plan;
    strbuf_format(text, "\nmemory for --batch %" PRId64 ", --group %" PRId64 " on %s\n",
                  j->recipe.batch, j->recipe.group, store_device_text(j->net.store));
    for (size_t i = 0; i < MEMORY_KINDS; i++)
        strbuf_format(text, "%-14s %12s\n", plan->kinds[i].name,
                      show_bytes(plan->kinds[i].bytes).text);
    strbuf_format(text, "%-14s %12s\n", "total", show_bytes(plan->total).text);
}

static keel_status plan(job *j, json_t **result, keel_error *error) {
    TRY(job_read_recipe(j, error));
    TRY(job_resolve(j, error));
    TRY(job_load_data(j, NULL, error));
    TRY(job_plan(j, error));
    /* The planner has no way to trade time for memory, so its plan is also the smallest. */
    json_int_t bytes = (json_int_t)j->plan.total;
    *result = json_pack("{s:I, s:I}", "planned_bytes", bytes, "minimum_bytes", bytes);
    if (!*result) return fail_memory(error);
    if (!j->options->json) {
        strbuf text = {0};
        format_layers(j, &text);
        format_memory(j, &text);
        TRY(output_text(j->report, &text, error));
    }
    return job_check_budget(j, error);
}

keel_status verb_plan(const options *o, reporter *report, json_t **result, keel_error *error) {
    job j = {.options = o, .report = report};
    keel_status status = plan(&j, result, error);
    job_free(&j);
    return status;
}
