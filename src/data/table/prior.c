#include "data/table/prior.h"

keel_status prior_locate(const loader *l, table *t, prior_places *found, keel_error *error) {
    const data_schema *prior = l->prior;
    *found = (prior_places){.label = NO_COLUMN};
    if (!prior || prior->column_count == 0) return KEEL_OK;
    found->columns = ARENA_NEW(&t->head.memory, size_t, prior->column_count);
    if (!found->columns) return fail_memory(error);
    if (columns_go_by_name(t, prior))
        TRY(columns_find_named(t, prior, found->columns, error));
    else
        for (size_t i = 0; i < prior->column_count; i++)
            found->columns[i] = t->width == prior->column_count ? i : NO_COLUMN;
    found->label = found->columns[schema_label_column(prior)];
    return KEEL_OK;
}

static bool is_input(const schema_column *column) {
    return column->role == COLUMN_NUMBER || column->role == COLUMN_CATEGORY;
}

/* With no names and another width, inputs can only pair off in order. False if some are left. */
static bool pair_in_order(const data_schema *prior, const data_schema *fresh, size_t *found) {
    size_t place = 0;
    for (size_t i = 0; i < prior->column_count; i++) {
        if (!is_input(&prior->columns[i])) continue;
        while (place < fresh->column_count && !is_input(&fresh->columns[place])) place++;
        if (place == fresh->column_count) return false;
        found[i] = place++;
    }
    while (place < fresh->column_count && !is_input(&fresh->columns[place])) place++;
    return place == fresh->column_count;
}

/* Marks the columns that the prior's inputs would be read from. False if one of them is absent, or
 * the options have given it another role. */
static bool mark_inputs(const data_schema *prior, const data_schema *fresh, const size_t *found,
                        bool *marked) {
    for (size_t i = 0; i < prior->column_count; i++) {
        if (!is_input(&prior->columns[i])) continue;
        if (found[i] == NO_COLUMN) return false;
        column_role role = fresh->columns[found[i]].role;
        if (role != COLUMN_NUMBER && role != prior->columns[i].role) return false;
        marked[found[i]] = true;
    }
    return true;
}

static void drop_unmarked(loader *l, const bool *marked) {
    schema_column *columns = l->schema->columns;
    size_t count = 0, first = 0;
    for (size_t i = 0; i < l->schema->column_count; i++) {
        if (marked[i] || !is_input(&columns[i])) continue;
        columns[i].role = COLUMN_DROPPED;
        if (++count == 1) first = i;
    }
    if (count == 0) return;
    report_notice(l->reporter, "dropping %s%s: the weights have no such input",
                  show_column(columns[first].name, first).text, count > 1 ? ", among others" : "");
}

/* The prior's inputs take the places of the fresh ones, in their old order. */
static void take_inputs(loader *l, const size_t *found, bool by_name, size_t *places) {
    size_t next = 0;
    for (size_t i = 0; i < l->schema->column_count; i++) {
        schema_column *column = &l->schema->columns[i];
        if (!is_input(column)) continue;
        while (!is_input(&l->prior->columns[next])) next++;
        const char *name = by_name ? l->prior->columns[next].name : column->name;
        *column = l->prior->columns[next];
        column->name = name;
        places[i] = found[next++];
    }
    l->schema->shape = l->prior->shape;
    l->inherits_inputs = true;
}

static void take_task(loader *l) {
    l->inherits_label = true;
    if (l->schema->task != DATA_TASK_AUTO || l->options->classes) return;
    l->schema->task = l->prior->task;
    report_notice(l->reporter, "%s, as the weights do (--task)",
                  l->prior->task == DATA_TASK_REGRESS ? "regressing" : "classifying");
}

keel_status prior_inherit(loader *l, table *t, prior_places found, size_t *places,
                          keel_error *error) {
    if (!found.columns) return KEEL_OK;
    bool *marked = ARENA_NEW(&t->head.memory, bool, t->width);
    if (!marked) return fail_memory(error);
    bool by_name = columns_go_by_name(t, l->prior);
    bool in_order = !by_name && t->width != l->prior->column_count;
    if (in_order && !pair_in_order(l->prior, l->schema, found.columns)) return KEEL_OK;
    if (in_order || found.label == schema_label_column(l->schema)) take_task(l);
    if (!mark_inputs(l->prior, l->schema, found.columns, marked)) return KEEL_OK;
    drop_unmarked(l, marked);
    take_inputs(l, found.columns, by_name, places);
    return KEEL_OK;
}
