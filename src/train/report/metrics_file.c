#include "train/report/metrics_file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/file_control.h"
#include "base/files.h"
#include "base/json_text.h"
#include "base/text_number.h"
#include "train/report/saved_lines.h"

/* ---- Rows ---- */

static keel_status end_row(metrics_file *f, keel_error *error) {
    strbuf_format(&f->row, "\n");
    return f->row.failed ? fail_memory(error) : KEEL_OK;
}

static keel_status format_header(metrics_file *f, keel_error *error) {
    strbuf_format(&f->row, "epoch,step");
    for (measure m = 0; m < MEASURES; m++) {
        const char *set = measure_set(m), *name = measure_name(f->task, m);
        if (name) strbuf_format(&f->row, ",%s%s%s", set ? set : "", set ? "_" : "", name);
    }
    return end_row(f, error);
}

static keel_status format_row(metrics_file *f, const epoch_record *record, keel_error *error) {
    strbuf_clear(&f->row);
    strbuf_format(&f->row, "%" PRId64 ",%" PRId64, record->epoch, record->step);
    for (measure m = 0; m < MEASURES; m++) {
        double value = record->values[m];
        if (measure_name(f->task, m))
            strbuf_format(&f->row, ",%s", isfinite(value) ? show_real(value).text : "");
    }
    return end_row(f, error);
}

/* An empty cell gives NaN. `*rest` becomes NULL after a row's last. */
static bool take_cell(const char **rest, double *value) {
    const char *cell = *rest;
    if (!cell) return false;
    size_t length = strcspn(cell, ",");
    *rest = cell[length] ? cell + length + 1 : NULL;
    *value = NAN;
    return length == 0 || parse_number(cell, length, '.', value);
}

static bool take_count(const char **rest, int64_t *count) {
    double value;
    if (!take_cell(rest, &value) || !(value >= 1 && value <= 0x1p53)) return false;
    *count = (int64_t)value;
    return true;
}

static bool parse_row(const task *t, const char *rest, epoch_record *record) {
    if (!take_count(&rest, &record->epoch) || !take_count(&rest, &record->step)) return false;
    for (measure m = 0; m < MEASURES; m++) {
        record->values[m] = NAN;
        if (measure_name(t, m) && !take_cell(&rest, &record->values[m])) return false;
    }
    return rest == NULL;
}

/* ---- The file ---- */

typedef struct rewriting {
    metrics_file *file;
    atomic_file copy;
    int64_t epoch, last_epoch;
    epoch_visitor visit;
    void *context;
} rewriting;

static keel_status write_to_copy(rewriting *r, keel_error *error) {
    return atomic_file_write(&r->copy, r->file->row.data, r->file->row.length, error);
}

static keel_status copy_row(void *context, const char *line, keel_error *error) {
    rewriting *r = context;
    epoch_record record;
    if (!parse_row(r->file->task, line, &record)) return KEEL_OK;
    if (record.epoch <= r->epoch || record.epoch > r->last_epoch) return KEEL_OK;
    r->epoch = record.epoch;
    TRY(format_row(r->file, &record, error));
    TRY(write_to_copy(r, error));
    return r->visit(r->context, &record, error);
}

static keel_status fill_copy(rewriting *r, keel_error *error) {
    TRY(format_header(r->file, error));
    TRY(write_to_copy(r, error));
    return visit_saved_lines(r->file->path, copy_row, r, error);
}

keel_status metrics_file_open(metrics_file *f, int64_t last_epoch, epoch_visitor visit,
                              void *context, keel_error *error) {
    rewriting r = {.file = f, .last_epoch = last_epoch, .visit = visit, .context = context};
    TRY(atomic_file_begin(&r.copy, f->path, error));
    keel_status status = fill_copy(&r, error);
    if (status != KEEL_OK) {
        atomic_file_abandon(&r.copy);
        return status;
    }
    TRY(atomic_file_commit(&r.copy, error));
    return file_open_in_place(f->path, "abe", &f->stream, error);
}

keel_status metrics_file_add(metrics_file *f, const epoch_record *record, keel_error *error) {
    TRY(format_row(f, record, error));
    f->has_unsynced = true;
    return file_write_now(f->stream, f->path, f->row.data, f->row.length, error);
}

keel_status metrics_file_sync(metrics_file *f, keel_error *error) {
    if (f->has_unsynced) TRY(file_sync(f->stream, f->path, error));
    f->has_unsynced = false;
    return KEEL_OK;
}

void metrics_file_close(metrics_file *f) {
    if (f->stream) (void)fclose(f->stream);
    strbuf_free(&f->row);
}
