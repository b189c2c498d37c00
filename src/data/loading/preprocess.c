/* Learning how to standardise and code the features, and doing it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/loading/loading.h"
#include "data/table/columns.h"

enum { COLUMNS_REPORTED = 10, LEAST_ROW_NUMBERS = 50 };

static stored_value *value_at(const scan *s, size_t sample, size_t column) {
    return (stored_value *)sample_at(s->rows, sample) + column;
}

/* ---- Means and scales ---- */

/* Sums around the first value, so that a constant is exact and a large offset cancels nothing. */
typedef struct moments {
    double count, origin, sum, squares;
} moments;

static void moments_add(moments *m, double value) {
    if (m->count++ == 0) m->origin = value;
    double offset = value - m->origin;
    m->sum += offset;
    m->squares += offset * offset;
}

static scaling scaling_of(moments m) {
    if (m.count == 0) return (scaling){0, 1};
    double shift = m.sum / m.count, variance = m.squares / m.count - shift * shift;
    return (scaling){m.origin + shift, variance > 0 ? sqrt(variance) : 1};
}

static keel_status learn_channels(loader *l, const scan *s, const uint32_t *members, size_t count,
                                  keel_error *error) {
    size_t channels = (size_t)l->schema->shape.dim[2], bytes = s->rows->row_bytes;
    l->schema->channels = ARENA_NEW(l->memory, scaling, channels);
    if (!l->schema->channels) return fail_memory(error);
    for (size_t c = 0; c < channels; c++) {
        uint64_t pixel_count = count * (bytes / channels), sum = 0, squares = 0;
        for (size_t i = 0; i < count; i++) {
            const uint8_t *pixels = sample_at(s->rows, members[i]);
            for (size_t at = c; at < bytes; at += channels) {
                sum += pixels[at];
                squares += (uint64_t)pixels[at] * pixels[at];
            }
        }
        l->schema->channels[c] =
            scaling_of((moments){(double)pixel_count, 0, (double)sum, (double)squares});
    }
    return KEEL_OK;
}

static keel_status learn_numbers(loader *l, const scan *s, const uint32_t *members, size_t count,
                                 keel_error *error) {
    moments *sums = calloc(s->column_count, sizeof *sums);
    if (!sums) return fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        const stored_value *values = value_at(s, members[i], 0);
        for (size_t j = 0; j < s->column_count; j++)
            if (values[j].category != MISSING_VALUE && s->columns[j].names.count == 0)
                moments_add(&sums[j], values[j].number);
    }
    for (size_t j = 0; j < s->column_count; j++) {
        schema_column *column = &l->schema->columns[s->columns[j].index];
        if (column->role == COLUMN_NUMBER) column->scaling = scaling_of(sums[j]);
    }
    free(sums);
    return KEEL_OK;
}

/* ---- Categories ---- */

typedef struct category_count {
    const char *name;
    size_t count;
} category_count;

static int compare_commonest(const void *a, const void *b) {
    const category_count *x = a, *y = b;
    if (x->count != y->count) return x->count > y->count ? -1 : 1;
    return strcmp(dictionary_key(x->name), dictionary_key(y->name));
}

static keel_status learn_categories(loader *l, const scan *s, size_t column,
                                    const uint32_t *members, size_t count, keel_error *error) {
    const dictionary *names = &s->columns[column].names;
    category_count *counts = calloc((size_t)names->count + 1, sizeof *counts);
    if (!counts) return fail_memory(error);
    for (uint32_t i = 0; i < names->count; i++) counts[i].name = dictionary_text(names, i);
    for (size_t i = 0; i < count; i++) {
        uint32_t name = value_at(s, members[i], column)->category;
        if (name != MISSING_VALUE) counts[name].count++;
    }
    qsort(counts, names->count, sizeof *counts, compare_commonest);
    if (counts[0].count == 0) counts[0] = (category_count){"", 1}; /* to fill missing cells */
    size_t kept = 0;
    while (kept < DATA_MAX_CATEGORIES && kept <= names->count && counts[kept].count > 0) kept++;
    schema_column *described = &l->schema->columns[s->columns[column].index];
    described->values = ARENA_NEW(l->memory, const char *, kept);
    for (size_t i = 0; described->values && i < kept; i++)
        described->values[i] = arena_text(l->memory, counts[i].name);
    described->value_count = kept;
    free(counts);
    return l->memory->failed ? fail_memory(error) : KEEL_OK;
}

static void report_categories(loader *l, const scan *s) {
    size_t coded = 0;
    for (size_t j = 0; j < s->column_count; j++) {
        const scanned_column *column = &s->columns[j];
        const schema_column *described = &l->schema->columns[column->index];
        if (!column->guessed || ++coded > COLUMNS_REPORTED) continue;
        report_notice(l->reporter,
                      "%s holds text: one-hot coding %zu of its %u values, and \"other\" (--drop)",
                      show_column(described->name, column->index).text, described->value_count,
                      column->names.count);
    }
    if (coded > COLUMNS_REPORTED)
        report_notice(l->reporter, "one-hot coding %zu more columns of text",
                      coded - COLUMNS_REPORTED);
}

