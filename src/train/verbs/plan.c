#include <inttypes.h>
#include <string.h>

#include "base/json_build.h"
#include "base/text.h"
#include "graph/shape.h"
#include "train/job/staffing.h"
#include "train/verbs/output.h"
#include "train/verbs/verbs.h"

#define LAYER_NAMES "%-*s %-12s %-18s"

enum { NARROWEST_NAMES = 14 };

static void format_layers(const job *j, strbuf *text) {
    int width = NARROWEST_NAMES;
    for (size_t i = 0; i < j->layers.count; i++)
        width = max_int(width, (int)strlen(show_text(j->layers.items[i].name).text));
    strbuf_format(text, LAYER_NAMES " %12s %14s\n", width, "layer", "kind", "output", "parameters",
                  "FLOPs/sample");
    int64_t flops = 0;
    for (size_t i = 0; i < j->layers.count; i++) {
        const layer_summary *l = &j->layers.items[i];
        strbuf_format(text, LAYER_NAMES " %12" PRId64 " %14" PRId64 "\n", width,
                      show_text(l->name).text, l->kind, show_shape(l->shape).text, l->parameters,
                      l->flops);
        flops += l->flops;
    }
    strbuf_format(text, LAYER_NAMES " %12" PRId64 " %14" PRId64 "\n", width, "total", "", "",
                  job_parameters(j), flops);
}

/* A row of the host's bytes, and of each GPU's. MEMORY_KINDS stands for the total. */
static void format_kind(const memory_plan *plan, size_t kind, strbuf *text) {
    bool is_total = kind == MEMORY_KINDS;
    strbuf_format(text, "%-14s %12s", is_total ? "total" : plan->kinds[kind].name,
                  show_bytes(is_total ? plan->total : plan->kinds[kind].bytes).text);
    for (int i = 0; i < plan->gpu_count && (is_total || kind < ENGINE_KINDS); i++)
        strbuf_format(text, " %12s",
                      show_bytes(is_total ? plan->gpus[i].total : plan->gpus[i].kinds[kind]).text);
    strbuf_format(text, "\n");
}

static void format_memory(const job *j, strbuf *text) {
    const memory_plan *plan = &j->plan;
    int64_t groups = job_groups(j);
    strbuf_format(text, "\na batch is %" PRId64 " group%s, so it can use %s%" PRId64 " device%s\n",
                  groups, groups == 1 ? "" : "s", groups == 1 ? "" : "up to ", groups,
                  groups == 1 ? "" : "s");
    strbuf_format(text, "\nmemory for --batch %" PRId64 ", --group %" PRId64 " on ",
                  j->recipe.batch, j->recipe.group);
    append_devices(j, text);
    if (plan->gpu_count > 0) strbuf_format(text, "\n%-14s %12s", "", "host");
    for (int i = 0; i < plan->gpu_count; i++)
        strbuf_format(text, " %12s", plan->gpus[i].device->name.text);
    strbuf_format(text, "\n");
    for (size_t kind = 0; kind <= MEMORY_KINDS; kind++) format_kind(plan, kind, text);
    strbuf_format(text, "\nrecomputation: %s\nthe smallest budget: %s\n",
                  plan->recomputation > 0 ? memory_plan_cost(plan).text : "none",
                  memory_plan_least_option(plan).text);
}

/* NULL when memory runs out. */
static json_t *gpus_to_json(const memory_plan *plan) {
    json_t *list = json_array();
    FOR_EACH (const gpu_plan, gpu, plan->gpus, plan->gpu_count) {
        json_t *item = json_pack("{s:s, s:I, s:I}", "name", gpu->device->name.text, "planned_bytes",
                                 (json_int_t)gpu->total, "minimum_bytes", (json_int_t)gpu->minimum);
        list = with_item(list, item);
    }
    return list;
}

static keel_status plan(job *j, json_t **result, keel_error *error) {
    TRY(job_read_recipe(j, error));
    TRY(job_resolve(j, NEEDS_ALL, error));
    TRY(job_load_data(j, NULL, error));
    TRY(job_plan(j, error));
    // clang-format off
    *result = json_pack("{s:I, s:I, s:f, s:o, s:I}",
                        "planned_bytes", (json_int_t)j->plan.total,
                        "minimum_bytes", (json_int_t)j->plan.minimum,
                        "recomputation", j->plan.recomputation,
                        "gpus", gpus_to_json(&j->plan),
                        "groups", (json_int_t)job_groups(j));
    // clang-format on
    if (!*result) return fail_memory(error);
    if (!j->options->json) {
        strbuf text = {0};
        format_layers(j, &text);
        format_memory(j, &text);
        TRY(output_text(j->report, &text, error));
    }
    return job_check_budget(j, error);
}

keel_status verb_plan(const options *o, cluster *c, reporter *report, json_t **result,
                      keel_error *error) {
    job j = {.options = o, .report = report, .cluster = c};
    keel_status status = plan(&j, result, error);
    job_free(&j);
    return status;
}
