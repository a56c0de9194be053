/* Matching what a value is: a constant's elements, an element type, a shape. */
#include <math.h>

#include "infer/infer.h"
#include "rewrite/match_goal.h"

static bool float_fits(const Literal *literal, DType dtype, double real) {
    const DTypeTraits *traits = dtype_traits(dtype);
    double wanted = literal->real, slack = literal->tolerance, rounding = ldexp(1, -traits->precision);
    if (isinf(wanted) || isinf(real)) return real == wanted;
    /* Narrow types saturate, which is no rounding. */
    if (fabs(wanted) - slack > traits->highest * (1 + rounding)) return false;
    if (!literal->approximate) return real == dtype_round(dtype, wanted);
    return fabs(real - wanted) <= fabs(wanted) * rounding ||
           (dtype_round(dtype, wanted - slack) <= real && real <= dtype_round(dtype, wanted + slack));
}

bool literal_fits(const Literal *literal, DType dtype, double real, int64_t integer) {
    if (literal->string) return false;
    if (dtype_is_float(dtype)) return float_fits(literal, dtype, real);
    if (!dtype_is_integer(dtype) && dtype != DT_BOOL) return false;
    if (literal->approximate) return fabs(real - literal->real) <= literal->tolerance;
    return real == literal->real && (!literal->is_integer || integer == literal->integer);
}

Phrase number_text(DType dtype, double real) {
    if (!dtype_is_float(dtype)) return phrase("%.0f", real);
    return phrase("%.*g", dtype == DT_DOUBLE ? 16 : 8, real);
}

static bool element_fits(const Literal *literal, const Tensor *tensor, size_t index) {
    int64_t integer = dtype_is_float(tensor->dtype) ? 0 : tensor_int(tensor, index);
    return literal_fits(literal, tensor->dtype, tensor_real(tensor, index), integer);
}

static bool match_elements(Matcher *matcher, const Term *term, const Tensor *tensor) {
    bool is_list = term->kind == TERM_LIST;
    if (is_list ? tensor->rank != 1 || tensor->count != term->literals.count : tensor->count == 0)
        return MISS(matcher, term, "the constant has the shape %s, so it is not %s",
                    dims_text(tensor->rank, tensor->dims).text, term->text);
    for (size_t i = 0; i < tensor->count; i++) {
        if (element_fits(&term->literals.items[is_list ? i : 0], tensor, i)) continue;
        const char *wanted = term->text + (term->text[0] == '~');
        if (tensor->count == 1 && !is_list)
            return MISS(matcher, term, "the constant is %s, not %s",
                        number_text(tensor->dtype, tensor_real(tensor, i)).text, wanted);
        return MISS(matcher, term, "element %zu of the constant is %s, so it is not %s", i,
                    number_text(tensor->dtype, tensor_real(tensor, i)).text, wanted);
    }
    return true;
}

static bool require_constant(Matcher *matcher, const Term *term, ValueId id) {
    if (value_is_constant(matcher->model, id)) return true;
    const Value *value = model_value(matcher->model, id);
    return MISS(matcher, term, "\"%s\" is not a constant%s", name_or_empty(value->name),
                value->weight ? ", but a default that a caller may override" : "");
}

bool match_constant(Matcher *matcher, const Term *term, ValueId value) {
    if (!require_constant(matcher, term, value)) return false;
    matcher->score += SCORE_NEAR;
    const Weight *weight = value_weight(matcher->model, value);
    Tensor *tensor = weight ? weight_view(weight, NULL) : value_constant(matcher->model, value, NULL);
    if (!tensor) return MISS(matcher, term, "the elements of \"%s\" cannot be read", value_name(matcher, value));
    bool fits = match_elements(matcher, term, tensor);
    tensor_release(tensor);
    matcher->score += SCORE_MATCHED - SCORE_NEAR;
    return fits;
}

static bool bind_sizes(Matcher *matcher, Slot slot, const Size *sizes, uint32_t count) {
    if (!slot) return true;
    Binding *binding = &matcher->bindings.items[slot];
    if (!binding->bound) {
        bind_slot(matcher, slot)->sizes = sizes;
        binding->count = count;
        return true;
    }
    bool same = binding->count == count;
    for (size_t i = 0; same && i < count; i++) same = size_surely_equal(binding->sizes[i], sizes[i]);
    return same;
}

static bool match_dims(Matcher *matcher, const Term *term, const char *name, const Type *type) {
    uint32_t single = 0;
    EACH_IN (dim, term->dims) single += !dim->many;
    if (type->rank == RANK_UNKNOWN) return MISS(matcher, term, "the rank of \"%s\" is unknown", name);
    uint32_t rank = (uint32_t)type->rank;
    if (single == term->dims.count ? rank != single : rank < single)
        return MISS(matcher, term, "\"%s\" is %s, whose rank is not %u", name, type_text(type).text, single);
    const Size *sizes = type->dims;
    EACH_IN (dim, term->dims) {
        uint32_t count = dim->many ? rank - single : 1;
        if (dim->size != SIZE_UNKNOWN && dim->size != *sizes)
            return MISS(matcher, term, "\"%s\" is %s: axis %td is not %s", name, type_text(type).text,
                        sizes - type->dims, size_text(dim->size).text);
        if (!bind_sizes(matcher, dim->slot, sizes, count))
            return MISS(matcher, term, "\"%s\" is %s, but elsewhere %s is not known to be the same", name,
                        type_text(type).text, variable_name(matcher, dim->slot));
        sizes += count;
    }
    return true;
}

static bool admits_dtype(const Term *term, DType dtype) {
    EACH_IN (wanted, term->dtypes)
        if (*wanted == dtype) return true;
    return !term->dtypes.count;
}

static Phrase dtypes_text(const Term *term) {
    if (!term->dtypes.count) return phrase("a tensor");
    Text text = {0};
    EACH_IN (dtype, term->dtypes) text_format(&text, "%s%s", text.size ? " or " : "", dtype_name(*dtype));
    return phrase_take(&text);
}

bool match_constraints(Matcher *matcher, const Term *term, ValueId value) {
    if (term->constant && !require_constant(matcher, term, value)) return false;
    if (term->constant) matcher->score += SCORE_NEAR;
    if (!term->dtypes.count && !term->has_dims) return true;
    const Type *type = infer_type(matcher->model, value);
    const char *name = value_name(matcher, value);
    if (type->kind == TYPE_UNKNOWN) return MISS(matcher, term, "the type of \"%s\" is unknown", name);
    if (type->kind != TYPE_TENSOR || !admits_dtype(term, type->dtype))
        return MISS(matcher, term, "\"%s\" is %s, not %s", name, type_text(type).text, dtypes_text(term).text);
    if (term->has_dims && !match_dims(matcher, term, name, type)) return false;
    matcher->score += SCORE_NEAR;
    return true;
}
