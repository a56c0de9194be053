/* Writes what is inferred into value_info. */
#include "base/interrupt.h"
#include "infer/declared.h"
#include "ir/edit.h"
#include "ir/label.h"

static void count_type(InferenceCounts *counts, const Type *type) {
    bool full = type->rank != RANK_UNKNOWN;
    for (int axis = 0; axis < type->rank; axis++)
        full &= size_is_named(type->dims[axis]) || size_hint(type->dims[axis]);
    counts->values++;
    counts->full += full;
    counts->ranked += !full && type->rank != RANK_UNKNOWN;
}

static void record_value(Model *draft, const Declarer *declarer, ValueId id, InferenceCounts *counts) {
    const Type *type = declarable_type(declarer, id);
    count_type(counts, infer_type(draft, id));
    const Value *value = model_value(draft, id);
    /* Behind an unknown operator the file's own claim may be all that a runtime has to go by. */
    if (value->info_type && (!type || (type->kind == TYPE_TENSOR && type->rank == RANK_UNKNOWN))) return;
    if (value_output_port(draft, value) && value_output_port(draft, value)->type && !value->info_place) return;
    if (type != value->info_type) edit_set_info(draft, id, type, value->info_notes);
}

bool infer_record(Model *draft, InferenceCounts *counts, Error *error) {
    Ids nodes = model_nodes(draft);
    *counts = (InferenceCounts){.stale = mend_declarations(draft, MEND_FIXED_SIZES)};
    Declarer declarer = declarer_start(draft);
    for (size_t i = 0; i < nodes.count && !interrupted(); i++) {
        const Node *node = model_node(draft, nodes.items[i]);
        if (graph_root(draft, node->graph)->role == GRAPH_FUNCTION) continue;
        for (size_t port = 0; port < node->output_count; port++) {
            if (node->outputs[port]) record_value(draft, &declarer, node->outputs[port], counts);
            node = model_node(draft, nodes.items[i]);
        }
    }
    declarer_end(&declarer);
    vec_free(&nodes);
    /* Outputs of subgraphs that had no type now get theirs. */
    mend_declarations(draft, 0);
    return keep_going(error);
}
