/* Matrix products and convolutions. */
#include <inttypes.h>

#include "fluid/formula.h"
#include "fluid/movement.h"
#include "fluid/ops/families.h"
#include "fluid/ops/settings.h"
#include "ops/ops.h"

/* ---- Matrices ---- */

static fluid_value *as_matrix(builder *b, fluid_value *x, int split) {
    keel_shape shape = open_shape(x);
    if (split < 1 || split >= shape.rank)
        return reject(b, "%s cannot be split into rows and columns at axis %d",
                      show_shape(shape).text, split);
    return reshaped(b, x,
                    KEEL_SHAPE(shape_span(shape, 0, split), shape_span(shape, split, shape.rank)));
}

/* A stack of matrices on the right has no kernel of its own; the products are added as they are
 * made, so none is stored. */
static fluid_value *stacked_product(builder *b, fluid_value *x, fluid_value *y) {
    int rank = max_int(x->shape.rank, y->shape.rank);
    if (rank == KEEL_MAX_RANK) return reject(b, "stacks of matrices may have at most five axes");
    x = with_rank(b, x, rank - x->shape.rank, rank + 1);
    y = with_rank(b, y, rank - y->shape.rank, rank + 1);
    if (has_failed(b)) return NULL;
    keel_shape right = y->shape;
    right.dim[rank] = right.dim[rank - 1];
    right.dim[rank - 1] = right.dim[rank - 2];
    right.dim[rank - 2] = 1;
    keel_tensor *terms = tensor_of(b, COMPUTE(b, FN_MULTIPLY, x, reshaped(b, y, right)));
    return value_of_tensor(b, keel_reduce(graph_of(b), terms, KEEL_SUM, (int[]){-2}, 1));
}

/* Both have two axes or more. */
static fluid_value *product(builder *b, fluid_value *x, fluid_value *y) {
    if (!move_to_device(b, x) || !move_to_device(b, y)) return NULL;
    int64_t columns = x->shape.dim[x->shape.rank - 1], rows = y->shape.dim[y->shape.rank - 2];
    if (columns != rows)
        return reject(b, "the columns of %s do not fit the rows of %s", show_shape(x->shape).text,
                      show_shape(y->shape).text);
    if (y->shape.rank > 2 || shape_batch_axis(y->shape) >= 0) return stacked_product(b, x, y);
    keel_tensor *left = tensor_of(b, x), *right = tensor_of(b, y);
    return value_of_tensor(b, op_product(graph_of(b), left, right));
}

static void build_mul(builder *b) {
    fluid_value *x = input(b, "X"), *y = input(b, "Y");
    int x_split = int_attribute(b, "x_num_col_dims", 1),
        y_split = int_attribute(b, "y_num_col_dims", 1);
    if (has_failed(b)) return;
    fluid_value *left = as_matrix(b, x, x_split), *z = product(b, left, as_matrix(b, y, y_split));
    if (!z) return;
    keel_shape shape = x->shape;
    shape.rank = x_split + y->shape.rank - y_split;
    for (int axis = x_split; axis < shape.rank && axis < KEEL_MAX_RANK; axis++)
        shape.dim[axis] = y->shape.dim[y_split + axis - x_split];
    output(b, "Out", reshaped(b, z, shape));
}

/* A vector becomes a matrix whose `unit_axis` has size 1. */
static fluid_value *factor(builder *b, fluid_value *x, bool turned, int unit_axis) {
    int rank = x->shape.rank;
    if (rank == 0) return reject(b, "a factor has no axes");
    if (rank == 1) return with_rank(b, x, 1 - unit_axis, 2);
    return turned ? transposed(b, x, order_with_last(rank, rank - 2)) : x;
}

