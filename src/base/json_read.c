#include "base/json_read.h"

#include <errno.h>

keel_status parse_json(const char *text, size_t length, size_t flags, json_t **value,
                       json_error_t *problem, keel_error *error) {
    errno = 0;
    *value = json_loadb(text, length, flags, problem);
    return *value || errno != ENOMEM ? KEEL_OK : fail_memory(error);
}

keel_status unpack_json(json_t *value, const char *format, ...) {
    json_error_t problem;
    va_list arguments;
    va_start(arguments, format);
    int failed = json_vunpack_ex(value, &problem, 0, format, arguments);
    va_end(arguments);
    if (!failed) return KEEL_OK;
    return json_error_code(&problem) == json_error_out_of_memory ? KEEL_EMEMORY : KEEL_EINPUT;
}
