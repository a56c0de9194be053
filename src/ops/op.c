/* The helpers of shape rules and kernels. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ops/familiar.h"

#include "ops/scratch.h"

/* A list of unknown items that is longer than this is given as one of unknown length. */
enum { MAX_UNKNOWN_ITEMS = 1 << 16 };

/* ---- Attributes ---- */

const Attr *op_attr(const OpCall *call, const char *name) {
    const Attr *attr = attrs_find(call->attrs, call->attr_count, name);
    if (attr) return attr;
    attr = schema_attr(call->schema, name);
    return attr && attr->items ? attr : NULL;
}

int64_t op_int(const OpCall *call, const char *name, int64_t otherwise) {
    const Attr *attr = op_attr(call, name);
    return attr && attr->kind == ATTR_INT && attr->count ? attr->ints[0] : otherwise;
}

double op_float(const OpCall *call, const char *name, double otherwise) {
    const Attr *attr = op_attr(call, name);
    return attr && attr->kind == ATTR_FLOAT && attr->count ? attr->floats[0] : otherwise;
}

const char *op_string(const OpCall *call, const char *name, const char *otherwise) {
    const Attr *attr = op_attr(call, name);
    return attr && attr->kind == ATTR_STRING && attr->count ? name_or_empty(attr->strings[0]) : otherwise;
}

bool op_choice(OpCall *call, const char *name, int *choice) {
    const char *given = op_string(call, name, NULL);
    *choice = 0;
    if (!given) return true;
    Name choices = schema_choices(call->schema, name);
    int position = choice_position(choices, given, strncmp);
    if (position >= 0) {
        *choice = position;
        return true;
    }
    return is_familiar_choice(operator_find(call->schema->domain, call->schema->name), name, given, call->error) &&
           op_fail(call, "the attribute %s is \"%s\", but must be one of: %s", name, given, choices);
}

/* ---- Faults ---- */

static bool fail_with(OpCall *call, const char *prefix, const char *format, va_list arguments) {
    char message[sizeof call->error->message];
    vsnprintf(message, sizeof message, format, arguments);
    return fail(call->error, "%s%s", prefix, message);
}

bool op_fail(OpCall *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(call, "", format, arguments);
    va_end(arguments);
    return false;
}

bool op_fail_input(OpCall *call, size_t port, const char *format, ...) {
    const SchemaPort *known = schema_input(call->schema, port);
    Phrase prefix = known ? phrase("input %zu (%s) ", port, known->name) : phrase("input %zu ", port);
    va_list arguments;
    va_start(arguments, format);
    fail_with(call, prefix.text, format, arguments);
    va_end(arguments);
    return false;
}

/* ---- Shapes ---- */

static int rank_of(const Type *type) {
    return type && (type->kind == TYPE_TENSOR || type->kind == TYPE_SPARSE) ? type->rank : RANK_UNKNOWN;
}

int op_rank(const OpCall *call, size_t port) {
    return op_has(call, port) ? rank_of(call->in[port].type) : RANK_UNKNOWN;
}

Size op_dim(const OpCall *call, size_t port, int axis) {
    int rank = op_rank(call, port);
    if (axis < 0) axis += rank;
    return axis >= 0 && axis < rank ? call->in[port].type->dims[axis] : SIZE_UNKNOWN;
}

bool op_expect_rank(OpCall *call, size_t port, int least, int most) {
    int rank = op_rank(call, port);
    if (rank == RANK_UNKNOWN || (least <= rank && rank <= most)) return true;
    Phrase wanted = least == most      ? phrase("%d", least)
                    : most >= MAX_RANK ? phrase("%d or more", least)
                                       : phrase("%d to %d", least, most);
    return op_fail_input(call, port, "is %s, of rank %d, but must have rank %s", type_text(call->in[port].type).text,
                         rank, wanted.text);
}

static void note_demand(OpCall *call, Size a, Size b, bool broadcast) {
    if (a == b || a == SIZE_UNKNOWN || b == SIZE_UNKNOWN || (broadcast && (a == 1 || b == 1))) return;
    if (call->context && call->context->demand) call->context->demand(call, a, b, broadcast);
}

