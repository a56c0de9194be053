/* Sequences and optionals. */
#include <inttypes.h>

#include "ops/pieces.h"
#include "ops/range_rule.h"

static bool give_sequence_of(OpCall *call, const Type *item) {
    call->out[0].type = type_holding(TYPE_SEQUENCE, DT_UNDEFINED, item);
    return true;
}

static DatumList *new_sequence(OpCall *call, size_t count) {
    call->out[0].datum = datum_new_list(DATUM_SEQUENCE, type_item(&call->out[0].type)->dtype, count);
    return call->out[0].datum.list;
}

static bool scalar_shape(OpCall *call) {
    return op_set_shape(call, 0, 0, NULL);
}

/* ---- Making sequences ---- */

static bool empty_shape(OpCall *call) {
    int64_t dtype = op_int(call, "dtype", DT_FLOAT);
    if (dtype <= 0 || dtype >= DT_COUNT)
        return op_fail(call, "the attribute dtype is %" PRId64 ", which is no element type", dtype);
    Type item = type_tensor((DType)dtype, RANK_UNKNOWN, NULL);
    return give_sequence_of(call, &item);
}

static bool construct_shape(OpCall *call) {
    Type item = *call->in[0].type;
    for (size_t port = 1; port < call->input_count; port++) type_either(&item, call->in[port].type, &item);
    return give_sequence_of(call, &item);
}

static bool construct_kernel(OpCall *call) {
    DatumList *list = new_sequence(call, call->input_count);
    for (size_t port = 0; port < call->input_count; port++) list->items[port] = datum_retain(call->in[port].datum);
    return true;
}

/* ---- Items by position ---- */

/* Without the input, the position is `last`, which is also the highest allowed. */
static bool read_position(OpCall *call, size_t port, int64_t last, size_t *position) {
    int64_t count = (int64_t)call->in[0].datum.list->count, at = last;
    if (op_has(call, port) && op_in(call, port)->count != 1) return op_fail_input(call, port, "must have one element");
    if (last < 0) return op_fail_input(call, 0, "is empty");
    if (op_has(call, port)) at = tensor_int(op_in(call, port), 0);
    if (at < -count || at > last)
        return op_fail_input(call, port, "is %" PRId64 ", but a sequence of %" PRId64 " allows %" PRId64 " to %" PRId64,
                             at, count, -count, last);
    *position = (size_t)(at < 0 ? at + count : at);
    return true;
}

static bool insert_shape(OpCall *call) {
    Type item;
    if (type_either(type_item(call->in[0].type), call->in[1].type, &item)) return give_sequence_of(call, &item);
    return op_fail_input(call, 1, "is %s, which cannot go into %s", type_text(call->in[1].type).text,
                         type_text(call->in[0].type).text);
}

static bool insert_kernel(OpCall *call) {
    const DatumList *old = call->in[0].datum.list;
    size_t at = 0;
    if (!read_position(call, 2, (int64_t)old->count, &at)) return false;
    DatumList *list = new_sequence(call, old->count + 1);
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = datum_retain(i == at ? call->in[1].datum : old->items[i - (i > at)]);
    return true;
}

static bool erase_shape(OpCall *call) {
    return give_sequence_of(call, type_item(call->in[0].type));
}

static bool erase_kernel(OpCall *call) {
    const DatumList *old = call->in[0].datum.list;
    size_t at = 0;
    if (!read_position(call, 1, (int64_t)old->count - 1, &at)) return false;
    DatumList *list = new_sequence(call, old->count - 1);
    for (size_t i = 0; i < list->count; i++) list->items[i] = datum_retain(old->items[i + (i >= at)]);
    return true;
}

static bool at_shape(OpCall *call) {
    if (type_item(call->in[0].type)->kind) call->out[0].type = *type_item(call->in[0].type);
    return true;
}

static bool at_kernel(OpCall *call) {
    const DatumList *list = call->in[0].datum.list;
    size_t at = 0;
    if (!read_position(call, 1, (int64_t)list->count - 1, &at)) return false;
    call->out[0].datum = datum_retain(list->items[at]);
    return true;
}

static bool length_kernel(OpCall *call) {
    tensor_set_int(op_out(call, 0), 0, (int64_t)call->in[0].datum.list->count);
    return true;
}

/* ---- Between tensors and sequences ---- */

typedef struct {
    int axis;
    bool drop_axis;
    OpInts lengths;
    int64_t chunk; /* the length of every piece but the last, or 0 if `lengths` lists them */
} Splitting;