/* In a sorted file, the number of a row gives its label away. */
static void warn_of_row_numbers(loader *l, const scan *s, size_t column) {
    if (s->rows->count < LEAST_ROW_NUMBERS) return;
    for (size_t i = 1; i < s->rows->count; i++)
        if (value_at(s, i, column)->number - value_at(s, i - 1, column)->number != 1) return;
    size_t index = s->columns[column].index;
    report_warning(l->reporter, "%s only counts the rows; --drop leaves it out",
                   show_column(l->schema->columns[index].name, index).text);
}

static keel_status learn_columns(loader *l, const scan *s, const uint32_t *members, size_t count,
                                 keel_error *error) {
    TRY(learn_numbers(l, s, members, count, error));
    size_t features = 0;
    for (size_t j = 0; j < s->column_count; j++) {
        const schema_column *column = &l->schema->columns[s->columns[j].index];
        if (column->role == COLUMN_CATEGORY)
            TRY(learn_categories(l, s, j, members, count, error));
        else
            warn_of_row_numbers(l, s, j);
        features += column_features(column);
    }
    l->schema->shape = KEEL_SHAPE((int64_t)features);
    report_categories(l, s);
    return KEEL_OK;
}

keel_status learn_preprocessing(loader *l, const scan *s, const uint32_t *members, size_t count,
                                keel_error *error) {
    bool regresses = l->schema->task == DATA_TASK_REGRESS;
    if (regresses && l->inherits_label && l->prior->task == DATA_TASK_REGRESS) {
        l->schema->target = l->prior->target;
    } else if (regresses) {
        moments targets = {0};
        for (size_t i = 0; i < count; i++) moments_add(&targets, s->label_numbers[members[i]]);
        l->schema->target = scaling_of(targets);
    }
    if (l->inherits_inputs || l->schema->photo) return KEEL_OK;
    if (s->column_count == 0) return learn_channels(l, s, members, count, error);
    return learn_columns(l, s, members, count, error);
}

/* ---- Applying the schema ---- */

static float scale_checked(loader *l, const scan *s, size_t sample, size_t column, double value,
                           scaling by) {
    float scaled = standardise(value, by);
    if (isfinite(scaled)) return scaled;
    problem_add(&l->problems, s->rows->path, s->rows->lines[sample],
                "%s: %g, once standardised, " CELL_TOO_LARGE,
                show_column(l->schema->columns[column].name, column).text, value);
    return 0;
}

static void prepare_numbers(loader *l, const scan *s) {
    size_t label = schema_label_column(l->schema);
    for (size_t i = 0; i < s->rows->count; i++) {
        stored_value *value = value_at(s, i, 0);
        for (size_t j = 0; j < s->column_count; j++, value++) {
            size_t index = s->columns[j].index;
            const schema_column *column = &l->schema->columns[index];
            if (column->role != COLUMN_NUMBER) continue;
            value->number = value->category == MISSING_VALUE
                                ? (float)column->missing
                                : scale_checked(l, s, i, index, value->number, column->scaling);
        }
        if (l->schema->task == DATA_TASK_REGRESS)
            s->rows->targets[i].value =
                scale_checked(l, s, i, label, s->label_numbers[i], l->schema->target);
    }
}

static keel_status prepare_categories(loader *l, const scan *s, size_t column, keel_error *error) {
    const dictionary *names = &s->columns[column].names;
    const schema_column *described = &l->schema->columns[s->columns[column].index];
    uint32_t *map = calloc((size_t)names->count + 1, sizeof *map);
    if (!map) return fail_memory(error);
    bool told = learns_inputs(l);
    for (uint32_t i = 0; i < names->count; i++) {
        map[i] = category_of(described, dictionary_text(names, i));
        if (!told && map[i] == described->value_count)
            report_other_category(l->reporter, s->rows->path, described, s->columns[column].place,
                                  dictionary_text(names, i));
        told |= map[i] == described->value_count;
    }
    for (size_t i = 0; i < s->rows->count; i++) {
        stored_value *value = value_at(s, i, column);
        value->category = value->category == MISSING_VALUE ? 0 : map[value->category];
    }
    free(map);
    return KEEL_OK;
}

static void report_missing(loader *l, const scan *s) {
    size_t cells = 0, columns = 0;
    const scanned_column *worst = s->columns;
    FOR_EACH (const scanned_column, c, s->columns, s->column_count) {
        cells += c->missing;
        columns += c->missing > 0;
        if (c->missing > worst->missing) worst = c;
    }
    if (cells == 0) return;
    report_notice(l->reporter,
                  "%s: filling %zu missing cell%s, %s %s, with the mean or the commonest value of "
                  "the training rows",
                  s->rows->path, cells, cells > 1 ? "s" : "", columns > 1 ? "most often in" : "in",
                  show_column(l->schema->columns[worst->index].name, worst->place).text);
}

keel_status prepare_samples(loader *l, const scan *s, keel_error *error) {
    if (s->column_count == 0) return KEEL_OK;
    prepare_numbers(l, s);
    for (size_t j = 0; j < s->column_count; j++)
        if (l->schema->columns[s->columns[j].index].role == COLUMN_CATEGORY)
            TRY(prepare_categories(l, s, j, error));
    report_missing(l, s);
    return KEEL_OK;
}
