/* Writes what is inferred into value_info. */
#include "base/interrupt.h"
#include "infer/infer.h"
#include "ir/edit.h"

/* Without the sizes that have no name; NULL if ONNX could not declare it. */
static const Type *declarable(const Type *inferred) {
    Type type = *inferred;
    if (type.element) type.element = declarable(type.element);
    if (type.kind == TYPE_TENSOR ? !type.dtype : !type.element) return NULL;
    for (int axis = 0; axis < type.rank; axis++)
        if (!size_is_named(type.dims[axis])) type.dims[axis] = SIZE_UNKNOWN;
    return type_intern(&type);
}

static void count_type(InferenceCounts *counts, const Type *type) {
    bool full = type->rank != RANK_UNKNOWN;
    for (int axis = 0; axis < type->rank; axis++) full &= size_is_named(type->dims[axis]);
    counts->values++;
    counts->full += full;
    counts->ranked += !full && type->rank != RANK_UNKNOWN;
}

static void record_value(Model *draft, ValueId id, InferenceCounts *counts) {
    const Type *inferred = infer_type(draft, id), *type = declarable(inferred);
    const Value *value = model_value(draft, id);
    bool stale = types_contradict(value->info_type, inferred);
    count_type(counts, inferred);
    counts->stale += stale;
    /* Behind an unknown operator the file's own claim may be all that a runtime has to go by. */
    if (!stale && value->info_type && (!type || (type->kind == TYPE_TENSOR && type->rank == RANK_UNKNOWN))) return;
    if (value_output_port(draft, value) && value_output_port(draft, value)->type && !value->info_place) return;
    if (type != value->info_type) edit_set_info(draft, id, type, value->info_notes);
}

bool infer_record(Model *draft, InferenceCounts *counts, Error *error) {
    Ids nodes = model_nodes(draft);
    *counts = (InferenceCounts){0};
    for (size_t i = 0; i < nodes.count && !interrupted(); i++) {
        const Node *node = model_node(draft, nodes.items[i]);
        if (graph_root(draft, node->graph)->role == GRAPH_FUNCTION) continue;
        for (size_t port = 0; port < node->output_count; port++) {
            if (node->outputs[port]) record_value(draft, node->outputs[port], counts);
            node = model_node(draft, nodes.items[i]);
        }
    }
    vec_free(&nodes);
    return keep_going(error);
}
