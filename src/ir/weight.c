#include "ir/weight.h"

#include "base/memory.h"
#include "tensor/spill.h"

/* Evaluations need the rest of the memory. Small weights are read often, and weigh little beside their records. */
enum { SHARE_OF_WEIGHTS = 4, LEAST_SPILLED = 4096 };

static size_t kept_in_heap;

typedef struct {
    Weight weight;
    Tensor *tensor;
    size_t counted; /* its part of kept_in_heap */
} HeldWeight;

static Tensor *read_held(const Weight *weight, Error *error) {
    (void)error;
    return tensor_retain(((const HeldWeight *)weight)->tensor);
}

static void destroy_held(Weight *weight) {
    kept_in_heap -= ((HeldWeight *)weight)->counted;
    tensor_release(((HeldWeight *)weight)->tensor);
    free(weight);
}

Weight *weight_of_tensor(Tensor *tensor) {
    static const WeightStorage in_memory = {read_held, destroy_held};
    Type type = type_of_tensor(tensor);
    HeldWeight *held = NEW(HeldWeight);
    *held = (HeldWeight){{1, type_intern(&type), &in_memory}, tensor};
    return &held->weight;
}

Weight *weight_to_keep(Tensor *tensor, size_t memory) {
    HeldWeight *held = (HeldWeight *)weight_of_tensor(tensor);
    size_t bytes = tensor_bytes(tensor);
    if (!tensor->buffer || !tensor->buffer->writable || bytes < LEAST_SPILLED) return &held->weight;
    if (kept_in_heap + bytes <= memory / SHARE_OF_WEIGHTS || !tensor_spill(tensor)) held->counted = bytes;
    kept_in_heap += held->counted;
    return &held->weight;
}

Weight *weight_retain(const Weight *weight) {
    Weight *counted = (Weight *)weight;
    if (counted) counted->refs++;
    return counted;
}

void weight_release(const Weight *weight) {
    Weight *counted = (Weight *)weight;
    if (!counted || --counted->refs) return;
    free(counted->summary);
    counted->storage->destroy(counted);
}

Tensor *weight_view(const Weight *weight, Error *error) {
    return weight->storage->read(weight, error);
}

Tensor *weight_load(const Weight *weight, Error *error) {
    Tensor *view = weight_view(weight, error);
    if (!view || tensor_is_aligned(view)) return view;
    Tensor *copy = tensor_copy(view, error);
    tensor_release(view);
    return copy;
}

size_t weight_count(const Weight *weight) {
    return (size_t)dims_product(weight->type->dims, 0, weight->type->rank);
}

size_t weight_bytes(const Weight *weight) {
    if (weight->type->dtype != DT_STRING)
        return (weight_count(weight) * dtype_traits(weight->type->dtype)->bits + 7) / 8;
    Tensor *strings = weight_view(weight, NULL);
    size_t bytes = 0;
    for (size_t i = 0; strings && i < strings->count; i++) bytes += name_size(((const Name *)strings->data)[i]);
    tensor_release(strings);
    return bytes;
}

uint64_t weight_hash(const Weight *weight) {
    if (weight->hash) return weight->hash;
    Tensor *view = weight_view(weight, NULL);
    if (!view) return (uintptr_t)weight;
    ((Weight *)weight)->hash = tensor_hash(view) | 1;
    tensor_release(view);
    return weight->hash;
}

bool weight_identical(const Weight *a, const Weight *b) {
    if (a == b) return true;
    if (a->type != b->type || (a->hash && b->hash && a->hash != b->hash)) return false;
    Tensor *first = weight_view(a, NULL), *second = weight_view(b, NULL);
    bool identical = first && second && tensor_identical(first, second);
    tensor_release(first);
    tensor_release(second);
    return identical;
}
