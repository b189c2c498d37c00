/* From the one path that a user gives to a model's files. A script can call them anything, so
 * where the usual names fail, their contents decide. */
#include <string.h>

#include "base/paths.h"
#include "formats/paddle/model.h"
#include "formats/paddle/sniff.h"

/* The usual endings of a program's name and of its parameters'. */
static const struct {
    const char *program, *parameters;
} pairs[] = {
    {".pdmodel", ".pdiparams"},  {".json", ".pdiparams"}, {".pdmodel", ".pdparams"},
    {"__model__", "__params__"}, {"-model", "-params"},   {"model", "params"},
};

/* The file whose name ends in `to` where this one's ends in `from`, if there is one. */
static const char *sibling(arena *a, const char *path, const char *from, const char *to) {
    if (!has_suffix(path, from)) return NULL;
    const char *other = arena_format(a, "%.*s%s", (int)(strlen(path) - strlen(from)), path, to);
    return other && path_kind_of(other) == PATH_FILE ? other : NULL;
}

static const char *usual_parameters(arena *a, const char *program) {
    const char *found = NULL;
    for (size_t i = 0; i < COUNT(pairs) && !found; i++)
        found = sibling(a, program, pairs[i].program, pairs[i].parameters);
    return found;
}

/* `path` is the parameters' file, or the prefix of both. */
static const char *usual_program(arena *a, const char *path) {
    const char *found = NULL;
    bool exists = path_kind_of(path) != PATH_MISSING;
    for (size_t i = 0; i < COUNT(pairs) && !found; i++) {
        found = sibling(a, path, exists ? pairs[i].parameters : "", pairs[i].program);
        if (found && has_suffix(found, ".json") && !usual_parameters(a, found)) found = NULL;
    }
    return found;
}

static bool is_program(arena *a, const char *path) {
    if (path_kind_of(path) != PATH_FILE) return false;
    return has_suffix(path, "__model__") || has_suffix(path, ".pdmodel") ||
           usual_parameters(a, path) || paddle_sniff(path) == CONTENT_PROGRAM;
}

static bool is_tensors(const char *path) {
    return paddle_sniff(path) == CONTENT_TENSORS;
}

typedef struct folder_contents {
    paddle_names programs, tensors; /* paths */
} folder_contents;

static keel_status survey(arena *a, const char *folder, folder_contents *c, keel_error *error) {
    name_list names;
    *c = (folder_contents){0};
    TRY(folder_list(a, folder, &names, error));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, folder, names.items[i]);
        if (!path) break;
        if (is_tensors(path))
            (void)LIST_PUSH(a, &c->tensors, path);
        else if (is_program(a, path))
            (void)LIST_PUSH(a, &c->programs, path);
    }
    return a->failed ? fail_memory(error) : KEEL_OK;
}

/* ---- Inference models ---- */

static keel_status find_in_folder(arena *a, const char *folder, const char **program,
                                  keel_error *error) {
    folder_contents c;
    TRY(survey(a, folder, &c, error));
    if (c.programs.count == 0)
        return fail(error, KEEL_EINPUT,
                    "%s has no Paddle program, such as __model__ or NAME.pdmodel, to say what its "
                    "tensors are for; save_inference_model writes one",
                    folder);
    *program = c.programs.items[0];
    if (c.programs.count == 1) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "there are %zu Paddle programs, such as %s and %s; name one",
                c.programs.count, c.programs.items[0], c.programs.items[1]);
}

/* A lone file of tensors is taken for a combined one. */
static keel_status find_parameters(arena *a, paddle_model_files *files, keel_error *error) {
    files->parameters = (paddle_storage){usual_parameters(a, files->program), .combined = true};
    if (files->parameters.path) return KEEL_OK;
    const char *folder = path_folder(a, files->program);
    if (!folder) return fail_memory(error);
    if (has_suffix(files->program, ".pdmodel")) {
        int prefix = (int)(strlen(files->program) - strlen(".pdmodel"));
        files->parameters.path = arena_format(a, "%.*s.pdiparams", prefix, files->program);
        return KEEL_OK;
    }
    folder_contents c;
    TRY(survey(a, folder, &c, error));
    bool combined = c.tensors.count == 1;
    files->parameters = (paddle_storage){combined ? c.tensors.items[0] : folder, combined};
    return KEEL_OK;
}

/* `path` is a file that is not a program. */
static keel_status find_from_parameters(arena *a, const char *path, paddle_model_files *files,
                                        keel_error *error) {
    TRY(paddle_expect(path, CONTENT_TENSORS, error));
    *files = (paddle_model_files){usual_program(a, path), {path, .combined = true}};
    const char *folder = path_folder(a, path);
    if (!folder) return fail_memory(error);
    return files->program ? KEEL_OK : find_in_folder(a, folder, &files->program, error);
}

static keel_status find(arena *a, const char *path, paddle_model_files *files, keel_error *error) {
    *files = (paddle_model_files){.program = path};
    switch (path_kind_of(path)) {
    case PATH_FOLDER: TRY(find_in_folder(a, path, &files->program, error)); break;
    case PATH_FILE:
        if (!is_program(a, path)) return find_from_parameters(a, path, files, error);
        break;
    case PATH_MISSING:
        files->program = usual_program(a, path);
        if (!files->program) return fail(error, KEEL_EINPUT, "cannot find the model %s", path);
    }
    return find_parameters(a, files, error);
}

keel_status paddle_model_find(arena *a, const char *path, paddle_model_files *files,
                              keel_error *error) {
    keel_status status = find(a, path, files, error);
    return a->failed ? fail_memory(error) : status;
}

static paddle_holding holding_of(arena *a, const char *path) {
    folder_contents c;
    switch (path_kind_of(path)) {
    case PATH_MISSING: return usual_program(a, path) ? PADDLE_MODEL : PADDLE_NOTHING;
    case PATH_FOLDER:
        a->failed |= survey(a, path, &c, NULL) == KEEL_EMEMORY;
        if (c.programs.count > 0) return PADDLE_MODEL;
        return c.tensors.count > 0 ? PADDLE_VARIABLES : PADDLE_NOTHING;
    case PATH_FILE: break;
    }
    bool is_named = has_suffix(path, ".pdiparams") || has_suffix(path, ".pdparams") ||
                    has_suffix(path, ".pdopt") || usual_program(a, path);
    return is_named || is_program(a, path) || is_tensors(path) ? PADDLE_MODEL : PADDLE_NOTHING;
}

keel_status paddle_holding_of(const char *path, paddle_holding *holding, keel_error *error) {
    arena scratch = {0};
    *holding = holding_of(&scratch, path);
    bool failed = scratch.failed;
    arena_free(&scratch);
    return failed ? fail_memory(error) : KEEL_OK;
}

/* ---- Bare folders ---- */

keel_status paddle_folder_load(arena *a, const char *folder, paddle_tensors *tensors,
                               keel_error *error) {
    name_list names;
    TRY(folder_list(a, folder, &names, error));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i], *path = path_join(a, folder, name);
        if (!path) return fail_memory(error);
        if (is_tensors(path) && !LIST_PUSH(a, tensors, (paddle_tensor){.name = name}))
            return fail_memory(error);
    }
    return paddle_tensors_load(a, (paddle_storage){.path = folder}, tensors->items, tensors->count,
                               error);
}
