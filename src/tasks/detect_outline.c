/* What detector.c does before NMS, for a detector that is exported. */
#include "tasks/detect.h"

/* box_decode()'s factors, each [priors, 2]: across, then down. */
typedef struct box_factors {
    float *centres, *moves, *reaches;
} box_factors;

static box_factors factors_of(arena *a, const prior_set *priors) {
    size_t count = 2 * priors->count;
    box_factors f = {ARENA_NEW(a, float, count), ARENA_NEW(a, float, count),
                     ARENA_NEW(a, float, count)};
    for (size_t i = 0; i < count && !a->failed; i++) {
        box b = priors->boxes[i / 2];
        double least = i % 2 == 0 ? b.xmin : b.ymin, most = i % 2 == 0 ? b.xmax : b.ymax;
        f.centres[i] = (float)((least + most) / 2);
        f.moves[i] = (float)((most - least) * priors->variances[i % 2]);
        f.reaches[i] = (float)((most - least) / 2);
    }
    return f;
}

static outline_value *clipped(outline *o, outline_value *x) {
    return outline_apply(o, (outline_step){STEP_CAPPED_RELU, .number = 1}, x);
}

static outline_value *decoded_boxes(outline *o, const prior_set *priors, outline_value *outputs) {
    box_factors f = factors_of(&o->memory, priors);
    keel_shape pairs = KEEL_SHAPE((int64_t)priors->count, 2);
    const float *growth_units = arena_copy(&o->memory, priors->variances + 2, 2 * sizeof(float));

    outline_value *centre = outline_slice(o, outputs, 2, 0, 2);
    centre =
        outline_combine(o, STEP_MULTIPLY, centre, outline_constant(o, "moves", pairs, f.moves));
    centre = outline_combine(o, STEP_ADD, centre, outline_constant(o, "centres", pairs, f.centres));

    outline_value *reach = outline_slice(o, outputs, 2, 2, BOX_OFFSETS);
    reach = outline_combine(o, STEP_MULTIPLY, reach,
                            outline_constant(o, "growth", KEEL_SHAPE(2), growth_units));
    reach = outline_apply(o, (outline_step){.kind = STEP_EXP}, reach);
    reach =
        outline_combine(o, STEP_MULTIPLY, reach, outline_constant(o, "reaches", pairs, f.reaches));

    outline_value *corners[2];
    corners[0] = outline_combine(o, STEP_SUBTRACT, centre, reach);
    corners[1] = outline_combine(o, STEP_ADD, centre, reach);
    return clipped(o, outline_concat(o, corners, 2, 2));
}

/* [N, priors, 1]: 0 for a box that clipping has left empty, and 1 for any other. */
static outline_value *presence_of(outline *o, outline_value *boxes) {
    outline_value *least = outline_slice(o, boxes, 2, 0, 2),
                  *most = outline_slice(o, boxes, 2, 2, 4);
    outline_value *sides = outline_combine(o, STEP_SUBTRACT, most, least);
    outline_value *width = outline_slice(o, sides, 2, 0, 1),
                  *height = outline_slice(o, sides, 2, 1, 2);
    outline_value *area = outline_combine(o, STEP_MULTIPLY, width, height);
    return clipped(o, outline_combine(o, STEP_MULTIPLY, area, outline_number(o, "huge", 1e30F)));
}

void outline_boxes(outline *o, const task_setup *setup, outline_value *outputs) {
    outline_value *boxes = decoded_boxes(o, setup->priors, outputs);
    outline_value *scores = outline_slice(o, outputs, 2, BOX_OFFSETS, outputs->shape.dim[2]);
    scores = outline_apply(o, (outline_step){STEP_SOFTMAX, .axis = 2}, scores);
    scores = outline_slice(o, scores, 2, 1, 1 + (int64_t)setup->schema->class_count);
    scores = outline_combine(o, STEP_MULTIPLY, scores, presence_of(o, boxes));
    outline_output(o, boxes, "boxes", "xmin, ymin, xmax and ymax, as shares of the photo's sides");
    outline_output(o, scores, "scores", "each box's probability of each class, before NMS");
}
