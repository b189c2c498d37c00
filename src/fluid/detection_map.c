/* detection_map: the mean average precision of a batch, or of all batches since a reset.
 *
 * The state has Paddle's form. PosCount is each class's count of truths. TruePos has a row of
 * (score, is a hit) for each detection, ragged by class, and FalsePos has its opposite. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "boxes/precision.h"
#include "fluid/detection.h"

/* The truths are rows of (label, box) or (label, is difficult, box). Unlike Paddle's op, this one
 * takes their columns from up to three variables, side by side. */
enum { MOST_TRUTH_PARTS = 3, MOST_TRUTH_COLUMNS = 2 + BOX_OFFSETS };
enum { FOUND, HAS_STATE, OLD_COUNTS, OLD_HITS, TRUTH_PARTS };
enum { MEAN, COUNTS, HITS, MISSES, MAP_OUTPUTS };

typedef struct map_settings {
    int classes;
    float least_overlap;
    bool counts_difficult, eleven_points;
} map_settings;

static keel_status read_truth(const host_call *call, int64_t row, truth_box *truth,
                              keel_error *error) {
    const map_settings *s = call->settings;
    float columns[MOST_TRUTH_COLUMNS] = {0};
    size_t count = 0;
    for (const keel_array *part = call->in + TRUTH_PARTS; part < call->in + call->in_count; part++)
        for (int64_t i = 0; i < part->shape.dim[1]; i++)
            columns[count++] = (float)array_get(part, row * part->shape.dim[1] + i);
    if (count <= BOX_OFFSETS) return fail(error, KEEL_EINPUT, "a truth is too short to hold a box");
    memcpy(&truth->box, columns + count - BOX_OFFSETS, sizeof truth->box);
    TRY(check_finite(truth->box, row, error));
    truth->difficult = count == MOST_TRUTH_COLUMNS && columns[1] != 0 && !s->counts_difficult;
    return read_class(columns[0], "a box", s->classes, &truth->label, error);
}

typedef struct ranked {
    float score;
    int64_t row;
} ranked;

static int compare_ranked(const void *first, const void *second) {
    const ranked *a = first, *b = second;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

/* The rows from `first` on, clipped and by falling score. */
static keel_status read_detections(host_call *call, int64_t first, size_t count, detection *found,
                                   keel_error *error) {
    const map_settings *s = call->settings;
    const float(*rows)[DETECTION_COLUMNS] = call->in[FOUND].data;
    ranked *order = ARENA_NEW(call->memory, ranked, count);
    if (!order) return fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        order[i] = (ranked){rows[first + (int64_t)i][1], first + (int64_t)i};
        if (isnan(order[i].score)) return fail(error, KEEL_EINPUT, "a detection's score is NaN");
    }
    qsort(order, count, sizeof *order, compare_ranked);
    for (size_t i = 0; i < count; i++) {
        const float *row = rows[order[i].row];
        found[i] = (detection){box_clipped((box){row[2], row[3], row[4], row[5]}), 0, row[1]};
        TRY(read_class(row[0], "a detection", s->classes, &found[i].label, error));
    }
    return KEEL_OK;
}

/* multiclass_nms gives [[-1]] for a batch with no detection. */
static bool found_nothing(const keel_array *found) {
    return found->shape.dim[1] != DETECTION_COLUMNS;
}

static keel_status add_picture(host_call *call, int64_t n, precision_tally *tally,
                               keel_error *error) {
    const keel_array *rows = &call->in[FOUND];
    const int64_t *starts = call->in[TRUTH_PARTS].offsets;
    size_t truth_count = (size_t)(starts[n + 1] - starts[n]);
    size_t count = found_nothing(rows) ? 0 : (size_t)(rows->offsets[n + 1] - rows->offsets[n]);
    truth_box *truths = ARENA_NEW(call->memory, truth_box, truth_count);
    detection *found = ARENA_NEW(call->memory, detection, count);
    if (!truths || !found) return fail_memory(error);
    for (size_t t = 0; t < truth_count; t++)
        TRY(read_truth(call, starts[n] + (int64_t)t, &truths[t], error));
    if (count > 0) TRY(read_detections(call, rows->offsets[n], count, found, error));
    return precision_add(tally, found, count, truths, truth_count) ? KEEL_OK : fail_memory(error);
}