bool op_demand(OpCall *call, Size a, Size b) {
    note_demand(call, a, b, false);
    return a == b || !size_surely_differ(a, b);
}

bool op_expect_dim(OpCall *call, size_t port, int axis, Size expected) {
    Size found = op_dim(call, port, axis);
    if (op_demand(call, found, expected)) return true;
    return op_fail_input(call, port, "is %s, but must have size %s on axis %d", type_text(call->in[port].type).text,
                         size_text(expected).text, axis < 0 ? axis + op_rank(call, port) : axis);
}

bool op_axis(OpCall *call, int64_t axis, int rank, int *result) {
    if (rank == 0) return op_fail(call, "axis %" PRId64 " is out of range, as a scalar has no axes", axis);
    if (axis < -rank || axis >= rank)
        return op_fail(call, "axis %" PRId64 " is out of range for rank %d, which allows %d to %d", axis, rank, -rank,
                       rank - 1);
    *result = (int)(axis < 0 ? axis + rank : axis);
    return true;
}

/* For sizes that may be broadcast together. */
static Size broadcast_size(Size a, Size b) {
    if (a == 1 || b == 1) return a == 1 ? b : a;
    if (size_is_const(a) || size_is_const(b)) return size_is_const(a) ? a : b;
    return size_broadcast(a, b);
}

bool op_broadcast(OpCall *call, Type *shape, const Type *other) {
    if (shape->rank == RANK_UNKNOWN || rank_of(other) == RANK_UNKNOWN) {
        shape->rank = RANK_UNKNOWN;
        return true;
    }
    int rank = MAX(shape->rank, other->rank);
    Size dims[MAX_RANK];
    for (int back = 1; back <= rank; back++) {
        Size a = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        Size b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1 && size_is_const(a) && size_is_const(b)) {
            Type shown = type_tensor(other->dtype, shape->rank, shape->dims);
            return op_fail(call,
                           "%s and %s cannot be broadcast: on axis %d, %" PRId64 " and %" PRId64
                           " must be equal, or one of them 1",
                           type_text(&shown).text, type_text(other).text, -back, a, b);
        }
        note_demand(call, a, b, true);
        dims[rank - back] = a == b ? a : broadcast_size(a, b);
    }
    shape->rank = rank;
    memcpy(shape->dims, dims, (size_t)rank * sizeof *dims);
    return true;
}

bool op_set_shape(OpCall *call, size_t port, int64_t rank, const Size *dims) {
    if (rank > MAX_RANK)
        return fail_as(call->error, ERROR_LIMIT, "output %zu would have rank %" PRId64 ", and the limit is %d", port,
                       rank, MAX_RANK);
    if (port >= call->scratch->output_room) return true;
    Type *type = &call->out[port].type;
    type->kind = TYPE_TENSOR;
    type->rank = rank < 0 ? RANK_UNKNOWN : (int)rank;
    for (int axis = 0; axis < rank; axis++) {
        type->dims[axis] = dims ? dims[axis] : SIZE_UNKNOWN;
        if (type->dims[axis] < 0 && size_is_const(type->dims[axis]))
            return op_fail(call, "output %zu would have the size %" PRId64 " on axis %d", port, type->dims[axis], axis);
    }
    return true;
}

Size *op_follow(OpCall *call, size_t port) {
    if (call->evaluating || port >= call->output_count) return NULL;
    OpOutput *out = &call->out[port];
    if (!type_is_concrete(&out->type) || !(dtype_is_integer(out->type.dtype) || out->type.dtype == DT_BOOL))
        return NULL;
    Size count = type_element_count(&out->type);
    if (!size_is_const(count) || count < 0 || count > MAX_FOLLOWED_ELEMENTS) return NULL;
    out->followed = true;
    for (int64_t i = 0; i < count; i++) out->elements[i] = SIZE_UNKNOWN;
    return out->elements;
}

bool op_shape_like_input(OpCall *call) {
    const Type *input = call->in[0].type;
    if (rank_of(input) != RANK_UNKNOWN) return op_set_shape(call, 0, input->rank, input->dims);
    if (input && input->element) call->out[0].type = *input;
    return true;
}

