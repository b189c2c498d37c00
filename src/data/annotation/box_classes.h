/* The classes of objects, which never include the background. */
#ifndef KEEL_DATA_ANNOTATION_BOX_CLASSES_H
#define KEEL_DATA_ANNOTATION_BOX_CLASSES_H

#include "data/annotation/annotations.h"
#include "data/loading/loading.h"

/* Chooses the classes if they are not known. Each box's name becomes its class, and a box that has
 * none is taken out. */
keel_status box_classes_settle(loader *l, scan *s, keel_error *error);

#endif
