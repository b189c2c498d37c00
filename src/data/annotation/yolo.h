/* YOLO's files: data.yaml, and for each photo a text file with a box on each line. */
#ifndef KEEL_DATA_ANNOTATION_YOLO_H
#define KEEL_DATA_ANNOTATION_YOLO_H

#include "base/setting.h"
#include "data/annotation/annotations.h"

/* What data.yaml says. It lives in the set's memory. */
typedef struct yolo_description {
    const char *path;
    const char *root;    /* its key `path`, or NULL */
    setting train, val;  /* lists of texts, which may be empty */
    uint32_t *names;     /* in the set, for each class number; NO_ENTRY in a gap */
    size_t number_count; /* of those */
    bool has_keypoints;  /* they follow each box */
} yolo_description;

/* Declares the names, in a set that has none. Any problem of the file is a failure. */
keel_status yolo_describe(annotation_set *set, const char *path, yolo_description *d,
                          keel_error *error);
/* Adds one annotation, even if the file has problems. One that is missing means no boxes. */
keel_status yolo_read(annotation_set *set, const yolo_description *d, const char *path,
                      keel_error *error);

#endif
