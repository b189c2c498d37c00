/* Ops that move elements and compute nothing. */
#include <inttypes.h>
#include <string.h>

#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

static void build_assign(builder *b) {
    output(b, "Out", input(b, "X"));
}

/* ---- Reshaping ---- */

/* A size of 0 is the input's own, and one of -1 takes what the others leave. */
static void build_reshape(builder *b) {
    fluid_value *x = input(b, "X");
    integers sizes = overridable_integers(b, "shape", "ShapeTensor", "Shape"), known = sizes;
    if (!x) return;
    keel_shape own = open_shape(x);
    int open = -1;
    for (int axis = 0; axis < sizes.count; axis++) {
        if (sizes.items[axis] == -1 && open < 0) open = axis;
        if (axis == open || (sizes.items[axis] == 0 && axis < own.rank)) known.items[axis] = 1;
    }
    keel_shape shape = shape_from(b, known);
    for (int axis = 0; axis < shape.rank && axis < own.rank; axis++)
        if (sizes.items[axis] == 0) shape.dim[axis] = own.dim[axis];
    if (has_failed(b)) return;
    int64_t all = shape_elements(own), others = shape_problem(shape) ? 0 : shape_elements(shape);
    if (open >= 0 && (others == 0 || all % others != 0 || (others < 0 && all > 0)))
        reject(b, "no size for the -1 at axis %d makes %s fit the other sizes", open,
               show_shape(own).text);
    else if (open >= 0)
        shape.dim[open] = all / others;
    output(b, "Out", reshaped(b, x, shape));
}

static void build_flatten(builder *b) {
    fluid_value *x = input(b, "X");
    if (!x) return;
    keel_shape own = open_shape(x);
    int axis = int_attribute(b, "axis", 1);
    if (axis != own.rank) axis = checked_axis(b, axis, own.rank);
    output(b, "Out",
           reshaped(b, x, KEEL_SHAPE(shape_span(own, 0, axis), shape_span(own, axis, own.rank))));
}

static void build_flatten_range(builder *b) {
    fluid_value *x = input(b, "X");
    int first = axis_attribute(b, "start_axis", 1, x), last = axis_attribute(b, "stop_axis", 1, x);
    if (first > last) reject(b, "start_axis comes after stop_axis");
    if (has_failed(b)) return;
    keel_shape own = open_shape(x), shape = {0};
    for (int axis = 0; axis < own.rank; axis++)
        if (axis <= first || axis > last)
            shape.dim[shape.rank++] =
                axis == first ? shape_span(own, first, last + 1) : own.dim[axis];
    output(b, "Out", reshaped(b, x, shape));
}

/* Drops those of the axes that have size 1; if none are listed, all such. */
static fluid_value *squeezed(builder *b, fluid_value *x, integers axes) {
    if (!x) return NULL;
    keel_shape own = open_shape(x), shape = {0};
    bool is_listed[KEEL_MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++) is_listed[checked_axis(b, axes.items[i], own.rank)] = true;
    for (int axis = 0; axis < own.rank; axis++)
        if (own.dim[axis] != 1 || (axes.count > 0 && !is_listed[axis]))
            shape.dim[shape.rank++] = own.dim[axis];
    return reshaped(b, x, shape.rank > 0 ? shape : KEEL_SHAPE(1));
}

static void build_squeeze(builder *b) {
    output(b, "Out", squeezed(b, input(b, "X"), integers_attribute(b, "axes")));
}

static fluid_value *unsqueezed(builder *b, fluid_value *x, int64_t where) {
    if (!x) return NULL;
    keel_shape shape = open_shape(x);
    if (shape.rank == KEEL_MAX_RANK)
        return reject(b, "the result would have over %d axes", KEEL_MAX_RANK);
    int added = checked_axis(b, where, ++shape.rank);
    for (int axis = shape.rank - 1; axis > added; axis--) shape.dim[axis] = shape.dim[axis - 1];
    shape.dim[added] = 1;
    return reshaped(b, x, shape);
}

static void build_unsqueeze(builder *b) {
    fluid_value *x = input(b, "X");
    integers axes = overridable_integers(b, "axes", "AxesTensor", "AxesTensorList");
    for (int i = 0; i < axes.count; i++) x = unsqueezed(b, x, axes.items[i]);
    output(b, "Out", x);
}

