/* Running a call: its inputs are converted to what the kernel works in, and its outputs converted back. */
#include "ops/scratch.h"
#include "ops/tuned/tuned.h"

/* Shape rules read small inputs directly, so those are aligned before anything else. */
enum { SMALL_INPUT = 1024 };

/* ---- Widening ---- */

/* These two take over the reference to `tensor`. */
static Tensor *converted(Tensor *tensor, DType dtype, Error *error) {
    if (!tensor || tensor->dtype == dtype) return tensor;
    Tensor *result = tensor_cast(tensor, dtype, error);
    tensor_release(tensor);
    return result;
}

static Tensor *standing_for(Tensor *tensor, DType dtype, Error *error) {
    DType mark = dtype == DT_DOUBLE ? DT_UNDEFINED : dtype;
    tensor = converted(tensor, DT_DOUBLE, error);
    if (!tensor || tensor->stands_for == mark) return tensor;
    if (tensor->refs > 1) {
        Tensor *view = tensor_reshaped(tensor, tensor->rank, tensor->dims, error);
        tensor_release(tensor);
        tensor = view;
    }
    if (tensor) tensor->stands_for = mark;
    return tensor;
}

Tensor *tensor_widen(const Tensor *tensor, DType declared, Error *error) {
    Tensor *same = tensor_retain(tensor);
    if (!dtype_is_float(tensor->dtype) || tensor->stands_for) return same;
    return standing_for(same, tensor->dtype == DT_DOUBLE && dtype_is_float(declared) ? declared : tensor->dtype, error);
}

static Tensor *tensor_narrow(const Tensor *tensor, DType declared, Error *error) {
    (void)declared;
    return converted(tensor_retain(tensor), tensor->stands_for ? tensor->stands_for : tensor->dtype, error);
}

static bool datum_convert(Datum datum, DType declared, Tensor *(*convert)(const Tensor *, DType, Error *),
                          Datum *result, Error *error) {
    if (!datum.list) {
        *result = datum_of_tensor(datum.tensor ? convert(datum.tensor, declared, error) : NULL);
        return result->kind == datum.kind;
    }
    *result = datum_new_list(datum.kind, datum.list->dtype, datum.list->count);
    for (size_t i = 0; i < datum.list->count; i++) {
        if (datum_convert(datum.list->items[i], datum.list->dtype, convert, &result->list->items[i], error)) continue;
        datum_release(*result);
        *result = (Datum){0};
        return false;
    }
    return true;
}

bool datum_widen(Datum datum, Datum *wide, Error *error) {
    return datum_convert(datum, DT_UNDEFINED, tensor_widen, wide, error);
}

bool datum_narrow(Datum wide, Datum *datum, Error *error) {
    return datum_convert(wide, DT_UNDEFINED, tensor_narrow, datum, error);
}

Datum datum_unmarked(Datum datum) {
    if (datum.tensor && datum.tensor->stands_for)
        return datum_of_tensor(tensor_reshaped(datum.tensor, datum.tensor->rank, datum.tensor->dims, NULL));
    if (!datum.list || !datum.list->count) return datum_retain(datum);
    Datum plain = datum_new_list(datum.kind, datum.list->dtype, datum.list->count);
    for (size_t i = 0; i < datum.list->count; i++) plain.list->items[i] = datum_unmarked(datum.list->items[i]);
    Datum last = plain.list->items[plain.list->count - 1];
    plain.list->dtype = last.tensor ? last.tensor->dtype : last.list->dtype;
    return plain;
}

typedef bool (*Conversion)(Datum, Datum *, Error *);

static bool replace_datum(Datum *datum, Conversion convert, Error *error) {
    Datum old = *datum;
    bool ok = convert(old, datum, error);
    datum_release(old);
    return ok;
}

static bool has_wide_input(const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_in(call, port) && op_in(call, port)->stands_for) return true;
    return false;
}

static bool kernel_takes_wide(const OpCall *call) {
    unsigned flags = call->def->kernel_flags;
    if (flags & (OP_IN_DOUBLE | OP_IN_FLOAT_OR_DOUBLE | OP_ANY_FLOAT) || call->def->op_class == CLASS_CONTROL)
        return true;
    /* A weight is not widened as a whole only to have a few of its elements picked. */
    return call->schema->traits & (OP_MOVES_ELEMENTS | OP_SHAPE_ONLY) && has_wide_input(call);
}

/* A cast that could lose nothing must not round what a widened run has kept. */
static bool is_lossless_cast(const OpCall *call) {
    if (!(call->schema->traits & OP_CASTS)) return false;
    const DTypeTraits *from = dtype_traits(call->in[0].type->dtype), *to = dtype_traits(call->out[0].type.dtype);
    return from->kind == KIND_FLOAT && to->kind == KIND_FLOAT && from->bits >= 16 && to->precision >= from->precision &&
           to->highest >= from->highest;
}

/* ---- Inputs and outputs ---- */

DType call_working_dtype(const OpCall *call, DType dtype) {
    if (dtype_is_integer(dtype)) return call->def->kernel_flags & OP_IN_INT64 ? DT_INT64 : dtype;
    if (!dtype_is_float(dtype) || dtype == DT_DOUBLE || !call->scratch->floats_as) return dtype;
    return call->scratch->floats_as;
}

