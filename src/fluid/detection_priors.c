/* prior_box, and box_coder, which turns boxes into offsets from priors and back. */
#include <inttypes.h>
#include <string.h>

#include "boxes/coding.h"
#include "fluid/detection.h"
#include "fluid/values.h"

/* ---- prior_box ---- */

typedef struct prior_settings {
    prior_map map;
    int width, height;
    float variances[BOX_OFFSETS];
} prior_settings;

static keel_status lay_out_priors(host_call *call, keel_error *error) {
    const prior_settings *s = call->settings;
    prior_set priors;
    if (!priors_lay_out(call->memory, &s->map, 1, s->width, s->height, &priors))
        return fail_memory(error);
    memcpy(call->out[0].data, priors.boxes, priors.count * sizeof(box));
    float(*variances)[BOX_OFFSETS] = call->out[1].data;
    for (size_t p = 0; p < priors.count; p++)
        memcpy(variances[p], s->variances, sizeof s->variances);
    return KEEL_OK;
}

static void read_sizes(builder *b, prior_map *map) {
    map->size_count = read_positives(b, "min_sizes", map->min_sizes, MOST_PRIOR_SIZES);
    size_t max_count = read_positives(b, "max_sizes", map->max_sizes, MOST_PRIOR_SIZES);
    if (map->size_count == 0) reject(b, "min_sizes is empty");
    if (max_count != 0 && max_count != map->size_count)
        reject(b, "there are %zu max_sizes for %zu min_sizes", max_count, map->size_count);
    for (size_t i = 0; i < max_count; i++)
        if (map->max_sizes[i] <= map->min_sizes[i])
            reject(b, "the max size %g must be above its min size %g", (double)map->max_sizes[i],
                   (double)map->min_sizes[i]);
}

static void read_sides(builder *b, const char *slot, int *height, int *width) {
    const fluid_value *x = input(b, slot);
    if (!x) return;
    if (x->shape.rank != 4 || x->shape.dim[2] <= 0 || x->shape.dim[3] <= 0) {
        reject(b, "%s is %s, and must be [N,C,H,W] with known sides", slot,
               show_shape(x->shape).text);
        return;
    }
    *height = (int)x->shape.dim[2];
    *width = (int)x->shape.dim[3];
}

void build_prior_box(builder *b) {
    prior_settings s = {.variances = {0.1f, 0.1f, 0.2f, 0.2f}};
    prior_map *map = &s.map;
    read_sides(b, "Input", &map->rows, &map->columns);
    read_sides(b, "Image", &s.height, &s.width);
    read_sizes(b, map);
    read_variances(b, "variances", s.variances);
    map->ratio_count = read_positives(b, "aspect_ratios", map->ratios, MOST_PRIOR_RATIOS);
    map->no_flip = !flag_attribute(b, "flip", true);
    map->clipped = flag_attribute(b, "clip", true);
    map->squares_first = flag_attribute(b, "min_max_aspect_ratios_order", false);
    map->shift = (float)number_attribute(b, "offset", 0.5) - 0.5f;
    map->step_x = (float)number_attribute(b, "step_w", 0);
    map->step_y = (float)number_attribute(b, "step_h", 0);
    if (map->step_x < 0 || map->step_y < 0) reject(b, "a step is negative");
    if (map->step_x == 0 || map->step_y == 0) map->step_x = map->step_y = 0; /* both or neither */
    if (has_failed(b)) return;

    keel_shape shape =
        KEEL_SHAPE(map->rows, map->columns, (int64_t)priors_per_cell(map), BOX_OFFSETS);
    fluid_value *out[] = {host_value(b, KEEL_FLOAT32, shape), host_value(b, KEEL_FLOAT32, shape)};
    add_host_step(b,
                  (host_step){lay_out_priors, &s, sizeof s, .out = out, .out_count = COUNT(out)});
    output(b, "Boxes", out[0]);
    output(b, "Variances", out[1]);
}

/* ---- box_coder ---- */

enum { TARGETS, PRIORS, VARIANCES, CODER_INPUTS };

typedef struct coder_settings {
    float variances[BOX_OFFSETS]; /* unless each prior has its own */
    bool in_pixels;
    int axis; /* of the offsets that goes over the priors */
} coder_settings;