static void build_transpose(builder *b) {
    fluid_value *x = input(b, "X");
    integers axes = integers_attribute(b, "axis");
    if (!x) return;
    axis_order picks = PLAIN_ORDER;
    unsigned seen = 0;
    for (int i = 0; i < axes.count && i < x->shape.rank; i++) {
        picks.axis[i] = checked_axis(b, axes.items[i], x->shape.rank);
        seen |= 1U << picks.axis[i];
    }
    if (axes.count != x->shape.rank || seen + 1 != 1U << x->shape.rank)
        reject(b, "the order must name each axis of %s once", show_shape(open_shape(x)).text);
    else
        output(b, "Out", transposed(b, x, picks));
}

/* ---- Joining and cutting ---- */

static int64_t overridable_axis(builder *b) {
    return overridable_integers(b, "axis", "AxisTensor", NULL).items[0];
}

static void build_join(builder *b) {
    bool adds_axis = variant_of(b);
    size_t count = input_count(b, "X");
    int64_t axis = overridable_axis(b);
    fluid_value **parts = input(b, "X") ? ARENA_NEW(memory_of(b), fluid_value *, count) : NULL;
    for (size_t i = 0; parts && i < count; i++)
        parts[i] = adds_axis ? unsqueezed(b, input_at(b, "X", i), axis) : input_at(b, "X", i);
    if (!parts || has_failed(b)) return;
    output(b, adds_axis ? "Y" : "Out",
           joined(b, parts, count, checked_axis(b, axis, parts[0]->shape.rank)));
}

static void build_split(builder *b) {
    fluid_value *x = input(b, "X");
    int axis = x ? checked_axis(b, overridable_axis(b), x->shape.rank) : 0;
    int equal_parts = int_attribute(b, "num", 0);
    integers sizes = overridable_integers(b, "sections", "SectionsTensorList", NULL);
    if (has_failed(b)) return;
    int64_t whole = open_shape(x).dim[axis], left = whole, start = 0;
    int count = equal_parts > 0 ? equal_parts : sizes.count;
    size_t outputs = output_count(b, "Out");
    if (outputs != (size_t)count)
        reject(b, "it cuts %d parts, and has %zu output%s", count, outputs,
               outputs == 1 ? "" : "s");
    for (int i = 0; i < sizes.count; i++) left -= max_i64(sizes.items[i], 0);
    for (int i = 0; i < count && !has_failed(b); i++) {
        int64_t size = equal_parts > 0        ? whole / count
                       : sizes.items[i] == -1 ? left
                                              : sizes.items[i];
        output_at(b, "Out", (size_t)i, sliced(b, x, axis, start, start + size));
        start += size;
    }
    if (start != whole)
        reject(b, "the parts do not add up to axis %d of %s", axis, show_shape(open_shape(x)).text);
}

static int64_t position_within(int64_t position, int64_t size) {
    return min_i64(max_i64(position < 0 ? position + size : position, 0), size);
}

static void build_slice(builder *b) {
    fluid_value *x = input(b, "Input");
    integers axes = integers_attribute(b, "axes"), dropped = integers_attribute(b, "decrease_axis");
    integers starts = overridable_integers(b, "starts", "StartsTensor", "StartsTensorList");
    integers ends = overridable_integers(b, "ends", "EndsTensor", "EndsTensorList");
    (void)list_attribute(b, "infer_flags");
    if (starts.count != axes.count || ends.count != axes.count)
        reject(b, "axes, starts and ends must be equally long");
    for (int i = 0; i < axes.count && !has_failed(b); i++) {
        int axis = checked_axis(b, axes.items[i], x->shape.rank);
        int64_t size = open_shape(x).dim[axis], start = starts.items[i], end = ends.items[i];
        if (start == BATCH_SIZE || end == BATCH_SIZE)
            reject(b, "it depends on the size of the batch");
        if (size < 0 && start == 0 && end == INT32_MAX) continue;
        x = sliced(b, x, axis, position_within(start, size), position_within(end, size));
    }
    output(b, "Out", dropped.count > 0 ? squeezed(b, x, dropped) : x);
}

/* ---- Padding and repeating ---- */

static void build_pad(builder *b) {
    fluid_value *x = input(b, "X");
    integers rims = integers_attribute(b, "paddings");
    double filling = number_attribute(b, "pad_value", 0);
    if (x && rims.count != 2 * x->shape.rank)
        reject(b, "paddings must have two numbers for each axis");
    for (int i = 0; i < rims.count && !has_failed(b); i += 2)
        x = padded(b, x, i / 2, rims.items[i], rims.items[i + 1], filling);
    output(b, "Out", x);
}

/* The variant is the number of padded axes. pad2d lists them from the first, and pad3d from the
 * last. */
