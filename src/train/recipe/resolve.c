/* From what the user said to all that a run needs: defaults, the model, and checks across keys. */
#include <string.h>

#include "train/recipe/defaults.h"
#include "train/recipe/factors.h"
#include "train/recipe/keys.h"

static bool takes_over(recipe *r, const char *key) {
    bool is_open = !recipe_gave(r, key);
    r->given[recipe_key_index(recipe_key_find(key))] = true;
    return is_open;
}

/* Words the recipe as if the user had asked for the model of the weights. */
static keel_status inherit_model(recipe *r, const model *inherited, keel_error *error) {
    json_t *json = model_to_json(inherited);
    if (!json) return fail_memory(error);
    model copy = {0};
    keel_status status =
        model_from_json(&r->memory, json, r->weights ? r->weights : "weights", &copy, error);
    json_decref(json);
    if (status != KEEL_OK) return status;
    r->said.model = builtin_find(copy.name);
    if (!r->said.model) {
        r->said.layers = copy.layers;
        r->given[recipe_key_index(recipe_key_find("layers"))] = true;
        return KEEL_OK;
    }
    if (takes_over(r, "priors")) r->said.priors = model_head(&copy)->priors;
    if (takes_over(r, "hidden") && !model_hidden_widths(&r->memory, &copy, &r->said.hidden))
        return fail_memory(error);
    return KEEL_OK;
}

static void take_defaults(recipe *r, const recipe *defaults) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++) {
        const field *f = &key->field;
        if (r->given[recipe_key_index(key)]) continue;
        memcpy((char *)r + f->offset, (const char *)defaults + f->offset, f->type->size);
    }
}

static bool is_among(unsigned bits, unsigned choice) {
    return bits == 0 || (bits >> choice & 1U) != 0;
}

static bool method_reads(const recipe *r, const char *key) {
    return is_among(recipe_key_find(key)->methods, r->optimizer.method);
}

static void settle_optimizer(recipe *r) {
    keel_optimizer *o = &r->optimizer;
    if (method_reads(r, "momentum")) o->momentum = r->said.momentum;
    if (method_reads(r, "beta1")) o->momentum = r->said.beta1;
    if (method_reads(r, "beta2")) o->beta2 = r->said.beta2;
    if (method_reads(r, "rho")) o->beta2 = r->said.rho;
}

static bool settle_builtin(setting_reader *reader, recipe *r) {
    if (!builtin_describe(reader, r->said.model, r->said.hidden, &r->model)) return false;
    if (model_task(&r->model) != DATA_TASK_DETECT) return true;
    model_head(&r->model)->priors = r->said.priors;
    return r->said.priors.count > 0 ||
           setting_reject(reader, NULL, "priors is empty, and %s needs some", r->model.name);
}

static void settle_nms(recipe *r) {
    r->nms = (nms_options){.threshold = (float)r->said.score_threshold,
                           .overlap = (float)r->said.nms_overlap,
                           .top_k = (size_t)r->said.nms_top_k,
                           .keep = (size_t)r->said.nms_keep};
}

static bool settle_model(setting_reader *reader, recipe *r) {
    if (!recipe_names_model(r))
        return setting_reject(
            reader, NULL,
            "no model is chosen: give --model resnet18 for photos, cnn for tiny images "
            "or mlp for a table, or a recipe with layers");
    if (r->said.model && r->said.layers.count > 0)
        return setting_reject(reader, &(setting){.source = r->said.layers.items->origin},
                              "layers cannot stand beside `model: %s`; remove one of the two",
                              r->said.model->name);
    if (r->said.model) return settle_builtin(reader, r);
    r->model = (model){.name = "custom", .layers = r->said.layers};
    if (model_task(&r->model) == DATA_TASK_DETECT && r->said.priors.count > 0)
        model_head(&r->model)->priors = r->said.priors;
    return true;
}

