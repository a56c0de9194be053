/* Concat and Split, each the reverse of the other. */
#include "ops/layout/layout.h"

static bool concat_shape(OpCall *call) {
    int rank = RANK_UNKNOWN, *axis = call->params;
    for (size_t port = 0; port < call->input_count && rank == RANK_UNKNOWN; port++) rank = op_rank(call, port);
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), rank, axis)) return false;
    Size dims[MAX_RANK];
    for (int i = 0; i < rank; i++) dims[i] = i == *axis ? 0 : SIZE_UNKNOWN;
    for (size_t port = 0; port < call->input_count; port++) {
        if (!op_expect_rank(call, port, rank, rank)) return false;
        for (int i = 0; i < rank; i++) {
            if (i != *axis && !op_expect_dim(call, port, i, dims[i])) return false;
            dims[i] = (i == *axis ? size_add : size_simpler)(dims[i], op_dim(call, port, i));
        }
    }
    return op_set_shape(call, 0, rank, dims);
}

/* Copies between `part` and the stretch of `whole` that starts at `start` on the axis. */
static void copy_part(const Tensor *whole, const Tensor *part, int axis, int64_t start, bool into_whole) {
    if (!part || !part->count) return;
    int64_t inner = dims_product(whole->dims, axis + 1, whole->rank), length = part->dims[axis] * inner;
    size_t bytes = (size_t)length * dtype_size(whole->dtype);
    for (int64_t row = 0, rows = (int64_t)part->count / length; row < rows; row++) {
        char *in_whole = layout_at(whole, (row * whole->dims[axis] + start) * inner),
             *in_part = layout_at(part, row * length);
        layout_copy(into_whole ? in_whole : in_part, into_whole ? in_part : in_whole, bytes);
    }
}

static bool concat_kernel(OpCall *call) {
    int axis = *(int *)call->params;
    int64_t start = 0;
    for (size_t port = 0; port < call->input_count; start += op_in(call, port++)->dims[axis])
        copy_part(op_out(call, 0), op_in(call, port), axis, start, true);
    return true;
}

static bool check_lengths(OpCall *call, OpInts lengths, Size total) {
    if (lengths.count < 0) return true;
    if (lengths.count != (int64_t)call->output_count)
        return op_fail(call, "split is %s, but there are %zu outputs", layout_list_text(lengths).text,
                       call->output_count);
    Size sum = 0;
    for (int64_t i = 0; i < lengths.count; i++) sum = size_add(sum, lengths.items[i]);
    if (!size_surely_differ(sum, total) && !(call->evaluating && sum != total)) return true;
    return op_fail(call, "split is %s, but must add up to %s, the input's size on that axis",
                   layout_list_text(lengths).text, size_text(total).text);
}

static bool check_equal_parts(OpCall *call, Size total) {
    int64_t parts = (int64_t)call->output_count;
    if (call->opset < 18)
        return !size_surely_differ(size_mod(total, parts), 0) ||
               op_fail(call, "a size of %s does not split into %" PRId64 " equal parts; give their lengths as split",
                       size_text(total).text, parts);
    if (!op_attr(call, "num_outputs"))
        return op_fail(call, "needs either the input split or the attribute num_outputs");
    return op_int(call, "num_outputs", 0) == parts ||
           op_fail(call, "num_outputs is %" PRId64 ", but there are %" PRId64 " outputs",
                   op_int(call, "num_outputs", 0), parts);
}

static bool split_shape(OpCall *call) {
    OpInts lengths = op_ints(call, 1, "split");
    bool listed = lengths.present && lengths.count != 0;
    if (listed && op_attr(call, "num_outputs"))
        return op_fail(call, "has both split and num_outputs, but takes only one");
    int rank = op_rank(call, 0), *axis = call->params;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), rank, axis)) return false;
    Type part = *call->in[0].type;
    Size total = part.dims[*axis];
    if (!(listed ? check_lengths(call, lengths, total) : check_equal_parts(call, total))) return false;

    int64_t parts = (int64_t)call->output_count;
    Size each = (call->opset < 18 ? size_floor_div : size_ceil_div)(total, parts);
    Size last = call->opset < 18 ? each : size_sub(total, size_mul(each, parts - 1));
    for (int64_t i = 0; i < parts; i++) {
        part.dims[*axis] = !listed             ? (i + 1 < parts ? each : last)
                           : lengths.count < 0 ? SIZE_UNKNOWN
                                               : lengths.items[i];
        if (!op_set_shape(call, (size_t)i, rank, part.dims)) return false;
    }
    return true;
}