static keel_status add_batch(host_call *call, precision_tally *tally, keel_error *error) {
    const keel_array *first = &call->in[TRUTH_PARTS];
    int64_t pictures = array_samples(first);
    for (const keel_array *part = first; part < call->in + call->in_count; part++) {
        TRY(check_pictures(part, "truths", pictures, error));
        if (memcmp(part->offsets, first->offsets, first->offset_count * sizeof(int64_t)) != 0)
            return fail(error, KEEL_EINPUT, "a picture has not as many labels as boxes");
    }
    if (!found_nothing(&call->in[FOUND]))
        TRY(check_pictures(&call->in[FOUND], "detections", pictures, error));
    for (int64_t n = 0; n < pictures; n++) TRY(add_picture(call, n, tally, error));
    return KEEL_OK;
}

static keel_status restore_state(host_call *call, precision_tally *tally, keel_error *error) {
    const map_settings *s = call->settings;
    const keel_array *flag = &call->in[HAS_STATE];
    const keel_array *counts = &call->in[OLD_COUNTS], *hits = &call->in[OLD_HITS];
    if (!flag->data || array_count(flag) == 0 || array_get(flag, 0) == 0) return KEEL_OK;
    if (!counts->data || array_count(counts) != s->classes ||
        hits->offset_count != (size_t)s->classes + 1 ||
        array_count(hits) != 2 * hits->offsets[s->classes])
        return fail(error, KEEL_EINPUT, "its state is not that of %d classes: reset it",
                    s->classes);
    outcome *all = ARENA_NEW(call->memory, outcome, (size_t)hits->offsets[s->classes]);
    if (!all) return fail_memory(error);
    for (int64_t i = 0; i < hits->offsets[s->classes]; i++)
        all[i] = (outcome){(float)array_get(hits, 2 * i), array_get(hits, 2 * i + 1) != 0};
    for (int32_t label = 0; label < s->classes; label++) {
        const int64_t *span = hits->offsets + label;
        int64_t found = 0, truths = (int64_t)fmin(fmax(array_get(counts, label), 0), INT32_MAX);
        for (int64_t i = span[0]; i < span[1]; i++) found += all[i].is_hit;
        if (found > truths)
            return fail(error, KEEL_EINPUT, "its state has more hits than truths: reset it");
        if (!precision_restore(tally, label, truths, all + span[0], (size_t)(span[1] - span[0])))
            return fail_memory(error);
    }
    return KEEL_OK;
}

static keel_status write_state(host_call *call, precision_tally *tally, int64_t detections,
                               keel_error *error) {
    const map_settings *s = call->settings;
    outcome *all = ARENA_NEW(call->memory, outcome, (size_t)detections);
    int64_t *starts = ARENA_NEW(call->memory, int64_t, (size_t)s->classes + 1);
    if (!all || !starts) return fail_memory(error);
    for (int32_t label = 0; label < s->classes; label++) {
        average_precision ap = precision_of_class(tally, label, s->least_overlap);
        array_set(&call->out[COUNTS], label, (double)ap.truths);
        precision_outcomes(tally, label, s->least_overlap, all + starts[label]);
        starts[label + 1] = starts[label] + ap.detections;
    }
    for (int which = HITS; which <= MISSES; which++) {
        keel_array *out = &call->out[which];
        out->shape.dim[0] = detections;
        out->offsets = starts;
        out->offset_count = (size_t)s->classes + 1;
        TRY(array_allocate(call->memory, out, error));
        for (int64_t i = 0; i < detections; i++) {
            array_set(out, 2 * i, all[i].score);
            array_set(out, 2 * i + 1, all[i].is_hit == (which == HITS));
        }
    }
    return KEEL_OK;
}

