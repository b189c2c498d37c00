#include "data/loading.h"

#include <stdlib.h>

enum { PROGRESS_SAMPLES = 1 << 16 };

keel_status scan_progress(loader *l, const scan *s, keel_error *error) {
    if (s->rows->count % PROGRESS_SAMPLES != 0) return KEEL_OK;
    report_event(l->reporter, &(keel_event){.kind = KEEL_EVENT_PROGRESS,
                                            .text = "reading",
                                            .done = (int64_t)s->rows->count,
                                            .seconds_left = -1});
    if (!l->reporter->stop_wanted) return KEEL_OK;
    return fail(error, KEEL_ESTOPPED, "stopped while reading %s", s->rows->path);
}

void scan_free(scan *s) {
    for (size_t i = 0; i < s->column_count; i++) dictionary_free(&s->columns[i].names);
    free(s->columns);
    free(s->label_numbers);
    dictionary_free(&s->label_names);
    dictionary_free(&s->listed_classes);
    *s = (scan){0};
}
