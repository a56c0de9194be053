/* NumPy's .npy format. What is read must come back the same after writing. */
#include "tensor/npy.h"
#include "fuzz/fuzz.h"

static void require_round_trip(const Tensor *tensor) {
    Npy npy;
    Error error;
    if (npy_encode(tensor, &npy, &error)) {
        if (npy.body->count) text_add_bytes(&npy.header, npy.body->data, tensor_bytes(npy.body));
        Tensor *again = npy_decode(npy.header.bytes, npy.header.size, &error);
        require(again, "a written array reads", &error);
        require(tensor_identical(again, tensor), "it is the same", NULL);
        tensor_release(again);
    }
    npy_free(&npy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Error error;
    Tensor *tensor = npy_decode(bytes, size, &error);
    if (tensor) require_round_trip(tensor);
    tensor_release(tensor);
    return 0;
}
