#include "data/annotation/json_walk.h"

#include <inttypes.h>

#include "base/json_read.h"
#include "data/annotation/annotations.h"

enum { END = -1 };

void json_walk_reject(json_walk *w, const char *format, ...) {
    if (w->status != KEEL_OK) return;
    w->status = KEEL_EINPUT;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(w->error, KEEL_EINPUT, format, arguments);
    va_end(arguments);
    error_prepend(w->error, "%s:%" PRId64 ": ", w->path, w->line);
}

/* ---- Characters ---- */

static int peek(json_walk *w) {
    if (w->status == KEEL_OK && w->at == w->end) {
        size_t length;
        w->status = text_next_piece(w->text, &w->at, &length, w->error);
        w->end = w->at + length;
    }
    return w->status == KEEL_OK && w->at < w->end ? (unsigned char)*w->at : END;
}

/* Passes the character that peek() gave. */
static void advance(json_walk *w) {
    w->line += *w->at == '\n';
    if (w->copy) {
        strbuf_append(w->copy, w->at, 1);
        if (w->copy->failed) w->status = fail_memory(w->error);
        if (w->copy->length > JSON_WALK_MAX_VALUE)
            json_walk_reject(w, "a value is longer than %s", show_bytes(JSON_WALK_MAX_VALUE).text);
    }
    w->at++;
}

static int peek_past_space(json_walk *w) {
    for (;; advance(w)) {
        int c = peek(w);
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
    }
}

static bool reject_character(json_walk *w, const char *wanted) {
    int c = peek(w);
    if (c == END)
        json_walk_reject(w, "this is not JSON: it is cut short");
    else
        json_walk_reject(w, "this is not JSON: it has '%s' where %s is wanted",
                         c == '\0' ? "\\x00" : show_text((char[]){(char)c, '\0'}).text, wanted);
    return false;
}

static bool pass(json_walk *w, char mark, const char *wanted) {
    if (peek_past_space(w) != mark) return reject_character(w, wanted);
    advance(w);
    return true;
}

/* Stops at the closing quote. */
static void skip_quoted(json_walk *w) {
    for (bool is_escaped = false;; advance(w)) {
        int c = peek(w);
        if (c == END || c == '\n' || (c == '"' && !is_escaped)) return;
        is_escaped = c == '\\' && !is_escaped;
    }
}

static bool end_quoted(json_walk *w) {
    if (peek(w) != '"') return reject_character(w, "a closing quote");
    advance(w);
    return true;
}

static bool is_in_word(int c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' ||
           c == '-' || c == '+';
}

/* ---- Values ---- */

char json_walk_peek(json_walk *w) {
    int c = peek_past_space(w);
    return (char)(c == END ? 0 : c);
}

bool json_walk_enter(json_walk *w, char bracket, const char *what) {
    int c = peek_past_space(w);
    if (c == END || !(is_in_word(c) || c == '"' || c == '{' || c == '['))
        return reject_character(w, "a value");
    if (c != bracket) {
        json_walk_reject(w, "%s must be %s", what, bracket == '{' ? "an object" : "a list");
        return false;
    }
    if (++w->depth > ANNOTATION_MAX_DEPTH)
        json_walk_reject(w, "values nest more than %d deep", ANNOTATION_MAX_DEPTH);
    advance(w);
    w->is_first = true;
    return w->status == KEEL_OK;
}

static bool has_next(json_walk *w, char closer) {
    bool is_first = w->is_first;
    w->is_first = false;
    if (peek_past_space(w) == closer) {
        advance(w);
        w->depth--;
        return false;
    }
    if (!is_first) (void)pass(w, ',', closer == '}' ? "',' or '}'" : "',' or ']'");
    if (peek_past_space(w) == closer) json_walk_reject(w, "this is not JSON: a comma comes last");
    return w->status == KEEL_OK;
}

bool json_walk_next_item(json_walk *w) {
    return has_next(w, ']');
}

const char *json_walk_next_key(json_walk *w) {
    if (!has_next(w, '}') || !pass(w, '"', "a key in double quotes")) return NULL;
    strbuf *taken = w->copy;
    strbuf_clear(&w->key);
    if (!taken) w->copy = &w->key;
    skip_quoted(w);
    w->copy = taken;
    return end_quoted(w) && pass(w, ':', "':'") ? strbuf_text(&w->key) : NULL;
}

/* Words are not checked, so Python's NaN does no harm where nobody reads it. */
void json_walk_skip(json_walk *w) {
    int c = peek_past_space(w);
    if (c == '{' || c == '[') {
        (void)json_walk_enter(w, (char)c, "");
        while (c == '{' ? json_walk_next_key(w) != NULL : json_walk_next_item(w)) json_walk_skip(w);
    } else if (c == '"') {
        advance(w);
        skip_quoted(w);
        (void)end_quoted(w);
    } else if (is_in_word(c)) {
        while (is_in_word(peek(w))) advance(w);
    } else {
        (void)reject_character(w, "a value");
    }
}

json_t *json_walk_take(json_walk *w) {
    (void)peek_past_space(w);
    strbuf_clear(&w->taken);
    w->copy = &w->taken;
    json_walk_skip(w);
    w->copy = NULL;
    if (w->status != KEEL_OK) return NULL;
    json_error_t fault;
    json_t *value;
    w->status =
        parse_json(w->taken.data, w->taken.length, JSON_DECODE_ANY, &value, &fault, w->error);
    if (value || w->status != KEEL_OK) return value;
    if (json_error_code(&fault) == json_error_invalid_utf8)
        json_walk_reject(w,
                         "a text is not UTF-8, and its encoding cannot be told; save the file as "
                         "UTF-8");
    else
        json_walk_reject(w, "this is not JSON: %s", show_text(fault.text).text);
    return NULL;
}

/* ---- The file ---- */

void json_walk_open(json_walk *w, byte_source *source, keel_error *error) {
    *w = (json_walk){.line = 1, .error = error, .path = source_path(source)};
    w->status = text_open(source, &w->text, error);
}

keel_status json_walk_finish(json_walk *w) {
    if (peek_past_space(w) != END) (void)reject_character(w, "the end of the file");
    text_close(w->text);
    strbuf_free(&w->key);
    strbuf_free(&w->taken);
    return w->status;
}
