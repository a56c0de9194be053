#include "ir/origin.h"

#include <string.h>

ValueId opaque_origin(Size leaf) {
    uint64_t key = 0;
    return size_opaque_key(leaf, &key) ? (ValueId)(key / MAX_RANK) : 0;
}

bool leaf_depends_on_data(const Model *model, Size leaf) {
    if (size_symbol_name(leaf)) return false;
    const Value *origin = model_value(model, opaque_origin(leaf));
    return !origin || !origin->is_input || origin->graph != model->main;
}

static bool names_cache(Name name) {
    return name && (strcasestr(name, "past") || strcasestr(name, "cache"));
}

static bool names_findings(Name name) {
    static const char *const words[] = {"box", "detection", "proposal", "object", "point", "edge"};
    for (size_t i = 0; name && i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i])) return true;
    return false;
}

bool leaf_is_often_empty(const Model *model, Size leaf) {
    if (names_cache(size_symbol_name(leaf)) || names_findings(size_symbol_name(leaf))) return true;
    const Graph *graph = model_graph(model, model->main);
    uint64_t key = 0;
    bool opaque = size_opaque_key(leaf, &key), found = false;
    EACH_IN (port, graph->inputs) {
        for (int axis = 0; port->type && axis < port->type->rank; axis++) {
            if (opaque ? key != axis_key(port->value, axis) : port->type->dims[axis] != leaf) continue;
            if (axis == 0 || !names_cache(model_value(model, port->value)->name)) return false;
            found = true;
        }
    }
    return found;
}
