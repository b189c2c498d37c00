/* Photos into raw samples: a list or class folders name the files, and then all are checked. */
#ifndef KEEL_DATA_PHOTO_SCAN_H
#define KEEL_DATA_PHOTO_SCAN_H

#include "data/loading/loading.h"

/* Start from {0} with the first three set. */
typedef struct photo_scan {
    loader *loader;
    scan *scan;
    bool is_list;
    dictionary labels; /* of all candidates, and of class folders that have none */
    size_t strays;
    const char *first_stray;
} photo_scan;

/* These two add the candidates. */
keel_status photos_from_list(photo_scan *p, byte_source *source, keel_error *error);
keel_status photos_from_folders(photo_scan *p, byte_source *unused, keel_error *error);

/* The label's number in p->labels. */
keel_status photo_scan_label(photo_scan *p, const char *label, uint32_t *number, keel_error *error);
/* `path` must last as long as the data set; NULL stands for a lack of memory. */
keel_status photo_scan_add(photo_scan *p, const char *path, uint32_t label, int64_t line,
                           keel_error *error);
keel_status photo_scan_add_masked(photo_scan *p, const char *path, const char *mask, int64_t line,
                                  keel_error *error);
void photo_scan_note_stray(photo_scan *p, const char *path);

#endif
