/* Sizes as text, in the syntax and with the meaning that Python gives to integers. */
#include "ir/size_form.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "ir/label.h"

#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* ---- Printing ---- */

static void print_grouped(Text *out, Size size, bool group) {
    if (group) text_add(out, "(");
    size_print(out, size);
    if (group) text_add(out, ")");
}

static void print_division(Text *out, Size a, const char *sign, Size b) {
    const Atom *divisor = size_atom(b);
    print_grouped(out, a, size_polynomial(a).count > 1);
    text_add(out, sign);
    print_grouped(out, b, !size_is_const(b) && (!divisor || divisor->kind > ATOM_OPAQUE));
}

static void print_operands(Text *out, const Atom *atom) {
    const Atom *first = size_atom(atom->a);
    if (first && first->kind == atom->kind)
        print_operands(out, first);
    else
        size_print(out, atom->a);
    text_add(out, ", ");
    size_print(out, atom->b);
}

/* The quotes tell the label "n + 1" from the sum. */
static void print_label(Text *out, Name label) {
    const char *quote = label_is_identifier(label) ? "" : "\"";
    text_add(out, quote);
    text_add_bytes(out, label, name_size(label));
    text_add(out, quote);
}

static void print_atom(Text *out, const Atom *atom) {
    if (atom->name) {
        print_label(out, atom->name);
        return;
    }
    switch (atom->kind) {
    case ATOM_OPAQUE: text_add(out, "?"); return;
    case ATOM_QUOTIENT: print_division(out, atom->a, " // ", atom->b); return;
    default: break;
    }
    text_add(out, atom->kind == ATOM_MIN ? "min(" : "max(");
    print_operands(out, atom);
    if (atom->kind == ATOM_BROADCAST) {
        text_add(out, ") * min(");
        print_operands(out, atom);
        text_add(out, ", 1");
    }
    text_add(out, ")");
}

static void print_term(Text *out, const SizeTerm *term, bool first) {
    int degree = size_term_degree(term);
    int64_t magnitude = llabs(term->coefficient);
    bool negative = term->coefficient < 0;
    text_add(out, first ? (negative ? "-" : "") : (negative ? " - " : " + "));
    if (magnitude != 1 || !degree) text_format(out, "%" PRId64, magnitude);
    for (int i = 0; i < degree; i++) {
        bool follows = i > 0 || magnitude != 1;
        bool group = term->factors[i]->kind == ATOM_QUOTIENT && (follows || degree > 1 || (first && negative));
        if (follows) text_add(out, " * ");
        if (group) text_add(out, "(");
        print_atom(out, term->factors[i]);
        if (group) text_add(out, ")");
    }
}

/* The normal form spells a % b as a - b * (a // b). */
static bool print_as_remainder(Text *out, Size size, const Polynomial *polynomial) {
    for (int i = 0; i < polynomial->count; i++) {
        for (int j = 0; j < size_term_degree(&polynomial->terms[i]); j++) {
            const Atom *atom = polynomial->terms[i].factors[j];
            if (atom->kind != ATOM_QUOTIENT || size_mod(atom->a, atom->b) != size) continue;
            print_division(out, atom->a, " % ", atom->b);
            return true;
        }
    }
    return false;
}

void size_print(Text *out, Size size) {
    if (size_is_const(size)) {
        text_format(out, "%" PRId64, size);
        return;
    }
    Polynomial polynomial = size_polynomial(size);
    if (size == SIZE_UNKNOWN) text_add(out, "?");
    if (print_as_remainder(out, size, &polynomial)) return;
    int lead = 0; /* 5 - n reads better than -n + 5 */
    while (lead < polynomial.count && polynomial.terms[lead].coefficient < 0) lead++;
    if (lead == polynomial.count) lead = 0;
    if (polynomial.count) print_term(out, &polynomial.terms[lead], true);
    for (int i = 0; i < polynomial.count; i++)
        if (i != lead) print_term(out, &polynomial.terms[i], false);
}

Phrase size_text(Size size) {
    Text text = {0};
    size_print(&text, size);
    return phrase_take(&text);
}

