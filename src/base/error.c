#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void copy_on_one_line(char *to, size_t room, const char *text) {
    size_t size = 0;
    for (; *text && size + 2 < room; text++) {
        if (*text == '\n') to[size++] = '\\';
        to[size++] = (char)(*text == '\n' ? 'n' : *text);
    }
    to[size] = '\0';
}

/* Formats apart from the error, since an argument may be its old message. */
static void compose(Error *error, ErrorKind kind, const char *format, va_list arguments, const char *tail) {
    char message[sizeof error->message];
    int length = vsnprintf(message, sizeof message, format, arguments);
    if (tail && length >= 0 && (size_t)length < sizeof message)
        snprintf(message + length, sizeof message - (size_t)length, ": %.*s", (int)sizeof message - 3, tail);
    copy_on_one_line(error->message, sizeof error->message, message);
    error->kind = kind;
}

#define COMPOSE(kind, tail)                                                                                            \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    if (error) compose(error, kind, format, arguments, tail);                                                          \
    va_end(arguments)

bool fail(Error *error, const char *format, ...) {
    COMPOSE(ERROR_INVALID, NULL);
    return false;
}

bool fail_as(Error *error, ErrorKind kind, const char *format, ...) {
    COMPOSE(kind, NULL);
    return false;
}

bool fail_system(Error *error, const char *format, ...) {
    COMPOSE(ERROR_SYSTEM, strerror(errno));
    return false;
}

bool fail_at(Error *error, const char *format, ...) {
    if (error && error->kind == ERROR_INTERRUPTED) return false;
    COMPOSE(error->kind, error->message);
    return false;
}
