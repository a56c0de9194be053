/* Tells a result that the graph clamps to one number from one that the trials merely failed to move. */
#include "compare/question.h"
#include "infer/infer.h"
#include "infer/range.h"

enum { MAX_DEPTH = 4 };

static bool is_clamped(Ranges *ranges, const Model *model, ValueId value, int depth) {
    if (value_is_constant(model, value)) return true;
    Range range = ranges_of(ranges, value);
    /* Arithmetic such as x * 0 still tells a finite x from an infinite one. */
    const Node *producer = model_node(model, model_value(model, value)->producer);
    bool selects = producer && node_has_trait(model, producer, OP_EXACT);
    if (range.low >= range.high && (selects || range_is_finite(range))) return true;
    if (type_element_count(infer_type(model, value)) == 0) return true;
    const Node *node = depth ? producer : NULL;
    if (node && node_traits(model, node) & OP_SHAPE_ONLY) return true;
    if (!node || node_has_subgraphs(node) || node->input_count > 3) return false;
    bool clamped = true;
    for (size_t i = 0; clamped && i < node->input_count; i++)
        clamped = !node->inputs[i] || is_clamped(ranges, model, node->inputs[i], depth - 1);
    return clamped;
}

bool value_is_clamped(const Model *model, ValueId value) {
    Ranges *ranges = ranges_new(model, (RangeOptions){0});
    bool clamped = is_clamped(ranges, model, value, MAX_DEPTH);
    ranges_free(ranges);
    return clamped;
}
