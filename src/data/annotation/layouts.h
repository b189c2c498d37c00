/* How photos and their boxes lie in folders: Pascal VOC's way, COCO's and YOLO's.
 *
 * Each layout finds the parts of a folder, and names the photos of a part with their annotations.
 * Where a function returns no status, a lack of memory shows in the arena. */
#ifndef KEEL_DATA_ANNOTATION_LAYOUTS_H
#define KEEL_DATA_ANNOTATION_LAYOUTS_H

#include "base/files.h"
#include "data/annotation/annotations.h"
#include "data/photo/scan.h"
#include "data/sources.h"

/* The finder of a part that is told by its place and not by its content, or NULL. */
keel_status layout_recognise(const char *path, photo_finder *find, keel_error *error);
/* Scans the photos that `find` names, and gives them their classes and truths. */
keel_status scan_boxes(loader *l, photo_finder find, byte_source *source, scan *s,
                       keel_error *error);
/* For the finders. `path` and `line` are as for photo_scan_add(). */
keel_status add_annotated_photo(photo_scan *p, const char *path, uint32_t annotation_number,
                                int64_t line, keel_error *error);

/* A part is a folder, or one of its ImageSets. */
data_paths voc_find_parts(arena *a, const char *folder);
bool voc_is_part(arena *a, const char *path);
keel_status photos_from_voc(photo_scan *p, byte_source *unused, keel_error *error);
/* One line of an `image xml` list. */
keel_status voc_add_listed(photo_scan *p, const char *path, const char *xml, int64_t line,
                           keel_error *error);

/* A part is a JSON file. */
data_paths coco_find_parts(arena *a, const char *folder);
keel_status photos_from_coco(photo_scan *p, byte_source *source, keel_error *error);

/* Both parts are the YAML file, and scan.is_scored tells them apart. A folder of photos below that
 * file is a part too. */
const char *yolo_find_description(arena *a, const char *folder);
bool yolo_is_description(const char *path);
keel_status yolo_find_parts(const char *description, data_paths *paths, keel_error *error);
bool yolo_is_part(arena *a, const char *path);
keel_status photos_from_yolo(photo_scan *p, byte_source *unused, keel_error *error);

#endif
