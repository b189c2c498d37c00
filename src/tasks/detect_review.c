/* What a detector cannot learn from the data: it counts the training boxes that no prior fits, and
 * finds the setting that would mend that. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "boxes/prior_search.h"
#include "tasks/detect.h"

enum { MOST_SAMPLED = 500, MOST_NAMED = 5 };

typedef struct class_fit {
    int64_t boxes, unfit;
    double width, height; /* the sums over the unfit, in pixels of the input */
} class_fit;

/* NULL when memory runs out. */
static class_fit *measure(arena *a, const prior_set *priors, const dataset *data) {
    class_fit *classes = ARENA_NEW(a, class_fit, data->schema.class_count);
    for (uint32_t sample = 0; classes && sample < data->train.count; sample++) {
        size_t count;
        const truth_box *truths = samples_boxes(&data->train, sample, &count);
        for (size_t i = 0; i < count; i++) {
            class_fit *c = &classes[truths[i].label];
            box b = truths[i].box;
            c->boxes++;
            if (priors_fit(priors, b)) continue;
            c->unfit++;
            c->width += (double)(b.xmax - b.xmin) * priors->width;
            c->height += (double)(b.ymax - b.ymin) * priors->height;
        }
    }
    return classes;
}

/* Augmentation makes up for a few. */
static bool is_ill_served(const class_fit *c) {
    return 3 * c->unfit > c->boxes;
}

static short_text show_mean_size(const class_fit *c) {
    short_text shown = {""};
    if (c->unfit > 0)
        (void)snprintf(shown.text, sizeof shown.text, "%.0fx%.0f", c->width / (double)c->unfit,
                       c->height / (double)c->unfit);
    return shown;
}

/* ---- The advice ---- */

typedef struct review {
    arena memory;
    const prior_set *priors;
    const dataset *data;
    const class_fit *classes;
    strbuf setting, warning;
} review;

/* The unfit boxes of the classes that are ill served. */
static int64_t count_left(const review *r, const class_fit *classes) {
    int64_t left = 0;
    for (size_t c = 0; c < r->data->schema.class_count; c++)
        left += is_ill_served(&r->classes[c]) ? classes[c].unfit : 0;
    return left;
}

/* Evenly spaced ones of those, at most MOST_SAMPLED. Gives their number. */
static size_t sample_left(const review *r, box *sampled) {
    int64_t spacing = ceil_div(count_left(r, r->classes), MOST_SAMPLED), seen = 0;
    size_t taken = 0, count;
    for (uint32_t sample = 0; sample < r->data->train.count; sample++) {
        const truth_box *truths = samples_boxes(&r->data->train, sample, &count);
        for (size_t i = 0; i < count; i++) {
            if (!is_ill_served(&r->classes[truths[i].label])) continue;
            if (!priors_fit(r->priors, truths[i].box) && seen++ % spacing == 0)
                sampled[taken++] = truths[i].box;
        }
    }
    return taken;
}

static void format_list(strbuf *s, const char *key, const float *values, size_t count,
                        double unit) {
    strbuf_format(s, "%s: %s", key, count > 1 ? "[" : "");
    for (size_t i = 0; i < count; i++)
        strbuf_format(s, "%s%g", i > 0 ? ", " : "", values[i] / unit);
    strbuf_format(s, "%s", count > 1 ? "]" : "");
}

/* As models/prior_list.h reads them. */
static void format_priors(strbuf *s, const prior_set *priors) {
    double side = (double)min_i64(priors->width, priors->height);
    for (size_t m = 0; m < priors->map_count; m++) {
        const prior_map *map = &priors->maps[m];
        format_list(s, m == 0 ? "priors=[{min" : ", {min", map->min_sizes, map->size_count, side);
        if (map->max_sizes[0] > 0) format_list(s, ", max", map->max_sizes, map->size_count, side);
        if (map->ratio_count > 0) format_list(s, ", ratios", map->ratios, map->ratio_count, 1);
        strbuf_format(s, "}");
    }
    strbuf_format(s, "]");
}

