/* Ops that give or take indices. On the device these are floats, which are exact up to 2^24. */
#include <float.h>
#include <math.h>

#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

/* Each costs a pass over the scores. */
enum { MAX_TOP = 256 };

/* ---- Taking ---- */

/* The indices' shape takes the place of the table's first axis. */
static fluid_value *gathered(builder *b, fluid_value *table, fluid_value *indices,
                             keel_shape shape) {
    if (!move_to_device(b, table)) return NULL;
    if (table->shape.rank == 0) return reject(b, "the table has no rows");
    if (shape_batch_axis(table->shape) >= 0) return reject(b, "it picks from the whole batch");
    keel_shape rows =
        KEEL_SHAPE(table->shape.dim[0], shape_span(table->shape, 1, table->shape.rank));
    expect_indices(b, indices, rows.dim[0], NAN);
    for (int axis = 1; axis < table->shape.rank; axis++, shape.rank++)
        if (shape.rank < KEEL_MAX_RANK) shape.dim[shape.rank] = table->shape.dim[axis];
    keel_tensor *from = tensor_of(b, reshaped(b, table, rows)), *which = tensor_of(b, indices);
    return reshaped(b, value_in(b, op_gather(graph_of(b), from, which), PLAIN_ORDER, table->dtype),
                    shape);
}

static void build_gather(builder *b) {
    fluid_value *x = input(b, "X"), *indices = input(b, "Index");
    (void)flag_attribute(b, "overwrite", true);
    double wanted = overridable_number(b, "axis", 0, "Axis");
    if (!move_to_device(b, x) || !move_to_device(b, indices)) return;
    int axis =
        checked_axis(b, fabs(wanted) < KEEL_MAX_RANK ? (int)wanted : KEEL_MAX_RANK, x->shape.rank);
    axis_order swap = PLAIN_ORDER;
    swap.axis[0] = axis;
    swap.axis[axis] = 0;
    keel_shape count = KEEL_SHAPE(shape_elements(indices->shape));
    output(b, "Out", transposed(b, gathered(b, transposed(b, x, swap), indices, count), swap));
}

/* The first versions of these ops take indices with a last axis of size 1, which they replace. */
static keel_shape shape_of_indices(builder *b, const fluid_value *indices) {
    keel_shape shape = indices->shape;
    if (variant_of(b) == 2) return shape;
    if (shape.rank > 0 && shape.dim[shape.rank - 1] == 1)
        shape.rank--;
    else
        reject(b, "the indices are %s, and their last size must be 1", show_shape(shape).text);
    return shape;
}

static fluid_value *indices_as_column(builder *b, fluid_value *indices) {
    keel_shape shape = shape_of_indices(b, indices);
    if (shape.rank == KEEL_MAX_RANK) return reject(b, "the indices have too many axes");
    shape.dim[shape.rank++] = 1;
    return reshaped(b, indices, shape);
}

static void build_embedding(builder *b) {
    fluid_value *table = input(b, "W"), *indices = input(b, "Ids");
    int padding = int_attribute(b, "padding_idx", -1);
    /* A sparse gradient is only a way of storing the dense one. */
    (void)flag_attribute(b, "is_sparse", false);
    (void)flag_attribute(b, "remote_prefetch", false);
    (void)text_attribute(b, "table_class", "");
    (void)text_attribute(b, "entry", "");
    if (!move_to_device(b, table) || !move_to_device(b, indices)) return;
    if (table->shape.rank != 2)
        reject(b, "the table is %s, and must be a matrix", show_shape(table->shape).text);
    fluid_value *y = gathered(b, table, indices, shape_of_indices(b, indices));
    if (padding >= 0)
        y = COMPUTE(b, FN_IF_EQUAL, indices_as_column(b, indices), number_value(b, padding),
                    number_value(b, 0), y);
    output(b, "Out", y);
}

static void build_one_hot(builder *b) {
    fluid_value *indices = input(b, "X");
    double depth = overridable_number(b, "depth", 0, "depth_tensor");
    keel_dtype dtype = dtype_attribute(b, "dtype", KEEL_FLOAT32);
    if (!(depth >= 1 && depth <= 0x1p24))
        reject(b, "the depth is %g, and must be 1 to 2^24", depth);
    if (!move_to_device(b, indices)) return;
    if (!flag_attribute(b, "allow_out_of_range", false))
        expect_indices(b, indices, (int64_t)depth, NAN);
    keel_graph *g = graph_of(b);
    keel_tensor *column = tensor_of(b, indices_as_column(b, indices));
    keel_tensor *y = op_if_equal(g, op_positions(g, KEEL_SHAPE((int64_t)depth)), column,
                                 keel_constant(g, 1), keel_constant(g, 0));
    output(b, "Out", value_in(b, y, PLAIN_ORDER, dtype));
}