static bool split_kernel(OpCall *call) {
    int axis = *(int *)call->params;
    int64_t start = 0;
    for (size_t port = 0; port < call->output_count; start += call->out[port++].type.dims[axis])
        copy_part(op_in(call, 0), op_out(call, port), axis, start, false);
    return true;
}

/* ---- For proofs ---- */

static Term concat_element(const Element *element) {
    enum { MOST_OPEN_PARTS = 64 };
    Terms *terms = element->terms;
    const OpCall *call = element->call;
    int axis = *(int *)call->params, count = 0;
    Position at = element_position(element);
    Term conditions[MOST_OPEN_PARTS], parts[MOST_OPEN_PARTS];
    for (size_t port = 0; port < call->input_count && count < MOST_OPEN_PARTS; port++) {
        Size length = op_dim(call, port, axis);
        Term inside = port + 1 < call->input_count ? index_below(terms, at.on[axis], length) : index_of_size(terms, 1);
        if (length != 0 && term_truth(terms, inside) != 0) {
            conditions[count] = inside;
            parts[count++] = element->input(element, port, at.on);
        }
        if (term_truth(terms, inside) == 1) {
            Term term = count ? parts[--count] : 0;
            while (count--) term = term_select(terms, conditions[count], parts[count], term);
            return term;
        }
        at.on[axis] = index_map(terms, at.on[axis], 1, size_sub(0, length));
    }
    return 0;
}

static bool concat_needs(OpCall *call, Needs *needs) {
    const Type *whole = &call->out[0].type;
    for (size_t port = 0; port < call->input_count; port++)
        for (int axis = 0; axis < whole->rank; axis++)
            if (axis != *(int *)call->params) need(needs, NEED_EQUAL, op_dim(call, port, axis), whole->dims[axis]);
    return true;
}

static Size split_start(const OpCall *call, size_t part) {
    Size start = 0;
    for (size_t port = 0; port < part; port++) start = size_add(start, call->out[port].type.dims[*(int *)call->params]);
    return start;
}

static Term split_element(const Element *element) {
    int axis = *(int *)element->call->params;
    Position at = element_position(element);
    at.on[axis] = index_map(element->terms, at.on[axis], 1, split_start(element->call, element->port));
    return element->input(element, 0, at.on);
}

static bool split_needs(OpCall *call, Needs *needs) {
    int axis = *(int *)call->params;
    for (size_t port = 0; port < call->output_count; port++)
        need(needs, NEED_AT_MOST, 0, call->out[port].type.dims[axis]);
    need(needs, NEED_EQUAL, split_start(call, call->output_count), op_dim(call, 0, axis));
    return true;
}

static const OpDef ops[] = {
    {"Concat", "Joins tensors along an axis.",
     "versions 4 11 13; in inputs+:T; out concat_result:T; attr axis:int; T = basic, bfloat16@13;"
     "is moves_elements, joins;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, concat_shape, concat_kernel, sizeof(int),
     .element = ELEMENT_RULE(concat_element, concat_needs)},
    {"Split", "Cuts a tensor along an axis, into parts of the given lengths or into equal ones.",
     "versions 2 11 13 18; in input:T, split?:int64@13; out outputs+:T;"
     "attr axis:int=0, num_outputs?:int@18, split?:ints@2-12; T = basic, bfloat16@13;"
     "is moves_elements; role split:count;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, split_shape, split_kernel, sizeof(int),
     .element = ELEMENT_RULE(split_element, split_needs)},
};

OP_FAMILY(concat, "", ops);