static box prior_at(const host_call *call, int64_t index) {
    const coder_settings *s = call->settings;
    box prior = ((const box *)call->in[PRIORS].data)[index];
    return s->in_pixels ? box_around_pixels(prior) : prior;
}

static const float *variances_at(const host_call *call, int64_t index) {
    const float *own = call->in[VARIANCES].data;
    return own ? own + index * BOX_OFFSETS : ((const coder_settings *)call->settings)->variances;
}

/* Each box from each prior. */
static keel_status encode_boxes(host_call *call, keel_error *error) {
    const keel_array *targets = &call->in[TARGETS];
    keel_array *out = call->out;
    TRY(take_rows(call, error));
    /* Fluid adds the last pixel to a target's size, but leaves its centre where it was. */
    float rim = ((const coder_settings *)call->settings)->in_pixels ? 0.5f : 0;
    float *offsets = out->data;
    for (int64_t t = 0; t < out->shape.dim[0]; t++) {
        box given = ((const box *)targets->data)[t];
        box target = {given.xmin - rim, given.ymin - rim, given.xmax + rim, given.ymax + rim};
        if (box_is_empty(target))
            return fail(error, KEEL_EINPUT, "box %" PRId64 " is empty, so it has no offsets", t);
        for (int64_t p = 0; p < out->shape.dim[1]; p++, offsets += BOX_OFFSETS)
            box_encode(prior_at(call, p), variances_at(call, p), target, offsets);
    }
    return KEEL_OK;
}

static keel_status decode_boxes(host_call *call, keel_error *error) {
    const coder_settings *s = call->settings;
    const keel_array *targets = &call->in[TARGETS];
    const int64_t *sizes = targets->shape.dim, priors = call->in[PRIORS].shape.dim[0];
    if (sizes[s->axis] != priors)
        return fail(error, KEEL_EINPUT, "the offsets %s do not fit %" PRId64 " priors",
                    show_shape(targets->shape).text, priors);
    keel_array *out = call->out;
    TRY(take_rows(call, error));
    const float *offsets = targets->data;
    box *boxes = out->data;
    for (int64_t i = 0; i < sizes[0] * sizes[1]; i++) {
        int64_t p = s->axis == 0 ? i / sizes[1] : i % sizes[1];
        boxes[i] = box_decode(prior_at(call, p), variances_at(call, p), offsets + i * BOX_OFFSETS);
        boxes[i].xmax -= (float)s->in_pixels;
        boxes[i].ymax -= (float)s->in_pixels;
    }
    return KEEL_OK;
}

void build_box_coder(builder *b) {
    const char *code = text_attribute(b, "code_type", "encode_center_size");
    bool decodes = strcmp(code, "decode_center_size") == 0;
    if (!decodes && strcmp(code, "encode_center_size") != 0)
        reject(b, "code_type is %s, and must be encode_center_size or decode_center_size", code);
    fluid_value *in[CODER_INPUTS];
    in[PRIORS] = priors_input(b);
    coder_settings s = {.in_pixels = !flag_attribute(b, "box_normalized", true)};
    in[VARIANCES] = variances_input(b, in[PRIORS], s.variances);
    in[TARGETS] = boxes_input(b, "TargetBox", decodes ? 3 : 2);

    /* Fluid's `axis` is the one that the priors are repeated along. */
    int repeated = int_attribute(b, "axis", 0);
    if (repeated != 0 && repeated != 1) reject(b, "axis is %d, and must be 0 or 1", repeated);
    s.axis = repeated == 0 ? 1 : 0;
    if (has_failed(b)) return;

    keel_shape shape = in[TARGETS]->shape;
    int64_t priors = in[PRIORS]->shape.dim[0];
    if (!decodes) shape = KEEL_SHAPE(shape.dim[0], priors, BOX_OFFSETS);
    if (decodes && priors > 0 && shape.dim[s.axis] > 0 && shape.dim[s.axis] != priors)
        reject(b, "the offsets %s do not fit %" PRId64 " priors", show_shape(shape).text, priors);
    fluid_value *out = host_value(b, KEEL_FLOAT32, shape);
    if (out) out->ragged = in[TARGETS]->ragged;
    add_host_step(b, (host_step){decodes ? decode_boxes : encode_boxes, &s, sizeof s, .in = in,
                                 .in_count = COUNT(in), .out = &out, .out_count = 1});
    output(b, "OutputBox", out);
}