static void check_schedule(setting_reader *reader, const schedule *s) {
    if (s->kind == SCHEDULE_PIECEWISE && s->milestones.count == 0)
        setting_reject(reader, NULL, "the piecewise schedule needs milestones, like [30, 60]");
    else if (s->kind == SCHEDULE_PIECEWISE && s->factors.count > 0 &&
             s->factors.count != s->milestones.count)
        setting_reject(reader, NULL,
                       "milestone_factors needs one item for each of the %zu "
                       "milestones, and has %zu",
                       s->milestones.count, s->factors.count);
    for (size_t i = 0; i < s->extensions.count; i++) {
        const extension *e = &s->extensions.items[i];
        extension next = i + 1 < s->extensions.count ? e[1] : (extension){INT64_MAX, s->epochs};
        if (e->step < next.step && e->epochs < next.epochs) continue;
        setting_reject(reader, NULL,
                       "extensions must rise in step and in epochs, and stay below "
                       "epochs (%lld); for a new run, remove them",
                       (long long)s->epochs);
        return;
    }
}

/* A key that was changed from its default and is never read is most likely a mistake. What the
 * data is, is known only later. */
static keel_status warn_of_idle_keys(recipe *r, const recipe *defaults, reporter *report,
                                     keel_error *error) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++) {
        if (!(key->methods | key->schedules | key->tasks) && key->scope == FOR_ANY_DATA) continue;
        bool is_default = false;
        TRY(recipe_key_equal(key, r, defaults, &is_default, error));
        if (is_default) continue;
        const char *name = key->field.name;
        if (!is_among(key->methods, r->optimizer.method))
            report_warning(report, "%s has no effect with the %s optimizer", name,
                           method_names[r->optimizer.method]);
        else if (!is_among(key->schedules, r->schedule.kind))
            report_warning(report, "%s has no effect with the %s schedule", name,
                           schedule_names[r->schedule.kind]);
        else if (key->scope == FOR_AUGMENTING && !r->said.augment)
            report_warning(report, "%s has no effect without `augment: true`", name);
        else if (key->scope != FOR_ANY_DATA && !r->photo_key)
            r->photo_key = name;
        for (unsigned t = 0; t < COUNT(r->idle_keys); t++)
            if (!is_among(key->tasks, t) && !r->idle_keys[t]) r->idle_keys[t] = name;
    }
    return KEEL_OK;
}

static void warn_of_odd_choices(const recipe *r, reporter *report) {
    if (!r->said.model && r->said.hidden.count > 0)
        report_warning(report, "hidden has no effect beside layers");
    if (r->said.priors.count > 0 && recipe_names_model(r) &&
        model_task(&r->model) != DATA_TASK_DETECT)
        report_warning(report, "priors has no effect in a model that is no detector");
    if (r->said.freeze.count > 0 && !r->weights)
        report_warning(report,
                       "frozen layers keep their random values, since no --weights are given");
    if (r->schedule.warmup >= (double)r->schedule.epochs)
        report_warning(report,
                       "warmup is %g epochs and the run only %lld, so the rate never reaches lr",
                       r->schedule.warmup, (long long)r->schedule.epochs);
}

keel_status recipe_resolve(recipe *r, inheritance inherited, unsigned needs, reporter *report,
                           keel_error *error) {
    if (inherited.model && !recipe_names_model(r)) TRY(inherit_model(r, inherited.model, error));
    setting_reader reader = {.memory = &r->memory};
    recipe defaults = {0};
    recipe_find_defaults(&reader, r, inherited, &defaults);
    take_defaults(r, &defaults);
    r->photo.stretched = defaults.photo.stretched;
    settle_optimizer(r);
    settle_nms(r);
    if (r->said.augment) r->augmentation = r->said.varied;
    if (((needs & NEEDS_MODEL) || recipe_names_model(r)) && settle_model(&reader, r))
        recipe_settle_factors(&reader, r);
    if ((needs & NEEDS_DATA) && !r->data.data)
        setting_reject(&reader, NULL, "no data is given: add --data PATH");
    check_schedule(&reader, &r->schedule);
    TRY(setting_reader_finish(&reader, error));
    warn_of_odd_choices(r, report);
    return warn_of_idle_keys(r, &defaults, report, error);
}
