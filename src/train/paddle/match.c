/* Pairing a network's layers with those in Paddle's files. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "graph/shape.h"
#include "graph/summary.h"
#include "train/job/network.h"
#include "train/paddle/weights.h"
#include "train/weights/name_sample.h"

static const char *const part_names[PADDLE_PARTS] = {"weight", "bias", "running_mean",
                                                     "running_var"};

/* One of the network's layers. */
typedef struct own_layer {
    const char *name;
    paddle_layer_kind kind;
    const state_spec *parts[PADDLE_PARTS];
} own_layer;

typedef struct pairing {
    paddle_weights *weights;
    const network *network;
    arena *memory;
    size_t taken[PADDLE_LAYER_KINDS];
    const paddle_tensor *loose_bias; /* of the layer before, which has none in the network */
    name_sample lacking;
    int64_t other_classes; /* how many a detector scores in the files, if not the network's */
} pairing;

/* `channels` are those of its input. */
static own_layer describe(pairing *p, const layer_summary *summary, int64_t channels) {
    own_layer own = {summary->name, PADDLE_CONV, {0}};
    for (size_t i = 0; i < PADDLE_PARTS; i++) {
        const char *name = arena_format(p->memory, "%s.%s", own.name, part_names[i]);
        own.parts[i] = name ? store_find(p->network->store, name) : NULL;
    }
    const state_spec *weight = own.parts[PART_WEIGHT];
    if (own.parts[PART_MEAN])
        own.kind = PADDLE_NORM;
    else if (weight && weight->layout == LAYOUT_DENSE)
        own.kind = PADDLE_DENSE;
    else if (strcmp(summary->kind, "conv_transpose") == 0)
        own.kind = PADDLE_CONV_TRANSPOSE;
    else if (weight && weight->shape.dim[1] == 1 && channels > 1 &&
             p->weights->layers.of[PADDLE_DEPTHWISE].count > 0)
        own.kind = PADDLE_DEPTHWISE;
    return own;
}

static size_t left_of(const pairing *p, paddle_layer_kind kind) {
    return p->weights->layers.of[kind].count - p->taken[kind];
}

/* It has no parts once the files have run out. */
static paddle_layer take(pairing *p, paddle_layer_kind kind) {
    if (left_of(p, kind) == 0) return (paddle_layer){0};
    return p->weights->layers.of[kind].items[p->taken[kind]++];
}

/* A bias may come with axes of one. */
static bool part_fits(const paddle_layer *theirs, size_t part, keel_shape wanted) {
    const paddle_tensor *t = theirs->parts[part];
    if (wanted.rank == 1) return paddle_tensor_count(t) == (size_t)wanted.dim[0];
    if (theirs->inputs_first) wanted = KEEL_SHAPE(wanted.dim[1], wanted.dim[0]);
    return shape_equal(t->shape, wanted);
}

/* The first part that both have in different shapes, or PADDLE_PARTS. */
static size_t misfit(const own_layer *own, const paddle_layer *theirs) {
    size_t i = 0;
    while (i < PADDLE_PARTS &&
           (!own->parts[i] || !theirs->parts[i] || part_fits(theirs, i, own->parts[i]->shape)))
        i++;
    return i;
}

static bool fits(const own_layer *own, const paddle_layer *theirs) {
    return theirs->parts[PART_WEIGHT] && misfit(own, theirs) == PADDLE_PARTS;
}

static void add(pairing *p, transfer t) {
    (void)LIST_PUSH(p->memory, &p->weights->transfers, t);
}

/* Fluid's convolutions have a bias unless told otherwise, even before a batch norm. There, taking
 * it from the running mean gives the same function. */
