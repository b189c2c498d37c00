/* Builds settings from libyaml's events rather than from its document, so that the limits on
 * nesting and on aliases apply before the memory is spent. */
#include <string.h>
#include <yaml.h>

#include "base/setting.h"
#include "base/text.h"

typedef struct anchor {
    const char *name;
    setting value;
    size_t values; /* in its tree */
} anchor;

typedef struct yaml_reader {
    setting_reader *r;
    const char *text, *source;
    bool is_file;
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    LIST(anchor) anchors;
    size_t values; /* so far, counting each alias as the tree that it stands for */
} yaml_reader;

static setting place(const yaml_reader *y, size_t line_from_0) {
    return (setting){.source = y->source, .line = y->is_file ? (int64_t)line_from_0 + 1 : 0};
}

/* The usual causes that libyaml's own words do not give away. */
static const char *syntax_hint(const char *text) {
    if (strstr(text, "\n\t")) return "; indent with spaces, not tabs";
    if (strstr(text, "\xC2\xA0")) return "; replace its no-break spaces (U+00A0) with plain ones";
    if (strstr(text, "```")) return "; remove the lines with ```";
    if (strchr(text, '\\')) return "; put a text with backslashes in single quotes";
    return "";
}

static bool reject_syntax(yaml_reader *y) {
    const yaml_parser_t *p = &y->parser;
    if (p->error == YAML_MEMORY_ERROR) {
        y->r->memory->failed = true;
        return false;
    }
    size_t line = p->problem_mark.line;
    if (p->error == YAML_READER_ERROR) {
        line = 0;
        for (size_t i = 0; i < p->problem_offset && y->text[i]; i++) line += y->text[i] == '\n';
    }
    setting where = place(y, line);
    const char *problem = p->problem ? p->problem : "it cannot be read";
    const char *hint = syntax_hint(y->text);
    if (!p->context || !y->is_file)
        return setting_reject(y->r, &where, "this is not YAML: %s%s", problem, hint);
    return setting_reject(y->r, &where, "this is not YAML: %s, %s from line %zu%s", problem,
                          p->context, p->context_mark.line + 1, hint);
}

static bool advance(yaml_reader *y) {
    yaml_event_delete(&y->event);
    return yaml_parser_parse(&y->parser, &y->event) || reject_syntax(y);
}

static bool read_scalar(yaml_reader *y, setting *s) {
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    const char *text = (const char *)y->event.data.scalar.value;
    if (strlen(text) != y->event.data.scalar.length)
        return setting_reject(y->r, s, "a text may not hold a NUL character");
    s->kind = SETTING_TEXT;
    for (size_t i = 0; i < COUNT(nulls); i++)
        if (y->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && strcmp(text, nulls[i]) == 0)
            s->kind = SETTING_NULL;
    s->text = arena_text(y->r->memory, text);
    return s->text != NULL;
}

static bool read_alias(yaml_reader *y, setting *s) {
    const char *name = (const char *)y->event.data.alias.anchor;
    for (size_t i = y->anchors.count; i-- > 0;) {
        const anchor *found = &y->anchors.items[i];
        if (strcmp(found->name, name) != 0) continue;
        *s = found->value;
        y->values += found->values;
        return true;
    }
    return setting_reject(y->r, s, "*%s refers to no finished anchor", show_text(name).text);
}

static bool read_value(yaml_reader *y, int depth, setting *s);

/* Reads a key and its value. The item has the key's line, which is where people look. */
static bool read_entry(yaml_reader *y, int depth, setting *item) {
    setting key;
    if (!read_value(y, depth, &key)) return false;
    if (!key.text) return setting_reject(y->r, &key, "a key must be a plain name");
    if (!advance(y) || !read_value(y, depth, item)) return false;
    item->key = key.text;
    item->line = key.line;
    return true;
}

static void note_repeats(yaml_reader *y, const setting *map) {
    for (size_t i = 1; i < map->count; i++) {
        const setting *item = &map->items[i];
        const setting *first = map->items;
        while (strcmp(first->key, item->key) != 0) first++;
        if (first == item) continue;
        if (first->line == item->line)
            setting_reject(y->r, item, "key '%s' is repeated", show_text(item->key).text);
        else
            setting_reject(y->r, item, "key '%s' is repeated; it was set on line %lld",
                           show_text(item->key).text, (long long)first->line);
    }
}

