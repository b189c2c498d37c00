#include "formats/paddle/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/file_control.h"
#include "base/paths.h"
#include "base/text.h"
#include "formats/paddle/sniff.h"
#include "graph/shape.h"

/* With its call stacks, the program of a ResNet-152 takes about 2 MiB. */
enum { MOST_PROGRAM_BYTES = 64 << 20 };

/* ---- Programs ---- */

static keel_status read_program(paddle_program *p, arena *scratch, const char *path,
                                keel_error *error) {
    size_t size = 0;
    FILE *stream = NULL;
    TRY(file_size(path, &size, error));
    TRY(paddle_expect(path, CONTENT_PROGRAM, error));
    if (size > MOST_PROGRAM_BYTES)
        return fail(error, KEEL_EINPUT, "%s has %s, and the limit for a program is %s", path,
                    show_bytes(size).text, show_bytes(MOST_PROGRAM_BYTES).text);
    void *bytes = arena_array(scratch, size, 1);
    if (!bytes) return fail_memory(error);
    TRY(file_open(path, &stream, error));
    keel_status status = file_read_at(stream, path, 0, bytes, size, error);
    (void)fclose(stream);
    if (status != KEEL_OK) return status;
    status = paddle_program_decode(p, bytes, size, error);
    if (status == KEEL_EINPUT) error_prepend(error, "%s is not a sound Paddle program: ", path);
    return status;
}

keel_status paddle_program_load(paddle_program *p, const char *path, keel_error *error) {
    arena scratch = {0};
    keel_status status = read_program(p, &scratch, path, error);
    arena_free(&scratch);
    return status;
}

keel_status paddle_program_save(const paddle_program *p, const char *path, keel_error *error) {
    arena scratch = {0};
    void *bytes = NULL;
    size_t size = 0;
    keel_status status = paddle_program_encode(p, &scratch, &bytes, &size, error);
    if (status == KEEL_OK) status = file_replace(path, bytes, size, error);
    arena_free(&scratch);
    return status;
}

/* ---- Feeds and fetches ---- */

static size_t count_ops(const paddle_program *p, const char *type) {
    size_t count = 0;
    for (size_t i = 0; i < p->ops.count; i++) count += strcmp(p->ops.items[i]->type, type) == 0;
    return count;
}

/* The op and the variable that holds its columns have one name. */
static void add_column(paddle_program *p, const char *type, paddle_type holder, const char *from,
                       const char *to) {
    int64_t column = (int64_t)count_ops(p, type);
    paddle_add_var(p, (paddle_var){.name = type, .kind = holder, .persistable = true});
    paddle_op *op = paddle_add_op(p, type);
    paddle_add_input(p, op, "X", from);
    paddle_add_output(p, op, "Out", to);
    paddle_set_int(p, op, "col", column);
}

void paddle_add_feed(paddle_program *p, const char *var) {
    add_column(p, "feed", PADDLE_FEED_MINIBATCH, "feed", var);
}

void paddle_add_fetch(paddle_program *p, const char *var) {
    add_column(p, "fetch", PADDLE_FETCH_LIST, var, "fetch");
}

static keel_status list_columns(paddle_model *m, const char *type, paddle_names *names,
                                keel_error *error) {
    paddle_program *p = &m->program;
    size_t count = count_ops(p, type);
    *names = (paddle_names){ARENA_NEW(&p->memory, const char *, count), count, count};
    if (!names->items) return fail_memory(error);
    for (size_t i = 0; i < p->ops.count; i++) {
        const paddle_op *op = p->ops.items[i];
        if (strcmp(op->type, type) != 0) continue;
        const char *var = names == &m->feeds ? paddle_output(op, "Out") : paddle_input(op, "X");
        int64_t column = paddle_int(op, "col", -1);
        if (!var || (uint64_t)column >= count || names->items[column])
            return fail(error, KEEL_EINPUT,
                        "%s is damaged: its %s ops do not give one variable for each column",
                        m->files.program, type);
        names->items[column] = var;
    }
    return KEEL_OK;
}

/* ---- Parameters ---- */

static int compare_names(const void *a, const void *b) {
    return strcmp(((const paddle_tensor *)a)->name, ((const paddle_tensor *)b)->name);
}

const paddle_tensor *paddle_tensors_find(const paddle_tensors *tensors, const char *name) {
    if (!name || tensors->count == 0) return NULL;
    paddle_tensor wanted = {.name = name};
    return bsearch(&wanted, tensors->items, tensors->count, sizeof wanted, compare_names);
}

static void sort_by_name(paddle_tensors *tensors) {
    if (tensors->count > 0)
        qsort(tensors->items, tensors->count, sizeof *tensors->items, compare_names);
}

static bool is_known(keel_shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] < 0) return false;
    return shape.rank > 0;
}

static keel_status check_parameter(const paddle_model *m, const paddle_tensor *t,
                                   keel_error *error) {
    const paddle_var *var = paddle_find_var(&m->program, t->name);
    if (!is_known(var->shape) || shape_equal(var->shape, t->shape)) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s is %s in %s, and %s in %s: they are not of one model",
                show_text(t->name).text, show_shape(t->shape).text, m->files.parameters.path,
                show_shape(var->shape).text, m->files.program);
}

/* A file that bears a variable's name is not combined, though it may be alone in its folder. */
static bool settle_storage(paddle_model *m) {
    paddle_storage *s = &m->files.parameters;
    const char *slash = strrchr(s->path, '/');
    if (s->combined && paddle_tensors_find(&m->parameters, slash ? slash + 1 : s->path))
        *s = (paddle_storage){path_folder(&m->program.memory, s->path), .combined = false};
    return s->path != NULL;
}

static keel_status load_parameters(paddle_model *m, keel_error *error) {
    paddle_program *p = &m->program;
    paddle_tensors *all = &m->parameters;
    for (size_t i = 0; i < p->vars.count; i++) {
        const paddle_var *var = p->vars.items[i];
        if (var->persistable && var->kind == PADDLE_LOD_TENSOR &&
            !LIST_PUSH(&p->memory, all, (paddle_tensor){.name = var->name}))
            return fail_memory(error);
    }
    if (all->count == 0) return KEEL_OK;
    sort_by_name(all);
    if (!settle_storage(m)) return fail_memory(error);
    TRY(paddle_tensors_load(&p->memory, m->files.parameters, all->items, all->count, error));
    for (size_t i = 0; i < all->count; i++) TRY(check_parameter(m, &all->items[i], error));
    return KEEL_OK;
}

keel_status paddle_model_load(paddle_model *m, paddle_model_files files, keel_error *error) {
    arena *a = &m->program.memory;
    m->files =
        (paddle_model_files){arena_text(a, files.program),
                             {arena_text(a, files.parameters.path), files.parameters.combined}};
    if (a->failed) return fail_memory(error);
    TRY(paddle_program_load(&m->program, files.program, error));
    TRY(list_columns(m, "feed", &m->feeds, error));
    TRY(list_columns(m, "fetch", &m->fetches, error));
    return load_parameters(m, error);
}

void paddle_model_free(paddle_model *m) {
    paddle_program_free(&m->program);
    *m = (paddle_model){0};
}
