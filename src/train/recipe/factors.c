#include "train/recipe/factors.h"

#include <string.h>

#include "base/text.h"

/* How narrowly `wanted` picks a parameter of a layer; 0 if it does not. */
static size_t narrowness(const model *m, const layer *l, const char *parameter,
                         const char *wanted) {
    if (name_covers(wanted, parameter)) return 1 + strlen(wanted);
    return strcmp(wanted, l->name == model_head_name(m) ? "head" : "body") == 0;
}

typedef struct wish {
    keel_rate_factor rate;
    const char *key;
    bool is_used;
} wish;

typedef struct factor_plan {
    setting_reader *reader;
    const model *model;
    LIST(wish) wishes; /* freezing comes first, and so wins a tie */
    LIST(keel_rate_factor) factors;
    bool learns;
} factor_plan;

static double factor_of(factor_plan *p, const layer *l, const char *parameter) {
    double factor = 1;
    size_t narrowest = 0;
    for (size_t i = 0; i < p->wishes.count; i++) {
        wish *w = &p->wishes.items[i];
        size_t n = narrowness(p->model, l, parameter, w->rate.name);
        w->is_used |= n > 0;
        if (n <= narrowest) continue;
        narrowest = n;
        factor = w->rate.factor;
    }
    return factor;
}

static void plan_part(factor_plan *p, const layer *l, const char *part, double shared) {
    double own = factor_of(p, l, part);
    if (own != shared || l->kind->has_parts)
        (void)LIST_PUSH(p->reader->memory, &p->factors, (keel_rate_factor){part, own});
    p->learns |= own > 0;
}

/* The names inside a stage are the graph's, so the executor refuses one that matches nothing. */
static void plan_stage(factor_plan *p, const layer *l, double shared) {
    p->learns |= shared > 0;
    for (size_t i = 0; i < p->wishes.count; i++) {
        const char *part = p->wishes.items[i].rate.name;
        if (name_covers(l->name, part) && strcmp(l->name, part) != 0) plan_part(p, l, part, shared);
    }
}

/* One factor for the layer, which also covers its statistics, and one for each exception. */
static void plan_layer(factor_plan *p, const layer *l) {
    static const char *const parts[] = {"weight", "bias"};
    arena *a = p->reader->memory;
    double shared = factor_of(p, l, l->name);
    if (shared != 1) (void)LIST_PUSH(a, &p->factors, (keel_rate_factor){l->name, shared});
    if (l->kind->has_parts) {
        plan_stage(p, l, shared);
        return;
    }
    for (size_t i = 0; i < (l->bias ? 2U : 1U); i++) {
        const char *parameter = arena_format(a, "%s.%s", l->name, parts[i]);
        if (parameter) plan_part(p, l, parameter, shared);
    }
}

static void reject_unused(factor_plan *p, const wish *w) {
    arena *a = p->reader->memory;
    const layer_list *layers = &p->model->layers;
    const char **names = ARENA_NEW(a, const char *, layers->count + 3);
    if (!names) return;
    size_t count = 0;
    for (size_t i = 0; i < layers->count; i++)
        if (layers->items[i].kind->has_weights) names[count++] = layers->items[i].name;
    if (count > 1) names[count++] = "body";
    names[count] = "head";
    setting_reject(p->reader, NULL, "%s: the model has no weights named '%s'; %s", w->key,
                   show_text(w->rate.name).text, choice_hint(a, w->rate.name, names));
}

void recipe_settle_factors(setting_reader *reader, recipe *r) {
    factor_plan p = {.reader = reader, .model = &r->model};
    const recipe_wording *said = &r->said;
    if (said->freeze.count > MAX_LAYERS) {
        setting_reject(reader, NULL, "freeze lists more than %d names", MAX_LAYERS);
        return;
    }
    /* A failure shows in the arena. */
    for (size_t i = 0; i < said->freeze.count; i++)
        (void)LIST_PUSH(&r->memory, &p.wishes, (wish){{said->freeze.items[i], 0}, .key = "freeze"});
    for (size_t i = 0; i < said->lr_factors.count; i++)
        (void)LIST_PUSH(&r->memory, &p.wishes,
                        (wish){said->lr_factors.items[i], .key = "lr_factors"});

    for (size_t i = 0; i < r->model.layers.count; i++)
        if (r->model.layers.items[i].kind->has_weights) plan_layer(&p, &r->model.layers.items[i]);
    for (size_t i = 0; i < p.wishes.count; i++)
        if (!p.wishes.items[i].is_used) reject_unused(&p, &p.wishes.items[i]);
    if (!p.learns) setting_reject(reader, NULL, "every layer is frozen, so nothing could learn");
    r->rate_factors = p.factors.items;
    r->rate_factor_count = p.factors.count;
}
