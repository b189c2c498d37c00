#include "device/launch.h"

static void touch(footprint *f, int slot, int64_t bytes) {
    f->bytes[slot] = max_i64(f->bytes[slot], bytes);
    f->operand_count = max_int(f->operand_count, slot + 1);
}

static void touch_elements(footprint *f, int slot, view_kind kind, int64_t count) {
    touch(f, slot, count * element_bytes(kind));
    if (kind == VIEW_BF16) f->narrow |= 1U << slot;
}

static void touch_floats(footprint *f, int slot, int64_t count) {
    touch_elements(f, slot, VIEW_F32, count);
}

static void touch_view(footprint *f, const expression *e, const view *v) {
    if (v->kind == VIEW_POSITION) return;
    int64_t last = v->start;
    for (int axis = 0; axis < SPACE_RANK; axis++)
        last += (int64_t)(e->dim[axis] - 1) * v->stride[axis];
    touch_elements(f, v->slot, v->kind, last + 1);
}

static void touch_loads(footprint *f, const expression *e) {
    for (int i = 0; i < e->load_count; i++) touch_view(f, e, &e->loads[i]);
}

static void touch_prologue(footprint *f, const prologue *first, int channels) {
    for (int slot = PROLOGUE_SCALE; first->present && slot < PROLOGUE_END; slot++)
        touch_floats(f, slot, channels);
}

static void map_footprint(footprint *f, const map_arguments *a) {
    const int *dim = a->body.dim;
    f->grid = (launch_grid){dim[0] * dim[1] * dim[2] * dim[3], dim[ROW_AXIS], dim[COLUMN_AXIS]};
    touch_view(f, &a->body, &a->output);
    touch_loads(f, &a->body);
}

static void reduce_footprint(footprint *f, const reduce_arguments *a) {
    f->grid = (launch_grid){reduce_chain_count(a), a->outer, a->inner};
    touch_floats(f, 0, (int64_t)f->grid.lines * reduce_output_count(a) * a->outer * a->inner);
    touch_loads(f, &a->body);
}

static void contract_footprint(footprint *f, const contract_arguments *a) {
    int64_t x = (int64_t)input_pixels(&a->window) * a->inputs;
    int64_t y = (int64_t)output_pixels(&a->window) * a->outputs;
    int64_t filter = (int64_t)filter_rows(a) * a->outputs;
    switch (a->direction) {
    case FORWARD: f->grid = (launch_grid){1, output_pixels(&a->window), a->outputs}; break;
    case DATA_GRADIENT: f->grid = (launch_grid){1, input_pixels(&a->window), a->inputs}; break;
    case FILTER_GRADIENT:
        f->grid = (launch_grid){filter_chain_count(a), filter_rows(a), a->outputs};
        break;
    }
    touch_elements(f, 0, a->kinds[0], (int64_t)f->grid.lines * f->grid.columns * f->grid.channels);
    touch_elements(f, 1, a->kinds[1], a->direction == DATA_GRADIENT ? y : x);
    touch_elements(f, 2, a->kinds[2], a->direction == FILTER_GRADIENT ? y : filter);
    touch_prologue(f, &a->prologue, a->inputs);
    touch_loads(f, &a->epilogue);
}

static void merge_footprint(footprint *f, const merge_arguments *a) {
    int64_t width = (int64_t)a->width * (a->kind == REDUCE_MOMENTS ? 2 : 1);
    f->grid = (launch_grid){1, 1, a->width};
    touch_floats(f, 0, width);
    touch_floats(f, 1, a->chains * width);
}

static void pool_footprint(footprint *f, const pool_arguments *a, bool forward) {
    const window_geometry *w = &a->window;
    int64_t x = (int64_t)input_pixels(w) * a->channels, y = (int64_t)output_pixels(w) * a->channels;
    f->grid = forward ? (launch_grid){w->samples * w->y.output, w->x.output, a->channels}
                      : (launch_grid){w->samples * w->y.input, w->x.input, a->channels};
    touch_floats(f, 0, forward ? y : x);
    touch_elements(f, 1, a->kinds[1], forward ? x : y);
    touch_prologue(f, &a->prologue, a->channels);
    if (a->keeps_winners) touch_elements(f, 2, a->kinds[2], y);
    if (a->keeps_winners && forward) f->written |= 1U << 2;
}

static void resize_footprint(footprint *f, const resize_arguments *a, bool forward) {
    launch_grid x = {a->samples * a->y.input, a->x.input, a->channels};
    launch_grid y = {a->samples * a->y.output, a->x.output, a->channels};
    f->grid = forward ? y : x;
    touch_floats(f, forward ? 1 : 0, (int64_t)x.lines * x.columns * x.channels);
    touch_floats(f, forward ? 0 : 1, (int64_t)y.lines * y.columns * y.channels);
}

