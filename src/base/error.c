#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Writes from byte `start` on. A message that is too long is cut between characters. */
PRINTF_LIKE(3, 0)
static void write_from(keel_error *error, size_t start, const char *format, va_list arguments) {
    size_t room = sizeof error->message - start;
    int wanted = vsnprintf(error->message + start, room, format, arguments);
    if (wanted >= 0 && (size_t)wanted < room) return;
    size_t end = wanted < 0 ? start : sizeof error->message - 2;
    while (end > start && ((unsigned char)error->message[end] & 0xC0) == 0x80) end--;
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
