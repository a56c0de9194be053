/* The words of ONNX's text syntax. After the first error the lexer stands at the end of the text and every function
 * gives an empty result, so a parser needs to look at `failed` only where it loops. */
#pragma once

#include <locale.h>

#include "onnx/wire.h"

typedef struct {
    const char *start, *at, *end;
    Error *error;
    bool failed;
} Lexer;

Lexer lexer_start(const char *text, size_t size, Error *error);
/* Each says where, by line and column. The second also says what was found instead. */
void lex_fail(Lexer *lexer, const char *format, ...) PRINTF_LIKE(2);
void lex_expected(Lexer *lexer, const char *what);

/* The next character past blanks and comments, or 0 at the end. */
char lex_peek(Lexer *lexer);
bool lex_at_end(Lexer *lexer);
bool lex_accept(Lexer *lexer, char symbol);
void lex_expect(Lexer *lexer, char symbol);

bool is_identifier(const char *text, size_t size);
/* The identifier that comes next, or NULL. */
Name lex_peek_word(Lexer *lexer);
Name lex_word(Lexer *lexer);
Name lex_string(Lexer *lexer);
/* An identifier or a string; NULL if neither comes next. */
Name lex_optional_name(Lexer *lexer);
Name lex_name(Lexer *lexer, const char *what);

typedef enum { NUMBER_NONE, NUMBER_INTEGER, NUMBER_REAL } NumberKind;

NumberKind lex_peek_number(Lexer *lexer);
int64_t lex_int(Lexer *lexer);
uint64_t lex_uint(Lexer *lexer);
float lex_float(Lexer *lexer);
double lex_double(Lexer *lexer);
/* Numbers are read and printed in this locale, whatever the user's is. */
locale_t point_locale(void);