static bool read_collection(yaml_reader *y, int depth, setting *s) {
    if (depth == SETTING_MAX_DEPTH)
        return setting_reject(y->r, s, "settings nest more than %d deep", SETTING_MAX_DEPTH);
    bool is_map = y->event.type == YAML_MAPPING_START_EVENT;
    yaml_event_type_t end = is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT;
    LIST(setting) items = {0};
    for (;;) {
        if (!advance(y)) return false;
        if (y->event.type == end) break;
        if (is_map && items.count == SETTING_MAX_KEYS)
            return setting_reject(y->r, s, "a mapping has more than %d keys", SETTING_MAX_KEYS);
        setting item;
        bool is_read = is_map ? read_entry(y, depth + 1, &item) : read_value(y, depth + 1, &item);
        if (!is_read || !LIST_PUSH(y->r->memory, &items, item)) return false;
    }
    s->kind = is_map ? SETTING_MAP : SETTING_LIST;
    s->items = items.items;
    s->count = items.count;
    if (is_map) note_repeats(y, s);
    return true;
}

static const char *anchor_of(yaml_reader *y) {
    const yaml_event_t *e = &y->event;
    const yaml_char_t *name = NULL;
    if (e->type == YAML_SCALAR_EVENT) name = e->data.scalar.anchor;
    if (e->type == YAML_SEQUENCE_START_EVENT) name = e->data.sequence_start.anchor;
    if (e->type == YAML_MAPPING_START_EVENT) name = e->data.mapping_start.anchor;
    return name ? arena_text(y->r->memory, (const char *)name) : NULL;
}

/* Starts at the value's first event and ends at its last. */
static bool read_value(yaml_reader *y, int depth, setting *s) {
    *s = place(y, y->event.start_mark.line);
    setting start = *s;
    const char *name = anchor_of(y);
    size_t values_before = y->values++;
    bool is_read = false;
    switch (y->event.type) {
    case YAML_SCALAR_EVENT: is_read = read_scalar(y, s); break;
    case YAML_ALIAS_EVENT: is_read = read_alias(y, s); break;
    default: is_read = read_collection(y, depth, s); break;
    }
    if (!is_read) return false;
    if (y->values > SETTING_MAX_VALUES)
        return setting_reject(y->r, &start, "there are more than %d values, counting aliases",
                              SETTING_MAX_VALUES);
    if (!name) return true;
    if (y->anchors.count == SETTING_MAX_KEYS)
        return setting_reject(y->r, &start, "there are more than %d anchors", SETTING_MAX_KEYS);
    return LIST_PUSH(y->r->memory, &y->anchors, (anchor){name, *s, y->values - values_before});
}

/* Empty documents, as from a closing "---", are passed over. */
static bool read_stream(yaml_reader *y, setting *root) {
    *root = place(y, 0);
    while (advance(y)) {
        if (y->event.type == YAML_STREAM_END_EVENT) return true;
        if (y->event.type != YAML_DOCUMENT_START_EVENT) continue;
        setting document;
        if (!advance(y) || !read_value(y, 0, &document)) return false;
        if (document.kind == SETTING_NULL) continue;
        if (root->kind != SETTING_NULL)
            return setting_reject(y->r, &document, "a second document starts; remove the ---");
        *root = document;
    }
    return false;
}

/* libyaml refuses a tab on a line that is otherwise blank. */
static char *without_trailing_blanks(arena *a, const char *text) {
    char *copy = arena_text(a, text);
    if (!copy) return NULL;
    size_t length = 0;
    for (const char *at = text;; at++) {
        if (*at == '\n' || *at == '\0')
            while (length > 0 && (copy[length - 1] == ' ' || copy[length - 1] == '\t')) length--;
        copy[length++] = *at;
        if (*at == '\0') return copy;
    }
}

bool setting_from_yaml(setting_reader *r, const char *text, const char *source, bool is_file,
                       setting *root) {
    yaml_reader y = {.r = r, .source = source, .is_file = is_file};
    y.text = without_trailing_blanks(r->memory, text);
    if (!y.text || !yaml_parser_initialize(&y.parser)) {
        r->memory->failed = true;
        return false;
    }
    yaml_parser_set_input_string(&y.parser, (const unsigned char *)y.text, strlen(y.text));
    bool is_read = read_stream(&y, root);
    yaml_event_delete(&y.event);
    yaml_parser_delete(&y.parser);
    return is_read;
}
