#include "device/gpu/specialise.h"

#include <string.h>

#include "device/gpu/driver.h"

_Static_assert(sizeof(kernel_parameters) <= MAX_PARAMETER_BYTES, "too much for OpenCL");
_Static_assert((int)GROUP_THREADS <= (int)MAX_GROUP_THREADS, "drivers check for no more");
_Static_assert(MAX_OPERANDS == 12, "kernels/gpu/entry.h lists the slots");

enum {
    /* Tiles that keep a large card busy. Fewer than this, and they had better be smaller. */
    PLENTY_OF_TILES = 256,
    /* A merge's thread takes at least this many chains, and an output has at most so many threads.
     */
    PART_CHAINS = 8,
    MAX_PARTS = 32,
};

/* ---- Text ---- */

static void include(strbuf *text, const char *file) {
    strbuf_format(text, "#include \"kernels/%s.h\"\n", file);
}

static void finish(strbuf *text, specialised *s, const char *type, size_t bytes) {
    strbuf_format(text, "#define ARGUMENTS %s\n#define ARGUMENT_BYTES %zu\n", type, bytes);
    include(text, "gpu/entry");
    int64_t end = (int64_t)(offsetof(kernel_parameters, arguments) + bytes);
    s->parameter_bytes = (size_t)round_up(end, sizeof(uint64_t));
}
#define FINISH(text, s, type) finish(text, s, #type, sizeof(type))

static void write_load(strbuf *text, const expression *e, int load) {
    const view *v = &e->loads[load];
    /* The contraction's own output is still in a register. */
    if (is_own_sum(v))
        strbuf_format(text, "sum");
    else
        strbuf_format(text, "view_element((view_kind)%d, p->at[%d], view_index(&e->loads[%d], at))",
                      v->kind, v->slot, load);
}

