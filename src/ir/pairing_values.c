/* Pairs the values of two models whose nodes are paired. */
#include "base/map.h"
#include "ir/pairer.h"

typedef enum { OUTPUTS_OF_EQUALS, INPUTS, OUTPUTS } Evidence;

static void pair_values_at_nodes(Pairer *pairer, Evidence evidence) {
    const Half *before = &pairer->half[SIDE_BEFORE], *after = &pairer->half[SIDE_AFTER];
    for (size_t i = 0; i < before->order.count; i++) {
        const Node *a = model_node(before->model, before->order.items[i]);
        const Node *b = model_node(after->model, partner(pairer, SIDE_BEFORE, a->id));
        if (!b || (evidence == OUTPUTS_OF_EQUALS && before->labels[a->id] != after->labels[b->id])) continue;
        for (uint32_t port = 0; port < (evidence == INPUTS ? a->input_count : a->output_count); port++) {
            if (evidence == INPUTS)
                link_ids(pairer->pairing->values, a->inputs[port], node_input(b, port));
            else
                link_ids(pairer->pairing->values, a->outputs[port], node_output(b, port));
        }
    }
}

/* Those that no paired node reads: unused ones, and the weights of nodes that were replaced. */
static void pair_loose_weights(Pairer *pairer) {
    const Model *before = pairer->half[SIDE_BEFORE].model, *after = pairer->half[SIDE_AFTER].model;
    ValueId *previous = NEW_ARRAY(ValueId, (size_t)after->lineage->last_value + 1);
    Map last = {0};
    EACH_VALUE (id, after) {
        const Weight *weight = model_value(after, id)->weight;
        if (!weight || pairer->pairing->values[SIDE_AFTER][id]) continue;
        previous[id] = (ValueId)map_get(&last, weight_hash(weight) | 1);
        map_put(&last, weight_hash(weight) | 1, id);
    }
    EACH_VALUE (id, before) {
        const Weight *weight = model_value(before, id)->weight;
        if (!weight || pairer->pairing->values[SIDE_BEFORE][id]) continue;
        uint64_t *candidate = map_slot(&last, weight_hash(weight) | 1);
        link_ids(pairer->pairing->values, id, (ValueId)*candidate);
        *candidate = previous[*candidate];
    }
    map_free(&last);
    free(previous);
}

/* A node whose weights changed may have swallowed its successor, as a Conv does a BatchNormalization. So who reads its
 * output counts for more than who made it. */
void pair_all_values(Pairer *pairer) {
    pair_values_at_nodes(pairer, OUTPUTS_OF_EQUALS);
    pair_values_at_nodes(pairer, INPUTS);
    pair_values_at_nodes(pairer, OUTPUTS);
    for (size_t i = 0; i < pairer->places.count; i++)
        link_ids(pairer->pairing->values, pairer->places.items[i].ids[0], pairer->places.items[i].ids[1]);
    pair_loose_weights(pairer);
}
