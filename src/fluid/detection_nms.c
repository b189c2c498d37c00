/* multiclass_nms: from every box's scores to rows of (label, score, box), ragged by picture. */
#include <math.h>
#include <string.h>

#include "boxes/nms.h"
#include "fluid/detection.h"
#include "fluid/values.h"

typedef struct nms_settings {
    nms_options options;
    int background; /* or -1 */
} nms_settings;

/* From Fluid's [classes, boxes]. The background's can pass no threshold. */
static void arrange_scores(const float *given, size_t classes, size_t boxes, int background,
                           float *scores) {
    for (size_t c = 0; c < classes; c++)
        for (size_t i = 0; i < boxes; i++)
            scores[i * classes + c] = (int)c == background ? -INFINITY : given[c * boxes + i];
}

/* By label, and within a label in the order that they have. Gives the end of what it wrote. */
static float *write_rows(const detection *found, size_t count, size_t classes, float *row) {
    for (int32_t label = 0; (size_t)label < classes; label++) {
        FOR_EACH (const detection, d, found, count) {
            if (d->label != label) continue;
            *row++ = (float)label;
            *row++ = d->score;
            memcpy(row, &d->box, sizeof d->box);
            row += BOX_OFFSETS;
        }
    }
    return row;
}

/* Fluid's way of saying so, however many pictures there were. */
static keel_status found_nothing(host_call *call, keel_error *error) {
    static const int64_t one_row[] = {0, 1};
    keel_array *out = call->out;
    out->shape = KEEL_SHAPE(1, 1);
    out->offsets = one_row;
    out->offset_count = COUNT(one_row);
    TRY(array_allocate(call->memory, out, error));
    array_set(out, 0, -1);
    return KEEL_OK;
}

static keel_status suppress_batch(host_call *call, keel_error *error) {
    const nms_settings *s = call->settings;
    const int64_t *sizes = call->in[1].shape.dim;
    size_t pictures = (size_t)sizes[0], classes = (size_t)sizes[1], boxes = (size_t)sizes[2];
    suppressor *nms = suppressor_create(call->memory, s->options, boxes, classes);
    float *scores = ARENA_NEW(call->memory, float, classes *boxes);
    int64_t *starts = ARENA_NEW(call->memory, int64_t, pictures + 1);
    const detection **kept = ARENA_NEW(call->memory, const detection *, pictures);
    if (call->memory->failed) return fail_memory(error);

    for (size_t n = 0; n < pictures; n++) {
        const float *given = (const float *)call->in[1].data + n * classes * boxes;
        arrange_scores(given, classes, boxes, s->background, scores);
        size_t count;
        const detection *found =
            suppress(nms, (const box *)call->in[0].data + n * boxes, scores, &count);
        kept[n] = arena_copy(call->memory, found, count * sizeof *found);
        if (!kept[n]) return fail_memory(error);
        starts[n + 1] = starts[n] + (int64_t)count;
    }
    if (starts[pictures] == 0) return found_nothing(call, error);

    keel_array *out = call->out;
    out->shape.dim[0] = starts[pictures];
    out->offsets = starts;
    out->offset_count = pictures + 1;
    TRY(array_allocate(call->memory, out, error));
    float *row = out->data;
    for (size_t n = 0; n < pictures; n++)
        row = write_rows(kept[n], (size_t)(starts[n + 1] - starts[n]), classes, row);
    return KEEL_OK;
}

/* A negative one is none. */
static size_t read_limit(builder *b, const char *name) {
    int limit = int_attribute(b, name, -1);
    return limit < 0 ? SIZE_MAX : (size_t)limit;
}

void build_multiclass_nms(builder *b) {
    fluid_value *boxes = boxes_input(b, "BBoxes", 3), *scores = input(b, "Scores");
    if (has_failed(b)) return;
    keel_shape each = scores->shape;
    if (scores->dtype != KEEL_FLOAT32 || has_any_rows(boxes) ||
        !shape_equal(each, KEEL_SHAPE(boxes->shape.dim[0], each.dim[1], boxes->shape.dim[1]))) {
        reject(b, "the boxes %s and scores %s must be [N,M,4] and [N,C,M], float32 with no LoD",
               show_shape(boxes->shape).text, show_shape(each).text);
        return;
    }
    nms_settings s = {
        .options = {.threshold = (float)number_attribute(b, "score_threshold", 0),
                    .overlap = (float)number_attribute(b, "nms_threshold", 0.3),
                    .top_k = read_limit(b, "nms_top_k"),
                    .keep = read_limit(b, "keep_top_k"),
                    .eta = (float)number_attribute(b, "nms_eta", 1),
                    .in_pixels = !flag_attribute(b, "normalized", true)},
        .background = int_attribute(b, "background_label", 0),
    };
    fluid_value *in[] = {boxes, scores}, *out = ragged_value(b, KEEL_FLOAT32, DETECTION_COLUMNS);
    add_host_step(b, (host_step){suppress_batch, &s, sizeof s, .in = in, .in_count = COUNT(in),
                                 .out = &out, .out_count = 1});
    output(b, "Out", out);
}
