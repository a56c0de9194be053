/* A string that grows. Starts as {0}. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/error.h"

typedef struct {
    char *bytes;
    size_t size, capacity;
} Text;

void text_add(Text *text, const char *string);
void text_add_bytes(Text *text, const void *bytes, size_t size);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_format_list(Text *text, const char *format, va_list arguments);
/* Never NULL, and ends in NUL. */
const char *text_string(const Text *text);
void text_free(Text *text);

/* Short text returned by value, to go straight into a message: fail(error, "%s", shape_text(&shape).text). */
typedef struct {
    char text[200];
} Phrase;

Phrase phrase(const char *format, ...) PRINTF_LIKE(1);
/* Frees `text`. What does not fit ends in "...". */
Phrase phrase_take(Text *text);

/* Edits needed to turn one word into the other, ignoring case; for suggesting the nearest name. */
size_t text_distance(const char *a, const char *b);
