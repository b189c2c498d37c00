#include "train/input_walk.h"

#include "base/file_control.h"
#include "base/files.h"

typedef struct walk {
    input_visitor visit;
    void *context;
    size_t visits;
} walk;

typedef struct lineage {
    const char *folder;
    const struct lineage *parent;
} lineage;

static keel_status walk_path(walk *w, const char *path, const lineage *above, keel_error *error);

static keel_status visit_one(walk *w, const char *path, const char *problem, keel_error *error) {
    w->visits++;
    return w->visit(w->context, path, problem, error);
}

static keel_status walk_folder(walk *w, arena *a, const lineage *here, keel_error *error) {
    name_list names;
    keel_status status = folder_list(a, here->folder, &names, NULL);
    if (status == KEEL_EMEMORY) return fail_memory(error);
    if (status != KEEL_OK) return visit_one(w, here->folder, "the folder cannot be read", error);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, here->folder, names.items[i]);
        if (!path) return fail_memory(error);
        TRY(walk_path(w, path, here, error));
    }
    return KEEL_OK;
}

static keel_status walk_path(walk *w, const char *path, const lineage *above, keel_error *error) {
    if (path_kind_of(path) != PATH_FOLDER) return visit_one(w, path, NULL, error);
    for (const lineage *at = above; at; at = at->parent)
        if (paths_are_same(path, at->folder)) return KEEL_OK;
    arena scratch = {0};
    keel_status status = walk_folder(w, &scratch, &(lineage){path, above}, error);
    arena_free(&scratch);
    return status;
}

keel_status walk_inputs(const char *path, input_visitor visit, void *context, keel_error *error) {
    walk w = {.visit = visit, .context = context};
    TRY(walk_path(&w, path, NULL, error));
    return w.visits > 0 ? KEEL_OK : visit(context, path, "the folder holds no file", error);
}
