/* Einsum, as a chain of batched matrix products. */
#include <ctype.h>
#include <string.h>

#include "ops/linear.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

/* A label is a letter, in the order of ASCII, or after those an axis of the ellipsis, counted from its end. */
enum { LETTERS = 52, LABELS = LETTERS + MAX_RANK };
typedef unsigned __int128 LabelSet;
#define LABEL(label) ((LabelSet)1 << (label))

typedef struct {
    int rank;
    uint8_t labels[MAX_RANK];
} Term;

typedef struct {
    Size sizes[LABELS];
    int uses[LABELS];
    int ellipsis; /* the most axes that it stands for; RANK_UNKNOWN if that depends on an input without a rank */
    Term output;
} Einsum;

/* The text of an input's term, or of the output's. */
typedef struct {
    const char *start, *end;
    int letters;
    bool has_ellipsis;
} TermText;

static bool fail_equation(OpCall *call, const char *fault) {
    return op_fail(call, "the equation \"%.100s\" %s", op_string(call, "equation", ""), fault);
}

static bool scan_term(OpCall *call, const char *at, TermText *text) {
    *text = (TermText){at};
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        if (!strncmp(at, "...", 3) && !text->has_ellipsis)
            text->has_ellipsis = true, at += 2;
        else if (isascii(*at) && isalpha(*at))
            text->letters++;
        else if (*at != ' ')
            return fail_equation(call, "has a term with more than letters and one ellipsis");
    }
    text->end = at;
    return true;
}

static bool term_of(OpCall *call, const TermText *text, int ellipsis, Term *term) {
    term->rank = 0;
    if (text->letters + (text->has_ellipsis ? ellipsis : 0) > MAX_RANK)
        return fail_as(call->error, ERROR_LIMIT, "the equation needs more than %d axes", MAX_RANK);
    for (const char *at = text->start; at < text->end; at++) {
        if (isalpha(*at)) term->labels[term->rank++] = (uint8_t)(*at >= 'a' ? *at - 'a' + 26 : *at - 'A');
        if (*at != '.') continue;
        for (int axis = ellipsis - 1; axis >= 0; axis--) term->labels[term->rank++] = (uint8_t)(LETTERS + axis);
        at += 2;
    }
    return true;
}

/* Reads the term of an input, and moves `*at` past it and its comma. */
static bool next_input(OpCall *call, const char **at, size_t port, TermText *text, Term *term) {
    if (!scan_term(call, *at, text)) return false;
    if ((*text->end == ',') != (port + 1 < call->input_count))
        return fail_equation(call, "does not have one term for each input");
    *at = text->end + (*text->end == ',');
    return op_expect_rank(call, port, text->letters, text->has_ellipsis ? MAX_RANK : text->letters) &&
           term_of(call, text, MAX(op_rank(call, port) - text->letters, 0), term);
}

/* A size of 1 stretches to any other, as in NumPy, but not along a diagonal. */
static bool take_sizes(OpCall *call, size_t port, const Term *term) {
    Einsum *einsum = call->params;
    for (int axis = 0; axis < term->rank; axis++) {
        int label = term->labels[axis];
        for (int earlier = 0; earlier < axis; earlier++)
            if (term->labels[earlier] == label && !op_expect_dim(call, port, axis, op_dim(call, port, earlier)))
                return false;
        Type known = type_tensor(DT_FLOAT, 1, &einsum->sizes[label]),
             own = type_tensor(DT_FLOAT, SIZES(op_dim(call, port, axis)));
        if (!einsum->uses[label]++)
            known = own;
        else if (!op_broadcast(call, &known, &own))
            return op_fail_input(call, port, "has size %s on axis %d, where the equation needs %s",
                                 size_text(own.dims[0]).text, axis, size_text(einsum->sizes[label]).text);
        einsum->sizes[label] = known.dims[0];
    }
    return true;
}