static void build_matmul(builder *b) {
    bool is_second = variant_of(b) == 2;
    bool turn_x = flag_attribute(b, is_second ? "trans_x" : "transpose_X", false);
    bool turn_y = flag_attribute(b, is_second ? "trans_y" : "transpose_Y", false);
    double alpha = number_attribute(b, "alpha", 1);
    fluid_value *x = input(b, "X"), *y = input(b, "Y");
    if (has_failed(b)) return;
    fluid_value *left = factor(b, x, turn_x, 0), *z = product(b, left, factor(b, y, turn_y, 1));
    if (!z) return;
    keel_shape shape = z->shape;
    if (x->shape.rank == 1) shape.dim[shape.rank - 2] = shape.dim[shape.rank - 1];
    shape.rank = max_int(shape.rank - (x->shape.rank == 1) - (y->shape.rank == 1), 1);
    z = reshaped(b, z, shape);
    output(b, "Out", alpha == 1 ? z : compute_with(b, FN_MULTIPLY, z, alpha));
}

/* ---- Convolutions ---- */

typedef struct convolution {
    keel_tensor *image, *filter; /* [N, H, W, C] and [kh, kw, Paddle's axis 1, its axis 0] */
    axis_order order;
    keel_window window;
    int groups;
} convolution;

static bool read_convolution(builder *b, convolution *c, bool is_transposed) {
    fluid_value *x = image_input(b, "Input"), *w = image_input(b, "Filter");
    *c = (convolution){.order = order_with_last(4, channel_axis(b, "data_format", x)),
                       .groups = int_attribute(b, "groups", 1)};
    c->image = tensor_in(b, x, c->order);
    c->filter = tensor_in(b, w, FILTER_ORDER);
    pair_attribute(b, "strides", 1, c->window.stride);
    pair_attribute(b, "dilations", 1, c->window.dilation);
    if (has_failed(b)) return false;
    const int64_t *size = w->shape.dim;
    c->window.size[0] = (int)size[2];
    c->window.size[1] = (int)size[3];
    read_padding(b, c->image->shape, &c->window);
    if (!is_transposed) expect_window_fits(b, x, c->image->shape, c->window);
    if (c->groups < 1 || size[0] % c->groups != 0 || shape_batch_axis(w->shape) >= 0 ||
        c->image->shape.dim[3] != (is_transposed ? size[0] : size[1] * c->groups))
        reject(b, "the filter %s in %d group%s does not fit the input %s",
               show_shape(w->shape).text, c->groups, c->groups == 1 ? "" : "s",
               show_shape(x->shape).text);
    return !has_failed(b);
}

static void build_convolution(builder *b) {
    convolution c;
    if (!read_convolution(b, &c, false)) return;
    keel_tensor *y = op_convolve(graph_of(b), c.image, c.filter, c.window, c.groups);
    output(b, "Output", value_in(b, y, c.order, KEEL_FLOAT32));
}

static void build_transposed_convolution(builder *b) {
    convolution c;
    integers wanted = integers_attribute(b, "output_size"),
             more = integers_attribute(b, "output_padding");
    if (!read_convolution(b, &c, true)) return;
    keel_graph *g = graph_of(b);
    keel_shape result;
    if (spread_window(&(node){.graph = g, .origin = g->scope}, c.image->shape, c.window, &result) !=
        KEEL_OK)
        return;
    for (int axis = 0; axis < 2; axis++) {
        int64_t least = result.dim[1 + axis];
        int64_t side = axis < wanted.count ? wanted.items[axis] : least + more.items[axis];
        if (side < least || side >= least + c.window.stride[axis])
            reject(b,
                   "a side of the result is to be %" PRId64 ", and can be %" PRId64 " to %" PRId64,
                   side, least, least + c.window.stride[axis] - 1);
        result.dim[1 + axis] = side;
    }
    result.dim[3] = c.filter->shape.dim[2] * c.groups;
    keel_tensor *y = op_convolve_transposed(g, c.image, c.filter, c.window, c.groups, result);
    output(b, "Output", value_in(b, y, c.order, KEEL_FLOAT32));
}

const fluid_op product_ops[] = {
    {"mul", build_mul, 0},
    {"matmul", build_matmul, 1},
    {"matmul_v2", build_matmul, 2},
    {"conv2d", build_convolution, 0},
    {"depthwise_conv2d", build_convolution, 0},
    {"conv2d_transpose", build_transposed_convolution, 0},
    {"depthwise_conv2d_transpose", build_transposed_convolution, 0},
    {0},
};
