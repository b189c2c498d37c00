/* Reading and writing a list of layers. */
#include "models/layers.h"

#include <string.h>

#include "base/text.h"

enum { LONGEST_NAME = 64 };

bool name_covers(const char *prefix, const char *name) {
    size_t length = strlen(prefix);
    return strncmp(prefix, name, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

static const layer_kind *find_kind(setting_reader *r, const setting *where, const char *name) {
    LIST(const char *) names = {0};
    for (const layer_kind *kind = layer_kinds; kind->name; kind++)
        if (strcmp(kind->name, name) == 0) return kind;
    for (const layer_kind *kind = layer_kinds; kind->name; kind++)
        if (!LIST_PUSH(r->memory, &names, kind->name)) return NULL;
    if (!LIST_PUSH(r->memory, &names, NULL)) return NULL;
    setting_reject(r, where, "unknown layer '%s'; %s", show_text(name).text,
                   choice_hint(r->memory, name, names.items));
    return NULL;
}

/* A name is a key in weights files and a word on the command line. */
static bool check_name(setting_reader *r, const setting *where, const char *name) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    size_t length = strlen(name);
    if (length <= LONGEST_NAME && strspn(name, allowed) == length) return true;
    return setting_reject(r, where, "the name '%s' must be up to %d of a-z, A-Z, 0-9, _, . and -",
                          show_text(name).text, LONGEST_NAME);
}

/* A layer is `KIND`, `KIND: VALUE` or `KIND: {KEY: VALUE, ...}`. */
static bool read_layer(setting_reader *r, const field *f, const setting *s, void *value) {
    bool is_bare = s->kind == SETTING_TEXT;
    if (!is_bare && (s->kind != SETTING_MAP || s->count != 1))
        return setting_reject(r, s,
                              "each item of %s must be one kind with its settings, like "
                              "`relu`, `dense: 128` or `conv: {filters: 32, size: 3}`",
                              f->name);
    layer *l = value;
    l->kind = find_kind(r, s, is_bare ? s->text : s->items->key);
    l->origin = setting_origin(r, s);
    if (!l->kind) return false;

    setting map = is_bare ? (setting){0} : *s->items;
    setting first = map;
    if (map.kind == SETTING_TEXT || map.kind == SETTING_LIST) {
        first.key = l->kind->fields->name;
        if (!first.key) return setting_reject(r, s, "%s takes no settings", l->kind->name);
        map = (setting){.kind = SETTING_MAP, .items = &first, .count = 1};
    }
    if (!fields_read(r, l->kind->fields, &map, l->kind->name, l)) return false;
    if (l->name && !check_name(r, s, l->name)) return false;
    const char *missing = l->kind->complete ? l->kind->complete(l) : NULL;
    return !missing || setting_reject(r, s, "%s needs %s", l->kind->name, missing);
}

static json_t *layer_to_json(const field *f, const void *value) {
    (void)f;
    const layer *l = value;
    if (!l->kind->fields->name) return json_string(l->kind->name);
    return json_pack("{so}", l->kind->name, fields_to_json(l->kind->fields, l));
}

static const field_type field_layer = {sizeof(layer), read_layer, layer_to_json};

static bool is_head(const layer *l) {
    return l->kind->build_head || (layer_is_dense(l) && l->units == 0);
}

static bool add_head(setting_reader *r, const field *f, const setting *s, layer_list *list) {
    if (is_head(&list->items[list->count - 1])) return true;
    layer *items = ARENA_NEW(r->memory, layer, list->count + 1);
    if (!items) return false;
    memcpy(items, list->items, list->count * sizeof *items);
    setting head = {.kind = SETTING_TEXT, .source = s->source, .line = s->line, .text = "dense"};
    if (!read_layer(r, f, &head, &items[list->count])) return false;
    *list = (layer_list){items, list->count + 1};
    return true;
}

/* The first other layer whose name overlaps, since rate factors could not tell the two apart. */
static const layer *find_clash(const layer *layers, size_t count, const char *name) {
    FOR_EACH (const layer, l, layers, count)
        if (l->name && (name_covers(l->name, name) || name_covers(name, l->name))) return l;
    return NULL;
}

static bool check_layers(setting_reader *r, const layer_list *list) {
    bool is_good = true;
    for (size_t i = 0; i < list->count; i++) {
        const layer *l = &list->items[i];
        setting where = {.source = l->origin};
        const layer *clash = l->name ? find_clash(list->items, i, l->name) : NULL;
        if (clash)
            is_good = setting_reject(r, &where, "the name '%s' clashes with an earlier layer, '%s'",
                                     l->name, clash->name);
        if (!is_head(l) || i + 1 == list->count) continue;
        if (l->kind->build_head)
            is_good =
                setting_reject(r, &where, "%s is a head, so no layer can follow it", l->kind->name);
        else
            is_good = setting_reject(r, &where,
                                     "dense needs its number of units: only the last "
                                     "layer is sized from the data");
    }
    return is_good;
}

/* The third convolution is conv3, unless the user has given that name away. */
static bool name_layers(arena *a, layer_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        layer *l = &list->items[i];
        size_t number = 1;
        for (size_t j = 0; j < i; j++)
            number += strcmp(list->items[j].kind->prefix, l->kind->prefix) == 0;
        for (const char *mark = ""; !l->name; mark = "_", number++) {
            const char *name = arena_format(a, "%s%s%zu", l->kind->prefix, mark, number);
            if (!name) return false;
            if (!find_clash(list->items, list->count, name)) l->name = name;
        }
    }
    return true;
}

static bool read_layers(setting_reader *r, const field *f, const setting *s, void *value) {
    if (s->kind != SETTING_LIST) return field_reject(r, f, s, "a list");
    layer_list list = {0};
    list.items = field_read_items(r, f, &field_layer, s, &list.count);
    if (!list.items || r->memory->failed) return false;
    if (list.count > 0 && !add_head(r, f, s, &list)) return false;
    if (list.count > MAX_LAYERS)
        return setting_reject(r, s, "there are more than %d layers", MAX_LAYERS);
    if (r->memory->failed || !check_layers(r, &list) || !name_layers(r->memory, &list))
        return false;
    *(layer_list *)value = list;
    return true;
}

static json_t *layers_to_json(const field *f, const void *value) {
    const layer_list *list = value;
    return field_items_to_json(f, &field_layer, list->items, list->count);
}

const field_type field_layers = {sizeof(layer_list), read_layers, layers_to_json};