/* Without an arrow, the output has the ellipsis and then each letter that is used once. */
static bool take_output(OpCall *call, const char *at) {
    Einsum *einsum = call->params;
    char implied[LETTERS + 4] = "...";
    for (int label = 0, count = 3; label < LETTERS; label++)
        if (einsum->uses[label] == 1) implied[count++] = (char)(label < 26 ? 'A' + label : 'a' + label - 26);
    TermText text;
    if (!scan_term(call, *at ? at + 2 : implied, &text)) return false;
    if (*text.end) return fail_equation(call, "has more than one output");
    if (text.has_ellipsis && einsum->ellipsis == RANK_UNKNOWN) return true;
    if (!term_of(call, &text, einsum->ellipsis, &einsum->output)) return false;
    Size dims[MAX_RANK];
    LabelSet seen = 0;
    for (int axis = 0; axis < einsum->output.rank; axis++) {
        int label = einsum->output.labels[axis];
        if (!einsum->uses[label] || seen & LABEL(label))
            return fail_equation(call, "has a letter in its output twice, or in no input");
        seen |= LABEL(label);
        dims[axis] = einsum->sizes[label];
    }
    return op_set_shape(call, 0, einsum->output.rank, dims);
}

static bool shape_einsum(OpCall *call) {
    Einsum *einsum = call->params;
    *einsum = (Einsum){0};
    const char *at = op_string(call, "equation", "");
    for (size_t port = 0; port < call->input_count; port++) {
        TermText text;
        Term term = {0};
        if (!next_input(call, &at, port, &text, &term) || !take_sizes(call, port, &term)) return false;
        if (!text.has_ellipsis || einsum->ellipsis == RANK_UNKNOWN) continue;
        einsum->ellipsis =
            op_rank(call, port) == RANK_UNKNOWN ? RANK_UNKNOWN : MAX(einsum->ellipsis, term.rank - text.letters);
    }
    return take_output(call, at);
}

/* ---- The kernel ---- */

/* A tensor's elements by label. A label that is written twice steps along the diagonal. */
typedef struct {
    const Tensor *tensor;
    LabelSet labels;
    int64_t strides[LABELS];
} Operand;

static Operand operand_of(const Tensor *tensor, const Term *term, const int64_t *dims) {
    Operand operand = {tensor};
    Strides strides = strides_broadcast(term->rank, dims, term->rank);
    for (int axis = 0; axis < term->rank; axis++) {
        operand.labels |= LABEL(term->labels[axis]);
        operand.strides[term->labels[axis]] += strides.of[axis];
    }
    return operand;
}

/* The labels of three sets in turn, with their sizes, and the number of elements along each set. */
typedef struct {
    Term term;
    int64_t dims[MAX_RANK], merged[3];
} Layout;

static bool layout_of(OpCall *call, const LabelSet *sets, Layout *layout) {
    const Einsum *einsum = call->params;
    *layout = (Layout){0};
    for (int set = 0; set < 3; set++) {
        int first = layout->term.rank;
        for (int label = 0; label < LABELS; label++) {
            if (!(sets[set] & LABEL(label))) continue;
            if (layout->term.rank == MAX_RANK)
                return fail_as(call->error, ERROR_LIMIT, "the equation needs more than %d axes at once", MAX_RANK);
            layout->dims[layout->term.rank] = einsum->sizes[label];
            layout->term.labels[layout->term.rank++] = (uint8_t)label;
        }
        size_t count;
        if (!dims_count(layout->term.rank - first, layout->dims + first, &count, call->error)) return false;
        layout->merged[set] = (int64_t)count;
    }
    return true;
}

static const Tensor *arranged(OpCall *call, const Operand *operand, const Term *term, const int64_t *dims) {
    Strides strides = {0};
    for (int axis = 0; axis < term->rank; axis++) strides.of[axis] = operand->strides[term->labels[axis]];
    return op_gathered(call, operand->tensor, strides, term->rank, dims);
}

static const Tensor *as_matrices(OpCall *call, const Operand *operand, const LabelSet *sets) {
    Layout layout;
    if (!layout_of(call, sets, &layout)) return NULL;
    return op_reshaped(call, arranged(call, operand, &layout.term, layout.dims), 3, layout.merged);
}

