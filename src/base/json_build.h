/* Building JSON with one check, at the end. Each function takes over both references and gives the
 * container back. If either is NULL or memory runs out, it releases both and gives NULL. */
#ifndef KEEL_BASE_JSON_BUILD_H
#define KEEL_BASE_JSON_BUILD_H

#include <jansson.h>

json_t *with_item(json_t *array, json_t *item);
json_t *with_member(json_t *object, const char *key, json_t *value);

#endif