bool op_shape_broadcast(OpCall *call) {
    Type *shape = &call->out[0].type;
    shape->kind = TYPE_TENSOR;
    shape->rank = 0;
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !op_broadcast(call, shape, call->in[port].type)) return false;
    return true;
}

/* ---- Elements that shape rules read ---- */

static Size *new_sizes(OpCall *call, size_t count) {
    Size *sizes = NEW_ARRAY(Size, MAX(count, 1));
    vec_push(&call->scratch->blocks, sizes);
    return sizes;
}

/* A number in the band of handles is far below any size, axis or index, and so acts as any other such number does. */
static OpInts ints_of_numbers(Size *items, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!size_is_const(items[i])) items[i] = INT64_MIN + 1;
    return (OpInts){.present = true, .count = (int64_t)count, .all_const = true, .items = items};
}

static OpInts ints_of_sizes(OpCall *call, const OpInput *input) {
    Size count = rank_of(input->type) == RANK_UNKNOWN ? SIZE_UNKNOWN : type_element_count(input->type);
    if (!size_is_const(count) || count < 0 || count > MAX_UNKNOWN_ITEMS) return (OpInts){.present = true, .count = -1};
    Size *items = new_sizes(call, (size_t)count);
    bool all_const = true;
    for (int64_t i = 0; i < count; i++) {
        items[i] = input->elements ? input->elements[i] : SIZE_UNKNOWN;
        all_const = all_const && size_is_const(items[i]);
    }
    return (OpInts){.present = true, .count = count, .all_const = all_const, .items = items};
}

OpInts op_ints(OpCall *call, size_t port, const char *attribute) {
    const Attr *attr = attribute ? op_attr(call, attribute) : NULL;
    if (attr && attr_item_kind(attr->kind) == ATTR_INT) {
        Size *items = new_sizes(call, attr->count);
        for (size_t i = 0; i < attr->count; i++) items[i] = attr->ints[i];
        return ints_of_numbers(items, attr->count);
    }
    if (!op_has(call, port)) return (OpInts){.all_const = true};
    const Tensor *tensor = op_in(call, port);
    if (!tensor) return ints_of_sizes(call, &call->in[port]);
    Size *items = new_sizes(call, tensor->count);
    dtype_load_ints(tensor->dtype, tensor->data, items, tensor->count);
    return ints_of_numbers(items, tensor->count);
}

bool op_scalar(const OpCall *call, size_t port, double *real) {
    if (!op_has(call, port)) return false;
    const OpInput *input = &call->in[port];
    if (input->datum.tensor) {
        if (input->datum.tensor->count) *real = tensor_real(input->datum.tensor, 0);
        return input->datum.tensor->count > 0;
    }
    if (!input->elements || type_element_count(input->type) == 0 || !size_is_const(input->elements[0])) return false;
    *real = (double)input->elements[0];
    return true;
}

/* ---- Memory ---- */

Tensor *op_keep(OpCall *call, Tensor *tensor) {
    if (tensor) vec_push(&call->scratch->tensors, tensor);
    return tensor;
}

void *op_scratch(OpCall *call, size_t count, size_t size) {
    int64_t dims[] = {(int64_t)MIN(MAX(count, 1), INT64_MAX), (int64_t)MIN(MAX(size, 1), INT64_MAX)};
    Tensor *block = op_keep(call, tensor_zeros(DT_UINT8, 2, dims, call->error));
    return block ? block->data : NULL;
}

Tensor *op_new_output(OpCall *call, size_t port, int rank, const int64_t *dims) {
    DType dtype = port < call->scratch->output_room ? call->out[port].type.dtype : DT_UNDEFINED;
    Tensor *tensor = tensor_new(dtype ? call_working_dtype(call, dtype) : DT_DOUBLE, rank, dims, call->error);
    if (port >= call->output_count || !call->out[port].present) return op_keep(call, tensor);
    op_keep(call, call->out[port].datum.tensor);
    call->out[port].datum = datum_of_tensor(tensor);
    return tensor;
}
