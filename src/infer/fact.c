#include "infer/fact.h"

#include "ir/label.h"
#include "ir/origin.h"

enum { MAX_SMALL_INTEGERS = 4096 };

int64_t followed_count(const Type *type) {
    Size count = type_is_concrete(type) ? type_element_count(type) : -1;
    return count >= 0 && count <= MAX_FOLLOWED_ELEMENTS ? count : -1;
}

bool is_small_constant(const Type *type) {
    Size count = type_is_concrete(type) ? type_element_count(type) : -1;
    return count >= 0 && count <= (type->dtype == DT_INT64 ? MAX_SMALL_INTEGERS : MAX_FOLLOWED_ELEMENTS);
}

Fact fact_of_type(const Type *type) {
    Type unknown = type_unknown();
    return (Fact){1, type_intern(type ? type : &unknown), .denominator = 1};
}

Fact fact_of_tensor(Tensor *tensor) {
    Type type = type_of_tensor(tensor);
    Fact fact = fact_of_type(&type);
    fact.constant = tensor;
    if (tensor->count > MAX_FOLLOWED_ELEMENTS || !(dtype_is_integer(type.dtype) || type.dtype == DT_BOOL)) return fact;
    Size elements[MAX_FOLLOWED_ELEMENTS];
    dtype_load_ints(type.dtype, tensor->data, elements, tensor->count);
    for (size_t i = 0; i < tensor->count; i++)
        elements[i] = type.dtype == DT_UINT64 && elements[i] < 0 ? SIZE_UNKNOWN : size_of(elements[i]);
    fact.elements = intern(elements, tensor->count * sizeof *elements);
    return fact;
}

Fact fact_share(const Fact *fact) {
    return (Fact){1, fact->type, fact->elements, fact->denominator, tensor_retain(fact->constant)};
}

void fact_clear(Fact *fact) {
    tensor_release(fact->constant);
    fact->constant = NULL;
}

void fact_set_elements(Fact *fact, const Size *elements, int64_t denominator) {
    int64_t count = followed_count(fact->type), numbers = 0, unknowns = 0;
    for (int64_t i = 0; i < count; i++) {
        numbers += size_is_const(elements[i]);
        unknowns += elements[i] == SIZE_UNKNOWN;
    }
    bool says_nothing = count < 0 || (count && unknowns == count);
    fact->elements = says_nothing ? NULL : intern(elements, (size_t)count * sizeof *elements);
    fact->denominator = says_nothing ? 1 : denominator;
    if (numbers != count || denominator != 1 || fact->constant) return;
    fact->constant = tensor_new(fact->type->dtype, fact->type->rank, fact->type->dims, NULL);
    if (fact->constant) dtype_store_ints(fact->type->dtype, fact->constant->data, elements, (size_t)count);
}

bool facts_equal(const Fact *a, const Fact *b) {
    if (a->type != b->type || a->elements != b->elements || a->denominator != b->denominator) return false;
    return a->constant == b->constant || (a->constant && b->constant && tensor_identical(a->constant, b->constant));
}

/* Runtimes let each item of a sequence have other sizes, whatever their names. What is inside has no `value`. */
static const Type *without_hints(const Type *declared, ValueId value, bool in_sequence) {
    if (!declared) return NULL;
    Type type = *declared;
    type.element = without_hints(type.element, 0, in_sequence || type.kind == TYPE_SEQUENCE);
    for (int axis = 0; axis < type.rank; axis++) {
        bool is_hint = in_sequence ? !size_is_const(type.dims[axis]) : type_axis_is_hint(declared, axis);
        if (!is_hint && !size_hint(type.dims[axis])) continue;
        type.dims[axis] = value ? size_labelled(axis_key(value, axis), size_label(type.dims[axis])) : SIZE_UNKNOWN;
    }
    return type_intern(&type);
}

Fact fact_of_declared(const Type *declared, ValueId value) {
    return fact_of_type(without_hints(declared, value, false));
}

void fact_name_unknowns(Fact *fact, ValueId value) {
    if (!fact->type || fact->type->kind != TYPE_TENSOR) return;
    Type type = *fact->type;
    bool changed = false;
    for (int axis = 0; axis < type.rank; axis++) {
        Size size = type.dims[axis];
        if (size != SIZE_UNKNOWN && (!size_is_const(size) || size >= 0)) continue; /* some exporters write -1 */
        type.dims[axis] = size_opaque(axis_key(value, axis));
        changed = true;
    }
    if (changed) fact->type = type_intern(&type);
}

typedef struct {
    const Model *model;
    GraphId graph;
} Boundary;

static Size forget_inner(void *context, Size leaf) {
    const Boundary *boundary = context;
    const Value *origin = model_value(boundary->model, opaque_origin(leaf));
    return origin && graph_encloses(boundary->model, boundary->graph, origin->graph) ? SIZE_UNKNOWN : leaf;
}

static const Type *type_outside(const Type *inner, Boundary *boundary) {
    if (!inner) return NULL;
    Type type = *inner;
    type.element = type_outside(type.element, boundary);
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = size_map_leaves(type.dims[axis], forget_inner, boundary);
    return type_intern(&type);
}

void fact_leave_graph(Fact *fact, const Model *model, GraphId graph) {
    Boundary boundary = {model, graph};
    fact->type = type_outside(fact->type, &boundary);
    if (!fact->elements) return;
    Size elements[MAX_FOLLOWED_ELEMENTS] = {0};
    for (int64_t i = followed_count(fact->type); i-- > 0;)
        elements[i] = size_map_leaves(fact->elements[i], forget_inner, &boundary);
    fact_set_elements(fact, elements, fact->denominator);
}
