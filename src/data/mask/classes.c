#include "data/mask/classes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "data/mask/legend.h"

enum {
    MOST_CLASSES_SHOWN = 64,
    RARE_SHARE = 10000, /* of the pixels: one in so many */
    EDGE_SHARE = 4,     /* smoothed edges cover less than one in so many of an object's pixels */
};

typedef struct naming {
    loader *loader;
    const char *list;
    const mask_census *census;
    mask_legend legend;
    mask_value ignored;
} naming;

/* ---- The value of each listed class ---- */

static bool covers_masks(const naming *n) {
    for (size_t i = 0; i < n->census->count; i++) {
        mask_value v = n->census->uses[i].value;
        if (v != n->ignored && legend_find(&n->legend, v) == n->legend.count) return false;
    }
    return true;
}

/* Gives the classes the masks' values in rising order, if there are as many. */
static bool pair_in_order(naming *n) {
    const mask_census *c = n->census;
    bool lists_ignored = c->count == n->legend.count;
    if (!lists_ignored && c->count - (census_pixels(c, n->ignored) > 0) != n->legend.count)
        return false;
    for (size_t i = 0, place = 0; i < c->count; i++)
        if (lists_ignored || c->uses[i].value != n->ignored)
            n->legend.values[place++] = c->uses[i].value;
    return true;
}

/* Like 0, 128 and 255: levels that were stretched so that people can see them. */
static bool is_spread_evenly(const mask_legend *legend) {
    int steps = (int)legend->count - 1, top = legend->values[steps];
    bool is_even = top == UINT8_MAX || top == MASK_MAX_LEVEL;
    for (int i = 0; is_even && i < steps; i++)
        is_even = abs(legend->values[i] * steps - i * top) < steps;
    return is_even;
}

/* A list of N names for values up to N has no line for the ignored one. */
static void number_in_order(naming *n) {
    mask_value count = (mask_value)n->legend.count;
    bool skips_ignored = n->ignored < count && census_pixels(n->census, count) > 0;
    for (mask_value i = 0; i < count; i++)
        n->legend.values[i] = i + (skips_ignored && i >= n->ignored);
}

static bool take_voc_colours(naming *n) {
    mask_value ignored = n->ignored;
    if (!n->loader->options->ignore) n->ignored = voc_colour(USUAL_IGNORED);
    for (size_t i = 0; i < n->legend.count; i++) n->legend.values[i] = voc_colour(i);
    if (covers_masks(n)) return true;
    n->ignored = ignored;
    return false;
}

static keel_status guess_colours(naming *n, keel_error *error) {
    loader *l = n->loader;
    if (take_voc_colours(n)) return KEEL_OK;
    if (!pair_in_order(n))
        return fail(error, KEEL_EINPUT,
                    "the masks of %s have %zu colours, and %s has %zu classes; give each its "
                    "colour there, like \"road 128,64,128\"",
                    n->list, n->census->count, l->classes, n->legend.count);
    report_warning(l->reporter,
                   "%s gives no colours, so its names go to the masks' colours in rising order; if "
                   "that is wrong, write lines like \"road 128,64,128\"",
                   l->classes);
    return KEEL_OK;
}

static keel_status value_listed_classes(naming *n, keel_error *error) {
    if (n->legend.gives_colours && (n->census->is_coloured || covers_masks(n))) {
        bool lists_white = legend_find(&n->legend, USUAL_IGNORED) < n->legend.count;
        if (lists_white && !n->loader->options->ignore) n->ignored = NO_MASK_VALUE;
        return KEEL_OK;
    }
    if (n->census->is_coloured) return guess_colours(n, error);
    bool is_spread = pair_in_order(n) && is_spread_evenly(&n->legend) &&
                     legend_find(&n->legend, n->ignored) == n->legend.count;
    if (!is_spread) number_in_order(n);
    return KEEL_OK;
}

/* ---- With no list ---- */

static void warn_of_rare_values(const naming *n) {
    const value_use *rarest = NULL;
    size_t rare = 0;
    FOR_EACH (const value_use, use, n->census->uses, n->census->count) {
        if (use->value == n->ignored || use->pixels * RARE_SHARE >= n->census->pixels) continue;
        rare++;
        if (!rarest || use->pixels < rarest->pixels) rarest = use;
    }
    if (!rarest) return;
    report_warning(
        n->loader->reporter,
        "%zu of the masks' %zu values %s very rare, such as %s (%" PRId64
        " pixel%s, first in %s); smoothed edges give such values, and each becomes a class",
        rare, n->census->count, rare > 1 ? "are" : "is", show_mask_value(rarest->value).text,
        rarest->pixels, rarest->pixels > 1 ? "s" : "", rarest->first_mask);
}

static keel_status name_by_values(naming *n, keel_error *error) {
    const mask_census *c = n->census;
    if (c->overflow || c->count - (census_pixels(c, n->ignored) > 0) > MASK_MAX_CLASSES)
        return fail(
            error, KEEL_EINPUT,
            "the masks of %s have more than the limit of %d classes; were their edges smoothed?",
            n->list, MASK_MAX_CLASSES);
    n->legend.count = c->count;
    for (size_t i = 0; i < c->count; i++) {
        n->legend.values[i] = c->uses[i].value;
        n->legend.names[i] = arena_text(n->loader->memory, show_mask_value(c->uses[i].value).text);
    }
    warn_of_rare_values(n);
    return n->loader->memory->failed ? fail_memory(error) : KEEL_OK;
}