/* Checks the lengths as far as they are known, and gives the one that all pieces have, if there is one. */
static bool read_lengths(OpCall *call, Splitting *splitting, Size total, Size *common) {
    OpInts lengths = splitting->lengths = op_ints(call, 1, NULL);
    *common = lengths.present ? SIZE_UNKNOWN : 1;
    splitting->chunk = !lengths.present;
    if (!lengths.all_const || !lengths.present) return true;
    if (op_rank(call, 1) == 0) {
        splitting->chunk = lengths.items[0];
        if (splitting->chunk < 1)
            return op_fail_input(call, 1, "is %" PRId64 ", but must be positive", splitting->chunk);
        if (size_mod(total, splitting->chunk) == 0) *common = splitting->chunk;
        return true;
    }
    Size sum = 0;
    for (int64_t i = 0; i < lengths.count; i++) {
        if (lengths.items[i] < 0 || __builtin_add_overflow(sum, lengths.items[i], &sum))
            return op_fail_input(call, 1, "holds %" PRId64 ", which is no length", lengths.items[i]);
        *common = i == 0 || *common == lengths.items[i] ? lengths.items[i] : SIZE_UNKNOWN;
    }
    return !size_surely_differ(sum, total) || op_fail_input(call, 1, "adds up to %" PRId64 ", but axis %d has size %s",
                                                            sum, splitting->axis, size_text(total).text);
}

static bool split_shape(OpCall *call) {
    Splitting *splitting = call->params;
    Type item = type_tensor(call->in[0].type->dtype, op_rank(call, 0), call->in[0].type->dims);
    if (!op_expect_rank(call, 1, 0, 1)) return false;
    if (item.rank == RANK_UNKNOWN) return give_sequence_of(call, &item);
    if (!op_axis(call, op_int(call, "axis", 0), item.rank, &splitting->axis) ||
        !read_lengths(call, splitting, item.dims[splitting->axis], &item.dims[splitting->axis]))
        return false;
    splitting->drop_axis = !op_has(call, 1) && !op_int(call, "keepdims", 1);
    if (splitting->drop_axis) item = type_without_axis(&item, splitting->axis);
    return give_sequence_of(call, &item);
}

static bool split_kernel(OpCall *call) {
    const Splitting *splitting = call->params;
    const Tensor *input = op_in(call, 0);
    int64_t total = input->dims[splitting->axis], chunk = splitting->chunk, start = 0;
    size_t count = (size_t)(chunk ? total / chunk + (total % chunk != 0) : splitting->lengths.count);
    /* An empty tensor may be cut into any number of pieces, so their list is held against the memory limit first. */
    if (!input->count && !op_scratch(call, count, sizeof(Datum) + sizeof(Tensor))) return false;
    DatumList *list = new_sequence(call, count);
    for (size_t i = 0; i < count; i++) {
        int64_t length = chunk ? MIN(chunk, total - start) : splitting->lengths.items[i];
        list->items[i] =
            datum_of_tensor(tensor_piece(input, splitting->axis, start, length, splitting->drop_axis, call->error));
        if (!list->items[i].tensor) return false;
        start += length;
    }
    return true;
}

static bool concat_shape(OpCall *call) {
    Type *type = &call->out[0].type;
    int new_axis = op_int(call, "new_axis", 0) != 0, axis;
    at_shape(call);
    if (type->rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), type->rank + new_axis, &axis)) return false;
    if (new_axis) return type_add_axis(type, axis, SIZE_UNKNOWN, call->error);
    type->dims[axis] = SIZE_UNKNOWN;
    return true;
}

static bool concat_kernel(OpCall *call) {
    const DatumList *list = call->in[0].datum.list;
    if (!list->count) return op_fail_input(call, 0, "is empty, so there is nothing to join");
    call->out[0].datum = datum_of_tensor(
        tensors_join(list->items, list->count, op_int(call, "axis", 0), op_int(call, "new_axis", 0), call->error));
    return op_out(call, 0) != NULL;
}

/* ---- Optionals ---- */

static bool optional_shape(OpCall *call) {
    const Attr *type = op_attr(call, "type");
    if (!op_has(call, 0) && !type) return op_fail(call, "has no input, and so needs the attribute type");
    call->out[0].type = type_holding(TYPE_OPTIONAL, DT_UNDEFINED, op_has(call, 0) ? call->in[0].type : type->types[0]);
    return true;
}

static bool optional_kernel(OpCall *call) {
    const Type *item = type_item(&call->out[0].type);
    call->out[0].datum = datum_new_list(DATUM_OPTIONAL, (item->element ? item->element : item)->dtype, op_has(call, 0));
    if (op_has(call, 0)) call->out[0].datum.list->items[0] = datum_retain(call->in[0].datum);
    return true;
}

static bool has_element_shape(OpCall *call) {
    scalar_shape(call);
    TypeKind kind = op_has(call, 0) ? call->in[0].type->kind : TYPE_TENSOR;
    Size *element = kind != TYPE_UNKNOWN && kind != TYPE_OPTIONAL ? op_follow(call, 0) : NULL;
    if (element) *element = op_has(call, 0);
    return true;
}

static bool has_element_kernel(OpCall *call) {
    Datum input = call->in[0].datum;
    tensor_set_int(op_out(call, 0), 0,
                   input.kind == DATUM_OPTIONAL ? input.list->count > 0 : input.kind != DATUM_ABSENT);
    return true;
}

