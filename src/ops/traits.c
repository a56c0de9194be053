#include "ops/traits.h"

#include <string.h>

#include "ops/schema.h"

static const struct {
    const char *name;
    OpTrait trait;
    unsigned implies;
} traits[OP_TRAIT_COUNT] = {
    {"random", OP_RANDOM},
    {"shape_only", OP_SHAPE_ONLY},
    {"moves_elements", OP_MOVES_ELEMENTS, OP_EXACT},
    {"fills", OP_FILLS},
    {"view", OP_VIEW, OP_MOVES_ELEMENTS | OP_EXACT},
    {"identity", OP_IDENTITY},
    {"joins", OP_JOINS},
    {"elementwise", OP_ELEMENTWISE},
    {"commutative", OP_COMMUTATIVE},
    {"casts", OP_CASTS},
    {"exact", OP_EXACT},
    {"arithmetic", OP_ARITHMETIC},
    {"adds", OP_ADDS},
    {"multiplies", OP_MULTIPLIES},
    {"steps", OP_STEPS},
    {"compares", OP_COMPARES, OP_STEPS},
    {"orders", OP_ORDERS},
    {"underflows", OP_UNDERFLOWS},
    {"has_pole", OP_HAS_POLE},
    {"matmul", OP_MATMUL},
    {"convolves", OP_CONVOLVES},
    {"softmax", OP_SOFTMAX},
    {"reads_bits", OP_READS_BITS},
    {"dequantizes", OP_DEQUANTIZES},
    {"spare_outputs", OP_SPARE_OUTPUTS},
    {"has_domain", OP_HAS_DOMAIN},
    {"divides_by_norm", OP_DIVIDES_BY_NORM},
    {"saturates", OP_SATURATES},
    {"periodic", OP_PERIODIC},
    {"unordered", OP_UNORDERED},
};

static const char *const roles[PORT_ROLE_COUNT] = {
    [PORT_DATA] = "data",
    [PORT_INDEX] = "index",
    [PORT_COORDINATES] = "coordinates",
    [PORT_POSITION] = "position",
    [PORT_SHAPE] = "shape",
    [PORT_COUNT] = "count",
    [PORT_AXES] = "axes",
    [PORT_CONDITION] = "condition",
    [PORT_MASK] = "mask",
    [PORT_WEIGHT] = "weight",
    [PORT_BIAS] = "bias",
    [PORT_SCALE] = "scale",
    [PORT_ZERO_POINT] = "zero_point",
    [PORT_EXPONENT] = "exponent",
    [PORT_BOUND] = "bound",
    [PORT_GEOMETRY] = "geometry",
    [PORT_LIKE] = "like",
    [PORT_KEY] = "key",
    [PORT_STATE] = "state",
};

const char *op_trait_name(int bit) {
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (traits[i].trait == 1U << bit) return traits[i].name;
    return NULL;
}

OpTrait op_trait_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (strcmp(traits[i].name, name) == 0) return traits[i].trait;
    return 0;
}

unsigned op_traits_implied(unsigned given) {
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (given & traits[i].trait) given |= traits[i].implies;
    return given;
}

const char *port_role_name(PortRole role) {
    return roles[role];
}

PortRole port_role_named(const char *name) {
    PortRole role = 0;
    while (role < PORT_ROLE_COUNT && strcmp(roles[role], name) != 0) role++;
    return role;
}

static const OpSchema *own_schema(const Model *model, const Node *node) {
    return node_callee(model, node) ? NULL : node_schema(model, node);
}

/* An attribute that refers to a caller's has no items, and so meets no condition. */
static bool condition_holds(const OpSchema *schema, const TraitCondition *condition, const Node *node) {
    if (!condition->attr.name) return !node_input(node, condition->absent_port);
    const Attr *attr = node_attr(node, condition->attr.name);
    if (!attr) attr = schema_attr(schema, condition->attr.name);
    return attr->kind == condition->attr.kind && attr->items == condition->attr.items;
}

unsigned node_traits(const Model *model, const Node *node) {
    const OpSchema *schema = own_schema(model, node);
    if (!schema) return 0;
    const TraitCondition *condition = &schema->condition;
    return schema->traits | (condition->traits && condition_holds(schema, condition, node) ? condition->traits : 0);
}

PortUse node_port_use(const Model *model, const Node *node, size_t port) {
    const OpSchema *schema = own_schema(model, node);
    const SchemaPort *known = schema ? schema_input(schema, port) : NULL;
    if (!known) return (PortUse){PORT_DATA};
    PortUse use = known->use;
    if (!use.axis_attribute) return use;
    const Attr *attr = node_attr(node, use.axis_attribute);
    if (!attr) attr = schema_attr(schema, use.axis_attribute);
    if (attr && attr->kind == ATTR_INT && attr->count) use.axis = attr->ints[0];
    return use;
}

PortRole node_port_role(const Model *model, const Node *node, size_t port) {
    return node_port_use(model, node, port).role;
}

ValueId node_input_in_role(const Model *model, const Node *node, PortRole role) {
    for (size_t port = 0; port < node->input_count; port++)
        if (node->inputs[port] && node_port_role(model, node, port) == role) return node->inputs[port];
    return 0;
}
