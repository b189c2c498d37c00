#include "base/json_text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

short_text show_real(double x) {
    short_text shown;
    /* %g drops the zeros that end a shorter number. */
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(shown.text, sizeof shown.text, "%.*g", digits, x);
        if (strtod(shown.text, NULL) == x) break;
    }
    return shown;
}

/* A whole number gets a point, so that a key keeps its type from run to run. */
static void append_real(strbuf *s, double x) {
    short_text shown = show_real(x);
    strbuf_format(s, "%s%s", shown.text, strpbrk(shown.text, ".e") ? "" : ".0");
}

static void append_array(strbuf *s, const json_t *array) {
    strbuf_format(s, "[");
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0) strbuf_format(s, ", ");
        append_json(s, json_array_get(array, i));
    }
    strbuf_format(s, "]");
}

static void append_object(strbuf *s, const json_t *value) {
    json_t *object = (json_t *)value; /* Jansson's iterators take no const */
    strbuf_format(s, "{");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (at != json_object_iter(object)) strbuf_format(s, ", ");
        append_json_string(s, json_object_iter_key(at));
        strbuf_format(s, ": ");
        append_json(s, json_object_iter_value(at));
    }
    strbuf_format(s, "}");
}

static int append_dumped(const char *bytes, size_t count, void *s) {
    strbuf_append(s, bytes, count);
    return 0;
}

void append_compact_json(strbuf *s, const json_t *value) {
    if (json_dump_callback(value, append_dumped, s, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        s->failed = true;
}

void append_json(strbuf *s, const json_t *value) {
    if (json_is_real(value))
        append_real(s, json_real_value(value));
    else if (json_is_array(value))
        append_array(s, value);
    else if (json_is_object(value))
        append_object(s, value);
    else
        append_compact_json(s, value);
}

void append_json_string(strbuf *s, const char *text) {
    strbuf valid = {0};
    text_append_utf8(&valid, text);
    json_t *string = valid.failed ? NULL : json_string(strbuf_text(&valid));
    append_json(s, string);
    json_decref(string);
    strbuf_free(&valid);
}

short_text show_json(const json_t *value) {
    strbuf text = {0};
    append_json(&text, value);
    short_text shown = show_text(text.failed ? "unknown" : strbuf_text(&text));
    strbuf_free(&text);
    return shown;
}
