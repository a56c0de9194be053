#include "compare/aim/numbers.h"

#include <math.h>

#include "compare/aim/differing.h"
#include "infer/infer.h"

#define LARGEST_THRESHOLD 1e15

bool numbers_have(const Numbers *numbers, double real) {
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i] == real) return true;
    return false;
}

void numbers_add(Numbers *numbers, double real) {
    if (fabs(real) < LARGEST_THRESHOLD && numbers->count < MAX_NAMED && !numbers_have(numbers, real))
        numbers->items[numbers->count++] = real;
}

void numbers_add_stored(Numbers *numbers, const Model *model, ValueId value) {
    Size count = value_is_stored(model, value) ? type_element_count(infer_type(model, value)) : SIZE_UNKNOWN;
    Tensor *tensor = size_is_const(count) && count <= MAX_NAMED ? stored_tensor(model, value) : NULL;
    for (size_t i = 0; tensor && tensor->dtype != DT_STRING && i < tensor->count; i++)
        numbers_add(numbers, tensor_real(tensor, i));
    tensor_release(tensor);
}

Numbers named_numbers(const Model *model, const Node *node) {
    Numbers numbers = {0};
    for (size_t port = 0; port < node->input_count; port++) {
        double fill = 0;
        numbers_add_stored(&numbers, model, node->inputs[port]);
        if (value_is_filled(model, node->inputs[port], &fill)) numbers_add(&numbers, fill);
    }
    for (size_t i = 0; i < node->attr_count; i++)
        if (node->attrs[i].kind == ATTR_FLOAT && node->attrs[i].count) numbers_add(&numbers, node->attrs[i].floats[0]);
    return numbers;
}
