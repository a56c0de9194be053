/* Errors are returned, never thrown: a function that can fail takes an Error and returns false or NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

typedef enum {
    ERROR_NONE,
    ERROR_INVALID,     /* the model, the data or the request is at fault */
    ERROR_UNSUPPORTED, /* it may be valid, but govsh does not know what it means */
    ERROR_LIMIT,       /* it needs more memory, depth or time than allowed */
    ERROR_INTERRUPTED,
    ERROR_SYSTEM,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[1024];
} Error;

/* These all return false, for `return fail(...)`. A NULL error discards the message. */
bool fail(Error *error, const char *format, ...) PRINTF_LIKE(2);
bool fail_as(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
/* Appends the text of errno. */
bool fail_system(Error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "PLACE: " in front of the message that a callee left. */
bool fail_at(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* A line break in a message is of a model's text, and must not start a line that could pass for govsh's own. This
 * spells it \n, as all of the above do. */
void copy_on_one_line(char *to, size_t room, const char *text);
