/* ONNX's text syntax is parsed into the binary form, so that both come into the IR by one way. */
#pragma once

#include "ir/type.h"
#include "onnx/lexer.h"
#include "onnx/packer.h"

/* A packed ModelProto. */
Source *parse_model(const char *text, size_t size, Error *error);
bool path_is_text(const char *path);
/* By its path, or else by how it starts. */
bool source_is_text(const Source *source);
/* Whether a type may start with this word, which a name must then not be mistaken for. */
bool starts_type(Name word);

/* ---- Between the parser's own files ---- */

typedef struct {
    Lexer lexer;
    Packer packer;
    int depth;
} Parser;

/* Makes room in an array of `count` items that only this function has grown. */
void *parser_grow(Parser *parser, void *items, size_t count, size_t size);
#define APPEND(parser, message, field, item)                                                                           \
    do {                                                                                                               \
        __typeof__(*(message)->field) item_ = (item);                                                                  \
        (message)->field = parser_grow(parser, (message)->field, (message)->n_##field, sizeof(__typeof__(item_)));     \
        (message)->field[(message)->n_##field++] = item_;                                                              \
    } while (0)
#define BUILD(parser, message) START(&(parser)->packer.messages, message, NULL)

/* False, after failing, past the limit on nesting. Otherwise the caller lowers `depth` again. */
bool parser_descend(Parser *parser);
bool next_is_type(Parser *parser);
TypeProto *parse_type(Parser *parser);
/* The elements in braces, or the place of external data in brackets. Gives a packed TensorProto. */
Bytes parse_tensor(Parser *parser, const TypeProto *type, Name name);
/* ["key": "value", ...] */
EntryProto **parse_entries(Parser *parser, size_t *count);
