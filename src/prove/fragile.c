#include "prove/fragile.h"

#include "infer/infer.h"
#include "ops/schema.h"

/* Up to this angle or exponent, the few roundings that a check allows stay below 1e-3. */
#define NEAR 256
enum { MOST_SOURCES = 256, GUARD_DEPTH = 4, TABLE_DEPTH = 6 };

bool value_is_sensitive(Fragility *fragility, ValueId value, Sensitivity kind) {
    fragility->sensitivities.model = fragility->model;
    return value_sensitivity(&fragility->sensitivities, value, kind) != 0;
}

static bool gives_floats(const Model *model, const Node *node) {
    return dtype_is_float(value_dtype_or_float(model, node_output(node, 0)));
}

/* ---- Plain data ---- */

/* It sums nothing, as where rotary embeddings multiply a column of frequencies by a row of positions. */
static bool is_outer_product(const Model *model, const Node *node) {
    if (!node_is_product(model, node) || !node_input(node, 1) || !node_output(node, 0)) return false;
    const Type *left = infer_type(model, node->inputs[0]), *right = infer_type(model, node->inputs[1]);
    if (node_has_trait(model, node, OP_MATMUL)) return left->rank > 0 && left->dims[left->rank - 1] == 1;
    Size count = type_element_count(infer_type(model, node->outputs[0]));
    return count != SIZE_UNKNOWN && count == size_mul(type_element_count(left), type_element_count(right));
}

/* A Range and a running sum of positions count, since they are exact. */
bool node_rounds_alike(const Model *model, const Node *node) {
    unsigned traits = node_traits(model, node);
    if (traits & OP_RANDOM || node_input_in_role(model, node, PORT_EXPONENT)) return false;
    return traits & (OP_EXACT | OP_CASTS | OP_ARITHMETIC) || !node->input_count || is_outer_product(model, node) ||
           node_has_simple_weights(model, node);
}

/* Lists the floats that it is made of. False if one has a runtime's own rounding in it, as a layer's result has. */
static bool list_plain_sources(const Model *model, ValueId value, Ids *sources) {
    Map seen = {0};
    bool plain = true;
    vec_push(sources, value);
    for (size_t i = 0; plain && i < MIN(sources->count, MOST_SOURCES); i++) {
        const Node *node = model_node(model, model_value(model, sources->items[i])->producer);
        /* However a table of frequencies is rounded, it is one table to both sides. */
        plain = !node || node_rounds_alike(model, node) ||
                value_comes_from_constants(model, sources->items[i], TABLE_DEPTH);
        for (size_t port = 0; node && port < node->input_count; port++) {
            ValueId input = node_port_role(model, node, port) == PORT_LIKE ? 0 : node->inputs[port];
            if (dtype_is_float(value_dtype_or_float(model, input)) && map_add(&seen, input)) vec_push(sources, input);
        }
    }
    map_free(&seen);
    return plain;
}

static bool has_plain_sources(const Model *model, ValueId value) {
    Ids sources = {0};
    bool plain = list_plain_sources(model, value, &sources);
    vec_free(&sources);
    return plain;
}

bool node_centres_data(Fragility *fragility, const Node *node) {
    const Model *model = fragility->model;
    if (!node_has_trait(model, node, OP_ADDS) || node->input_count != 2 || !gives_floats(model, node)) return false;
    if (value_is_constant(model, node->inputs[0]) == value_is_constant(model, node->inputs[1])) return false;
    return has_plain_sources(model, node->outputs[0]) &&
           value_is_sensitive(fragility, node->outputs[0], SENSITIVE_FLAT);
}

/* ---- Phases ---- */

static ValueId live_exponent(const Model *model, const Node *node) {
    ValueId exponent = node_input_in_role(model, node, PORT_EXPONENT);
    return exponent && !value_is_constant(model, exponent) ? exponent : 0;
}

static bool calls_periodic(const Model *model, const Node *call) {
    Ids nodes = graph_nodes(model, node_callee(model, call));
    bool found = false;
    EACH_IN (id, nodes) found |= node_has_trait(model, model_node(model, *id), OP_PERIODIC);
    vec_free(&nodes);
    return found;
}

bool node_magnifies(const Model *model, const Node *node) {
    if (!node_input(node, 0)) return false;
    if (node_callee(model, node)) return calls_periodic(model, node);
    return node_has_trait(model, node, OP_PERIODIC) || live_exponent(model, node);
}

static bool is_far(const Fragility *fragility, ValueId value) {
    return range_magnitude(ranges_of(fragility->ranges(fragility->context), value)) > NEAR;
}

/* An angle that a remainder keeps near would be far without it. */
static bool can_be_far(const Fragility *fragility, const Node *node, const Ids *sources) {
    const Model *model = fragility->model;
    EACH_IN (source, *sources) {
        const Node *wrap = model_node(model, model_value(model, *source)->producer);
        if (wrap && node_has_trait(model, wrap, OP_STEPS) && is_far(fragility, wrap->inputs[0])) return true;
    }
    ValueId exponent = live_exponent(model, node);
    return is_far(fragility, exponent ? exponent : node->inputs[0]);
}

static void search_phases(Fragility *fragility) {
    const Model *model = fragility->model;
    Ids sources = {0};
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        sources.count = 0;
        if (!node_magnifies(model, node) || !list_plain_sources(model, node->inputs[0], &sources)) continue;
        if (!can_be_far(fragility, node, &sources)) continue;
        EACH_IN (source, sources) map_add(&fragility->phases, *source);
    }
    vec_free(&sources);
    fragility->searched = true;
}

bool value_is_phase(Fragility *fragility, ValueId value) {
    if (!fragility->searched) search_phases(fragility);
    return map_has(&fragility->phases, value);
}

bool node_reads_phase(Fragility *fragility, const Node *node) {
    return node_magnifies(fragility->model, node) && value_is_phase(fragility, node->inputs[0]);
}

/* ---- Guards ---- */

bool node_clamps(const Model *model, const Node *node) {
    unsigned kept = OP_ELEMENTWISE | OP_EXACT, others = OP_MOVES_ELEMENTS | OP_IDENTITY | OP_CASTS | OP_STEPS;
    bool selects =
        (node_traits(model, node) & (kept | others)) == kept || node_input_in_role(model, node, PORT_CONDITION);
    return selects && gives_floats(model, node);
}

/* A Sigmoid, which underflows, stays within its limits in onnxruntime. */
static bool follows_saturation(const Model *model, ValueId value, int depth) {
    const Node *node = value && depth ? model_node(model, model_value(model, value)->producer) : NULL;
    unsigned traits = node ? node_traits(model, node) : 0;
    if (!(traits & (OP_ELEMENTWISE | OP_MOVES_ELEMENTS))) return false;
    if (traits & OP_SATURATES) return !(traits & OP_UNDERFLOWS);
    for (size_t port = 0; port < MIN(node->input_count, 3); port++)
        if (follows_saturation(model, node->inputs[port], depth - 1)) return true;
    return false;
}

bool node_guards_domain(Fragility *fragility, const Node *node) {
    return node_clamps(fragility->model, node) &&
           follows_saturation(fragility->model, node->outputs[0], GUARD_DEPTH + 1) &&
           value_is_sensitive(fragility, node->outputs[0], SENSITIVE_ZERO);
}

void fragility_free(Fragility *fragility) {
    sensitivities_free(&fragility->sensitivities);
    map_free(&fragility->phases);
}
