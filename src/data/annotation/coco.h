/* COCO's JSON: one file for all photos. */
#ifndef KEEL_DATA_ANNOTATION_COCO_H
#define KEEL_DATA_ANNOTATION_COCO_H

#include "base/text_source.h"
#include "data/annotation/annotations.h"

/* Whether it seems to be JSON. Takes nothing from the source. */
bool coco_recognise(const byte_source *source);
/* Fills an empty set: an annotation for each of "images", and names in the order of their ids. */
keel_status coco_read(annotation_set *set, byte_source *source, keel_error *error);

#endif
