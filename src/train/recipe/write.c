/* Writing a recipe. libyaml's emitter cannot write comments, so the few forms needed are here. */
#include <string.h>
#include <strings.h>

#include "base/json_text.h"
#include "base/paths.h"
#include "base/text.h"
#include "train/recipe/keys.h"

enum { COMMENT_COLUMN = 26 };

/* YAML 1.1 tools need a point before an exponent. */
static void append_real(strbuf *yaml, double x) {
    short_text shown = show_real(x);
    const char *text = shown.text;
    int mantissa = (int)strcspn(text, "e");
    bool lacks_point = text[mantissa] == 'e' && !strchr(text, '.');
    strbuf_format(yaml, "%.*s%s%s", mantissa, text, lacks_point ? ".0" : "", text + mantissa);
}

/* Whether every YAML tool takes the bare text for this same text. */
static bool is_plain(const char *text) {
    static const char *const reserved[] = {"null", "true", "false", "yes", "no",
                                           "on",   "off",  "y",     "n"};
    static const char first[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_/";
    for (size_t i = 0; i < COUNT(reserved); i++)
        if (strcasecmp(text, reserved[i]) == 0) return false;
    for (const char *at = text; *at; at++)
        if (!strchr(first, *at) && (at == text || !strchr("0123456789.-", *at))) return false;
    return text[0] != '\0';
}

/* Reads one character of valid UTF-8, and returns its length. */
static size_t next_character(const char *text, unsigned *code) {
    unsigned lead = (unsigned char)text[0];
    size_t length = 1 + (size_t)(lead >= 0xC0) + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    *code = length == 1 ? lead : lead & 0xFFU >> (length + 1);
    for (size_t i = 1; i < length; i++) *code = *code << 6U | ((unsigned char)text[i] & 0x3FU);
    return length;
}

/* Controls, line breaks and non-characters would be refused or changed on reading. */
static bool needs_escape(unsigned code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029 ||
           code == 0xFEFF || code == 0xFFFE || code == 0xFFFF;
}

static void append_text(strbuf *yaml, const char *text) {
    if (is_plain(text)) {
        strbuf_format(yaml, "%s", text);
        return;
    }
    strbuf_format(yaml, "\"");
    while (*text) {
        unsigned code = 0;
        size_t length = next_character(text, &code);
        if (code == '"' || code == '\\') strbuf_format(yaml, "\\");
        if (needs_escape(code))
            strbuf_format(yaml, "\\u%04X", code);
        else
            strbuf_append(yaml, text, length);
        text += length;
    }
    strbuf_format(yaml, "\"");
}

static void append_entries(strbuf *yaml, const json_t *value) {
    json_t *object = (json_t *)value; /* Jansson's iterators take no const */
    const char *separator = "";
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        strbuf_format(yaml, "%s", separator);
        append_text(yaml, json_object_iter_key(at));
        strbuf_format(yaml, ": ");
        yaml_append(yaml, json_object_iter_value(at));
        separator = ", ";
    }
}

void yaml_append(strbuf *yaml, const json_t *value) {
    if (!value) {
        yaml->failed = true;
        return;
    }
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        strbuf_format(yaml, "{");
        append_entries(yaml, value);
        strbuf_format(yaml, "}");
        break;
    case JSON_ARRAY:
        strbuf_format(yaml, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (i > 0) strbuf_format(yaml, ", ");
            yaml_append(yaml, json_array_get(value, i));
        }
        strbuf_format(yaml, "]");
        break;
    case JSON_STRING: append_text(yaml, json_string_value(value)); break;
    case JSON_INTEGER: strbuf_format(yaml, "%lld", (long long)json_integer_value(value)); break;
    case JSON_REAL: append_real(yaml, json_real_value(value)); break;
    case JSON_TRUE: strbuf_format(yaml, "true"); break;
    case JSON_FALSE: strbuf_format(yaml, "false"); break;
    case JSON_NULL: strbuf_format(yaml, "null"); break;
    }
}

/* Layers go one to a line, below the key. */
static void append_key(strbuf *yaml, const recipe_key *key, const json_t *value) {
    bool is_block = key->field.type == &field_layers && json_array_size(value) > 0;
    if (key->section) strbuf_format(yaml, "%s# %s\n", key == recipe_keys ? "" : "\n", key->section);
    size_t start = yaml->length;
    strbuf_format(yaml, "%s: ", key->field.name);
    if (!is_block) yaml_append(yaml, value);
    int gap = (int)max_i64(COMMENT_COLUMN - (int64_t)(yaml->length - start), 2);
    strbuf_format(yaml, "%*s# %s\n", gap, "", key->comment);
    for (size_t i = 0; is_block && i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        strbuf_format(yaml, "  - ");
        if (json_is_object(item))
            append_entries(yaml, item);
        else
            yaml_append(yaml, item);
        strbuf_format(yaml, "\n");
    }
}

static keel_status add_value(arena *a, json_t *object, const recipe_key *key, const recipe *r,
                             keel_error *error) {
    const char *path = recipe_key_path(key, r);
    const char *place = path ? path_absolute(a, path) : NULL;
    if (place && !text_is_utf8(place, strlen(place)))
        return fail(error, KEEL_EINPUT,
                    "the path %s is not UTF-8, so a recipe cannot record it; rename it, or give a "
                    "link to it",
                    show_text(place).text);
    json_t *value = path ? json_string(place) : field_to_json(&key->field, r);
    return json_object_set_new(object, key->field.name, value) == 0 ? KEEL_OK : fail_memory(error);
}

keel_status recipe_to_json(const recipe *r, json_t **json, keel_error *error) {
    arena scratch = {0};
    json_t *object = json_object();
    keel_status status = KEEL_OK;
    for (const recipe_key *key = recipe_keys; key->field.name && status == KEEL_OK; key++)
        status = add_value(&scratch, object, key, r, error);
    arena_free(&scratch);
    if (status == KEEL_OK)
        *json = object;
    else
        json_decref(object);
    return status;
}

keel_status recipe_to_json_without_paths(const recipe *r, json_t **json, keel_error *error) {
    TRY(recipe_to_json(r, json, error));
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        if (key->is_path) (void)json_object_del(*json, key->field.name);
    return KEEL_OK;
}

keel_status recipe_write(const recipe *r, strbuf *yaml, keel_error *error) {
    json_t *json = NULL;
    TRY(recipe_to_json(r, &json, error));
    for (const recipe_key *key = recipe_keys; key->field.name; key++)
        append_key(yaml, key, json_object_get(json, key->field.name));
    json_decref(json);
    return yaml->failed ? fail_memory(error) : KEEL_OK;
}
