/* JSON for people to read too. Jansson gives all numbers one precision, and so writes 0.792 as
 * 0.79200000000000004; here each has just the digits that it needs. */
#ifndef KEEL_BASE_JSON_TEXT_H
#define KEEL_BASE_JSON_TEXT_H

#include <jansson.h>

#include "base/strbuf.h"

/* A finite number, in the fewest digits that read back as exactly `x`. */
short_text show_real(double x);

/* Appends a value on one line. A NULL one marks the text as failed. */
void append_json(strbuf *s, const json_t *value);
/* Likewise, but as Jansson writes it, with no blanks. json_dumps() will not do: when memory runs
 * out within a key, it leaves that part out and succeeds. */
void append_compact_json(strbuf *s, const json_t *value);
/* Appends a text as a JSON string. Bytes that are not UTF-8 become escapes. */
void append_json_string(strbuf *s, const char *text);
/* For a message. */
short_text show_json(const json_t *value);

#endif