/* ---- Parsing. A mistake gives SIZE_UNKNOWN, which then spreads. ---- */

enum { MAX_PARSE_DEPTH = 100, MAX_PARSE_BYTES = 16384 };

typedef struct {
    const char *at;
    int depth;
} SizeParser;

static bool accept(SizeParser *parser, const char *token) {
    parser->at += strspn(parser->at, " ");
    if (strncmp(parser->at, token, strlen(token)) != 0) return false;
    parser->at += strlen(token);
    return true;
}

static Size parse_sum(SizeParser *parser);

static Size parse_call(SizeParser *parser, AtomKind kind) {
    Size result = parse_sum(parser);
    while (accept(parser, ",")) result = size_combine(kind, result, parse_sum(parser));
    return accept(parser, ")") ? result : SIZE_UNKNOWN;
}

static Size parse_word(SizeParser *parser) {
    const char *start = parser->at;
    size_t length = strspn(start, WORD), digits = strspn(start, DIGITS);
    parser->at += length;
    if (!digits) return size_symbol(name_of_bytes(start, length));
    errno = 0;
    int64_t number = strtoll(start, NULL, 10);
    return digits == length && !errno ? number : SIZE_UNKNOWN;
}

static Size parse_factor(SizeParser *parser) {
    if (parser->depth == MAX_PARSE_DEPTH) return SIZE_UNKNOWN;
    Size result;
    parser->depth++;
    if (accept(parser, "-")) {
        result = size_sub(0, parse_factor(parser));
    } else if (accept(parser, "(")) {
        result = parse_sum(parser);
        if (!accept(parser, ")")) result = SIZE_UNKNOWN;
    } else if (accept(parser, "min(") || accept(parser, "Min(")) {
        result = parse_call(parser, ATOM_MIN);
    } else if (accept(parser, "max(") || accept(parser, "Max(")) {
        result = parse_call(parser, ATOM_MAX);
    } else {
        result = parse_word(parser);
    }
    parser->depth--;
    return result;
}

static Size parse_product(SizeParser *parser) {
    Size result = parse_factor(parser);
    while (result != SIZE_UNKNOWN) {
        if (accept(parser, "*"))
            result = size_mul(result, parse_factor(parser));
        else if (accept(parser, "//"))
            result = size_floor_div(result, parse_factor(parser));
        else if (accept(parser, "%"))
            result = size_mod(result, parse_factor(parser));
        else
            break;
    }
    return result;
}

static Size parse_sum(SizeParser *parser) {
    Size result = parse_product(parser);
    while (result != SIZE_UNKNOWN) {
        if (accept(parser, "+"))
            result = size_add(result, parse_product(parser));
        else if (accept(parser, "-"))
            result = size_sub(result, parse_product(parser));
        else
            break;
    }
    return result;
}

/* "batch-size" is a name, and "n-1" is a difference. */
static bool is_hyphenated_name(Name text) {
    const char *hyphen = strchr(text, '-');
    return strspn(text, WORD "-") == name_size(text) && hyphen && hyphen != text && !strspn(hyphen + 1, DIGITS);
}

static Size parse_anew(Name text) {
    if (strcmp(text, "?") == 0 || strcmp(text, "-1") == 0) return SIZE_UNKNOWN; /* two of these need not be equal */
    if (name_size(text) > MAX_PARSE_BYTES || is_hyphenated_name(text)) return size_symbol(text);
    SizeParser parser = {text, 0};
    Size size = parse_sum(&parser);
    bool whole = parser.at + strspn(parser.at, " ") == text + name_size(text);
    return whole && size != SIZE_UNKNOWN ? size : size_symbol(text);
}

Size size_parse(Name text) {
    static Map parsed;
    if (!name_size(text)) return SIZE_UNKNOWN;
    if (!map_has(&parsed, (uintptr_t)text)) map_put(&parsed, (uintptr_t)text, (uint64_t)parse_anew(text));
    return (Size)map_get(&parsed, (uintptr_t)text);
}