static keel_status score_batch(host_call *call, keel_error *error) {
    const map_settings *s = call->settings;
    precision_tally *tally = precision_create(call->memory, (size_t)s->classes, 0, 0);
    if (!tally) return fail_memory(error);
    TRY(restore_state(call, tally, error));
    TRY(add_batch(call, tally, error));
    average_precision mean = precision_mean(tally, s->least_overlap);
    array_set(&call->out[MEAN], 0, s->eleven_points ? mean.eleven_point : mean.raw_integral);
    return write_state(call, tally, mean.detections, error);
}

static map_settings read_settings(builder *b) {
    const char *type = text_attribute(b, "ap_type", "integral");
    float threshold = (float)number_attribute(b, "overlap_threshold", 0.5);
    map_settings s = {.classes = int_attribute(b, "class_num", 0),
                      .least_overlap = nextafterf(threshold, 2), /* Fluid wants more than it */
                      .counts_difficult = flag_attribute(b, "evaluate_difficult", true),
                      .eleven_points = strcmp(type, "11point") == 0};
    if (!s.eleven_points && strcmp(type, "integral") != 0)
        reject(b, "ap_version is %s, and must be integral or 11point", type);
    if (!(threshold >= 0 && threshold < 1))
        reject(b, "overlap_threshold is %g, and must be in [0, 1)", (double)threshold);
    if (s.classes < 1) reject(b, "class_num is %d, and must be 1 or more", s.classes);
    return s;
}

/* Gives how many variables they are in. */
static size_t read_truth_parts(builder *b, fluid_value **parts) {
    size_t count = input_count(b, "Label");
    int64_t columns = 0;
    for (size_t i = 0; i < count && i < MOST_TRUTH_PARTS; i++) {
        parts[i] = input_at(b, "Label", i);
        if (!parts[i] || !check_ragged(b, parts[i], parts[i]->shape.dim[1])) return 0;
        columns += max_i64(parts[i]->shape.dim[1], 0);
    }
    if (count > MOST_TRUTH_PARTS || columns <= BOX_OFFSETS || columns > MOST_TRUTH_COLUMNS)
        reject(b, "a truth has %" PRId64 " numbers, and must have 5, or 6 with its difficulty",
               columns);
    return count;
}

void build_detection_map(builder *b) {
    fluid_value *in[TRUTH_PARTS + MOST_TRUTH_PARTS];
    in[FOUND] = input(b, "DetectRes");
    in[HAS_STATE] = optional_input(b, "HasState");
    in[OLD_COUNTS] = optional_input(b, "PosCount");
    in[OLD_HITS] = optional_input(b, "TruePos");
    optional_input(b, "FalsePos"); /* adds nothing to it */
    if (check_ragged(b, in[FOUND], DETECTION_COLUMNS) && in[FOUND]->dtype != KEEL_FLOAT32)
        reject(b, "the detections are %s, and must be float32", dtype_name(in[FOUND]->dtype));
    size_t parts = read_truth_parts(b, in + TRUTH_PARTS);
    map_settings s = read_settings(b);
    if (has_failed(b)) return;

    fluid_value *out[MAP_OUTPUTS];
    out[MEAN] = host_value(b, KEEL_FLOAT32, KEEL_SHAPE(1));
    out[COUNTS] = host_value(b, KEEL_INT32, KEEL_SHAPE(s.classes, 1));
    out[HITS] = ragged_value(b, KEEL_FLOAT32, 2);
    out[MISSES] = ragged_value(b, KEEL_FLOAT32, 2);
    add_host_step(b,
                  (host_step){score_batch, &s, sizeof s, .in = in, .in_count = TRUTH_PARTS + parts,
                              .out = out, .out_count = COUNT(out)});
    output(b, "MAP", out[MEAN]);
    output(b, "AccumPosCount", out[COUNTS]);
    output(b, "AccumTruePos", out[HITS]);
    output(b, "AccumFalsePos", out[MISSES]);
}
