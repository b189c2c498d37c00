/* Handing a verb's result to the listener. */
#ifndef KEEL_TRAIN_VERBS_OUTPUT_H
#define KEEL_TRAIN_VERBS_OUTPUT_H

#include "base/error.h"
#include "base/report.h"
#include "base/strbuf.h"

/* Sends the text, and frees it. */
static inline keel_status output_text(reporter *report, strbuf *text, keel_error *error) {
    bool failed = text->failed;
    if (!failed)
        report_event(report, &(keel_event){.kind = KEEL_EVENT_OUTPUT, .text = strbuf_text(text)});
    strbuf_free(text);
    return failed ? fail_memory(error) : KEEL_OK;
}

#endif
