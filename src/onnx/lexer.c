#include "onnx/lexer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_NUMBER = 400, LONGEST_QUOTE = 24 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool continues_character(char c) {
    return (c & 0xc0) == 0x80;
}

Lexer lexer_start(const char *text, size_t size, Error *error) {
    const char *start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
    return (Lexer){start, start, text + size, error, false};
}

void lex_fail(Lexer *lexer, const char *format, ...) {
    if (lexer->failed) return;
    size_t line = 1, column = 1;
    for (const char *c = lexer->start; c < lexer->at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + !continues_character(*c);
    }
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fail(lexer->error, "line %zu, column %zu: %s", line, column, message);
    lexer->failed = true;
    lexer->at = lexer->end;
}

void lex_expected(Lexer *lexer, const char *what) {
    if (lex_at_end(lexer)) {
        lex_fail(lexer, "expected %s, but the text ends", what);
        return;
    }
    const char *at = lexer->at;
    if (!*at) {
        lex_fail(lexer, "expected %s, found a zero byte, as in a binary file", what);
        return;
    }
    bool ascii = (uint8_t)*at < 0x80;
    int size = 1;
    while (at + size < lexer->end && size < LONGEST_QUOTE && (ascii ? at[size] > ' ' : continues_character(at[size])))
        size++;
    lex_fail(lexer, "expected %s, found `%.*s`%s", what, size, at,
             ascii ? "" : ", which is not ASCII and may stand only between double quotes");
}

char lex_peek(Lexer *lexer) {
    if (lexer->failed) lexer->at = lexer->end; /* also where the parser has stepped back since */
    for (bool comment = false; lexer->at < lexer->end; lexer->at++) {
        char c = *lexer->at;
        comment = comment ? c != '\n' && c != '\r' : c == '#';
        if (!comment && !is_blank(c)) return c;
    }
    return 0;
}

bool lex_at_end(Lexer *lexer) {
    lex_peek(lexer);
    return lexer->at == lexer->end;
}

bool lex_accept(Lexer *lexer, char symbol) {
    if (lex_peek(lexer) != symbol) return false;
    lexer->at++;
    return true;
}

void lex_expect(Lexer *lexer, char symbol) {
    if (!lex_accept(lexer, symbol)) lex_expected(lexer, phrase("`%c`", symbol).text);
}

/* ---- Names ---- */

static size_t word_size(const char *at, const char *end) {
    const char *c = at;
    while (c < end && (is_letter(*c) || (c > at && is_digit(*c)))) c++;
    return (size_t)(c - at);
}

bool is_identifier(const char *text, size_t size) {
    return size && word_size(text, text + size) == size;
}

Name lex_peek_word(Lexer *lexer) {
    lex_peek(lexer);
    size_t size = word_size(lexer->at, lexer->end);
    return size ? name_of_bytes(lexer->at, size) : NULL;
}

Name lex_word(Lexer *lexer) {
    Name word = lex_peek_word(lexer);
    lexer->at += name_size(word);
    return word;
}

/* A backslash makes the next character stand for itself; there is no \n. A bare CRLF is a line feed. */
Name lex_string(Lexer *lexer) {
    if (lex_peek(lexer) != '"') {
        lex_expected(lexer, "a string in double quotes");
        return NAME("");
    }
    Text text = {0};
    const char *c = lexer->at + 1;
    for (; c < lexer->end && *c != '"'; c++) {
        c += c + 1 < lexer->end && (*c == '\\' || (*c == '\r' && c[1] == '\n'));
        text_add_bytes(&text, c, 1);
    }
    Name string = name_of_bytes(text_string(&text), text.size);
    text_free(&text);
    if (c < lexer->end)
        lexer->at = c + 1;
    else
        lex_fail(lexer, "this string is never closed");
    return string;
}

Name lex_optional_name(Lexer *lexer) {
    return lex_peek(lexer) == '"' ? lex_string(lexer) : lex_word(lexer);
}

Name lex_name(Lexer *lexer, const char *what) {
    Name name = lex_optional_name(lexer);
    if (!name) lex_expected(lexer, what);
    return name ? name : NAME("");
}

/* ---- Numbers ---- */

static const char *past_digits(const char *c, const char *end) {
    while (c < end && is_digit(*c)) c++;
    return c;
}

static bool is_special_real(const char *word, size_t size) {
    return (size == 3 && strncasecmp(word, "nan", size) == 0) ||
           ((size == 3 || size == 8) && strncasecmp(word, "infinity", size) == 0);
}

static NumberKind measure_number(Lexer *lexer, size_t *size) {
    const char *end = lexer->end;
    bool negative = lex_peek(lexer) == '-';
    const char *digits = lexer->at + negative, *whole = past_digits(digits, end), *c = whole;
    if (c == digits) {
        *size = negative + word_size(digits, end);
        return is_special_real(digits, *size - negative) ? NUMBER_REAL : NUMBER_NONE;
    }
    if (c < end && *c == '.') c = past_digits(c + 1, end);
    if (c < end && (*c == 'e' || *c == 'E'))
        c = past_digits(c + 1 + (c + 1 < end && (c[1] == '+' || c[1] == '-')), end);
    *size = (size_t)(c - lexer->at);
    return c == whole ? NUMBER_INTEGER : NUMBER_REAL;
}

NumberKind lex_peek_number(Lexer *lexer) {
    size_t size;
    return measure_number(lexer, &size);
}

/* Copies the number out, since the text need not end in NUL, and leaves the lexer in front of it. */
static size_t copy_number(Lexer *lexer, bool integer, char digits[static LONGEST_NUMBER]) {
    size_t size;
    NumberKind kind = measure_number(lexer, &size);
    if (kind == NUMBER_NONE || (integer && kind != NUMBER_INTEGER) || size >= LONGEST_NUMBER) {
        lex_expected(lexer, integer ? "an integer" : "a number");
        size = 0;
    }
    *(char *)mempcpy(digits, lexer->at, size) = 0;
    return size;
}

static void pass_integer(Lexer *lexer, const char *digits, bool in_range) {
    if (in_range)
        lexer->at += strlen(digits);
    else
        lex_fail(lexer, "%s is out of range", digits);
}

int64_t lex_int(Lexer *lexer) {
    char digits[LONGEST_NUMBER];
    copy_number(lexer, true, digits);
    errno = 0;
    int64_t integer = strtoll(digits, NULL, 10);
    pass_integer(lexer, digits, !errno);
    return integer;
}

uint64_t lex_uint(Lexer *lexer) {
    char digits[LONGEST_NUMBER];
    copy_number(lexer, true, digits);
    errno = 0;
    uint64_t integer = strtoull(digits, NULL, 10);
    pass_integer(lexer, digits, !errno && digits[0] != '-');
    return integer;
}

float lex_float(Lexer *lexer) {
    char digits[LONGEST_NUMBER];
    size_t size = copy_number(lexer, false, digits);
    lexer->at += size;
    return strtof_l(digits, NULL, point_locale());
}

double lex_double(Lexer *lexer) {
    char digits[LONGEST_NUMBER];
    size_t size = copy_number(lexer, false, digits);
    lexer->at += size;
    return strtod_l(digits, NULL, point_locale());
}

locale_t point_locale(void) {
    static locale_t locale;
    return locale ? locale : (locale = newlocale(LC_ALL_MASK, "C", NULL));
}