/* ---- Giving. Ties go to the lowest index. ---- */

enum { SMALLEST, LARGEST };

static void build_arg_extreme(builder *b) {
    fluid_value *x = input(b, "X");
    if (!move_to_device(b, x)) return;
    if (flag_attribute(b, "flatten", false))
        x = reshaped(b, x, KEEL_SHAPE(shape_elements(open_shape(x))));
    int axis = axis_attribute(b, "axis", 0, x);
    bool keeps_rank = flag_attribute(b, "keepdims", false);
    keel_dtype dtype = dtype_attribute(b, "dtype", KEEL_INT64);
    if (!move_to_device(b, x)) return;
    if (x->shape.dim[axis] < 0) reject(b, "it searches the whole batch");
    keel_graph *g = graph_of(b);
    int along = place_in(x->order, axis);
    keel_tensor *scores = variant_of(b) == LARGEST ? x->tensor : op_negate(g, x->tensor);
    fluid_value *y = value_in(b, op_argmax(g, scores, along, along + 1), x->order, dtype);
    keel_shape rest = {0};
    for (int i = 0; i < x->shape.rank; i++)
        if (i != axis) rest.dim[rest.rank++] = x->shape.dim[i];
    output(b, "Out", keeps_rank ? y : reshaped(b, y, rest.rank > 0 ? rest : KEEL_SHAPE(1)));
}

static keel_tensor *least_of_rows(keel_graph *g, keel_tensor *x, int last) {
    return op_negate(g, op_reduce(g, op_negate(g, x), REDUCE_MAX, last, last + 1));
}

/* Takes the best, strikes it out, and looks again. No score is low enough to mean "taken", so the
 * position is struck out too. A NaN ranks as the largest finite number, and so is passed on. */
static void find_top(keel_graph *g, keel_tensor *x, bool wants_largest, int count,
                     keel_tensor **values, keel_tensor **indices) {
    int last = x->shape.rank - 1;
    keel_tensor *positions = op_positions(g, KEEL_SHAPE(x->shape.dim[last])), *open = positions;
    keel_tensor *zero = keel_constant(g, 0), *nowhere = op_count(g, x->shape.dim[last]);
    keel_tensor *left = op_stop_gradient(g, wants_largest ? x : op_negate(g, x));
    left = op_if_equal(g, left, left, left, keel_constant(g, FLT_MAX));
    keel_tensor *least = least_of_rows(g, left, last);
    for (int i = 0; i < count; i++) {
        keel_tensor *best = op_reduce(g, left, REDUCE_MAX, last, last + 1);
        indices[i] = least_of_rows(g, op_if_equal(g, left, best, open, nowhere), last);
        values[i] = op_reduce(g, op_if_equal(g, positions, indices[i], x, zero), REDUCE_SUM, last,
                              last + 1);
        left = op_if_equal(g, positions, indices[i], least, left);
        open = op_if_equal(g, positions, indices[i], nowhere, open);
    }
}

static void build_top(builder *b) {
    fluid_value *x = input(b, "X");
    int axis = axis_attribute(b, "axis", -1, x);
    double count = overridable_number(b, "k", 1, "K");
    bool wants_largest = flag_attribute(b, "largest", true);
    (void)flag_attribute(b, "sorted", true);
    if (!move_to_device(b, x)) return;
    if (!(count >= 1 && count <= (double)min_i64(x->shape.dim[axis], MAX_TOP)))
        reject(b, "k is %g, and must be 1 or more, and at most %d and the size of axis %d of %s",
               count, MAX_TOP, axis, show_shape(x->shape).text);
    keel_graph *g = graph_of(b);
    axis_order order = order_with_last(x->shape.rank, axis);
    keel_tensor *scores = tensor_in(b, x, order), *values[MAX_TOP], *indices[MAX_TOP];
    if (!scores) return;
    find_top(g, scores, wants_largest, (int)count, values, indices);
    output(b, "Out", value_in(b, keel_concat(g, values, (size_t)count, -1), order, x->dtype));
    output(b, "Indices",
           value_in(b, keel_concat(g, indices, (size_t)count, -1), order, KEEL_INT64));
}

const fluid_op index_ops[] = {
    {"gather", build_gather, 0},
    {"lookup_table", build_embedding, 1},
    {"lookup_table_v2", build_embedding, 2},
    {"one_hot", build_one_hot, 1},
    {"one_hot_v2", build_one_hot, 2},
    {"arg_max", build_arg_extreme, LARGEST},
    {"arg_min", build_arg_extreme, SMALLEST},
    {"top_k", build_top, 0},
    {"top_k_v2", build_top, 0},
    {0},
};