static void name_classes(review *r) {
    const data_schema *schema = &r->data->schema;
    size_t named = 0;
    strbuf_format(&r->warning, "no prior fits");
    for (size_t i = 0; i < schema->class_count; i++) {
        const class_fit *c = &r->classes[i];
        if (!is_ill_served(c)) continue;
        if (named++ >= MOST_NAMED) continue;
        strbuf_format(&r->warning,
                      "%s %" PRId64 " of the %" PRId64 " boxes of %s (about %s pixels)",
                      named > 1 ? "," : "", c->unfit, c->boxes, show_text(schema->classes[i]).text,
                      show_mean_size(c).text);
    }
    if (named > MOST_NAMED) strbuf_format(&r->warning, " and %zu more classes", named - MOST_NAMED);
    strbuf_format(&r->warning, ", so they will be hard to learn.");
}

/* Whether a class's boxes are so small that they fall between the cells of the finest map. */
static bool needs_more_cells(const review *r, const prior_set *priors, const class_fit *classes) {
    double step = (double)priors->width / priors->maps[0].columns;
    FOR_EACH (const class_fit, c, classes, r->data->schema.class_count)
        if (is_ill_served(c) && fmin(c->width, c->height) / (double)c->unfit < 2 * step)
            return true;
    return false;
}

static bool advise(review *r) {
    box sampled[MOST_SAMPLED];
    prior_set extended;
    if (!priors_extend(&r->memory, r->priors, sampled, sample_left(r, sampled), &extended))
        return false;
    const class_fit *after = measure(&r->memory, &extended, r->data);
    if (!after) return false;
    name_classes(r);
    if (extended.count > r->priors->count) {
        format_priors(&r->setting, &extended);
        strbuf_format(&r->warning, " This leaves %" PRId64 " of them: --set '%s'.",
                      count_left(r, after), strbuf_text(&r->setting));
    }
    if (needs_more_cells(r, &extended, after))
        strbuf_format(&r->warning, " A larger --size puts the priors closer together.");
    return !r->setting.failed && !r->warning.failed;
}

/* ---- The figures ---- */

static void format_classes(const review *r, strbuf *text) {
    const data_schema *schema = &r->data->schema;
    strbuf_format(text,
                  "\ntraining boxes that none of the %zu priors overlaps by a half, at %dx%d\n",
                  r->priors->count, r->priors->width, r->priors->height);
    strbuf_format(text, "%10s %10s %16s  class\n", "boxes", "unfit", "their mean size");
    for (size_t i = 0; i < schema->class_count; i++) {
        const class_fit *c = &r->classes[i];
        strbuf_format(text, "%10" PRId64 " %10" PRId64 " %16s  %s\n", c->boxes, c->unfit,
                      show_mean_size(c).text, show_text(schema->classes[i]).text);
    }
}

static bool add_to_result(const review *r, json_t *result) {
    const json_t *classes = json_object_get(result, "classes");
    for (size_t i = 0; i < json_array_size(classes); i++)
        if (json_object_set_new(json_array_get(classes, i), "unfit",
                                json_integer(r->classes[i].unfit)) != 0)
            return false;
    if (json_object_set_new(result, "priors", json_integer((json_int_t)r->priors->count)) != 0)
        return false;
    return r->setting.length == 0 ||
           json_object_set_new(result, "advice", json_string(strbuf_text(&r->setting))) == 0;
}

static bool conduct(review *r, reporter *report, json_t *result, strbuf *text) {
    r->classes = measure(&r->memory, r->priors, r->data);
    if (!r->classes) return false;
    if (count_left(r, r->classes) > 0) {
        if (!advise(r)) return false;
        report_warning(report, "%s", strbuf_text(&r->warning));
    }
    if (text) format_classes(r, text);
    return !result || add_to_result(r, result);
}

static void review_crowds(const task_setup *setup, const dataset *data, reporter *report) {
    int64_t most = max_i64((int64_t)data->train.most_boxes, (int64_t)data->val.most_boxes);
    if (most <= (int64_t)setup->nms.keep) return;
    report_warning(report,
                   "a photo has %" PRId64
                   " boxes, and at most %zu will be found in one; raise that "
                   "with --set nms_keep=%" PRId64 ", and nms_top_k with it",
                   most, setup->nms.keep, most);
}

keel_status review_boxes(const task_setup *setup, const dataset *data, reporter *report,
                         json_t *result, strbuf *text, keel_error *error) {
    if (!setup->priors) return KEEL_OK;
    review_crowds(setup, data, report);
    review r = {.priors = setup->priors, .data = data};
    bool is_done = conduct(&r, report, result, text);
    strbuf_free(&r.setting);
    strbuf_free(&r.warning);
    arena_free(&r.memory);
    return is_done ? KEEL_OK : fail_memory(error);
}
