/* Sets of variables: a folder of files, or one combined file. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/paths.h"
#include "base/text.h"
#include "formats/paddle/model.h"
#include "formats/paddle/sniff.h"

/* A name may have slashes, which Paddle turns into folders. */
static bool stays_inside(const char *name) {
    for (const char *part = name;; part++) {
        size_t length = strcspn(part, "/");
        if (length <= 2 && strspn(part, ".") == length) return false;
        part += length;
        if (!*part) return true;
    }
}

static keel_status path_of(arena *a, const char *folder, const char *name, const char **path,
                           keel_error *error) {
    if (!stays_inside(name))
        return fail(error, KEEL_EINPUT, "the variable '%s' does not name a file inside %s",
                    show_text(name).text, folder);
    *path = path_join(a, folder, name);
    return *path ? KEEL_OK : fail_memory(error);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const paddle_tensor *const *)a)->name,
                  (*(const paddle_tensor *const *)b)->name);
}

/* NULL when memory runs out. */
static paddle_tensor **in_name_order(arena *a, const paddle_tensor *tensors, size_t count) {
    paddle_tensor **order = ARENA_NEW(a, paddle_tensor *, count);
    if (!order) return NULL;
    for (size_t i = 0; i < count; i++) order[i] = (paddle_tensor *)&tensors[i];
    qsort(order, count, sizeof(paddle_tensor *), compare_names);
    return order;
}

/* ---- Reading ---- */

static keel_status load_file(arena *a, const char *path, paddle_tensor *const *tensors,
                             size_t count, keel_error *error) {
    size_t size = 0;
    FILE *stream = NULL;
    TRY(file_size(path, &size, error));
    TRY(paddle_expect(path, CONTENT_TENSORS, error));
    TRY(file_open(path, &stream, error));
    int64_t left = (int64_t)size;
    keel_status status = KEEL_OK;
    for (size_t i = 0; i < count && status == KEEL_OK; i++)
        status = paddle_tensor_read(a, stream, path, &left, tensors[i], error);
    (void)fclose(stream);
    if (status != KEEL_OK || left == 0) return status;
    return fail(error, KEEL_EINPUT,
                "%s has %" PRId64 " bytes more than its %zu tensor%s; was it saved with other "
                "variables?",
                path, left, count, count == 1 ? "" : "s");
}

static keel_status load(arena *a, arena *scratch, paddle_storage from, paddle_tensor *tensors,
                        size_t count, keel_error *error) {
    paddle_tensor **order = in_name_order(scratch, tensors, count);
    if (!order) return fail_memory(error);
    if (from.combined) return load_file(a, from.path, order, count, error);
    for (size_t i = 0; i < count; i++) {
        const char *path = NULL;
        TRY(path_of(scratch, from.path, order[i]->name, &path, error));
        if (path_kind_of(path) == PATH_MISSING)
            return fail(error, KEEL_EINPUT, "%s has no file for the variable %s", from.path,
                        show_text(order[i]->name).text);
        TRY(load_file(a, path, &order[i], 1, error));
    }
    return KEEL_OK;
}

keel_status paddle_tensors_load(arena *a, paddle_storage from, paddle_tensor *tensors, size_t count,
                                keel_error *error) {
    arena scratch = {0};
    keel_status status = load(a, &scratch, from, tensors, count, error);
    arena_free(&scratch);
    return status;
}

/* ---- Writing ---- */

static keel_status save_file(arena *scratch, const char *path, paddle_tensor *const *tensors,
                             size_t count, keel_error *error) {
    const char *folder = path_folder(scratch, path);
    if (!folder) return fail_memory(error);
    TRY(folder_make(folder, NULL, error));
    atomic_file file;
    TRY(atomic_file_begin(&file, path, error));
    keel_status status = KEEL_OK;
    for (size_t i = 0; i < count && status == KEEL_OK; i++)
        status = paddle_tensor_write(&file, tensors[i], error);
    if (status == KEEL_OK) return atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return status;
}

static keel_status save(arena *scratch, paddle_storage to, const paddle_tensor *tensors,
                        size_t count, keel_error *error) {
    paddle_tensor **order = in_name_order(scratch, tensors, count);
    const char **paths = ARENA_NEW(scratch, const char *, count);
    if (!order || !paths) return fail_memory(error);
    if (to.combined) return save_file(scratch, to.path, order, count, error);
    /* A bad name is found before anything is replaced. */
    for (size_t i = 0; i < count; i++)
        TRY(path_of(scratch, to.path, order[i]->name, &paths[i], error));
    for (size_t i = 0; i < count; i++) TRY(save_file(scratch, paths[i], &order[i], 1, error));
    return KEEL_OK;
}

keel_status paddle_tensors_save(paddle_storage to, const paddle_tensor *tensors, size_t count,
                                keel_error *error) {
    arena scratch = {0};
    keel_status status = save(&scratch, to, tensors, count, error);
    arena_free(&scratch);
    return status;
}
