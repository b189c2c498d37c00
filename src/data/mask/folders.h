/* Photos in images/ with their masks in masks/, paired by name. Where a function returns no status,
 * a lack of memory shows in the arena. */
#ifndef KEEL_DATA_MASK_FOLDERS_H
#define KEEL_DATA_MASK_FOLDERS_H

#include "data/photo/scan.h"
#include "data/sources.h"

/* Each part is the folder that holds the two, and scan.is_scored tells them apart. */
data_paths masks_find_parts(arena *a, const char *folder);
keel_status photos_from_mask_folders(photo_scan *p, byte_source *unused, keel_error *error);

#endif
