#include <math.h>

#include "doubles/onednn/double.h"

/* ---- Describing ---- */

static bool suffers(const onednn_description *d, const char *kind) {
    return strcmp(d->fault.kind, kind) == 0;
}

static onednn_enum describe(onednn_description **made, onednn_description d,
                            const onednn_attributes *attributes) {
    REQUIRE(attributes, "a primitive would allocate its own scratch");
    check_offer();
    d.layouts[SCRATCH] = (onednn_layout){1, {SCRATCH_FLOATS}, {1}};
    d.fault = fault_plan_read("DOUBLE_FAULT");
    if (suffers(&d, "refusal")) return ONEDNN_UNIMPLEMENTED;
    *made = COPY(d);
    return ONEDNN_SUCCESS;
}

typedef struct window {
    const int64_t *strides, *gaps, *before, *after;
} window;

static onednn_enum describe_convolution(onednn_description **made, onednn_description d, window w,
                                        const onednn_attributes *attributes) {
    const onednn_layout *filter = &d.layouts[FILTER];
    for (int i = 0; i < 2; i++) {
        int64_t span = (filter->sizes[filter->rank - 2 + i] - 1) * (w.gaps[i] + 1) + 1;
        int64_t padded = w.before[i] + d.layouts[X].sizes[2 + i] + w.after[i];
        if ((padded - span) / w.strides[i] + 1 != d.layouts[Y].sizes[2 + i]) return ONEDNN_INVALID;
        d.strides[i] = w.strides[i];
        d.gaps[i] = w.gaps[i];
        d.before[i] = w.before[i];
    }
    return describe(made, d, attributes);
}

#define WINDOW                                                                                     \
    const int64_t *strides, const int64_t *gaps, const int64_t *before, const int64_t *after
#define DESCRIBE_CONVOLUTION(does)                                                                 \
    describe_convolution(made, (onednn_description){does, .layouts = {*x, *filter, *y}},           \
                         (window){strides, gaps, before, after}, attributes)

onednn_enum dnnl_convolution_forward_primitive_desc_create(
    onednn_description **made, onednn_engine *engine, onednn_enum way, onednn_enum method,
    const onednn_layout *x, const onednn_layout *filter, const onednn_layout *bias,
    const onednn_layout *y, WINDOW, const onednn_attributes *attributes) {
    REQUIRE(engine && way == ONEDNN_FORWARD && method == ONEDNN_DIRECT && !bias, "forward");
    return DESCRIBE_CONVOLUTION(MAKES_Y);
}

onednn_enum dnnl_convolution_backward_data_primitive_desc_create(
    onednn_description **made, onednn_engine *engine, onednn_enum method, const onednn_layout *x,
    const onednn_layout *filter, const onednn_layout *y, WINDOW, const onednn_description *forward,
    const onednn_attributes *attributes) {
    REQUIRE(engine && method == ONEDNN_DIRECT && forward, "backward data");
    return DESCRIBE_CONVOLUTION(MAKES_X);
}

onednn_enum dnnl_convolution_backward_weights_primitive_desc_create(
    onednn_description **made, onednn_engine *engine, onednn_enum method, const onednn_layout *x,
    const onednn_layout *filter, const onednn_layout *bias, const onednn_layout *y, WINDOW,
    const onednn_description *forward, const onednn_attributes *attributes) {
    REQUIRE(engine && method == ONEDNN_DIRECT && forward && !bias, "backward weights");
    return DESCRIBE_CONVOLUTION(MAKES_FILTER);
}

onednn_enum dnnl_matmul_primitive_desc_create(onednn_description **made, onednn_engine *engine,
                                              const onednn_layout *x, const onednn_layout *filter,
                                              const onednn_layout *bias, const onednn_layout *y,
                                              const onednn_attributes *attributes) {
    REQUIRE(engine && !bias && x->sizes[1] == filter->sizes[0], "matmul");
    return describe(made, (onednn_description){MULTIPLIES, .layouts = {*x, *filter, *y}},
                    attributes);
}

onednn_enum dnnl_reorder_primitive_desc_create(onednn_description **made, const onednn_layout *x,
                                               onednn_engine *from, const onednn_layout *y,
                                               onednn_engine *to,
                                               const onednn_attributes *attributes) {
    REQUIRE(from && to && memcmp(x->sizes, y->sizes, sizeof x->sizes) == 0, "reorder");
    return describe(made, (onednn_description){REORDERS, .layouts = {[X] = *x, [Y] = *y}},
                    attributes);
}

onednn_enum dnnl_primitive_desc_query(const onednn_description *d, onednn_enum question, int index,
                                      void *answer) {
    *(const char **)answer = suffers(d, "reference") ? "ref:any" : "double";
    return valid_if(question == ONEDNN_ASK_NAME && index == 0);
}

static int tensor_in_role(const onednn_description *d, int role) {
    bool backward = d->does == MAKES_X || d->does == MAKES_FILTER;
    if (role == (d->does == MAKES_X ? ONEDNN_DX : ONEDNN_X)) return X;
    if (role == (d->does == MAKES_FILTER ? ONEDNN_DFILTER : ONEDNN_FILTER)) return FILTER;
    if (role == (backward ? ONEDNN_DY : ONEDNN_Y)) return Y;
    REQUIRE(role == ONEDNN_SCRATCH, "this primitive has no argument %d", role);
    return SCRATCH;
}