static void build_pad_image(builder *b) {
    fluid_value *x = input(b, "X");
    int count = variant_of(b);
    int first = strncmp(text_attribute(b, "data_format", "NC"), "NC", 2) == 0 ? 2 : 1;
    integers rims = overridable_integers(b, "paddings", "Paddings", NULL);
    double filling = number_attribute(b, count == 2 ? "pad_value" : "value", 0);
    const char *mode = text_attribute(b, "mode", "constant");
    if (strcmp(mode, "constant") != 0) reject(b, "the mode \"%s\" is not supported", mode);
    if (x && (rims.count != 2 * count || x->shape.rank != count + 2))
        reject(b, "the input must have %d axes, and paddings %d numbers", count + 2, 2 * count);
    for (int i = 0; i < rims.count && !has_failed(b); i += 2)
        x = padded(b, x, first + (count == 2 ? i / 2 : 2 - i / 2), rims.items[i], rims.items[i + 1],
                   filling);
    output(b, "Out", x);
}

/* Adding zeros broadcasts, and has the right gradient. */
static fluid_value *repeated(builder *b, fluid_value *x, int axis, int64_t times) {
    if (times == 1 || !move_to_device(b, x)) return x;
    if (times < 1 && times != BATCH_SIZE) return reject(b, "it repeats %" PRId64 " times", times);
    if (x->shape.dim[axis] < 0) return reject(b, "it repeats the batch");
    if (times == BATCH_SIZE) times = KEEL_BATCH;
    keel_shape shape = x->shape;
    int64_t before = shape_span(shape, 0, axis), rest = shape_span(shape, axis, shape.rank);
    keel_graph *g = graph_of(b);
    keel_tensor *spread = op_broadcast(g, keel_constant(g, 0), KEEL_SHAPE(1, times, 1));
    fluid_value *zeros = value_in(b, spread, PLAIN_ORDER, x->dtype);
    shape.dim[axis] *= times;
    return reshaped(b, COMPUTE(b, FN_ADD, reshaped(b, x, KEEL_SHAPE(before, 1, rest)), zeros),
                    shape);
}

enum { EXPAND, TILE, EXPAND_TO };

static void build_repeat(builder *b) {
    static const char *const sources[][3] = {
        [EXPAND] = {"expand_times", "ExpandTimes", "expand_times_tensor"},
        [TILE] = {"repeat_times", "RepeatTimes", "repeat_times_tensor"},
        [EXPAND_TO] = {"shape", "Shape", "expand_shapes_tensor"},
    };
    const char *const *source = sources[variant_of(b)];
    integers counts = overridable_integers(b, source[0], source[1], source[2]);
    fluid_value *x = input(b, "X");
    if (counts.count > KEEL_MAX_RANK)
        reject(b, "the result would have over %d axes", KEEL_MAX_RANK);
    if (has_failed(b)) return;
    if (counts.count > x->shape.rank)
        x = with_rank(b, x, counts.count - x->shape.rank, counts.count);
    for (int i = 0; i < counts.count && !has_failed(b); i++) {
        int axis = x->shape.rank - counts.count + i;
        int64_t size = open_shape(x).dim[axis], times = counts.items[i];
        bool is_kept = times == -1 || size == (times == BATCH_SIZE ? KEEL_BATCH : times);
        if (variant_of(b) == EXPAND_TO && !is_kept && size != 1)
            reject(b, "axis %d of %s cannot be expanded", axis, show_shape(open_shape(x)).text);
        if (variant_of(b) != EXPAND_TO || !is_kept) x = repeated(b, x, axis, times);
    }
    output(b, "Out", x);
}

const fluid_op shaping_ops[] = {
    {"assign", build_assign, 0},
    {"reshape", build_reshape, 0},
    {"reshape2", build_reshape, 0},
    {"flatten", build_flatten, 0},
    {"flatten2", build_flatten, 0},
    {"flatten_contiguous_range", build_flatten_range, 0},
    {"squeeze", build_squeeze, 0},
    {"squeeze2", build_squeeze, 0},
    {"unsqueeze", build_unsqueeze, 0},
    {"unsqueeze2", build_unsqueeze, 0},
    {"transpose", build_transpose, 0},
    {"transpose2", build_transpose, 0},
    {"concat", build_join, false},
    {"stack", build_join, true},
    {"split", build_split, 0},
    {"slice", build_slice, 0},
    {"pad", build_pad, 0},
    {"pad2d", build_pad_image, 2},
    {"pad3d", build_pad_image, 3},
    {"expand", build_repeat, EXPAND},
    {"tile", build_repeat, TILE},
    {"expand_v2", build_repeat, EXPAND_TO},
    {0},
};
