/* Locking, comparing and removing files, reading them out of order, and writing those that cannot
 * be replaced whole. */
#ifndef KEEL_BASE_FILE_CONTROL_H
#define KEEL_BASE_FILE_CONTROL_H

#include <stdio.h>

#include "base/error.h"

/* Keeps other lockers out of a folder, in this process or another. It leaves nothing on disk and
 * ends with the process, however that ends. {0} is not held. */
typedef struct folder_lock {
    bool held;
    int descriptor;
} folder_lock;

/* Does not wait. On a file system with no locks, it succeeds. */
keel_status folder_lock_take(folder_lock *lock, const char *folder, keel_error *error);
void folder_lock_release(folder_lock *lock);

/* A network file system shows other machines the locks on files, but not those on folders. This is
 * such a lock, on a file that is open for writing. False if another has it. */
bool file_claim(FILE *file);
void file_close_claimed(FILE *file);

/* Whether both exist and are one file or folder. */
bool paths_are_same(const char *a, const char *b);
/* False for a link, a pipe or a device, which a rename would destroy. */
bool path_is_replaceable(const char *path);

/* These two take an open file, and its path for messages. A pipe has no size. */
keel_status file_measure(FILE *file, const char *path, int64_t *size, keel_error *error);
keel_status file_read_at(FILE *file, const char *path, int64_t offset, void *data, size_t bytes,
                         keel_error *error);
/* Reads on from where the file stands. The message lacks its subject: "cannot be read". */
keel_status file_read_on(FILE *file, void *data, size_t bytes, keel_error *error);

/* Opens a file for writing where it is. `mode` is as for fopen(). */
keel_status file_open_in_place(const char *path, const char *mode, FILE **file, keel_error *error);
/* Writes and flushes. `path` is for the message; a failure also stays on the stream. */
keel_status file_write_now(FILE *file, const char *path, const void *data, size_t bytes,
                           keel_error *error);
/* Waits until what was written that way is on the disk. */
keel_status file_sync(FILE *file, const char *path, keel_error *error);
/* Cuts a file down to `size`, where the next write then goes. */
keel_status file_cut(FILE *file, const char *path, int64_t size, keel_error *error);
/* A file that is not there counts as removed. */
keel_status file_remove(const char *path, keel_error *error);

#endif
