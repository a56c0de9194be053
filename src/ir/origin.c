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
    static const char *const words[] = {"box",  "det",  "proposal", "object", "point",    "edge",
                                        "face", "rois", "track",    "match",  "instance", "candidate"};
    for (size_t i = 0; name && i < COUNT_OF(words); i++)
        if (strcasestr(name, words[i])) return true;
    return false;
}

/* As N does in boxes[N,4] and in boxes[batch,N,4]. The sides of an image of a face do not. */
static bool counts_rows(const Type *type, int axis) {
    int open = 0;
    for (int each = 0; each < type->rank; each++) open += !size_is_const(type->dims[each]);
    return type->rank < 4 && open == axis + 1 - (axis && size_is_const(type->dims[0]));
}

static bool names_empty_axis(const Model *model, const Port *port, int axis) {
    Name name = model_value(model, port->value)->name;
    return (axis && names_cache(name)) || (names_findings(name) && counts_rows(port->type, axis));
}

bool leaf_is_often_empty(const Model *model, Size leaf) {
    if (names_cache(size_symbol_name(leaf)) || names_findings(size_symbol_name(leaf))) return true;
    const Graph *graph = model_graph(model, model->main);
    uint64_t key = 0;
    bool opaque = size_opaque_key(leaf, &key), found = false, shared = false;
    EACH_IN (port, graph->inputs) {
        for (int axis = 0; port->type && axis < port->type->rank; axis++) {
            if (opaque ? key != axis_key(port->value, axis) : port->type->dims[axis] != leaf) continue;
            bool is_named = names_empty_axis(model, port, axis);
            /* The scores of boxes have their count under any name, but a mask has more than a cache's length. */
            if (is_named && names_findings(model_value(model, port->value)->name)) return true;
            found |= is_named;
            shared |= !is_named;
        }
    }
    return found && !shared;
}
