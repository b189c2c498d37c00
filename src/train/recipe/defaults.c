#include "train/recipe/defaults.h"

#include <math.h>
#include <string.h>

#include "train/recipe/keys.h"
#include "train/recipe/preparation.h"

/* For the default, cosine, schedule, whose mean rate is half of these. */
static const double default_rates[] = {
    [KEEL_SGD] = 0.1,     [KEEL_MOMENTUM] = 0.01, [KEEL_NESTEROV] = 0.01, [KEEL_ADAM] = 0.001,
    [KEEL_ADAMW] = 0.001, [KEEL_ADAMAX] = 0.005,  [KEEL_RMSPROP] = 0.001,
};

/* Boxes and masks are dear to mark, so their runs have many short epochs, and dear to score. */
enum { ENOUGH_CHECKS = 15 };

static void default_optimizer(keel_method method, recipe *d) {
    keel_optimizer adam = keel_optimizer_defaults(KEEL_ADAM);
    keel_optimizer rmsprop = keel_optimizer_defaults(KEEL_RMSPROP);
    bool is_rmsprop = method == KEEL_RMSPROP;
    d->schedule.rate = default_rates[method];
    d->optimizer = keel_optimizer_defaults(method);
    d->optimizer.epsilon = is_rmsprop ? rmsprop.epsilon : adam.epsilon;
    d->said.momentum =
        is_rmsprop ? rmsprop.momentum : keel_optimizer_defaults(KEEL_MOMENTUM).momentum;
    d->said.beta1 = adam.momentum;
    d->said.beta2 = adam.beta2;
    d->said.rho = rmsprop.beta2;
}

static bool freezes_body(const recipe *r) {
    for (size_t i = 0; i < r->said.freeze.count; i++)
        if (strcmp(r->said.freeze.items[i], "body") == 0) return true;
    return false;
}

/* Where only the head learns, whoever gives a rate means the head's. Elsewhere a rate above the
 * default leaves the head's as it is, since a multiple of that would diverge. */
static void default_head_rate(arena *a, const recipe *r, double factor, recipe *d) {
    if (freezes_body(r)) {
        d->schedule.rate *= factor;
        return;
    }
    if (recipe_gave(r, "lr") && r->schedule.rate > d->schedule.rate)
        factor = round(factor * d->schedule.rate / r->schedule.rate);
    if (factor <= 1) return;
    keel_rate_factor *head = arena_copy(a, &(keel_rate_factor){"head", factor}, sizeof *head);
    if (head) d->said.lr_factors = (factor_list){head, 1};
}

static int64_t planned_epochs(const recipe *r, const recipe *d) {
    return recipe_gave(r, "epochs") ? r->schedule.epochs : d->schedule.epochs;
}

static void default_training(arena *a, const recipe *r, const training_defaults *t, recipe *d) {
    if (t->epochs > 0) d->schedule.epochs = t->epochs;
    if (t->batch > 0) d->batch = t->batch;
    if (t->group > 0) d->group = t->group;
    d->schedule.warmup = fmin(t->warmup, (double)planned_epochs(r, d) / 10);
    d->label_smoothing = t->label_smoothing;
    d->said.augment = t->augments;
    if (t->augmentation) d->said.varied = *t->augmentation;
    if (d->optimizer.method != t->method) return;
    if (t->rate > 0) d->schedule.rate = t->rate;
    d->optimizer.weight_decay = t->weight_decay;
    if (t->head_factor > 0) default_head_rate(a, r, t->head_factor, d);
}

/* The head alone tells a model's task and priors. NULL if there is no model. */
static const layer *find_head(setting_reader *reader, const recipe *r) {
    model m = {.layers = r->said.layers};
    if (r->said.model && !builtin_describe(reader, r->said.model, (integer_list){0}, &m))
        return NULL;
    return m.layers.count > 0 ? model_head(&m) : NULL;
}

/* A classifier's weights know how colours were scaled, but not what size suits another task. */
static image_preparation default_preparation(const recipe *r, const image_preparation *inherited,
                                             data_task task) {
    image_preparation p = inherited ? *inherited : usual_preparation;
    int side = r->said.model ? (int)r->said.model->photo_size : usual_preparation.size.width;
    bool sees_all = task_marks_photos(task);
    if (!inherited || p.size.width == 0 || p.stretched != sees_all)
        p.size = (image_size){side, side};
    p.stretched = sees_all;
    if (recipe_gave(r, "channel_order")) preparation_reorder(&p, r->photo.order);
    return p;
}

void recipe_find_defaults(setting_reader *reader, const recipe *r, inheritance inherited,
                          recipe *d) {
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        field_read(reader, &key->field, NULL, d);
    const builtin_model *b = d->said.model = r->said.model;
    const layer *head = find_head(reader, r);
    data_task task = head ? head->kind->task : DATA_TASK_AUTO;
    const training_defaults *training = training_for_layers(task, r->weights != NULL);
    if (b) training = r->weights ? b->fine_tuning : b->from_scratch;
    if (b && b->hidden) {
        setting hidden = {.kind = SETTING_TEXT, .source = b->name, .text = b->hidden};
        field_read(reader, &recipe_key_find("hidden")->field, &hidden, d);
    }
    default_optimizer(recipe_gave(r, "optimizer") ? r->optimizer.method : training->method, d);
    default_training(reader->memory, r, training, d);
    if (b && head) d->said.priors = head->priors;
    d->photo = default_preparation(r, inherited.photo, task);
    if (task_marks_photos(task)) d->val_every = max_i64(planned_epochs(r, d) / ENOUGH_CHECKS, 1);
}
