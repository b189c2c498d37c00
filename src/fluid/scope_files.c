/* A scope's variables in Paddle's files. */
#include "fluid/scope.h"
#include "formats/paddle/tensor.h"

/* ---- Saving ---- */

static keel_status write_variable(keel_scope *s, const char *name, arena *memory, atomic_file *file,
                                  keel_error *error) {
    keel_array a;
    TRY(scope_read(s, name, memory, &a, error));
    paddle_tensor t = {name,
                       (paddle_type)a.dtype,
                       a.shape,
                       a.data,
                       .lod = {{(const uint64_t *)a.offsets, a.offset_count}},
                       .lod_level = a.offset_count > 0};
    return paddle_tensor_write(file, &t, error);
}

keel_status scope_save(keel_scope *s, const char *const *names, size_t count, const char *path,
                       keel_error *error) {
    if (s->store) TRY(store_check_sound(s->store, error));
    atomic_file file;
    TRY(atomic_file_begin(&file, path, error));
    keel_status status = KEEL_OK;
    for (size_t i = 0; i < count && status == KEEL_OK; i++) {
        arena memory = {0};
        status = write_variable(s, names[i], &memory, &file, error);
        arena_free(&memory);
    }
    if (status == KEEL_OK) return atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return status;
}

/* ---- Loading ---- */

static keel_status take_record(arena *memory, const paddle_tensor *t, const paddle_var *var,
                               keel_array *a, keel_error *error) {
    *a = (keel_array){a->name,
                      (keel_dtype)t->element,
                      t->shape,
                      (void *)t->data,
                      (const int64_t *)t->lod[0].offsets,
                      t->lod_level > 0 ? t->lod[0].count : 0};
    TRY(array_check(a, "the variable", error));
    if (t->lod_level > 1)
        return fail(error, KEEL_EINPUT, "%s has %d levels of LoD, and only one is supported",
                    a->name, t->lod_level);
    if (!var) return KEEL_OK;
    if (var->shape.rank > 0 && !fits_declared_shape(a->shape, var->shape))
        return fail(error, KEEL_EINPUT, "%s is %s there, and the program declares %s", a->name,
                    show_shape(a->shape).text, show_shape(var->shape).text);
    keel_dtype wanted = (keel_dtype)var->element;
    return dtype_bytes(wanted) > 0 ? array_convert(memory, a, wanted, error) : KEEL_OK;
}

static keel_status read_records(arena *memory, FILE *stream, const char *path,
                                const paddle_program *declared, keel_array *values, size_t count,
                                keel_error *error) {
    size_t bytes;
    TRY(file_size(path, &bytes, error));
    int64_t left = (int64_t)bytes;
    for (size_t i = 0; i < count; i++) {
        if (left == 0 && i > 0)
            return fail(error, KEEL_EINPUT, "%s ends after %zu variables, and %zu are wanted", path,
                        i, count);
        paddle_tensor t = {.name = values[i].name};
        TRY(paddle_tensor_read(memory, stream, path, &left, &t, error));
        const paddle_var *var = declared ? paddle_find_var(declared, values[i].name) : NULL;
        keel_status status = take_record(memory, &t, var, &values[i], error);
        if (status != KEEL_OK) error_prepend(error, "%s: ", path);
        TRY(status);
    }
    if (left == 0) return KEEL_OK;
    return fail(error, KEEL_EINPUT, "%s holds more than the %zu variable%s wanted from it", path,
                count, count == 1 ? "" : "s");
}

keel_status scope_load(keel_scope *s, const paddle_program *declared, const char *const *names,
                       size_t count, const char *path, keel_error *error) {
    FILE *stream;
    TRY(file_open(path, &stream, error));
    arena memory = {0};
    keel_array *values = ARENA_NEW(&memory, keel_array, count);
    for (size_t i = 0; values && i < count; i++) values[i].name = names[i];
    keel_status status = values
                             ? read_records(&memory, stream, path, declared, values, count, error)
                             : fail_memory(error);
    for (size_t i = 0; i < count && status == KEEL_OK; i++)
        status = scope_write(s, &values[i], error);
    arena_free(&memory);
    (void)fclose(stream);
    return status;
}
