/* From written boxes to the classes of a schema and the truths of each photo. */
#ifndef KEEL_DATA_ANNOTATION_TRUTHS_H
#define KEEL_DATA_ANNOTATION_TRUTHS_H

#include "data/loading/loading.h"

/* After the photos are checked. Until then, a sample's class is the number of its annotation. */
keel_status truths_settle(loader *l, scan *s, keel_error *error);

#endif