const onednn_layout *dnnl_primitive_desc_query_md(const onednn_description *d, onednn_enum question,
                                                  int role) {
    REQUIRE(question == ONEDNN_ASK_ARGUMENT, "query %u", question);
    return &d->layouts[tensor_in_role(d, role)];
}

onednn_enum dnnl_primitive_create(onednn_primitive **made, const onednn_description *d) {
    static long contractions;
    onednn_primitive p = {*d, 0};
    if (d->fault.at >= 0 && (d->does == REORDERS || ++contractions != d->fault.at))
        p.description.fault = (fault_plan){0};
    *made = COPY(p);
    return ONEDNN_SUCCESS;
}

/* ---- Running ---- */

static int64_t offset_of(const onednn_layout *layout, const int64_t *point) {
    int64_t offset = 0;
    for (int axis = 0; axis < layout->rank; axis++) offset += point[axis] * layout->strides[axis];
    return offset;
}

/* Counts through a layout's points, from {0}, and is false after the last. */
static bool advance(const onednn_layout *layout, int64_t *point) {
    for (int axis = layout->rank; axis-- > 0; point[axis] = 0)
        if (++point[axis] < layout->sizes[axis]) return true;
    return false;
}

/* The point of x that an element of the filter meets at a point of y; false for padding. */
static bool point_under(const onednn_description *d, const int64_t *weight, int64_t *y,
                        int64_t *x) {
    const onednn_layout *filter = &d->layouts[FILTER];
    if (d->does == MULTIPLIES) {
        x[1] = weight[0];
        y[1] = weight[1];
        return true;
    }
    int first = filter->rank - 4;
    int64_t group = first > 0 ? weight[0] : 0;
    y[1] = group * filter->sizes[first] + weight[first];
    x[1] = group * filter->sizes[first + 1] + weight[first + 1];
    for (int i = 0; i < 2; i++) {
        x[2 + i] =
            y[2 + i] * d->strides[i] - d->before[i] + weight[first + 2 + i] * (d->gaps[i] + 1);
        if (x[2 + i] < 0 || x[2 + i] >= d->layouts[X].sizes[2 + i]) return false;
    }
    return true;
}

/* All three directions add up the same products: two of the tensors, into the third. */
static void contract(const onednn_description *d, float *const *data, int made, float *sums) {
    onednn_layout pixels = d->layouts[Y];
    pixels.sizes[1] = 1;
    onednn_axes weight = {0}, pixel = {0};
    do {
        do {
            int64_t y[] = {pixel[0], 0, pixel[2], pixel[3]}, x[4] = {pixel[0]};
            if (!point_under(d, weight, y, x)) continue;
            int64_t at[] = {offset_of(&d->layouts[X], x), offset_of(&d->layouts[FILTER], weight),
                            offset_of(&d->layouts[Y], y)};
            int a = (made + 1) % 3, b = (made + 2) % 3;
            sums[at[made]] += data[a][at[a]] * data[b][at[b]];
        } while (advance(&pixels, pixel));
    } while (advance(&d->layouts[FILTER], weight));
}

static void reorder(const onednn_description *d, float *const *data) {
    onednn_axes point = {0};
    do data[Y][offset_of(&d->layouts[Y], point)] = data[X][offset_of(&d->layouts[X], point)];
    while (advance(&d->layouts[X], point));
    if (suffers(d, "overrun")) data[Y][elements(&d->layouts[Y])] = 0;
}

static onednn_enum run_contraction(onednn_primitive *p, float *const *data) {
    const onednn_description *d = &p->description;
    REQUIRE(data[FILTER], "the filter is missing");
    bool is_late = p->runs++ > 0;
    if (suffers(d, "error") || (is_late && suffers(d, "late-error"))) return ONEDNN_RUNTIME_ERROR;
    int made = d->does == MULTIPLIES ? Y : (int)d->does;
    int64_t count = elements(&d->layouts[made]), last = count - 1;
    float *sums = allocated(calloc((size_t)count, sizeof *sums));
    contract(d, data, made, sums);
    if (suffers(d, "wrong")) sums[last] += 0.01F;
    if (suffers(d, "dirty")) sums[last] += 0 * data[SCRATCH][0];
    if (suffers(d, "nan") || (is_late && suffers(d, "late-nan"))) sums[last] = NAN;
    for (int64_t i = 0; i < count - suffers(d, "skip"); i++) data[made][i] = sums[i];
    if (suffers(d, "overrun")) data[made][count] = 0;
    if (suffers(d, "spill")) memset(data[SCRATCH], 0, sizeof(float) * 2 * SCRATCH_FLOATS);
    memset(data[SCRATCH], 0xFF, SCRATCH_FLOATS * sizeof(float));
    free(sums);
    return ONEDNN_SUCCESS;
}

onednn_enum dnnl_primitive_execute(const onednn_primitive *p, onednn_stream *stream, int count,
                                   const onednn_argument *arguments) {
    const onednn_description *d = &p->description;
    check_offer();
    float *data[TENSORS] = {0};
    for (const onednn_argument *a = arguments; a < arguments + count; a++) {
        int tensor = tensor_in_role(d, a->role);
        REQUIRE(dnnl_memory_desc_equal(&a->memory->layout, &d->layouts[tensor]), "another layout");
        data[tensor] = a->memory->data;
    }
    REQUIRE(stream && data[X] && data[Y] && data[SCRATCH], "an argument is missing");
    if (d->does != REORDERS) return run_contraction((onednn_primitive *)p, data);
    reorder(d, data);
    return ONEDNN_SUCCESS;
}
