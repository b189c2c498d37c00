/* A walk through a JSON file of any size, in constant memory. Jansson reads the values that the
 * caller takes; a whole document would cost it about ten times the file's size.
 *
 * The first failure stays in `status`, and from then on every call is false or NULL. */
#ifndef KEEL_DATA_ANNOTATION_JSON_WALK_H
#define KEEL_DATA_ANNOTATION_JSON_WALK_H

#include <jansson.h>

#include "base/text.h"

enum { JSON_WALK_MAX_VALUE = 1 << 20 }; /* the bytes of a key, or of a value that is taken */

typedef struct json_walk {
    keel_status status;
    int64_t line; /* of what comes next */
    /* The rest is for the functions below. */
    keel_error *error;
    const char *path;
    text_reader *text;
    const char *at, *end;
    int depth;
    bool is_first; /* in its object or list */
    strbuf key, taken, *copy;
} json_walk;

void json_walk_open(json_walk *w, byte_source *source, keel_error *error);
/* Checks that nothing follows the document, frees the walk and gives its status. */
keel_status json_walk_finish(json_walk *w);

/* The first character of the next value; 0 at the end. */
char json_walk_peek(json_walk *w);
/* Goes into an object ('{') or a list ('['). `what` names it in the message if it is not there. */
bool json_walk_enter(json_walk *w, char bracket, const char *what);
/* These two come to the next value, or else leave the object or the list. A key keeps its escapes,
 * and is valid until the next call. */
const char *json_walk_next_key(json_walk *w);
bool json_walk_next_item(json_walk *w);
/* Every value must be entered, skipped or taken. The last gives a new reference. */
void json_walk_skip(json_walk *w);
json_t *json_walk_take(json_walk *w);

/* Ends the walk with a message about the current line. */
void json_walk_reject(json_walk *w, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
