/* Joining, splitting, matching and cleaning strings, which ONNX holds to be UTF-8. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>
#include <utf8proc.h>

#include "ops/wide.h"

static const Name *in_strings(const OpCall *call, size_t port) {
    return op_in(call, port)->data;
}

static Name name_take(Text *text) {
    Name name = name_of_bytes(text_string(text), text->size);
    text_free(text);
    return name;
}

/* The character at `text` and its size. A byte that is no UTF-8 is the character -1. */
static size_t next_character(const char *text, const char *end, utf8proc_int32_t *character) {
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, character);
    if (size < 1) *character = -1;
    return (size_t)MAX(size, 1);
}

/* ---- StringConcat ---- */

static bool run_concat(OpCall *call) {
    Tensor *z = op_out(call, 0);
    const Tensor *sides[] = {op_stretched(call, op_in(call, 0), z->rank, z->dims),
                             op_stretched(call, op_in(call, 1), z->rank, z->dims)};
    for (size_t i = 0; sides[0] && sides[1] && i < z->count && keep_going(call->error); i++) {
        Text joined = {0};
        for (int side = 0; side < 2; side++) {
            Name part = ((const Name *)sides[side]->data)[i];
            text_add_bytes(&joined, name_or_empty(part), name_size(part));
        }
        ((Name *)z->data)[i] = name_take(&joined);
    }
    return sides[0] && sides[1] && keep_going(call->error);
}

/* ---- StringSplit ---- */

static bool is_space(utf8proc_int32_t character) {
    if (character < 0) return false;
    int direction = utf8proc_get_property(character)->bidi_class;
    return utf8proc_category(character) == UTF8PROC_CATEGORY_ZS || direction == UTF8PROC_BIDI_CLASS_WS ||
           direction == UTF8PROC_BIDI_CLASS_B || direction == UTF8PROC_BIDI_CLASS_S;
}

/* The end of the run of characters that are, or are not, white space. */
static const char *skip_run(const char *text, const char *end, bool spaces) {
    utf8proc_int32_t character;
    for (size_t size; text < end && (size = next_character(text, end, &character), is_space(character) == spaces);)
        text += size;
    return text;
}

static const char *end_of_last_word(const char *text, const char *end) {
    const char *last = text;
    while ((text = skip_run(text, end, true)) < end) last = text = skip_run(text, end, false);
    return last;
}

/* Counts the pieces, and stores them unless `pieces` is NULL. */
static int64_t split(const OpCall *call, Name whole, Name *pieces) {
    const Attr *written = op_attr(call, "delimiter");
    Name delimiter = written ? written->strings[0] : NULL;
    size_t gap = name_size(delimiter);
    const char *text = name_or_empty(whole), *end = text + name_size(whole);
    if (!gap) end = end_of_last_word(text, end);
    for (int64_t count = 0, most = op_int(call, "maxsplit", -1);; count++) {
        if (!gap && (text = skip_run(text, end, true)) == end) return count;
        const char *stop = count == most ? end
                           : gap         ? memmem(text, (size_t)(end - text), delimiter, gap)
                                         : skip_run(text, end, false);
        if (!stop) stop = end;
        if (pieces) pieces[count] = name_of_bytes(text, (size_t)(stop - text));
        if (stop == end) return count + 1;
        text = stop + gap;
    }
}

static bool shape_split(OpCall *call) {
    Type y = *call->in[0].type;
    if (y.rank == RANK_UNKNOWN) return true;
    if (y.rank < MAX_RANK) y.dims[y.rank] = call->evaluating ? 0 : SIZE_UNKNOWN;
    for (size_t i = 0; y.rank < MAX_RANK && call->evaluating && i < op_in(call, 0)->count; i++) {
        int64_t count = split(call, in_strings(call, 0)[i], NULL);
        y.dims[y.rank] = MAX(y.dims[y.rank], count);
    }
    return op_set_shape(call, 0, y.rank + 1, y.dims) && op_copy_shape(call, 1, 0);
}

static bool run_split(OpCall *call) {
    const Tensor *y = op_out(call, 0);
    for (size_t i = 0; i < op_in(call, 0)->count && keep_going(call->error); i++)
        out_ints(call, 1)[i] = split(call, in_strings(call, 0)[i], (Name *)y->data + i * (size_t)y->dims[y->rank - 1]);
    return keep_going(call->error);
}

/* ---- RegexFullMatch ---- */

static Phrase regex_fault(int code) {
    Phrase fault;
    pcre2_get_error_message(code, (PCRE2_UCHAR *)fault.text, sizeof fault.text);
    return fault;
}

static pcre2_code *compile_pattern(OpCall *call) {
    const Attr *written = op_attr(call, "pattern");
    Name pattern = written ? written->strings[0] : NULL;
    int fault;
    PCRE2_SIZE at;
    uint32_t options = PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_NO_AUTO_POSSESS;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)name_or_empty(pattern), name_size(pattern), options, &fault, &at, NULL);
    if (!code) op_fail(call, "attribute pattern is no regular expression: %s at byte %zu", regex_fault(fault).text, at);
    return code;
}

