#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whose fault the failure in errno is. */
static keel_status blame(void) {
    if (errno == ENOMEM) return KEEL_EMEMORY;
    bool bad_path = errno == ENOENT || errno == ENOTDIR || errno == EISDIR || errno == ELOOP ||
                    errno == ENAMETOOLONG;
    return bad_path ? KEEL_EINPUT : KEEL_ESYSTEM;
}

static keel_status fail_path(keel_error *error, const char *action, const char *path) {
    keel_status status = blame();
    return fail_errno(error, status, "cannot %s %s", action, path);
}

path_kind path_kind_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) return PATH_MISSING;
    return S_ISDIR(facts.st_mode) ? PATH_FOLDER : PATH_FILE;
}

char *path_join(arena *a, const char *folder, const char *name) {
    size_t length = strlen(folder);
    bool has_slash = length == 0 || folder[length - 1] == '/';
    return arena_format(a, "%s%s%s", folder, has_slash ? "" : "/", name);
}

keel_status file_open(const char *path, FILE **file, keel_error *error) {
    if (path_kind_of(path) == PATH_FOLDER)
        return fail(error, KEEL_EINPUT, "%s is a folder, and a file is wanted", path);
    *file = fopen(path, "rbe");
    return *file ? KEEL_OK : fail_path(error, "open", path);
}

keel_status file_size(const char *path, size_t *bytes, keel_error *error) {
    struct stat facts;
    if (stat(path, &facts) != 0) {
        keel_status status = blame();
        return fail_errno(error, status, "%s", path);
    }
    *bytes = (size_t)facts.st_size;
    if (S_ISREG(facts.st_mode)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s: this is %s, and a regular file is wanted", path,
                S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device");
}

size_t file_peek(const char *path, void *head, size_t most) {
    if (file_size(path, &(size_t){0}, NULL) != KEEL_OK) return 0;
    /* Not a stream, since a lack of memory must not change what a file is taken for. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return 0;
    size_t count = 0;
    for (ssize_t got = 1; got > 0 && count < most; count += (size_t)max_i64(got, 0))
        got = read(descriptor, (char *)head + count, most - count);
    (void)close(descriptor);
    return count;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

keel_status folder_list(arena *a, const char *folder, name_list *names, keel_error *error) {
    *names = (name_list){0};
    DIR *listing = opendir(folder);
    if (!listing) return fail_path(error, "list", folder);
    keel_status status = KEEL_OK;
    while (status == KEEL_OK) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            if (errno != 0) status = fail_path(error, "list", folder);
            break;
        }
        if (entry->d_name[0] == '.') continue;
        char *name = arena_text(a, entry->d_name);
        if (!name || !LIST_PUSH(a, names, name)) status = fail_memory(error);
    }
    (void)closedir(listing);
    if (names->count > 1) qsort(names->items, names->count, sizeof(char *), compare_names);
    return status;
}

/* Makes a new name last. Some file systems cannot sync a folder, and that is no reason to fail. */
static void sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    (void)fsync(descriptor);
    (void)close(descriptor);
}

static bool make_lasting(const char *path) {
    if (mkdir(path, 0777) != 0) return false;
    char parent[PATH_MAX];
    if (snprintf(parent, sizeof parent, "%s/..", path) < PATH_MAX) sync_folder(parent);
    return true;
}

keel_status folder_make(const char *path, bool *made, keel_error *error) {
    char *parent = strdup(path);
    if (!parent) return fail_memory(error);
    /* A parent that cannot be made shows in the last mkdir. */
    for (char *at = parent; *at; at++) {
        if (at == parent || *at != '/' || at[strspn(at, "/")] == '\0') continue;
        *at = '\0';
        (void)make_lasting(parent);
        *at = '/';
    }
    free(parent);
    bool is_new = make_lasting(path);
    if (made) *made = is_new;
    if (is_new) return KEEL_OK;
    if (errno != EEXIST) return fail_path(error, "make the folder", path);
    if (path_kind_of(path) == PATH_FOLDER) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is a file, and a folder is wanted", path);
}

static void release(atomic_file *file) {
    free(file->path);
    free(file->partial);
    *file = (atomic_file){0};
}

keel_status atomic_file_begin(atomic_file *file, const char *path, keel_error *error) {
    size_t size = strlen(path) + sizeof PARTIAL_SUFFIX;
    *file = (atomic_file){.path = strdup(path), .partial = malloc(size)};
    if (!file->path || !file->partial) {
        release(file);
        return fail_memory(error);
    }
    (void)snprintf(file->partial, size, "%s" PARTIAL_SUFFIX, path);
    file->stream = fopen(file->partial, "wbe");
    if (file->stream) return KEEL_OK;
    keel_status status = fail_path(error, "write", path);
    release(file);
    return status;
}

keel_status atomic_file_write(atomic_file *file, const void *data, size_t bytes,
                              keel_error *error) {
    if (bytes == 0 || fwrite(data, 1, bytes, file->stream) == bytes) return KEEL_OK;
    return fail_path(error, "write", file->path);
}

keel_status atomic_file_seek(atomic_file *file, int64_t offset, keel_error *error) {
    if (fseeko(file->stream, offset, SEEK_SET) == 0) return KEEL_OK;
    return fail_path(error, "write", file->path);
}

keel_status atomic_file_commit(atomic_file *file, keel_error *error) {
    bool done = fflush(file->stream) == 0 && (file->skips_sync || fsync(fileno(file->stream)) == 0);
    if (done) {
        done = fclose(file->stream) == 0 && rename(file->partial, file->path) == 0;
        file->stream = NULL;
    }
    if (!done) {
        keel_status status = fail_path(error, "write", file->path);
        atomic_file_abandon(file);
        return status;
    }
    if (!file->skips_sync) sync_folder(dirname(file->path));
    release(file);
    return KEEL_OK;
}

void atomic_file_abandon(atomic_file *file) {
    if (file->stream) (void)fclose(file->stream);
    (void)unlink(file->partial);
    release(file);
}

keel_status file_replace(const char *path, const void *data, size_t bytes, keel_error *error) {
    atomic_file file;
    TRY(atomic_file_begin(&file, path, error));
    keel_status status = atomic_file_write(&file, data, bytes, error);
    if (status == KEEL_OK) return atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return status;
}
