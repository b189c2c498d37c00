/* The part of the page that tells of one validation. It is worded while the scorer lives, and kept
 * until the next. */
#ifndef KEEL_TRAIN_REPORT_FINDINGS_HTML_H
#define KEEL_TRAIN_REPORT_FINDINGS_HTML_H

#include "train/job/scoring.h"

/* The most that such a part has. */
size_t findings_bytes(const data_schema *schema);

/* Words it anew, for the weights after so many steps. A failure leaves none. */
keel_status findings_write(strbuf *html, const network *n, const scores *result, int64_t step,
                           int64_t steps_per_epoch, keel_error *error);
/* Takes it from an earlier page, if that has a whole one of no later step. */
keel_status findings_recover(strbuf *html, const char *page_path, const data_schema *schema,
                             int64_t step, keel_error *error);

#endif
