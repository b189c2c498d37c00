/* The card of the worst predictions: pictures, or a table's rows. */
#ifndef KEEL_TRAIN_REPORT_GALLERY_H
#define KEEL_TRAIN_REPORT_GALLERY_H

#include "tasks/mistakes.h"
#include "train/job/network.h"

/* Reads the photos again, and fails if one has changed or gone. */
keel_status write_gallery(strbuf *html, const network *n, const mistakes *worst, keel_error *error);

/* The most that it appends for pictures, and the most that it holds meanwhile. */
size_t gallery_picture_bytes(const data_schema *schema);
size_t gallery_working_bytes(const data_schema *schema);

/* ---- gallery_rows.c ---- */

void write_worst_rows(strbuf *html, const sample_set *set, const mistakes *worst);

#endif