static bool get_element_shape(OpCall *call) {
    const Type *input = call->in[0].type;
    call->out[0].type = input->kind == TYPE_OPTIONAL ? *type_item(input) : *input;
    return true;
}

static bool get_element_kernel(OpCall *call) {
    Datum input = call->in[0].datum;
    if (input.kind == DATUM_OPTIONAL && !input.list->count) return op_fail_input(call, 0, "holds no element");
    call->out[0].datum = datum_retain(input.kind == DATUM_OPTIONAL ? input.list->items[0] : input);
    return true;
}

enum { PASSES_ON = OP_MAKES_OUTPUTS | OP_ANY_FLOAT };

/* ---- Ranges ---- */

static void range_length(RangeCall *rule) {
    range_out(rule, 0, range_of_count(rule, SIZE_UNKNOWN));
}

#define HELD "basic, seq(basic), narrow@28, seq(narrow)@28"
#define OPTIONALS "optional(basic), optional(seq(basic)), optional(narrow)@28, optional(seq(narrow))@28"
#define BARE "basic@18, seq(basic)@18, narrow@28, seq(narrow)@28"

static const OpDef ops[] = {
    {"SequenceEmpty", "A sequence with no items.", "versions 11; out output:S; attr dtype?:int; S = seq(basic);",
     CLASS_SEQUENCE, PASSES_ON, empty_shape, construct_kernel, .range = range_of_data},
    {"SequenceConstruct", "A sequence of its inputs.",
     "versions 11; in inputs+:T; out output_sequence:S; T = basic; S = seq(basic);", CLASS_SEQUENCE, PASSES_ON,
     construct_shape, construct_kernel, .range = range_of_data},
    {"SequenceInsert", "The sequence with a further item, at a position or at the end.",
     "versions 11; in input_sequence:S, tensor:T, position?:I; out output_sequence:S; T = basic; S = "
     "seq(basic); I = int32, int64;"
     "role position:position;",
     CLASS_SEQUENCE, PASSES_ON, insert_shape, insert_kernel, .range = range_of_data},
    {"SequenceErase", "The sequence without the item at a position, or without its last.",
     "versions 11; in input_sequence:S, position?:I; out output_sequence:S; S = seq(basic); I = int32, "
     "int64;"
     "role position:position;",
     CLASS_SEQUENCE, PASSES_ON, erase_shape, erase_kernel, .range = range_of_data},
    {"SequenceAt", "The item at a position.",
     "versions 11; in input_sequence:S, position:I; out tensor:T; S = seq(basic); T = basic; I = "
     "int32, int64;"
     "role position:position;",
     CLASS_SEQUENCE, PASSES_ON, at_shape, at_kernel, .range = range_of_data},
    {"SequenceLength", "The number of items.",
     "versions 11; in input_sequence:S; out length:I; S = seq(basic); I = int64;", CLASS_SEQUENCE, OP_ANY_FLOAT,
     scalar_shape, length_kernel, .range = range_length},
    {"SplitToSequence", "Cuts a tensor along an axis into a sequence of pieces.",
     "versions 11 24; in input:T, split?:I; out output_sequence:S; attr axis:int=0, keepdims:int=1; T "
     "= basic, bfloat16@24; I = int32, int64; S = seq(basic), seq(bfloat16)@24;"
     "role split:count;",
     CLASS_SEQUENCE, PASSES_ON, split_shape, split_kernel, sizeof(Splitting), .range = range_of_data},
    {"ConcatFromSequence", "Joins the items of a sequence along an axis, or stacks them along a new one.",
     "versions 11; in input_sequence:S; out concat_result:T; attr axis:int, new_axis:int=0; S = "
     "seq(basic); T = basic;",
     CLASS_SEQUENCE, PASSES_ON, concat_shape, concat_kernel, .range = range_of_data},
    {"Optional", "An optional that holds its input or, without one, nothing.",
     "versions 15 28; in input?:V; out output:O; attr type?:type_proto; V = " HELD "; O = " OPTIONALS ";",
     CLASS_SEQUENCE, PASSES_ON, optional_shape, optional_kernel, .range = range_of_data},
    {"OptionalHasElement", "Whether an optional holds something.",
     "versions 15 18 28; in input:O@15-17, input?:O@18; out output:B; O = " OPTIONALS ", " BARE "; B = bool;",
     CLASS_SEQUENCE, OP_ANY_FLOAT, has_element_shape, has_element_kernel, .range = range_of_flags},
    {"OptionalGetElement", "What an optional holds.",
     "versions 15 18 28; in input:O; out output:V; O = " OPTIONALS ", " BARE "; V = " HELD ";", CLASS_SEQUENCE,
     PASSES_ON, get_element_shape, get_element_kernel, .range = range_of_data},
};

OP_FAMILY(sequence, "", ops);
