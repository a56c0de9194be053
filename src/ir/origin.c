#include "ir/origin.h"

#include <ctype.h>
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

/* As "face" is in num_faces and numFaces, and not in surface. */
static bool has_word(Name name, const char *word) {
    for (const char *at = strcasestr(name, word); at; at = strcasestr(at + 1, word)) {
        const char *end = at + strlen(word) + strspn(at + strlen(word), "es");
        bool starts = at == name || !isalpha((unsigned char)at[-1]) || isupper((unsigned char)*at);
        if (starts && !islower((unsigned char)*end)) return true;
    }
    return false;
}

static bool names_findings(Name name) {
    static const char *const stems[] = {"box", "detection", "proposal", "object", "point", "edge"};
    static const char *const words[] = {"det", "face", "person", "roi", "track", "match", "instance", "candidate"};
    for (size_t i = 0; name && i < COUNT_OF(stems); i++)
        if (strcasestr(name, stems[i])) return true;
    for (size_t i = 0; name && i < COUNT_OF(words); i++)
        if (has_word(name, words[i])) return true;
    return false;
}

/* As N does in boxes[N,4] and in boxes[batch,N,4]. The sides of an image of a face do not. */
static bool counts_rows(const Type *type, int axis) {
    Name name = size_symbol_name(type->dims[axis]);
    for (int later = axis + 1; later < type->rank; later++)
        if (!size_is_const(type->dims[later])) return false;
    return (axis == 0 || (axis == 1 && type->rank < 4)) && !(name && strcasestr(name, "batch"));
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
