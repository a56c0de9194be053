#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static void make_room(Text *text, size_t more) {
    if (text->size + more < text->capacity) return;
    text->capacity = 2 * (text->size + more) + 64;
    text->bytes = mem_resize(text->bytes, text->capacity, 1);
}

void text_add_bytes(Text *text, const void *bytes, size_t size) {
    make_room(text, size);
    if (size) memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
    text->bytes[text->size] = '\0';
}

void text_add(Text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_format_list(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    make_room(text, 32);
    int written = vsnprintf(text->bytes + text->size, text->capacity - text->size, format, arguments);
    size_t length = written > 0 ? (size_t)written : 0;
    if (text->size + length >= text->capacity) {
        make_room(text, length);
        vsnprintf(text->bytes + text->size, length + 1, format, again);
    }
    va_end(again);
    text->size += length;
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_format_list(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    if (!text->bytes) return "";
    text->bytes[text->size] = '\0'; /* a caller may have cut `size` back */
    return text->bytes;
}

void text_free(Text *text) {
    free(text->bytes);
    *text = (Text){0};
}

Phrase phrase_take(Text *text) {
    Phrase result;
    size_t room = sizeof result.text - sizeof "...", kept = MIN(text->size, room);
    bool cut = kept < text->size;
    while (cut && kept && (text->bytes[kept] & 0xc0) == 0x80) kept--; /* not inside a character */
    memcpy(result.text, text_string(text), kept);
    memcpy(result.text + kept, cut ? "..." : "\0\0\0", sizeof "...");
    text_free(text);
    return result;
}

Phrase phrase(const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    return phrase_take(&text);
}

size_t text_distance(const char *a, const char *b) {
    size_t length = strlen(b), *row = NEW_ARRAY(size_t, length + 1);
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[length];
    free(row);
    return distance;
}