/* Makes `a` the product of both, summed over every label that is not `kept`. */
static bool contract(OpCall *call, Operand *a, const Operand *b, LabelSet kept) {
    LabelSet batch = a->labels & b->labels & kept, summed = (a->labels | b->labels) & ~kept;
    LabelSet rows = a->labels & kept & ~batch, columns = b->labels & kept & ~batch;
    const Tensor *left = as_matrices(call, a, (LabelSet[]){batch, rows, summed});
    const Tensor *right = as_matrices(call, b, (LabelSet[]){batch, summed, columns});
    Layout layout;
    if (!left || !right || !layout_of(call, (LabelSet[]){batch, rows, columns}, &layout)) return false;
    Tensor *product = op_temporary(call, left->dtype, 3, layout.merged);
    *a = operand_of(product, &layout.term, layout.dims);
    return product && matmul_tensors(left, right, product, call->error);
}

static bool run_einsum(OpCall *call) {
    const Einsum *einsum = call->params;
    Tensor *y = op_out(call, 0);
    Operand one = {op_keep(call, tensor_of_ints(y->dtype, 0, (int64_t[]){1}, 1, call->error))}, total = one;
    if (!one.tensor) return false;
    int uses_left[LABELS];
    memcpy(uses_left, einsum->uses, sizeof uses_left);
    const char *at = op_string(call, "equation", "");
    for (size_t port = 0; port < call->input_count; port++) {
        TermText text;
        Term term = {0};
        if (!next_input(call, &at, port, &text, &term)) return false;
        Operand next = operand_of(op_in(call, port), &term, op_in(call, port)->dims);
        LabelSet kept = operand_of(y, &einsum->output, y->dims).labels;
        for (int axis = 0; axis < term.rank; axis++) uses_left[term.labels[axis]]--;
        for (int label = 0; label < LABELS; label++) kept |= uses_left[label] ? LABEL(label) : 0;
        /* What only this input has is summed first, so that it is never spread over the others. */
        if (next.labels & ~(kept | total.labels) && !contract(call, &next, &one, kept | total.labels)) return false;
        if (!port)
            total = next;
        else if (!contract(call, &total, &next, kept))
            return false;
    }
    const Tensor *result = arranged(call, &total, &einsum->output, y->dims);
    if (result) memcpy(y->data, result->data, tensor_bytes(y));
    return result;
}

static double einsum_arithmetic(const OpCall *call) {
    const Einsum *einsum = call->params;
    double total = call->input_count > 1 ? 2 : 1;
    for (int label = 0; label < LABELS; label++) total *= einsum->uses[label] ? (double)einsum->sizes[label] : 1;
    return total;
}

/* ---- Ranges ---- */

static void range_einsum(RangeCall *rule) {
    const Einsum *einsum = rule->call->params;
    DType dtype = range_dtype_in(rule, 0);
    Range term = range_point(1), count = range_point(1);
    for (size_t port = 0; port < rule->call->input_count; port++) {
        if (op_rank(rule->call, port) == RANK_UNKNOWN) return;
        term = range_multiply(term, range_in(rule, port));
    }
    LabelSet kept = 0;
    for (int axis = 0; axis < einsum->output.rank; axis++) kept |= LABEL(einsum->output.labels[axis]);
    for (int label = 0; label < LABELS; label++)
        if (einsum->uses[label] && !(kept & LABEL(label)))
            count = range_multiply(count, range_of_count(rule, einsum->sizes[label]));
    if (!dtype_is_float(dtype)) {
        range_out(rule, 0, range_sum(term, count, dtype));
        return;
    }
    /* The factors may be taken in any order, and each partial result stored. */
    double largest = count.high;
    for (size_t port = 0; port < rule->call->input_count; port++)
        largest *= fmax(range_magnitude(range_in(rule, port)), 1);
    if (!range_is_finite(term) || 4 * largest > dtype_traits(dtype)->highest) return;
    double share = (double)rule->call->input_count * range_slack(dtype);
    Range sum = range_sum(range_union(term, range_point(0)), count, dtype);
    range_out(rule, 0, range_loosened(sum, share, term.low >= 0 ? 0 : range_magnitude(sum)));
}

static const OpDef ops[] = {
    {"Einsum", "Sums of products, as an equation over labelled axes describes them.",
     "versions 12 28; in Inputs+:T; out Output:T; attr equation:string; T = floats, integers, bfloat16@28;",
     CLASS_LINEAR, OP_WIDE, shape_einsum, run_einsum, sizeof(Einsum), .arithmetic = einsum_arithmetic,
     .range = range_einsum},
};
OP_FAMILY(einsum, "", ops);
