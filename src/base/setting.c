#include "base/setting.h"

#include <string.h>

const setting *setting_find(const setting *map, const char *key) {
    for (size_t i = 0; i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0 && map->items[i].kind != SETTING_NULL)
            return &map->items[i];
    return NULL;
}

const char *setting_origin(setting_reader *r, const setting *s) {
    if (s->line == 0) return arena_text(r->memory, s->source);
    return arena_format(r->memory, "%s:%lld", s->source, (long long)s->line);
}

bool setting_reject(setting_reader *r, const setting *where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_add_list(&r->problems, where ? where->source : NULL, where ? where->line : 0, format,
                     arguments);
    va_end(arguments);
    return false;
}

keel_status setting_reader_finish(setting_reader *r, keel_error *error) {
    return problems_finish(&r->problems, r->memory->failed ? fail_memory(error) : KEEL_OK, error);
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
