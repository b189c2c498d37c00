/* Pascal VOC's XML: one file for each photo. */
#ifndef KEEL_DATA_ANNOTATION_VOC_H
#define KEEL_DATA_ANNOTATION_VOC_H

#include "data/annotation/annotations.h"

/* Adds one annotation, even if the file has problems. */
keel_status voc_read(annotation_set *set, const char *path, keel_error *error);

#endif
