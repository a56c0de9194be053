/* A stored tensor: an initializer or an attribute. Its elements stay in the mapped file until someone reads them. */
#pragma once

#include "ir/type.h"

typedef struct Weight Weight;

/* How one kind of storage is read. src/onnx embeds a Weight in structs of its own, and knows them by this pointer. */
typedef struct {
    /* A new reference, which may point into a file at any alignment. */
    Tensor *(*read)(const Weight *weight, Error *error);
    void (*destroy)(Weight *weight);
} WeightStorage;

struct Weight {
    uint32_t refs;
    const Type *type; /* interned and concrete */
    const WeightStorage *storage;
    uint64_t hash;                 /* of the contents; 0 until asked for */
    struct WeightSummary *summary; /* owned; NULL until ops/weight_summary.h is asked */
};

/* Takes over the caller's reference. */
Weight *weight_of_tensor(Tensor *tensor);
/* The same for one that a model will hold. Once those take a quarter of `memory`, the elements go to disk, as
 * tensor/spill.h describes. */
Weight *weight_to_keep(Tensor *tensor, size_t memory);
/* Both accept NULL. */
Weight *weight_retain(const Weight *weight);
void weight_release(const Weight *weight);

/* A new reference to the elements: where they lie, or copied if they are not aligned there. */
Tensor *weight_view(const Weight *weight, Error *error);
Tensor *weight_load(const Weight *weight, Error *error);

size_t weight_count(const Weight *weight);
/* As it would be in a file, stored dense. */
size_t weight_bytes(const Weight *weight);
uint64_t weight_hash(const Weight *weight);
/* The same type, shape and bits. One that cannot be read equals only itself. */
bool weight_identical(const Weight *a, const Weight *b);
