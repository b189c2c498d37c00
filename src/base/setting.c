#include "base/setting.h"

enum { PROBLEMS_SHOWN = 20 };

const char *setting_origin(setting_reader *r, const setting *s) {
    if (s->line == 0) return arena_text(r->memory, s->source);
    return arena_format(r->memory, "%s:%lld", s->source, (long long)s->line);
}

bool setting_reject(setting_reader *r, const setting *where, const char *format, ...) {
    if (++r->problem_count > PROBLEMS_SHOWN) return false;
    if (r->problem_count > 1) strbuf_append(&r->problems, "\n", 1);
    const char *origin = where ? setting_origin(r, where) : NULL;
    if (origin) strbuf_format(&r->problems, "%s: ", origin);
    va_list arguments;
    va_start(arguments, format);
    strbuf_format_list(&r->problems, format, arguments);
    va_end(arguments);
    return false;
}

keel_status setting_reader_finish(setting_reader *r, keel_error *error) {
    keel_status status = KEEL_OK;
    if (r->problem_count > PROBLEMS_SHOWN)
        strbuf_format(&r->problems, "\nand %zu more", r->problem_count - PROBLEMS_SHOWN);
    if (r->memory->failed || r->problems.failed)
        status = fail_memory(error);
    else if (r->problem_count > 0)
        status = fail(error, KEEL_EINPUT, "%s", strbuf_text(&r->problems));
    strbuf_free(&r->problems);
    return status;
}

static const char *scalar_text(arena *a, const json_t *json) {
    if (json_is_string(json)) return arena_text(a, json_string_value(json));
    if (json_is_integer(json)) return arena_format(a, "%lld", (long long)json_integer_value(json));
    if (json_is_real(json)) return arena_format(a, "%.17g", json_real_value(json));
    return json_is_true(json) ? "true" : "false";
}

/* `s` comes with its source and key. */
static bool convert_json(setting_reader *r, const json_t *json, int depth, setting *s) {
    if (!json || json_is_null(json)) return true;
    if (!json_is_array(json) && !json_is_object(json)) {
        s->kind = SETTING_TEXT;
        s->text = scalar_text(r->memory, json);
        return s->text != NULL;
    }
    s->kind = json_is_array(json) ? SETTING_LIST : SETTING_MAP;
    s->count = json_is_array(json) ? json_array_size(json) : json_object_size(json);
    if (depth == SETTING_MAX_DEPTH)
        return setting_reject(r, s, "settings nest more than %d deep", SETTING_MAX_DEPTH);
    setting *items = ARENA_NEW(r->memory, setting, s->count + 1);
    if (!items) return false;
    s->items = items;
    json_t *object = (json_t *)json; /* Jansson's iterators take no const */
    void *entry = json_object_iter(object);
    for (size_t i = 0; i < s->count; i++, entry = json_object_iter_next(object, entry)) {
        items[i].source = s->source;
        if (entry) items[i].key = json_object_iter_key(entry);
        const json_t *item = entry ? json_object_iter_value(entry) : json_array_get(json, i);
        if (!convert_json(r, item, depth + 1, &items[i])) return false;
    }
    return true;
}

bool setting_from_json(setting_reader *r, const json_t *json, const char *source, setting *root) {
    *root = (setting){.source = source};
    return convert_json(r, json, 0, root);
}
