#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* Writes from byte `start` on, with escapes for the bytes of a path that are not UTF-8. A message
 * that is too long is cut between characters. It allocates nothing, since memory may have run out.
 */
PRINTF_LIKE(3, 0)
static void write_from(keel_error *error, size_t start, const char *format, va_list arguments) {
    char raw[sizeof error->message + sizeof(text_character)];
    if (vsnprintf(raw, sizeof raw, format, arguments) < 0) raw[0] = '\0';
    size_t end = start;
    for (const char *at = raw; *at;) {
        text_character next = text_take_character(&at);
        size_t size = strlen(next.text);
        if (end + size >= sizeof error->message) break;
        memcpy(error->message + end, next.text, size);
        end += size;
    }
    error->message[end] = '\0';
}

void error_set_list(keel_error *error, keel_status status, const char *format, va_list arguments) {
    if (!error) return;
    error->status = status;
    write_from(error, 0, format, arguments);
}

void error_set(keel_error *error, keel_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, status, format, arguments);
    va_end(arguments);
}

void error_set_errno(keel_error *error, keel_status status, const char *format, ...) {
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, status, format, arguments);
    va_end(arguments);
    char room[256];
    error_append(error, ": %s", strerror_r(number, room, sizeof room));
}

void error_append(keel_error *error, const char *format, ...) {
    if (!error) return;
    va_list arguments;
    va_start(arguments, format);
    write_from(error, strlen(error->message), format, arguments);
    va_end(arguments);
}

void error_prepend(keel_error *error, const char *format, ...) {
    if (!error) return;
    keel_error rest = *error;
    va_list arguments;
    va_start(arguments, format);
    write_from(error, 0, format, arguments);
    va_end(arguments);
    error_append(error, "%s", rest.message);
}
