#include "keel/fluid.h"

#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/json_read.h"
#include "base/json_text.h"
#include "fluid/infer.h"
#include "fluid/run.h"
#include "formats/paddle/model.h"

#define NEED(condition)                                                                            \
    if (!(condition)) return fail(error, KEEL_EINPUT, "%s was given NULL", __func__)

/* ---- Programs ---- */

static keel_status parse_program(paddle_program *p, const char *text, keel_error *error) {
    json_error_t problem;
    json_t *json;
    TRY(parse_json(text, strlen(text), 0, &json, &problem, error));
    if (!json)
        return fail(error, KEEL_EINPUT, "the program is not JSON: line %d, column %d: %s",
                    problem.line, problem.column, problem.text);
    keel_status status = paddle_program_from_json(p, json, error);
    json_decref(json);
    return status;
}

static keel_status make_program(keel_status (*fill)(paddle_program *, const char *, keel_error *),
                                const char *source, keel_program **program, keel_error *error) {
    keel_program *made = fluid_program_create();
    keel_status status = made ? fill(&made->description, source, error) : fail_memory(error);
    if (status != KEEL_OK) fluid_program_destroy(made);
    *program = status == KEEL_OK ? made : NULL;
    return status;
}

keel_status keel_program_create(const char *json, keel_program **program, keel_error *error) {
    NEED(json && program);
    RETURN_SHIELDED(make_program(parse_program, json, program, error));
}

keel_status keel_program_load(const char *path, keel_program **program, keel_error *error) {
    NEED(path && program);
    RETURN_SHIELDED(make_program(paddle_program_load, path, program, error));
}

keel_status keel_program_save(const keel_program *program, const char *path, keel_error *error) {
    NEED(program && path);
    RETURN_SHIELDED(paddle_program_save(&program->description, path, error));
}

void keel_program_destroy(keel_program *program) {
    fluid_program_destroy(program);
}

/* Takes the reference, which may be NULL. */
static keel_status hand_over(json_t *value, char **json, keel_error *error) {
    strbuf text = {0};
    append_json(&text, value);
    json_decref(value);
    if (text.failed) strbuf_free(&text);
    *json = text.data;
    return *json ? KEEL_OK : fail_memory(error);
}

keel_status keel_program_describe(const keel_program *program, char **json, keel_error *error) {
    NEED(program && json);
    RETURN_SHIELDED(hand_over(paddle_program_to_json(&program->description), json, error));
}

static keel_status infer(const keel_program *program, char **json, keel_error *error) {
    json_t *variables;
    *json = NULL;
    TRY(infer_variables(&program->description, &variables, error));
    return hand_over(variables, json, error);
}

keel_status keel_program_infer(const keel_program *program, char **json, keel_error *error) {
    NEED(program && json);
    RETURN_SHIELDED(infer(program, json, error));
}

/* ---- Scopes ---- */

keel_status keel_scope_create(keel_scope **scope, keel_error *error) {
    NEED(scope);
    *scope = calloc(1, sizeof **scope);
    return *scope ? KEEL_OK : fail_memory(error);
}

void keel_scope_destroy(keel_scope *scope) {
    scope_destroy(scope);
}

/* A call may be given what the one before it gave back, so that is freed only afterwards. */
#define RETURN_WITH_NEW_RESULTS(scope, call)                                                       \
    do {                                                                                           \
        arena earlier = (scope)->results;                                                          \
        (scope)->results = (arena){0};                                                             \
        host_environment host = environment_enter();                                               \
        keel_status status = (call);                                                               \
        environment_leave(&host);                                                                  \
        arena_free(&earlier);                                                                      \
        return status;                                                                             \
    } while (0)

keel_status keel_scope_get(keel_scope *scope, const char *name, keel_array *value,
                           keel_error *error) {
    NEED(scope && name);
    if (!value) return scope_describe(scope, name, &(keel_array){0}, error);
    RETURN_WITH_NEW_RESULTS(scope, scope_read(scope, name, &scope->results, value, error));
}

keel_status keel_scope_set(keel_scope *scope, keel_array value, keel_error *error) {
    NEED(scope);
    TRY(array_check(&value, "the variable", error));
    RETURN_SHIELDED(scope_write(scope, &value, error));
}

static bool has_names(const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!names || !names[i]) return false;
    return true;
}

keel_status keel_scope_save(keel_scope *scope, const char *const *names, size_t count,
                            const char *path, keel_error *error) {
    NEED(scope && has_names(names, count) && path);
    RETURN_SHIELDED(scope_save(scope, names, count, path, error));
}

keel_status keel_scope_load(keel_scope *scope, const keel_program *program,
                            const char *const *names, size_t count, const char *path,
                            keel_error *error) {
    NEED(scope && has_names(names, count) && path);
    RETURN_SHIELDED(
        scope_load(scope, program ? &program->description : NULL, names, count, path, error));
}

keel_status keel_scope_run(keel_scope *scope, const keel_program *program,
                           keel_scope_options options, const keel_array *feeds, size_t feed_count,
                           keel_array *fetches, size_t fetch_count, keel_error *error) {
    NEED(scope && program && (feeds || feed_count == 0) && (fetches || fetch_count == 0));
    RETURN_WITH_NEW_RESULTS(
        scope, scope_run(scope, program, options, feeds, feed_count, fetches, fetch_count, error));
}
