#include "train/report/event_file.h"

#include <float.h>
#include <math.h>

#include "base/file_control.h"
#include "base/machine.h"
#include "formats/tensorboard/event.h"

_Static_assert((int)MEASURES <= (int)MOST_EVENT_SCALARS, "an event holds an epoch");

keel_status event_file_cut(event_file *f, keel_error *error) {
    f->size = f->added;
    return file_cut(f->stream, f->path, f->size, error);
}

static keel_status add_event(event_file *f, const scalar_event *event, keel_error *error) {
    event_record record = event_encode(event, machine_time_of_day());
    int64_t end = f->added + (int64_t)record.size;
    bool is_there = false;
    if (end <= f->size) {
        event_record old = {.size = record.size};
        TRY(file_read_at(f->stream, f->path, f->added, old.bytes, old.size, error));
        is_there = event_record_holds(&old, event);
    }
    if (!is_there) {
        if (f->added < f->size) TRY(event_file_cut(f, error));
        TRY(file_write_now(f->stream, f->path, record.bytes, record.size, error));
        f->size = end;
    }
    f->added = end;
    return KEEL_OK;
}

keel_status event_file_open(event_file *f, keel_error *error) {
    TRY(file_open_in_place(f->path, "a+be", &f->stream, error));
    TRY(file_measure(f->stream, f->path, &f->size, error));
    return add_event(f, &(scalar_event){0}, error);
}

/* TensorBoard groups tags by what comes before the slash, as in "loss/val". */
keel_status event_file_add(event_file *f, const epoch_record *record, keel_error *error) {
    scalar_event event = {.step = record->epoch};
    for (measure m = 0; m < MEASURES; m++) {
        if (!isfinite(record->values[m])) continue;
        event_scalar *s = &event.scalars[event.count++];
        const char *set = measure_set(m);
        (void)snprintf(s->tag.text, sizeof s->tag.text, "%s%s%s", measure_name(f->task, m),
                       set ? "/" : "", set ? set : "");
        s->value = (float)fmin(record->values[m], FLT_MAX);
    }
    return add_event(f, &event, error);
}

keel_status event_file_sync(event_file *f, keel_error *error) {
    return file_sync(f->stream, f->path, error);
}

void event_file_close(event_file *f) {
    if (f->stream) (void)fclose(f->stream);
}