static void write_term(strbuf *text, const expression *e, int index) {
    const term *t = &e->terms[index];
    const int *of = t->argument;
    strbuf_format(text, "    float t%d = ", index);
    switch (t->code) {
    case OP_LOAD: write_load(text, e, of[0]); break;
    case OP_CONSTANT: strbuf_format(text, "e->constants[%d]", index); break;
#define APPLY(name, arity, cheap)                                                                  \
    case name: strbuf_format(text, "apply_opcode(" #name); break;
        ARITHMETIC_OPCODES(APPLY)
#undef APPLY
    }
    if (t->code != OP_LOAD && t->code != OP_CONSTANT)
        strbuf_format(text, ", t%d, t%d, t%d, t%d)", of[0], of[1], of[2], of[3]);
    strbuf_format(text, ";\n");
}

/* Writes evaluate(), with a variable for each term, and returns what that is told. */
static expression_data write_expression(strbuf *text, const expression *e) {
    expression_data data = {0};
    memcpy(data.loads, e->loads, sizeof data.loads);
    include(text, "expression");
    include(text, "gpu/parameters");
    strbuf_format(text, "INLINE expression_results evaluate(const expression_data *e, "
                        "const operands *p, const int *at, float sum) {\n");
    for (int i = 0; i < e->term_count; i++) {
        write_term(text, e, i);
        data.constants[i] = e->terms[i].constant;
    }
    if (e->term_count == 0)
        strbuf_format(text, "    expression_results r = {{sum, sum}};\n");
    else
        strbuf_format(text, "    expression_results r = {{t%d, t%d}};\n", e->results[0],
                      e->results[e->result_count > 1]);
    strbuf_format(text, "    return r;\n}\n");
    return data;
}

/* ---- Each kind of kernel ---- */

static void spread_items(specialised *s, launch_grid grid, int items_per_group) {
    int items = grid.lines * grid.columns * grid.channels;
    s->parameters.grid = (item_grid){items, divisor_of(grid.columns), divisor_of(grid.channels)};
    s->groups = pieces_of(items, items_per_group);
}

static void specialise_map(const launch *l, strbuf *text, specialised *s) {
    const map_arguments *a = &l->arguments.map;
    map_parameters *p = &s->parameters.arguments.map;
    launch_grid grid = l->footprint.grid;
    p->body = write_expression(text, &a->body);
    p->output = a->output;
    for (int axis = 0; axis < SPACE_RANK; axis++) p->dim[axis] = divisor_of(a->body.dim[axis]);
    spread_items(s, (launch_grid){1, 1, grid.lines * grid.columns * grid.channels}, GROUP_THREADS);
    strbuf_format(text, "#define OUTPUT_KIND ((view_kind)%d)\n", a->output.kind);
    include(text, "gpu/map");
    FINISH(text, s, map_parameters);
}

static void specialise_reduce(const launch *l, strbuf *text, specialised *s) {
    const reduce_arguments *a = &l->arguments.reduce;
    s->parameters.arguments.reduce =
        (reduce_parameters){write_expression(text, &a->body), a->outer, a->length, a->inner};
    spread_items(s, l->footprint.grid, GROUP_THREADS / (a->contiguous ? STRANDS : 1));
    strbuf_format(text, "#define KIND ((reduce_kind)%d)\n#define RESULTS %d\n", a->kind,
                  a->body.result_count);
    include(text, a->contiguous ? "gpu/reduce_contiguous" : "gpu/reduce_strided");
    FINISH(text, s, reduce_parameters);
}

static void specialise_merge(const launch *l, strbuf *text, specialised *s) {
    const merge_arguments *a = &l->arguments.merge;
    int part_chains = PART_CHAINS, width = GROUP_THREADS;
    while (pieces_of(a->chains, part_chains) > MAX_PARTS) part_chains *= 2;
    int parts = pieces_of(a->chains, part_chains);
    while (width * parts > GROUP_THREADS) width /= 2;
    s->parameters.arguments.merge = (merge_parameters){*a, parts, part_chains, divisor_of(width)};
    spread_items(s, l->footprint.grid, width);
    include(text, "gpu/merge");
    FINISH(text, s, merge_parameters);
}

static int tap_step(const window_axis *axis) {
    int step = 1;
    while ((int64_t)step * axis->dilation % axis->stride != 0) step++;
    return step;
}

/* Fills in the sizes of a contraction's matrix products, and returns how many a group has. */
static int shape_products(const contract_arguments *a, contract_parameters *p) {
    const window_axis *y = &a->window.y, *x = &a->window.x;
    bool backward = a->direction == DATA_GRADIENT;
    p->groups = divisor_of(a->groups);
    p->height = divisor_of(backward ? pieces_of(y->input, y->stride) : y->output);
    p->width = divisor_of(backward ? pieces_of(x->input, x->stride) : x->output);
    p->channels = (backward ? a->outputs : a->inputs) / a->groups;
    p->tap_terms = divisor_of(terms_at_tap(a, p->channels));
    p->columns = (backward ? a->inputs : a->outputs) / a->groups;
    if (a->direction == FILTER_GRADIENT) {
        p->rows = filter_rows(a);
        return filter_chain_count(a);
    }
    p->rows = a->window.samples * p->height.value * p->width.value;
    if (!backward) return 1;
    p->tap_step[0] = tap_step(y);
    p->tap_step[1] = tap_step(x);
    return min_int(y->stride, y->input) * min_int(x->stride, x->input);
}

/* The sums that one thread keeps. */
typedef struct register_block {
    int rows, columns;
} register_block;

static register_block choose_block(const contract_parameters *p, int products) {
    int side = 8 * TILE_SIDE;
    int64_t large_tiles = (int64_t)products * (p->rows / side) * (p->columns / side);
    if (large_tiles >= PLENTY_OF_TILES) return (register_block){8, 8};
    return (register_block){4, p->columns > 2 * TILE_SIDE ? 4 : 2};
}

static void spread_tiles(strbuf *text, specialised *s, int products) {
    contract_parameters *p = &s->parameters.arguments.contract;
    register_block block = choose_block(p, products);
    p->row_tiles = divisor_of(pieces_of(p->rows, block.rows * TILE_SIDE));
    p->column_tiles = divisor_of(pieces_of(p->columns, block.columns * TILE_SIDE));
    s->groups = products * p->row_tiles.value * p->column_tiles.value;
    strbuf_format(text, "#define THREAD_ROWS %d\n#define THREAD_COLUMNS %d\n", block.rows,
                  block.columns);
}

static void specialise_contract(const launch *l, strbuf *text, specialised *s) {
    const contract_arguments *a = &l->arguments.contract;
    contract_parameters *p = &s->parameters.arguments.contract;
    bool backward = a->direction == DATA_GRADIENT;
    *p = (contract_parameters){.epilogue = write_expression(text, &a->epilogue),
                               .prologue = a->prologue,
                               .window = a->window,
                               .outputs = a->outputs,
                               .left = layout_of(a, backward ? a->outputs : a->inputs),
                               .right = layout_of(a, a->outputs),
                               .result = layout_of(a, backward ? a->inputs : a->outputs)};
    if (a->direction == FILTER_GRADIENT) p->result = (image_layout){.pixel_pitch = a->outputs};
    int products = shape_products(a, p);
    strbuf_format(text, "#define DIRECTION %d\n#define PRECISION %d\n#define HAS_PAIRS %d\n",
                  a->direction, a->precision, has_pairs(a));
    strbuf_format(text,
                  "#define KIND_OF(slot) (view_kind)((slot) == 0 ? %d : (slot) == 1 ? %d : %d)\n",
                  a->kinds[0], a->kinds[1], a->kinds[2]);
    if (is_depthwise(a))
        spread_items(s, (launch_grid){products, p->rows, a->groups}, GROUP_THREADS);
    else
        spread_tiles(text, s, products * a->groups);
    include(text, is_depthwise(a) ? "gpu/depthwise" : "gpu/contract");
    FINISH(text, s, contract_parameters);
}

/* A kernel that runs as it is written, with a thread for each item. */
static void specialise_plain(const launch *l, strbuf *text, specialised *s, const char *file,
                             const char *type, size_t bytes) {
    memcpy(&s->parameters.arguments, &l->arguments, bytes);
    spread_items(s, l->footprint.grid, GROUP_THREADS);
    include(text, file);
    strbuf_format(text, "#define RUN_ITEM %s_kernel\n", kernel_name(l->kernel));
    finish(text, s, type, bytes);
}
#define SPECIALISE_PLAIN(file, type) specialise_plain(l, text, s, file, #type, sizeof(type))

void specialise(const launch *l, strbuf *text, specialised *s) {
    memset(s, 0, sizeof *s);
    for (int slot = 0; slot < l->footprint.operand_count; slot++)
        s->parameters.offsets[slot] = (uint64_t)l->operands[slot].offset;
    switch (l->kernel) {
    case KERNEL_MAP: specialise_map(l, text, s); break;
    case KERNEL_REDUCE: specialise_reduce(l, text, s); break;
    case KERNEL_CONTRACT: specialise_contract(l, text, s); break;
    case KERNEL_MERGE: specialise_merge(l, text, s); break;
    case KERNEL_MAX_POOL:
    case KERNEL_MAX_POOL_GRADIENT:
    case KERNEL_AVERAGE_POOL:
    case KERNEL_AVERAGE_POOL_GRADIENT: SPECIALISE_PLAIN("pool", pool_arguments); break;
    case KERNEL_RESIZE:
    case KERNEL_RESIZE_GRADIENT: SPECIALISE_PLAIN("resize", resize_arguments); break;
    case KERNEL_WINOGRAD: SPECIALISE_PLAIN("winograd", winograd_arguments); break;
    case KERNEL_GATHER:
    case KERNEL_GATHER_GRADIENT: SPECIALISE_PLAIN("gather", gather_arguments); break;
    case KERNEL_SELECT: SPECIALISE_PLAIN("select", select_arguments); break;
    case KERNEL_DROPOUT: SPECIALISE_PLAIN("dropout", dropout_arguments); break;
    case KERNEL_GUARD: SPECIALISE_PLAIN("update", guard_arguments); break;
    case KERNEL_UPDATE: SPECIALISE_PLAIN("update", update_arguments); break;
    }
}
