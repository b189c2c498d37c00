#include "data/stream.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/idx/idx.h"
#include "data/loading/samples.h"
#include "data/table/columns.h"

struct sample_stream {
    const data_schema *schema;
    arena memory;
    byte_source *source;
    void *sample; /* as a dataset would store it */
    bool has_images;
    idx_file images;

    table table;
    size_t *places, keep_place;
    bool *told_other; /* for each column */
    bool told_missing;
    strbuf problem;
};

static keel_status open_images(sample_stream *s, const char *keep, keel_error *error) {
    if (keep)
        return fail(error, KEEL_EINPUT, "--keep is for tables, and %s holds images",
                    source_path(s->source));
    TRY(idx_open_images(&s->images, s->source, s->schema, error));
    s->sample = ARENA_NEW(&s->memory, uint8_t, s->images.item_bytes);
    return s->sample ? KEEL_OK : fail_memory(error);
}

static keel_status open_table(sample_stream *s, table_spelling spelling, const char *keep,
                              reporter *r, keel_error *error) {
    TRY(table_open(&s->table, s->source, spelling, s->schema, r, error));
    size_t count = s->schema->column_count;
    s->sample = ARENA_NEW(&s->memory, stored_value, count);
    s->places = ARENA_NEW(&s->memory, size_t, count);
    s->told_other = ARENA_NEW(&s->memory, bool, count);
    if (s->memory.failed) return fail_memory(error);
    TRY(columns_match(&s->table, s->schema, false, s->places, error));
    s->keep_place = NO_COLUMN;
    return keep ? column_find(&s->table, "--keep", keep, &s->keep_place, error) : KEEL_OK;
}

static keel_status open_path(sample_stream *s, const char *path, table_spelling spelling,
                             const char *keep, reporter *r, keel_error *error) {
    TRY(source_open(path, &s->source, error));
    s->has_images = idx_recognise(s->source);
    return s->has_images ? open_images(s, keep, error) : open_table(s, spelling, keep, r, error);
}

keel_status stream_open(const char *path, const data_schema *schema, table_spelling spelling,
                        const char *keep, reporter *r, sample_stream **stream, keel_error *error) {
    *stream = NULL;
    sample_stream *s = calloc(1, sizeof *s);
    if (!s) return fail_memory(error);
    s->schema = schema;
    keel_status status = open_path(s, path, spelling, keep, r, error);
    if (status == KEEL_OK)
        *stream = s;
    else
        stream_close(s);
    return status;
}

void stream_close(sample_stream *stream) {
    if (!stream) return;
    table_close(&stream->table);
    source_close(stream->source);
    strbuf_free(&stream->problem);
    arena_free(&stream->memory);
    free(stream);
}

static keel_status next_image(sample_stream *s, stream_record *record, keel_error *error) {
    record->end = s->images.done == s->images.count;
    if (record->end) return idx_finish(&s->images, error);
    record->line = s->images.done + 1;
    return idx_read(&s->images, s->sample, error);
}

/* Returns what is wrong with the cell, or NULL. */
static const char *prepare_cell(sample_stream *s, size_t index, cell c, stored_value *value) {
    const schema_column *column = &s->schema->columns[index];
    if (column->role == COLUMN_CATEGORY) {
        name_room room;
        value->category = category_of(column, cell_name(c, s->table.numbers, &room));
        if (value->category < column->value_count || s->told_other[index]) return NULL;
        s->told_other[index] = true;
        report_other_category(s->table.reporter, s->table.path, column, s->places[index], c.text);
        return NULL;
    }
    double number;
    const char *cause = cell_number(c, s->table.numbers, &number);
    if (cause) return cause;
    value->number = standardise((float)number + 0.0f, column->scaling);
    return isfinite(value->number) ? NULL : CELL_TOO_LARGE ", once standardised";
}

static void tell_missing(sample_stream *s, int64_t line) {
    if (s->told_missing) return;
    s->told_missing = true;
    report_notice(s->table.reporter,
                  "%s:%" PRId64 ": filling missing cells from the training rows, here and below",
                  s->table.path, line);
}

static keel_status prepare_row(sample_stream *s, const row *r, const char **problem,
                               keel_error *error) {
    stored_value *value = s->sample;
    for (size_t i = 0; i < s->schema->column_count; i++) {
        const schema_column *column = &s->schema->columns[i];
        if (column_features(column) == 0) continue;
        cell c = r->cells[s->places[i]];
        const char *cause = NULL;
        *value = (stored_value){0}; /* the commonest category */
        if (column->role == COLUMN_NUMBER) value->number = (float)column->missing;
        if (cell_is_missing(c))
            tell_missing(s, r->line);
        else
            cause = prepare_cell(s, i, c, value);
        value++;
        if (!cause) continue;
        strbuf_clear(&s->problem);
        strbuf_format(&s->problem, "%s: \"%s\" %s", show_column(column->name, s->places[i]).text,
                      show_text(c.text).text, cause);
        *problem = s->problem.data;
        return s->problem.failed ? fail_memory(error) : KEEL_OK;
    }
    return KEEL_OK;
}

static keel_status next_row(sample_stream *s, stream_record *record, keel_error *error) {
    row r;
    TRY(table_next(&s->table, &r, error));
    record->end = r.line == 0;
    if (record->end) return KEEL_OK;
    record->line = r.line;
    record->problem = r.fault;
    if (s->keep_place < r.count) record->kept = r.cells[s->keep_place].text;
    return r.fault ? KEEL_OK : prepare_row(s, &r, &record->problem, error);
}

keel_status stream_next(sample_stream *stream, float *features, stream_record *record,
                        keel_error *error) {
    *record = (stream_record){.kept = ""};
    TRY(stream->has_images ? next_image(stream, record, error) : next_row(stream, record, error));
    if (record->problem)
        memset(features, 0, schema_features(stream->schema) * sizeof *features);
    else if (!record->end)
        sample_features(stream->schema, stream->sample, features);
    return KEEL_OK;
}
