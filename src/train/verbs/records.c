#include "train/verbs/records.h"

#include <inttypes.h>
#include <string.h>

#include "base/file_control.h"
#include "base/json_text.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/text_number.h"
#include "train/verbs/output.h"

static const char *const picture_names[PICTURE_KINDS] = {"mask", "drawing"};

static void append(strbuf *s, const char *text) {
    strbuf_append(s, text, strlen(text));
}

static void append_number(strbuf *s, const prediction_field *f) {
    strbuf_format(s, "%.*g", f->digits, f->number);
}

/* ---- CSV ---- */

static bool looks_like_formula(const char *text) {
    const char *start = text + strspn(text, " \t\r\n");
    size_t length = strlen(start);
    double number;
    if (length == 0 || !strchr("=+-@", *start)) return false;
    return !parse_number(start, length, '.', &number) && !parse_number(start, length, ',', &number);
}

/* Quotes also go round the separators that some spreadsheets split at instead of the comma. */
static void csv_text(strbuf *s, const char *text) {
    bool quoted = strpbrk(text, ",;\t\"\r\n") != NULL;
    if (quoted) append(s, "\"");
    if (looks_like_formula(text)) append(s, "'");
    while (*text) {
        if (*text == '"') append(s, "\"");
        append(s, text_take_character(&text).text);
    }
    if (quoted) append(s, "\"");
}

/* Readers of CSV lose one of two columns that share a name. */
static bool is_own_column(const record_writer *w, const char *name) {
    for (size_t i = 0; i < w->field_count; i++)
        if (strcmp(name, w->task->field_name(i).text) == 0) return true;
    return strcmp(name, "input") == 0 || strcmp(name, "line") == 0 || strcmp(name, "error") == 0;
}

static void csv_header(record_writer *w) {
    strbuf *s = &w->pending;
    append(s, "input,line,");
    if (w->keep) {
        if (is_own_column(w, w->keep)) append(s, "keep.");
        csv_text(s, w->keep);
        append(s, ",");
    }
    for (size_t i = 0; i < w->field_count; i++)
        strbuf_format(s, "%s,", w->task->field_name(i).text);
    for (size_t i = 0; i < PICTURE_KINDS; i++)
        if (w->has_pictures[i]) strbuf_format(s, "%s,", picture_names[i]);
    append(s, "error\n");
}

static void csv_record(record_writer *w, const record *r) {
    strbuf *s = &w->pending;
    csv_text(s, r->input);
    append(s, ",");
    if (r->line > 0) strbuf_format(s, "%" PRId64, r->line);
    append(s, ",");
    if (r->kept) csv_text(s, r->kept);
    if (w->keep) append(s, ",");
    for (size_t i = 0; i < w->field_count; i++) {
        if (r->answer.fields && r->answer.fields[i].text)
            csv_text(s, r->answer.fields[i].text);
        else if (r->answer.fields)
            append_number(s, &r->answer.fields[i]);
        append(s, ",");
    }
    for (size_t i = 0; i < PICTURE_KINDS; i++) {
        if (r->pictures[i]) csv_text(s, r->pictures[i]);
        if (w->has_pictures[i]) append(s, ",");
    }
    if (r->problem) csv_text(s, r->problem);
    append(s, "\n");
}

/* ---- JSON Lines ---- */

static void json_text_member(strbuf *s, const char *name, const char *text) {
    strbuf_format(s, ", \"%s\": ", name);
    append_json_string(s, text);
}

static void json_row(record_writer *w, const prediction_field *fields, const char *separator) {
    strbuf *s = &w->pending;
    for (size_t i = 0; i < w->field_count; i++, separator = ", ") {
        strbuf_format(s, "%s\"%s\": ", separator, w->task->field_name(i).text);
        if (fields[i].text)
            append_json_string(s, fields[i].text);
        else
            append_number(s, &fields[i]);
    }
}

static void json_list(record_writer *w, const record *r) {
    strbuf *s = &w->pending;
    strbuf_format(s, ", \"width\": %d, \"height\": %d, \"%s\": [", r->size.width, r->size.height,
                  w->task->list_name);
    for (size_t row = 0; row < r->answer.rows; row++) {
        append(s, row > 0 ? ", {" : "{");
        json_row(w, r->answer.fields + row * w->field_count, "");
        append(s, "}");
    }
    append(s, "]");
}

static void json_record(record_writer *w, const record *r) {
    strbuf *s = &w->pending;
    append(s, "{\"input\": ");
    append_json_string(s, r->input);
    if (r->line > 0) strbuf_format(s, ", \"line\": %" PRId64, r->line);
    if (r->kept) {
        append(s, ", \"keep\": {");
        append_json_string(s, w->keep);
        append(s, ": ");
        append_json_string(s, r->kept);
        append(s, "}");
    }
    if (r->problem)
        json_text_member(s, "error", r->problem);
    else if (w->task->list_name)
        json_list(w, r);
    else
        json_row(w, r->answer.fields, ", ");
    for (size_t i = 0; i < PICTURE_KINDS; i++)
        if (r->pictures[i]) json_text_member(s, picture_names[i], r->pictures[i]);
    append(s, "}\n");
}

/* ---- Where records go ---- */

static void warn_if_misnamed(const record_writer *w) {
    if (w->task->list_name && has_suffix(w->path, ".csv"))
        report_warning(w->report, "%s will hold JSON Lines, since boxes have no form in CSV",
                       w->path);
    if (!w->json && (has_suffix(w->path, ".jsonl") || has_suffix(w->path, ".json")))
        report_warning(w->report, "%s will hold CSV; --json gives JSON Lines", w->path);
}

keel_status records_open(record_writer *w, const data_schema *schema, const options *o,
                         reporter *report, keel_error *error) {
    const task_prediction *t = &task_for(schema)->prediction;
    *w = (record_writer){
        .task = t,
        .field_count = t->field_count ? t->field_count(schema, (size_t)max_i64(o->top, 1)) : 0,
        .keep = o->keep,
        .path = t->save_mask || o->draw ? NULL : o->out,
        .json = o->json || t->list_name,
        .has_pictures = {t->save_mask != NULL, o->draw},
        .report = report};
    if (!w->json) csv_header(w);
    if (!w->path) return KEEL_OK;
    warn_if_misnamed(w);
    if (path_is_replaceable(w->path)) return atomic_file_begin(&w->file, w->path, error);
    return file_open_in_place(w->path, "wbe", &w->in_place, error);
}

void records_add(record_writer *w, const record *r) {
    if (w->json)
        json_record(w, r);
    else
        csv_record(w, r);
}

keel_status records_flush(record_writer *w, keel_error *error) {
    strbuf *s = &w->pending;
    if (s->failed) return fail_memory(error);
    if (s->length == 0) return KEEL_OK;
    if (!w->path) return output_text(w->report, s, error);
    FILE *stream = w->in_place ? w->in_place : w->file.stream;
    TRY(file_write_now(stream, w->path, s->data, s->length, error));
    strbuf_clear(s);
    return KEEL_OK;
}

keel_status records_finish(record_writer *w, keel_error *error) {
    TRY(records_flush(w, error));
    if (w->file.stream) return atomic_file_commit(&w->file, error);
    FILE *in_place = w->in_place;
    w->in_place = NULL;
    if (!in_place || fclose(in_place) == 0) return KEEL_OK;
    return fail_errno(error, KEEL_ESYSTEM, "cannot write %s", w->path);
}

void records_close(record_writer *w) {
    if (w->file.stream) atomic_file_abandon(&w->file);
    if (w->in_place) (void)fclose(w->in_place);
    strbuf_free(&w->pending);
}
