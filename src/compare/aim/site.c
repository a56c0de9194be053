#include "compare/aim/site.h"

#include <math.h>

#include "compare/aim/numbers.h"
#include "infer/infer.h"

DType input_dtype(const Model *model, const Node *node, size_t port) {
    return infer_type(model, node->inputs[port])->dtype;
}

size_t first_live_port(const Model *model, const Node *node) {
    for (size_t port = 0; port < node->input_count; port++)
        if (node->inputs[port] && node_port_role(model, node, port) == PORT_DATA &&
            !value_is_stored(model, node->inputs[port]) && !value_is_filled(model, node->inputs[port], &(double){0}))
            return port;
    return SIZE_MAX;
}

bool value_is_decided(const Model *model, ValueId value) {
    const Size *elements = value ? infer_elements(model, value) : NULL;
    Size count = elements ? type_element_count(infer_type(model, value)) : 0;
    for (Size i = 0; i < count; i++)
        if (!size_is_const(elements[i])) return false;
    return elements || value_is_stored(model, value);
}

bool is_named_by_other_side(const Aims *aims, Side side, double real) {
    for (size_t i = 0; i < aims->changes.of[!side].count; i++) {
        const NodeChange *other = &aims->changes.of[!side].items[i];
        Numbers numbers = other->change ? named_numbers(aims->question->models[!side], other->node) : (Numbers){0};
        if (numbers_have(&numbers, real)) return true;
    }
    return false;
}

void aim_at_interval(const Site *site, Need need, double low, double high, const char *text) {
    if (!dtype_is_float(site->dtype)) {
        low = ceil(low);
        high = floor(high);
    }
    if (low > high || !value_may_lie_in(site->aims->question, site->side, site->node->inputs[site->port], low, high))
        return;
    Aim *aim = aims_add(site->aims, AIM_GOALS, need, site->side, site->node, "%s at input %zu", text, site->port);
    vec_push(&aim->goals, (Goal){GOAL_ELEMENT, site->node, site->port, low, high});
}

void aim_at_value(const Site *site, Need need, double real) {
    aim_at_interval(site, need, real, real, phrase("the value %.*g", real == floor(real) ? 16 : 7, real).text);
}

bool site_depends_on_elements(const Site *site) {
    Ids sources = value_sources(site->aims->question, site->side, site->node->inputs[site->port]);
    bool any = sources.count > 0;
    vec_free(&sources);
    return any;
}

bool is_float_by_position(const Site *site) {
    const Type *type = infer_type(site->aims->question->models[site->side], site->node->inputs[site->port]);
    return dtype_is_float(site->dtype) && !size_is_const(type_element_count(type)) && !site_depends_on_elements(site);
}

bool is_far_position(const Site *site, double real) {
    return fabs(real) > NEAR_WINDOW && fabs(real) <= LONGEST_NAMED && !site_depends_on_elements(site);
}

void aim_well_past(const Site *site, Need need, double real) {
    double past = well_past(real);
    aim_at_interval(site, need, real > 0 ? past : -INFINITY, real > 0 ? INFINITY : past,
                    phrase("a value well past %.7g", real).text);
}