static bool align_input(OpCall *call, size_t port) {
    Tensor *tensor = call->in[port].datum.tensor;
    if (!tensor || tensor_is_aligned(tensor)) return true;
    call->in[port].datum = datum_of_tensor(tensor_copy(tensor, call->error));
    if (op_in(call, port)) call->in[port].datum.tensor->stands_for = tensor->stands_for;
    tensor_release(tensor);
    return op_in(call, port) != NULL;
}

static bool prepare_input(OpCall *call, size_t port, Conversion first) {
    Datum *datum = &call->in[port].datum;
    if (!datum->kind || call->schema->traits & OP_SHAPE_ONLY) return true;
    if (first && !replace_datum(datum, first, call->error)) return false;
    if (!datum->tensor) return true;
    *datum = datum_of_tensor(converted(datum->tensor, call_working_dtype(call, datum->tensor->dtype), call->error));
    return datum->tensor && (call->def->kernel_flags & OP_READS_UNALIGNED || align_input(call, port));
}

static bool allocate_outputs(OpCall *call, bool *any_element) {
    for (size_t port = 0; port < call->output_count; port++) {
        const Type *type = &call->out[port].type;
        if (!call->out[port].present) continue;
        if (!type_is_concrete(type) || !type->dtype)
            return op_fail(call, "output %zu is %s, whose size is too large or cannot be told", port,
                           type_text(type).text);
        const Tensor *tensor = op_new_output(call, port, type->rank, type->dims);
        if (!tensor) return fail_at(call->error, "output %zu", port);
        *any_element = *any_element || tensor->count > 0;
    }
    return true;
}

static bool finish_output(OpCall *call, size_t port, bool widened) {
    Datum *datum = &call->out[port].datum;
    if (!call->out[port].present) return true;
    if (!datum->kind) return op_fail(call, "output %zu was not computed", port);
    if (!datum->tensor) return !widened || replace_datum(datum, datum_widen, call->error);

    Tensor *tensor = datum->tensor;
    DType dtype = call->out[port].type.dtype;
    if (!dtype) dtype = tensor->stands_for ? tensor->stands_for : tensor->dtype;
    bool stays_wide = widened && dtype_is_float(dtype);
    bool rounds = dtype_traits(dtype)->bits < 16 || (call->schema->traits & OP_CASTS && !is_lossless_cast(call));
    if (!stays_wide || rounds) tensor = converted(tensor, dtype, call->error);
    if (stays_wide) tensor = standing_for(tensor, dtype, call->error);
    *datum = datum_of_tensor(tensor);
    return tensor != NULL;
}

static bool run_generic(OpCall *call, bool widened) {
    unsigned flags = call->def->kernel_flags;
    if (widened && is_lossless_cast(call)) {
        call->out[0].datum = datum_retain(call->in[0].datum);
        return true;
    }
    bool wide = widened && kernel_takes_wide(call);
    call->scratch->floats_as = wide || flags & OP_IN_DOUBLE    ? DT_DOUBLE
                               : flags & OP_IN_FLOAT_OR_DOUBLE ? DT_FLOAT
                                                               : DT_UNDEFINED;
    bool any_element = flags & OP_MAKES_OUTPUTS;
    if (!any_element && !allocate_outputs(call, &any_element)) return false;
    for (size_t port = 0; any_element && port < call->input_count; port++)
        if (!prepare_input(call, port, wide ? datum_widen : widened ? datum_narrow : NULL))
            return fail_at(call->error, "input %zu", port);
    return !any_element || call->def->kernel(call);
}

bool call_run(OpCall *call, unsigned mode) {
    bool widened = mode & CALL_WIDENED;
    call->evaluating = true;
    for (size_t port = 0; port < call->input_count; port++)
        if (op_in(call, port) && op_in(call, port)->count <= SMALL_INPUT && !align_input(call, port)) return false;
    if ((!(mode & CALL_TRUSTED) && !call_check(call, NULL, NULL)) || !call_shape(call)) return false;
    if (!call->def->kernel) return fail_as(call->error, ERROR_UNSUPPORTED, "govsh cannot evaluate %s", call->def->name);

    const TunedKernel *tuned = call->def->tuned;
    if (tuned && tuned_applies(tuned, call, widened)) return tuned_run(tuned, call);
    if (call_has_slabs(call)) return call_run_slabs(call, mode);
    if (!run_generic(call, widened)) return false;
    for (size_t port = 0; port < call->output_count; port++)
        if (!finish_output(call, port, widened)) return false;
    return true;
}

Tensor *op_apply(const char *op, int64_t opset, const Attr *attrs, size_t attr_count, const Tensor *const *inputs,
                 size_t input_count, Error *error) {
    const OpSchema *schema = op_schema(NAME(""), name_of(op), opset);
    if (!schema) {
        op_explain_missing(NAME(""), name_of(op), opset, error);
        return NULL;
    }
    OpCall *call = call_new(schema, opset, input_count, 1, error);
    call->attrs = attrs;
    call->attr_count = attr_count;
    for (size_t port = 0; port < input_count; port++) {
        call_give(call, port, datum_of_tensor(tensor_retain(inputs[port])));
        /* To a kernel that composes others, a tensor that stands for a float is simply a double. */
        if (inputs[port]) call->scratch->given_types[port].dtype = inputs[port]->dtype;
    }
    Tensor *result = call_run(call, 0) ? tensor_retain(op_out(call, 0)) : NULL;
    call_free(call);
    return result;
}
