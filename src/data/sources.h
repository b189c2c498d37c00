/* What the path of --data or --val stands for. */
#ifndef KEEL_DATA_SOURCES_H
#define KEEL_DATA_SOURCES_H

#include "base/arena.h"
#include "base/error.h"

/* Each part is a file, or a folder of photos. One of them may be NULL. */
typedef struct data_paths {
    const char *train, *val;
} data_paths;

/* A file is the training part, but YOLO's data.yaml may be both. A folder is tried as: train.txt
 * with val.txt; data.yaml; train/ with val/; VOC; COCO; IDX files; images/ with masks/; class
 * folders. */
keel_status data_paths_find(arena *a, const char *path, data_paths *paths, keel_error *error);
/* The part that is scored: the validation one, if there is any. */
const char *data_paths_scored(data_paths paths);

#endif
