#include "onnx/bindings.h"

#include <string.h>

ValueId bound_value(const Bindings *bindings, Name name) {
    uint32_t index = name_index(name);
    return index < bindings->capacity ? bindings->values[index] : 0;
}

void bind_name(Bindings *bindings, Name name, ValueId value) {
    uint32_t index = name_index(name);
    if (index >= bindings->capacity) {
        ValueId *grown = NEW_ARRAY(ValueId, 2 * (size_t)index + 1);
        if (bindings->capacity) memcpy(grown, bindings->values, bindings->capacity * sizeof *grown);
        free(bindings->values);
        bindings->values = grown;
        bindings->capacity = 2 * (size_t)index + 1;
    }
    vec_push(&bindings->made, (Binding){index, bindings->values[index]});
    bindings->values[index] = value;
}

void unbind_names(Bindings *bindings, size_t count) {
    while (bindings->made.count > count) {
        Binding binding = vec_pop(&bindings->made);
        bindings->values[binding.name] = binding.hidden;
    }
}

void bindings_free(Bindings *bindings) {
    free(bindings->values);
    vec_free(&bindings->made);
}
