#include "compile/offsets.h"

#include <stdlib.h>

#include "base/pages.h"

/* Bytes that one value, or several in turn, hold from one primitive to another. */
typedef struct tenancy {
    int first, last;
    int64_t bytes, offset;
    struct tenancy *next; /* of those placed, by rising offset */
} tenancy;

typedef struct planner {
    const lowering *l;
    int *last_use;       /* by value */
    tenancy **tenancies; /* by value; NULL outside scratch */
    LIST(tenancy *) distinct;
} planner;

static void find_last_uses(const planner *p) {
    const lowering *l = p->l;
    for (size_t i = 0; i < l->primitives.count; i++)
        for (int slot = 0; slot < l->primitives.items[i]->slot_count; slot++)
            p->last_use[l->primitives.items[i]->values[slot]] = (int)i;
    for (size_t id = 0; id < l->values.count; id++)
        if (l->values.items[id].kept) p->last_use[id] = (int)l->primitives.count;
}

/* Each element must be read only where it is written. */
static bool reads_in_step(const map_arguments *map, int slot) {
    for (int i = 0; i < map->body.load_count; i++) {
        const view *v = &map->body.loads[i];
        if (v->slot == slot && (v->kind != VIEW_F32 || !same_elements(v, &map->output)))
            return false;
    }
    return true;
}

static tenancy *tenancy_to_inherit(const planner *p, int index) {
    const primitive *map = p->l->primitives.items[index];
    int64_t bytes = p->l->values.items[map->values[0]].bytes;
    if (map->kernel != KERNEL_MAP || space_points(&map->arguments.map.body) * 4 != bytes)
        return NULL;
    for (int slot = 1; slot < map->slot_count; slot++) {
        tenancy *t = p->tenancies[map->values[slot]];
        if (t && t->last == index && t->bytes == bytes && reads_in_step(&map->arguments.map, slot))
            return t;
    }
    return NULL;
}

static bool begin_tenancies(planner *p, int index) {
    const primitive *user = p->l->primitives.items[index];
    for (int slot = 0; slot < user->slot_count; slot++) {
        int id = user->values[slot];
        const value *v = &p->l->values.items[id];
        if (v->place.area != AREA_SCRATCH || p->tenancies[id]) continue;
        tenancy *t = slot == 0 ? tenancy_to_inherit(p, index) : NULL;
        if (!t) {
            t = arena_copy(p->l->memory, &(tenancy){.first = index, .bytes = v->bytes}, sizeof *t);
            if (!t || !LIST_PUSH(p->l->memory, &p->distinct, t)) return false;
        }
        t->last = p->last_use[id];
        p->tenancies[id] = t;
    }
    return true;
}

/* The largest go first, because small ones can fill the gaps that they leave. */
static int larger_first(const void *left, const void *right) {
    const tenancy *a = *(tenancy *const *)left, *b = *(tenancy *const *)right;
    if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
    return a->first != b->first ? a->first - b->first : a->last - b->last;
}

static void place_lowest(tenancy **placed, tenancy *t) {
    for (const tenancy *other = *placed; other; other = other->next) {
        if (other->last < t->first || t->last < other->first) continue;
        if (t->offset + t->bytes <= other->offset) break;
        t->offset = max_i64(t->offset, round_up(other->offset + other->bytes, CACHE_LINE));
    }
    while (*placed && (*placed)->offset < t->offset) placed = &(*placed)->next;
    t->next = *placed;
    *placed = t;
}

keel_status plan_offsets(lowering *l) {
    planner p = {.l = l,
                 .last_use = ARENA_NEW(l->memory, int, l->values.count),
                 .tenancies = ARENA_NEW(l->memory, tenancy *, l->values.count)};
    if (!p.last_use || !p.tenancies) return fail_memory(l->error);
    find_last_uses(&p);
    for (size_t i = 0; i < l->primitives.count; i++)
        if (!begin_tenancies(&p, (int)i)) return fail_memory(l->error);
    if (p.distinct.count > 1)
        qsort(p.distinct.items, p.distinct.count, sizeof(tenancy *), larger_first);
    tenancy *placed = NULL;
    for (size_t i = 0; i < p.distinct.count; i++) place_lowest(&placed, p.distinct.items[i]);
    for (size_t id = 0; id < l->values.count; id++)
        if (p.tenancies[id]) l->values.items[id].place.offset = p.tenancies[id]->offset;
    return KEEL_OK;
}
