/* report.html, but for the findings of validation, which go between its two halves. */
#ifndef KEEL_TRAIN_REPORT_PAGE_H
#define KEEL_TRAIN_REPORT_PAGE_H

#include "train/loop/checkpoint.h"
#include "train/report/curve.h"
#include "train/report/epoch_record.h"

/* The most that a half has. */
enum { PAGE_HALF_BYTES = 96 << 10 };

/* How the command ended. {0} while it goes on. */
typedef struct page_ending {
    const char *fingerprint; /* if it ended well */
    const char *message;     /* otherwise */
    bool was_stopped;
} page_ending;

/* The state of the run, its scores and its curves. Those are by measure; the rate's is unused. */
void write_page_top(strbuf *html, const job *j, const char *folder, const progress *done,
                    const curve curves[MEASURES], page_ending end);

/* ---- page_bottom.c ---- */

/* The memory plan, and how to make the run again. It is the same all through a command. */
keel_status write_page_bottom(strbuf *html, const job *j, const char *recipe_path,
                              keel_error *error);

/* ---- style.c ---- */

void write_style(strbuf *html);

#endif
