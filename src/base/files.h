/* Files and folders. A path that the user got wrong is KEEL_EINPUT; the rest is KEEL_ESYSTEM. */
#ifndef KEEL_BASE_FILES_H
#define KEEL_BASE_FILES_H

#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

typedef enum path_kind { PATH_MISSING, PATH_FILE, PATH_FOLDER } path_kind;

path_kind path_kind_of(const char *path);
/* NULL when memory runs out. */
char *path_join(arena *a, const char *folder, const char *name);

/* Opens a file, a pipe or a device for reading; refuses a folder. */
keel_status file_open(const char *path, FILE **file, keel_error *error);

/* Refuses all but a regular file, with a message that starts with the path. */
keel_status file_size(const char *path, size_t *bytes, keel_error *error);

/* Reads up to `most` of a regular file's first bytes, and returns how many: 0 on any failure. */
size_t file_peek(const char *path, void *head, size_t most);

typedef LIST(char *) name_list;

/* The names in a folder, sorted by bytes, less hidden ones. */
keel_status folder_list(arena *a, const char *folder, name_list *names, keel_error *error);
/* Makes a folder and its parents. `made`, unless NULL, is false if it was there already. */
keel_status folder_make(const char *path, bool *made, keel_error *error);

#define PARTIAL_SUFFIX ".partial"

/* Replaces a file all at once or not at all: the bytes go to PATH.partial, which is synced and
 * then renamed. Every successful begin needs one commit or one abandon. */
typedef struct atomic_file {
    FILE *stream;
    char *path, *partial;
    bool skips_sync; /* set it for a file that can be made again after a loss of power */
} atomic_file;

keel_status atomic_file_begin(atomic_file *file, const char *path, keel_error *error);
keel_status atomic_file_write(atomic_file *file, const void *data, size_t bytes, keel_error *error);
/* The next write goes to `offset`. */
keel_status atomic_file_seek(atomic_file *file, int64_t offset, keel_error *error);
keel_status atomic_file_commit(atomic_file *file, keel_error *error);
void atomic_file_abandon(atomic_file *file);
/* The three steps in one. */
keel_status file_replace(const char *path, const void *data, size_t bytes, keel_error *error);

#endif