/* A trained head serves as long as the masks have no value that it lacks. */
static bool inherit_classes(naming *n) {
    const data_schema *prior = n->loader->prior;
    if (!prior || prior->task != DATA_TASK_SEGMENT || n->census->overflow) return false;
    mask_value ignored = n->ignored;
    if (!n->loader->options->ignore) n->ignored = prior->masks.ignored;
    n->legend.count = prior->class_count;
    memcpy(n->legend.names, prior->classes, prior->class_count * sizeof *prior->classes);
    memcpy(n->legend.values, prior->masks.values, prior->class_count * sizeof(mask_value));
    if (covers_masks(n)) return true;
    n->ignored = ignored;
    return false;
}

/* ---- What is ignored ---- */

static keel_status find_ignored_name(naming *n, keel_error *error) {
    const char *name = n->loader->options->ignore;
    for (size_t i = 0; i < n->legend.count; i++) {
        if (strcmp(n->legend.names[i], name) != 0) continue;
        n->ignored = n->legend.values[i];
        return KEEL_OK;
    }
    return fail(
        error, KEEL_EINPUT,
        "--ignore %s: give a value from 0 to %d, a colour like 128,64,128, a class's name, or none",
        show_text(name).text, MASK_MAX_LEVEL);
}

/* Black and white, perhaps with greys along the edges. */
static bool is_black_and_white(const mask_census *c) {
    int64_t black = census_pixels(c, 0), white = census_pixels(c, UINT8_MAX);
    int64_t others = c->pixels - black - white;
    /* Classes are numbered upwards from 1, and smoothing gives bright greys too. */
    bool has_bright_grey = c->count > 2 && c->uses[c->count - 2].value > UINT8_MAX / 2;
    return !c->is_coloured && black > 0 && white > 0 &&
           (others == 0 || (has_bright_grey && others * EDGE_SHARE < white));
}

keel_status mask_check_foreground(const loader *l, const char *list, const mask_census *census,
                                  mask_value ignored, keel_error *error) {
    if (ignored != UINT8_MAX || !is_black_and_white(census)) return KEEL_OK;
    return fail(
        error, KEEL_EINPUT,
        "the masks of %s are 0 and 255, and 255 is ignored, which leaves no foreground; %s", list,
        l->learning ? "with --ignore none it is a class" : "the model was trained on other values");
}

/* ---- The whole ---- */

static void report_rule(const naming *n) {
    const mask_legend *legend = &n->legend;
    strbuf text = {0};
    for (size_t i = 0; i < legend->count && i < MOST_CLASSES_SHOWN; i++) {
        short_text shown = show_mask_value(legend->values[i]);
        strbuf_format(&text, "%s%s", i > 0 ? ", " : "", shown.text);
        if (strcmp(shown.text, legend->names[i]) != 0)
            strbuf_format(&text, " = %s", show_text(legend->names[i]).text);
    }
    reporter *r = n->loader->reporter;
    report_notice(r, "the masks have %zu classes: %s%s (--classes)", legend->count,
                  strbuf_text(&text), legend->count > MOST_CLASSES_SHOWN ? " and more" : "");
    strbuf_free(&text);
    double share = (double)census_pixels(n->census, n->ignored) / (double)n->census->pixels;
    if (share > 0)
        report_notice(r, "ignoring the mask value %s, %.3g%% of the pixels (--ignore)",
                      show_mask_value(n->ignored).text, 100 * share);
    else if (n->loader->options->ignore && n->ignored != NO_MASK_VALUE)
        report_warning(r, "--ignore: no mask of %s has the value %s", n->list,
                       show_mask_value(n->ignored).text);
}

static keel_status fill_schema(const naming *n, keel_error *error) {
    loader *l = n->loader;
    const mask_legend *legend = &n->legend;
    if (legend->count < 2)
        return fail(
            error, KEEL_EINPUT,
            "the masks of %s have %s class beside what is ignored, and two are needed (--ignore)",
            n->list, legend->count > 0 ? "one" : "no");
    l->schema->class_count = legend->count;
    l->schema->classes =
        arena_copy(l->memory, legend->names, legend->count * sizeof *legend->names);
    l->schema->masks = (mask_rule){
        arena_copy(l->memory, legend->values, legend->count * sizeof *legend->values), n->ignored};
    return l->memory->failed ? fail_memory(error) : KEEL_OK;
}

static keel_status choose_legend(naming *n, const scan *s, keel_error *error) {
    loader *l = n->loader;
    if (l->classes) {
        TRY(legend_read(l->memory, &s->listed_classes, l->classes, &n->legend, error));
        return value_listed_classes(n, error);
    }
    l->inherits_classes = inherit_classes(n);
    return l->inherits_classes ? KEEL_OK : name_by_values(n, error);
}

keel_status mask_classes_learn(loader *l, const scan *s, const mask_census *census,
                               keel_error *error) {
    naming n = {.loader = l, .list = s->rows->path, .census = census};
    const char *ignore = l->options->ignore;
    n.ignored = census->is_coloured ? NO_MASK_VALUE : USUAL_IGNORED;
    bool ignores_by_name = ignore && !read_mask_value(ignore, &n.ignored);
    if (ignores_by_name) n.ignored = NO_MASK_VALUE;
    TRY(choose_legend(&n, s, error));
    if (ignores_by_name) TRY(find_ignored_name(&n, error));
    TRY(mask_check_foreground(l, n.list, census, n.ignored, error));
    size_t place = legend_find(&n.legend, n.ignored);
    if (place < n.legend.count) legend_remove(&n.legend, place);
    TRY(fill_schema(&n, error));
    report_rule(&n);
    return KEEL_OK;
}
