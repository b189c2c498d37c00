#include "base/file_control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

keel_status folder_lock_take(folder_lock *lock, const char *folder, keel_error *error) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return fail_errno(error, KEEL_ESYSTEM, "cannot open %s", folder);
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        (void)close(descriptor);
        return fail(error, KEEL_EINPUT, "%s is in use by another run", folder);
    }
    *lock = (folder_lock){.held = true, .descriptor = descriptor};
    return KEEL_OK;
}

void folder_lock_release(folder_lock *lock) {
    if (lock->held) {
        /* Closing is not enough, if the host has forked since. */
        (void)flock(lock->descriptor, LOCK_UN);
        (void)close(lock->descriptor);
    }
    *lock = (folder_lock){0};
}

/* On a byte far beyond the end, since SMB keeps readers off a locked range. */
static int set_claim(FILE *file, short type) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = 1L << 40, .l_len = 1};
    return fcntl(fileno(file), F_OFD_SETLK, &range);
}

bool file_claim(FILE *file) {
    return set_claim(file, F_WRLCK) == 0 || (errno != EAGAIN && errno != EACCES);
}

void file_close_claimed(FILE *file) {
    (void)set_claim(file, F_UNLCK);
    (void)fclose(file);
}

bool paths_are_same(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_is_replaceable(const char *path) {
    struct stat facts;
    return lstat(path, &facts) != 0 || S_ISREG(facts.st_mode);
}

keel_status file_measure(FILE *file, const char *path, int64_t *size, keel_error *error) {
    *size = fseeko(file, 0, SEEK_END) == 0 ? ftello(file) : -1;
    return *size >= 0 ? KEEL_OK : fail_errno(error, KEEL_EINPUT, "%s must be a regular file", path);
}

keel_status file_read_at(FILE *file, const char *path, int64_t offset, void *data, size_t bytes,
                         keel_error *error) {
    if (fseeko(file, offset, SEEK_SET) == 0 && fread(data, 1, bytes, file) == bytes) return KEEL_OK;
    if (feof(file))
        return fail(error, KEEL_EINPUT, "%s was truncated while it was being read", path);
    return fail_errno(error, KEEL_ESYSTEM, "cannot read %s", path);
}

keel_status file_read_on(FILE *file, void *data, size_t bytes, keel_error *error) {
    if (fread(data, 1, bytes, file) == bytes) return KEEL_OK;
    if (ferror(file)) return fail_errno(error, KEEL_ESYSTEM, "cannot be read");
    return fail(error, KEEL_EINPUT, "was truncated while it was being read");
}

keel_status file_open_in_place(const char *path, const char *mode, FILE **file, keel_error *error) {
    *file = fopen(path, mode);
    if (*file) return KEEL_OK;
    keel_status status = errno == ENOMEM   ? KEEL_EMEMORY
                         : errno == EISDIR ? KEEL_EINPUT
                                           : KEEL_ESYSTEM;
    return fail_errno(error, status, "cannot write %s", path);
}

keel_status file_write_now(FILE *file, const char *path, const void *data, size_t bytes,
                           keel_error *error) {
    if (fwrite(data, 1, bytes, file) == bytes && fflush(file) == 0) return KEEL_OK;
    return fail_errno(error, KEEL_ESYSTEM, "cannot write %s", path);
}

keel_status file_sync(FILE *file, const char *path, keel_error *error) {
    if (fsync(fileno(file)) == 0) return KEEL_OK;
    return fail_errno(error, KEEL_ESYSTEM, "cannot write %s", path);
}

keel_status file_cut(FILE *file, const char *path, int64_t size, keel_error *error) {
    if (ftruncate(fileno(file), size) == 0 && fseeko(file, size, SEEK_SET) == 0) return KEEL_OK;
    return fail_errno(error, KEEL_ESYSTEM, "cannot write %s", path);
}

keel_status file_remove(const char *path, keel_error *error) {
    if (unlink(path) == 0 || errno == ENOENT) return KEEL_OK;
    return fail_errno(error, KEEL_ESYSTEM, "cannot remove %s", path);
}