static void adopt(pairing *p, const own_layer *own, const paddle_layer *theirs) {
    for (size_t i = 0; i < PADDLE_PARTS; i++) {
        if (!own->parts[i]) continue;
        transfer t = {own->parts[i], theirs->parts[i],
                      .transposed = i == PART_WEIGHT && theirs->inputs_first};
        if (i == PART_MEAN && t.from && p->loose_bias &&
            paddle_tensor_count(p->loose_bias) == paddle_tensor_count(t.from))
            t.less = p->loose_bias;
        bool has_no_bias = i == PART_BIAS && own->kind != PADDLE_NORM && theirs->parts[PART_WEIGHT];
        if (t.from || has_no_bias)
            add(p, t);
        else
            name_sample_add(&p->lacking, t.spec->name);
    }
    p->loose_bias = own->parts[PART_BIAS] ? NULL : theirs->parts[PART_BIAS];
}

static keel_status pair_in_body(pairing *p, const own_layer *own, const model *m,
                                keel_error *error) {
    paddle_layer theirs = take(p, own->kind);
    size_t part = misfit(own, &theirs);
    if (part == PADDLE_PARTS) {
        adopt(p, own, &theirs);
        return KEEL_OK;
    }
    keel_shape wanted = own->parts[part]->shape;
    if (theirs.inputs_first && wanted.rank == 2) wanted = KEEL_SHAPE(wanted.dim[1], wanted.dim[0]);
    return fail(error, KEEL_EINPUT,
                "%s does not have the layers of the %s model in their order: %s is %s, and %s, "
                "which is in its place, needs %s",
                p->weights->path, m->name, show_text(theirs.parts[part]->name).text,
                show_shape(theirs.parts[part]->shape).text, own->parts[part]->name,
                show_shape(wanted).text);
}

/* Whether a convolution is like the network's, but with so many filters. */
static bool fits_with(const own_layer *own, const paddle_layer *theirs, int64_t filters) {
    keel_shape shape = own->parts[PART_WEIGHT]->shape;
    shape.dim[0] = filters;
    return theirs->parts[PART_WEIGHT] && theirs->parts[PART_BIAS] &&
           part_fits(theirs, PART_WEIGHT, shape) &&
           part_fits(theirs, PART_BIAS, KEEL_SHAPE(filters));
}

/* For each feature map, Fluid has a convolution for the box offsets and then one for the scores. */
static bool pair_box_outputs(pairing *p, const own_layer *own, const paddle_layer *offsets) {
    const network *n = p->network;
    int64_t each = n->task->output_count(n->setup.schema);
    int64_t priors = own->parts[PART_WEIGHT]->shape.dim[0] / each;
    paddle_layer scores = take(p, PADDLE_CONV);
    if (!fits_with(own, offsets, priors * BOX_OFFSETS)) return false;
    if (!fits_with(own, &scores, priors * (each - BOX_OFFSETS))) {
        const paddle_tensor *weight = scores.parts[PART_WEIGHT];
        if (weight)
            p->other_classes = weight->shape.dim[0] / priors;
        else
            name_sample_add(&p->lacking, own->parts[PART_WEIGHT]->name);
        scores = (paddle_layer){0};
    }
    for (size_t i = PART_WEIGHT; i <= PART_BIAS; i++)
        add(p, (transfer){own->parts[i], offsets->parts[i], .priors = priors,
                          .scores = scores.parts[i]});
    return true;
}

/* False if the files have no such layer. */
static bool pair_in_head(pairing *p, const own_layer *own, bool is_output) {
    paddle_layer theirs = take(p, own->kind);
    bool detects = p->network->setup.priors != NULL;
    if (!fits(own, &theirs)) return is_output && detects && pair_box_outputs(p, own, &theirs);
    if (is_output && !detects && left_of(p, own->kind) > 0) return false; /* a hidden layer */
    adopt(p, own, &theirs);
    return true;
}

