#include "compile/fuse.h"

#include "compile/prologue.h"
#include "compile/space.h"

enum { NO_WRITER = -1, SEVERAL_WRITERS = -2, MOST_REPEATED_OPERATIONS = 6 };

typedef struct fuser {
    primitive **primitives; /* NULL where one has been removed */
    int count;
    const value *values;
    int *writer;  /* by value: a primitive */
    int *readers; /* by value: how many slots hold it, other than first slots */
} fuser;

static void count_reads(fuser *f, const primitive *p, int change) {
    for (int slot = 1; slot < p->slot_count; slot++) f->readers[p->values[slot]] += change;
}

static void remove_primitive(fuser *f, int index) {
    count_reads(f, f->primitives[index], -1);
    f->primitives[index] = NULL;
}

static void replace_primitive(fuser *f, int index, const primitive *with) {
    count_reads(f, f->primitives[index], -1);
    *f->primitives[index] = *with;
    count_reads(f, with, 1);
}

static bool has_one_use(const fuser *f, int id) {
    return f->readers[id] == 1 && !is_visible(&f->values[id]);
}

static primitive *writer_of(const fuser *f, int id, kernel_id kernel) {
    primitive *p = f->writer[id] >= 0 ? f->primitives[f->writer[id]] : NULL;
    return p && p->kernel == kernel ? p : NULL;
}

static int operation_count(const expression *e) {
    int count = 0;
    for (int i = 0; i < e->term_count; i++) count += opcode_arity(e->terms[i].code) > 0;
    return count;
}

static bool is_cheap(const expression *e) {
    return has_cheap_terms(e) && operation_count(e) <= MOST_REPEATED_OPERATIONS;
}

static bool repeats_elements(const expression *e, const view *v) {
    for (int axis = 0; axis < SPACE_RANK; axis++)
        if (e->dim[axis] > 1 && v->stride[axis] == 0) return true;
    return false;
}

/* For each point, of the loads that stream through memory. */
static int streamed_bytes(const fuser *f, primitive *p) {
    const expression *e = expression_of(p);
    int bytes = 0;
    FOR_EACH (const view, v, e->loads, e->load_count)
        if (v->kind != VIEW_POSITION && !repeats_elements(e, v))
            bytes += element_bytes(f->values[p->values[v->slot]].fits_bf16 ? VIEW_BF16 : VIEW_F32);
    return bytes;
}

/* ---- Copying expressions ---- */

/* `like`, with an empty expression over the same space and only the slots that its kernel fixes. */
static primitive emptied(const primitive *like) {
    primitive p = *like;
    expression *e = expression_of(&p);
    e->load_count = e->term_count = 0;
    p.slot_count = p.kernel == KERNEL_CONTRACT ? PROLOGUE_SCALE : 1;
    return p;
}

/* Appends the expression of `from`, with the term `with` in place of its load `replaced`, and
 * takes over its results. Returns the first, or NO_ROOM. */
static int append_expression(primitive *to, primitive *from, int replaced, int with) {
    const expression *source = expression_of(from);
    expression *target = expression_of(to);
    int moved[MAX_TERMS] = {0};
    for (int i = 0; i < source->term_count; i++) {
        term t = source->terms[i];
        for (int k = 0; k < opcode_arity(t.code); k++) t.argument[k] = moved[t.argument[k]];
        if (t.code != OP_LOAD) {
            moved[i] = add_term(target, t);
        } else if (t.argument[0] == replaced) {
            moved[i] = with;
        } else {
            view v = source->loads[t.argument[0]];
            moved[i] = add_load(to, v, from->values[v.slot]);
        }
        if (moved[i] == NO_ROOM) return NO_ROOM;
    }
    target->result_count = source->result_count;
    for (int r = 0; r < source->result_count; r++) target->results[r] = moved[source->results[r]];
    return target->results[0];
}

/* A copy of a map that writes densely, moved to another space. */
static bool moved_map(const primitive *map, const int *dim, const view *through, primitive *moved) {
    *moved = *map;
    collapse_space(&moved->arguments.map);
    return rebase_space(expression_of(moved), dim, through);
}

/* ---- Maps into their readers ---- */

static bool try_inline(fuser *f, int index, int load, bool may_repeat) {
    primitive *reader = f->primitives[index];
    const expression *e = expression_of(reader);
    const view *v = &e->loads[load];
    int id = reader->values[v->slot];
    const primitive *map = v->slot > 0 ? writer_of(f, id, KERNEL_MAP) : NULL;
    if (!map || !writes_densely(map)) return false;
    const expression *body = &map->arguments.map.body;
    bool computes = operation_count(body) > 0, repeated = computes && !has_one_use(f, id);
    if (computes && repeats_elements(e, v)) return false;
    if (repeated && !(may_repeat && is_cheap(body))) return false;

    primitive moved, fused = emptied(reader);
    if (!moved_map(map, e->dim, v, &moved)) return false;
    if (append_expression(&fused, reader, load, append_expression(&fused, &moved, -1, 0)) ==
        NO_ROOM)
        return false;
    if (repeated && streamed_bytes(f, &fused) > streamed_bytes(f, reader)) return false;
    /* A fault that shows in the result most likely began in the earlier op. */
    if (computes && !repeated && reader->kernel != KERNEL_CONTRACT &&
        map->origin.pass == reader->origin.pass)
        fused.origin = map->origin;
    replace_primitive(f, index, &fused);
    if (f->readers[id] == 0 && !is_visible(&f->values[id])) remove_primitive(f, f->writer[id]);
    return true;
}

