/* Reading JSON with Jansson, which often reports a lack of memory as a fault of the text. These
 * tell the two apart, so that a sound file is never called damaged. */
#ifndef KEEL_BASE_JSON_READ_H
#define KEEL_BASE_JSON_READ_H

#include <jansson.h>

#include "base/error.h"

/* Fails only for lack of memory. A text that is not JSON gives a NULL `value`, and `problem` says
 * why. `flags` are Jansson's. */
keel_status parse_json(const char *text, size_t length, size_t flags, json_t **value,
                       json_error_t *problem, keel_error *error);

/* As json_unpack(). KEEL_EINPUT if the value does not fit the format, or else KEEL_EMEMORY; the
 * caller words both. */
keel_status unpack_json(json_t *value, const char *format, ...);

#endif