static void winograd_footprint(footprint *f, const winograd_arguments *a) {
    f->grid =
        (launch_grid){a->samples * tiles_along(a->height), tiles_along(a->width), a->channels};
    int points = makes_points(a->stage) ? 0 : 1;
    touch_floats(f, points, (int64_t)f->grid.lines * f->grid.columns * POINTS * a->channels);
    touch_floats(f, 1 - points, (int64_t)a->samples * a->height * a->width * a->channels);
    touch_prologue(f, &a->prologue, a->channels);
}

static void gather_footprint(footprint *f, const gather_arguments *a, bool forward) {
    f->grid = (launch_grid){forward ? a->picks : 1, 1, a->width};
    touch_floats(f, forward ? 1 : 0, (int64_t)a->rows * a->width);
    touch_floats(f, forward ? 0 : 1, (int64_t)a->picks * a->width);
    touch_floats(f, 2, a->picks);
}

static void select_footprint(footprint *f, const select_arguments *a) {
    f->grid = (launch_grid){a->rows, 1, 1};
    touch_floats(f, 0, (int64_t)a->rows * a->length);
    touch_floats(f, 1, (int64_t)a->rows * a->length);
    touch_floats(f, 2, a->rows);
}

static void dropout_footprint(footprint *f, const dropout_arguments *a) {
    f->grid = (launch_grid){a->samples, 1, pieces_of(a->elements, 4)};
    touch_floats(f, 0, (int64_t)a->samples * a->elements);
    touch(f, 1, sizeof(step_control));
}

static void guard_footprint(footprint *f, const guard_arguments *a) {
    f->grid = (launch_grid){1, 1, a->count};
    touch(f, 0, sizeof(step_control));
    touch_floats(f, 1, a->count);
}

static void update_footprint(footprint *f, const update_arguments *a) {
    f->grid = (launch_grid){1, 1, a->count};
    touch_floats(f, UPDATE_WEIGHT, a->count);
    touch(f, UPDATE_CONTROL, sizeof(step_control));
    touch_floats(f, UPDATE_GRADIENT, a->count);
    touch_floats(f, UPDATE_DIVISOR, 1);
    touch_floats(f, UPDATE_SCALE, 1);
    touch_floats(f, UPDATE_PACE, 1);
    f->written |= 1U << UPDATE_CONTROL;
    for (int slot = UPDATE_SLOTS; slot < UPDATE_SLOTS + a->slot_count; slot++) {
        touch_floats(f, slot, a->count);
        f->written |= 1U << slot;
    }
}

footprint kernel_footprint(kernel_id kernel, const kernel_arguments *arguments) {
    footprint f = {.written = 1};
    switch (kernel) {
    case KERNEL_MAP: map_footprint(&f, &arguments->map); break;
    case KERNEL_REDUCE: reduce_footprint(&f, &arguments->reduce); break;
    case KERNEL_CONTRACT: contract_footprint(&f, &arguments->contract); break;
    case KERNEL_MERGE: merge_footprint(&f, &arguments->merge); break;
    case KERNEL_MAX_POOL:
    case KERNEL_AVERAGE_POOL: pool_footprint(&f, &arguments->pool, true); break;
    case KERNEL_MAX_POOL_GRADIENT:
    case KERNEL_AVERAGE_POOL_GRADIENT: pool_footprint(&f, &arguments->pool, false); break;
    case KERNEL_RESIZE: resize_footprint(&f, &arguments->resize, true); break;
    case KERNEL_RESIZE_GRADIENT: resize_footprint(&f, &arguments->resize, false); break;
    case KERNEL_WINOGRAD: winograd_footprint(&f, &arguments->winograd); break;
    case KERNEL_GATHER: gather_footprint(&f, &arguments->gather, true); break;
    case KERNEL_GATHER_GRADIENT: gather_footprint(&f, &arguments->gather, false); break;
    case KERNEL_SELECT: select_footprint(&f, &arguments->select); break;
    case KERNEL_DROPOUT: dropout_footprint(&f, &arguments->dropout); break;
    case KERNEL_GUARD: guard_footprint(&f, &arguments->guard); break;
    case KERNEL_UPDATE: update_footprint(&f, &arguments->update); break;
    }
    return f;
}

int64_t kernel_flops(kernel_id kernel, const kernel_arguments *arguments) {
    if (kernel != KERNEL_CONTRACT) return 0;
    const contract_arguments *a = &arguments->contract;
    return 2 * (int64_t)output_pixels(&a->window) * filter_rows(a) * a->outputs;
}

int push_term(expression *e, term t) {
    e->terms[e->term_count] = t;
    e->results[0] = e->term_count;
    return e->term_count++;
}

int push_load(expression *e, view v) {
    e->loads[e->load_count] = v;
    return push_term(e, (term){.code = OP_LOAD, .argument = {e->load_count++}});
}

const char *kernel_name(kernel_id kernel) {
#define NAME(id, function, member) [id] = #function,
    static const char *const names[] = {ALL_KERNELS(NAME)};
#undef NAME
    return names[kernel];
}
