#include "base/field.h"

#include <string.h>

#include "base/json_build.h"
#include "base/text.h"

bool field_reject(setting_reader *r, const field *f, const setting *s, const char *wanted) {
    static const char *const kinds[] = {"null", "", "a list", "a mapping"};
    if (s->kind != SETTING_TEXT)
        return setting_reject(r, s, "%s must be %s, not %s", f->name, wanted, kinds[s->kind]);
    return setting_reject(r, s, "%s must be %s, not '%s'", f->name, wanted,
                          show_text(s->text).text);
}

bool field_read(setting_reader *r, const field *f, const setting *s, void *record) {
    void *value = (char *)record + f->offset;
    if (s && s->kind != SETTING_NULL) return f->type->read(r, f, s, value);
    memset(value, 0, f->type->size);
    setting preset = {.kind = SETTING_TEXT, .source = "default", .text = f->preset};
    return !f->preset || f->type->read(r, f, &preset, value);
}

json_t *field_to_json(const field *f, const void *record) {
    return f->type->to_json(f, (const char *)record + f->offset);
}

void field_suggest(suggestion *s, const field *f) {
    suggestion_offer(s, f->name, f->name);
    if (f->also_known_as) suggestion_offer(s, f->also_known_as, f->name);
}

const char *choice_hint(arena *a, const char *word, const char *const *choices) {
    suggestion nearest = {.word = word};
    const char *all = "choose from";
    for (size_t i = 0; all && choices[i]; i++) {
        suggestion_offer(&nearest, choices[i], choices[i]);
        all = arena_format(a, "%s%s %s", all, i > 0 ? "," : "", choices[i]);
    }
    const char *hint = nearest.best ? arena_format(a, "did you mean '%s'?", nearest.best) : all;
    return hint ? hint : "";
}

static bool reject_key(setting_reader *r, const field *table, const setting *item,
                       const char *owner) {
    suggestion nearest = {.word = item->key};
    strbuf all = {0};
    for (const field *f = table; f->name; f++) {
        field_suggest(&nearest, f);
        strbuf_format(&all, "%s%s", f == table ? "" : ", ", f->name);
    }
    short_text key = show_text(item->key);
    if (nearest.best)
        setting_reject(r, item, "%s has no key '%s'; did you mean '%s'?", owner, key.text,
                       nearest.best);
    else
        setting_reject(r, item, "%s has no key '%s'; it takes %s", owner, key.text,
                       table->name ? strbuf_text(&all) : "none");
    strbuf_free(&all);
    return false;
}

bool fields_read(setting_reader *r, const field *table, const setting *map, const char *owner,
                 void *record) {
    bool is_good = true;
    for (const field *f = table; f->name; f++) is_good &= field_read(r, f, NULL, record);
    for (size_t i = 0; i < map->count; i++) {
        const setting *item = &map->items[i];
        const field *f = table;
        while (f->name && strcmp(f->name, item->key) != 0) f++;
        is_good &= f->name ? field_read(r, f, item, record) : reject_key(r, table, item, owner);
    }
    return is_good;
}

json_t *fields_to_json(const field *table, const void *record) {
    json_t *object = json_object();
    for (const field *f = table; f->name; f++)
        object = with_member(object, f->name, field_to_json(f, record));
    return object;
}

/* Makes "a, b" into a list of two. */
static bool split_at_commas(setting_reader *r, const setting *s, setting *list) {
    char *rest = arena_text(r->memory, s->text);
    if (!rest) return false;
    LIST(setting) items = {0};
    while (rest) {
        char *text = strsep(&rest, ",");
        text += strspn(text, " ");
        for (size_t n = strlen(text); n > 0 && text[n - 1] == ' '; n--) text[n - 1] = '\0';
        setting item = *s;
        item.text = text;
        if (!LIST_PUSH(r->memory, &items, item)) return false;
    }
    *list = (setting){.kind = SETTING_LIST, .items = items.items, .count = items.count};
    return true;
}

void *field_read_items(setting_reader *r, const field *f, const field_type *item, const setting *s,
                       size_t *count) {
    *count = 0;
    setting list = *s;
    if (s->kind == SETTING_TEXT && !split_at_commas(r, s, &list)) return NULL;
    if (list.kind != SETTING_LIST) {
        field_reject(r, f, s, "a list");
        return NULL;
    }
    char *items = arena_array(r->memory, list.count + 1, item->size);
    if (!items) return NULL;
    bool is_good = true;
    for (size_t i = 0; i < list.count; i++) {
        const setting *one = &list.items[i];
        if (one->kind == SETTING_NULL)
            is_good = setting_reject(r, one, "item %zu of %s is empty", i + 1, f->name);
        else
            is_good &= item->read(r, f, one, items + i * item->size);
    }
    if (!is_good) return NULL;
    *count = list.count;
    return items;
}

json_t *field_items_to_json(const field *f, const field_type *item, const void *items,
                            size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        const void *value = (const char *)items + i * item->size;
        array = with_item(array, item->to_json(f, value));
    }
    return array;
}
