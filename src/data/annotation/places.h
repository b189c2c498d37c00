/* What the layouts share: looking around in folders, and the paths that files give. A lack of
 * memory shows in the arena. */
#ifndef KEEL_DATA_ANNOTATION_PLACES_H
#define KEEL_DATA_ANNOTATION_PLACES_H

#include "base/files.h"
#include "base/paths.h"
#include "data/loading/loading.h"

const char *last_name(const char *path);
/* The length of a path without the suffix of its last name. */
int stem_length(const char *path);

/* These pass a NULL on. */
const char *parent_of(arena *a, const char *path);
/* A path that a file gives, perhaps with backslashes, from `folder` unless it is absolute. */
const char *path_within(arena *a, const char *folder, const char *written);
/* The first of some NAMES() that the folder has. */
const char *first_present(arena *a, const char *folder, path_kind kind, const char *const *names);
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* None, if the folder cannot be listed. */
name_list names_within(arena *a, const char *folder);
/* Whether one of the first files under a folder has this suffix. */
bool holds_files(arena *a, const char *folder, const char *suffix);

typedef keel_status (*path_visitor)(void *context, const char *path, int64_t line,
                                    keel_error *error);
/* Visits the files under a folder, in order, with line 0. */
keel_status visit_folder(loader *l, const char *folder, path_visitor visit, void *context,
                         keel_error *error);
/* Visits the lines of a file, less blank ones and comments, and without their outer blanks. */
keel_status visit_lines(loader *l, const char *path, path_visitor visit, void *context,
                        keel_error *error);

#endif