static bool shape_match(OpCall *call) {
    pcre2_code *code = compile_pattern(call);
    bool valid = code;
    pcre2_code_free(code);
    return valid && op_shape_like_input(call);
}

/* Like RE2, which the specification names, this matcher does not backtrack, so no pattern takes exponential time. */
static bool run_match(OpCall *call) {
    enum { WORKSPACE = 1 << 16 };
    int *workspace = op_scratch(call, WORKSPACE, sizeof *workspace);
    pcre2_code *code = compile_pattern(call);
    pcre2_match_data *found = pcre2_match_data_create(1, NULL);
    bool ok = workspace && code;
    for (size_t i = 0; ok && i < op_in(call, 0)->count; i++) {
        Name text = in_strings(call, 0)[i];
        int result = pcre2_dfa_match(code, (PCRE2_SPTR)name_or_empty(text), name_size(text), 0, 0, found, NULL,
                                     workspace, WORKSPACE);
        tensor_set_int(op_out(call, 0), i, result >= 0);
        ok = result >= PCRE2_ERROR_NOMATCH
                 ? keep_going(call->error)
                 : op_fail_input(call, 0, "cannot be matched at element %zu: %s", i, regex_fault(result).text);
    }
    pcre2_match_data_free(found);
    pcre2_code_free(code);
    return ok;
}

/* ---- StringNormalizer ---- */

typedef enum { CASE_KEPT, CASE_LOWER, CASE_UPPER } LetterCase;

static Name in_case(Name name, LetterCase wanted) {
    if (wanted == CASE_KEPT) return name ? name : NAME("");
    Text changed = {0};
    for (const char *text = name_or_empty(name), *end = text + name_size(name); text < end;) {
        utf8proc_int32_t character;
        utf8proc_uint8_t bytes[4] = {(utf8proc_uint8_t)*text};
        text += next_character(text, end, &character);
        utf8proc_ssize_t size = 1;
        if (character >= 0)
            size = utf8proc_encode_char(
                wanted == CASE_LOWER ? utf8proc_tolower(character) : utf8proc_toupper(character), bytes);
        text_add_bytes(&changed, bytes, (size_t)size);
    }
    return name_take(&changed);
}

static bool shape_normalizer(OpCall *call) {
    const Attr *stop_words = op_attr(call, "stopwords");
    int rank = op_rank(call, 0);
    if (!op_choice(call, "case_change_action", call->params) || !op_expect_rank(call, 0, 1, 2) ||
        (rank == 2 && !op_expect_dim(call, 0, 0, 1)))
        return false;
    Size dims[] = {1, stop_words && stop_words->count ? SIZE_UNKNOWN : size_max(op_dim(call, 0, -1), 1)};
    return op_set_shape(call, 0, rank, dims + (rank == 1));
}

/* With no word left, the result is one empty string. */
static bool run_normalizer(OpCall *call) {
    const Attr *stop_words = op_attr(call, "stopwords");
    const Tensor *x = op_in(call, 0);
    LetterCase compared = op_int(call, "is_case_sensitive", 0) ? CASE_KEPT : CASE_LOWER;
    Name *kept = op_scratch(call, x->count, sizeof *kept);
    Map stops = {0};
    int64_t count = 0;
    for (size_t i = 0; stop_words && i < stop_words->count; i++)
        map_add(&stops, (uintptr_t)in_case(stop_words->strings[i], compared));
    for (size_t i = 0; kept && i < x->count; i++)
        if (!stops.count || !map_has(&stops, (uintptr_t)in_case(in_strings(call, 0)[i], compared)))
            kept[count++] = in_case(in_strings(call, 0)[i], *(int *)call->params);
    map_free(&stops);
    int64_t dims[] = {1, MAX(count, 1)};
    Tensor *y = kept ? op_new_output(call, 0, x->rank, dims + (x->rank == 1)) : NULL;
    if (y) memcpy(y->data, (void *)kept, (size_t)count * sizeof *kept);
    return y;
}

static const OpDef ops[] = {
    {"StringConcat", "X followed by Y, broadcast together.",
     "versions 20; in X:T, Y:T; out Z:T; T = string;"
     "is elementwise;",
     CLASS_ELEMENTWISE, 0, op_shape_broadcast, run_concat},
    {"StringSplit", "The pieces of each string between delimiters or white space, and their number.",
     "versions 20; in X:string; out Y:string, Z:int64; attr delimiter?:string, maxsplit?:int;", CLASS_TEXT, 0,
     shape_split, run_split},
    {"RegexFullMatch", "True where the whole string matches a regular expression.",
     "versions 20; in X:string; out Y:bool; attr pattern?:string;"
     "is elementwise;",
     CLASS_ELEMENTWISE, 0, shape_match, run_match},
    {"StringNormalizer", "Drops stop words, and changes the case of the rest.",
     "versions 10; in X:string; out Y:string; attr case_change_action:string(NONE LOWER UPPER)=\"NONE\", "
     "is_case_sensitive:int=0, "
     "locale?:string, stopwords?:strings;",
     CLASS_TEXT, OP_MAKES_OUTPUTS, shape_normalizer, run_normalizer, sizeof(int)},
};
OP_FAMILY(strings, "", ops);