static void inline_maps(fuser *f, bool may_repeat) {
    for (int index = 0; index < f->count; index++) {
        const expression *e = f->primitives[index] ? expression_of(f->primitives[index]) : NULL;
        for (int load = 0; e && load < e->load_count;)
            load = try_inline(f, index, load, may_repeat) ? 0 : load + 1;
    }
}

/* ---- Maps into the contractions that they read ---- */

static bool try_epilogue(fuser *f, int index, int slot) {
    const primitive *map = f->primitives[index];
    int id = map->values[slot], output = map->values[0];
    const primitive *contraction = writer_of(f, id, KERNEL_CONTRACT);
    if (!contraction || !has_one_use(f, id) || f->values[id].bytes != f->values[output].bytes)
        return false;
    const contract_arguments *a = &contraction->arguments.contract;
    if (a->direction == FILTER_GRADIENT || a->epilogue.term_count > 0) return false;

    primitive moved, fused = emptied(contraction);
    expression *epilogue = expression_of(&fused);
    launch_grid grid = kernel_footprint(KERNEL_CONTRACT, &fused.arguments).grid;
    set_space(epilogue, KEEL_SHAPE(grid.columns, grid.channels));
    view whole = whole_view(epilogue);
    if (!moved_map(map, epilogue->dim, &whole, &moved)) return false;
    const expression *body = expression_of(&moved);
    for (int i = 0; i < body->load_count; i++)
        if (body->loads[i].slot == slot && !same_elements(&body->loads[i], &whole)) return false;
    /* The sums go straight to the map's output, and the epilogue reads them there. */
    fused.values[0] = moved.values[slot] = output;
    if (append_expression(&fused, &moved, -1, 0) == NO_ROOM) return false;
    /* It takes the map's turn, by which the map's other inputs exist. */
    replace_primitive(f, index, &fused);
    remove_primitive(f, f->writer[id]);
    return true;
}

static void attach_epilogues(fuser *f) {
    for (int index = 0; index < f->count; index++) {
        const primitive *p = f->primitives[index];
        if (!p || p->kernel != KERNEL_MAP || f->writer[p->values[0]] != index || !writes_densely(p))
            continue;
        for (int slot = 1; slot < p->slot_count && !try_epilogue(f, index, slot);) slot++;
    }
}

/* ---- Norms into the windows that read them ---- */

/* Only if all its readers can take it, since otherwise it has to be stored anyway. */
static void try_prologue(fuser *f, int index) {
    int id = f->primitives[index]->values[0], takers = 0;
    norm n;
    if (f->writer[id] != index || is_visible(&f->values[id]) ||
        !match_norm(f->primitives[index], &n))
        return;
    for (int i = index + 1; i < f->count; i++) takers += takes_norm(f->primitives[i], id, &n);
    if (takers < f->readers[id]) return;
    for (int i = index + 1; i < f->count; i++)
        if (takes_norm(f->primitives[i], id, &n)) {
            primitive fused = with_norm(f->primitives[i], &n);
            replace_primitive(f, i, &fused);
        }
    remove_primitive(f, index);
}

static void attach_prologues(fuser *f) {
    for (int index = 0; index < f->count; index++)
        if (f->primitives[index] && f->primitives[index]->kernel == KERNEL_MAP)
            try_prologue(f, index);
}

/* Other kernels may have a second output; none of them is ever left unread by fusion. */
static void remove_unread_maps(fuser *f) {
    for (int index = f->count - 1; index >= 0; index--) {
        const primitive *p = f->primitives[index];
        if (p && p->kernel == KERNEL_MAP && f->readers[p->values[0]] == 0 &&
            !is_visible(&f->values[p->values[0]]))
            remove_primitive(f, index);
    }
}

keel_status fuse(lowering *l) {
    fuser f = {
        .primitives = l->primitives.items,
        .count = (int)l->primitives.count,
        .values = l->values.items,
        .writer = ARENA_NEW(l->memory, int, l->values.count),
        .readers = ARENA_NEW(l->memory, int, l->values.count),
    };
    if (!f.writer || !f.readers) return fail_memory(l->error);
    for (size_t id = 0; id < l->values.count; id++) f.writer[id] = NO_WRITER;
    for (int index = 0; index < f.count; index++) {
        int *writer = &f.writer[f.primitives[index]->values[0]];
        *writer = *writer == NO_WRITER ? index : SEVERAL_WRITERS;
        count_reads(&f, f.primitives[index], 1);
    }
    remove_unread_maps(&f);
    inline_maps(&f, false);
    attach_epilogues(&f);
    inline_maps(&f, true);
    attach_prologues(&f);
    l->primitives.count = 0;
    for (int index = 0; index < f.count; index++)
        if (f.primitives[index]) f.primitives[l->primitives.count++] = f.primitives[index];
    return KEEL_OK;
}