/* A head is taken whole, or up to its outputs, or not at all. Gives what starts anew, or NULL. */
static keel_status pair_layers(pairing *p, const model *m, const char **fresh, keel_error *error) {
    layer_summaries layers;
    TRY(graph_summarize(p->memory, p->network->graph, &layers, error));
    const char *head = model_head_name(m), *output = model_output_name(p->memory, m);
    if (!output) return fail_memory(error);
    size_t body_end = 0, hidden_end = 0, *count = &p->weights->transfers.count;
    int64_t channels = 0;
    FOR_EACH (const layer_summary, l, layers.items, layers.count) {
        own_layer own = describe(p, l, channels);
        channels = l->shape.dim[l->shape.rank - 1];
        if (!own.parts[PART_WEIGHT]) continue;
        bool is_output = name_covers(output, own.name);
        if (!name_covers(head, own.name)) {
            TRY(pair_in_body(p, &own, m, error));
            body_end = *count;
        } else if (!pair_in_head(p, &own, is_output)) {
            *fresh = is_output ? output : head;
            *count = is_output ? hidden_end : body_end;
            p->other_classes = 0;
            break;
        }
        if (!is_output) hidden_end = *count;
    }
    return p->memory->failed ? fail_memory(error) : KEEL_OK;
}

/* ---- Reporting ---- */

/* Counts the tensors that are used, and names the others that belong to layers. */
static size_t find_unused(pairing *p, bool *used, name_sample *unused) {
    const paddle_weights *w = p->weights;
    const paddle_tensor *first = w->model.parameters.items;
    size_t count = 0;
    FOR_EACH (const transfer, t, w->transfers.items, w->transfers.count) {
        const paddle_tensor *sources[] = {t->from, t->less, t->scores};
        for (size_t i = 0; i < COUNT(sources); i++)
            if (sources[i]) used[sources[i] - first] = true, count++;
    }
    for (size_t kind = 0; kind < PADDLE_LAYER_KINDS; kind++)
        for (size_t i = 0; i < w->layers.of[kind].count * PADDLE_PARTS; i++) {
            const paddle_tensor *t =
                w->layers.of[kind].items[i / PADDLE_PARTS].parts[i % PADDLE_PARTS];
            if (t && !used[t - first]) name_sample_add(unused, t->name);
        }
    return count;
}

static keel_status fail_unmatched(const paddle_weights *w, keel_error *error) {
    name_sample names = {0};
    for (size_t i = 0; i < w->model.parameters.count; i++)
        name_sample_add(&names, w->model.parameters.items[i].name);
    error_set(error, KEEL_EINPUT, "nothing in %s matches the model\nit has: %s", w->path,
              strbuf_text(&names.text));
    if (!w->model.files.program)
        error_append(error,
                     "\nwith no program beside them, files are paired with layers by Fluid's "
                     "default names, such as conv2d_0.w_0");
    strbuf_free(&names.text);
    return KEEL_EINPUT;
}

static keel_status report_pairing(pairing *p, const char *fresh, keel_error *error) {
    const paddle_weights *w = p->weights;
    reporter *report = p->network->report;
    if (w->transfers.count == 0) return fail_unmatched(w, error);
    bool *used = ARENA_NEW(p->memory, bool, w->model.parameters.count);
    if (!used) return fail_memory(error);
    if (fresh)
        report_notice(report, "the head, %s, starts anew: %s has none of its shape", fresh,
                      w->path);
    if (p->other_classes > 0)
        report_notice(report,
                      "the head keeps its box offsets, and its scores start anew: with the "
                      "background, %s has %" PRId64 " classes and the data %zu",
                      w->path, p->other_classes, p->network->setup.schema->class_count + 1);
    name_sample unused = {0};
    size_t count = find_unused(p, used, &unused);
    name_samples_report(w->path, count, &p->lacking, &unused, report);
    strbuf_free(&unused.text);
    return KEEL_OK;
}

keel_status paddle_weights_match(paddle_weights *w, const network *n, const model *m,
                                 keel_error *error) {
    pairing p = {.weights = w, .network = n, .memory = &w->model.program.memory};
    const char *fresh = NULL;
    w->transfers.count = 0;
    keel_status status = pair_layers(&p, m, &fresh, error);
    if (status == KEEL_OK) status = report_pairing(&p, fresh, error);
    strbuf_free(&p.lacking.text);
    return status;
}
