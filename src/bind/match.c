/* A match as the table that lua/meta/rules.lua describes. */
#include "bind/pattern.h"

/* The attribute is a copy of the constant that is exact but for a double. */
static void push_input_as_attr(lua_State *L, const Matcher *matcher, const Binding *binding) {
    const Attr *attr = binding->attr;
    Tensor *tensor = attr->kind == ATTR_FLOAT ? value_constant(matcher->model, binding->value, NULL) : NULL;
    double real = tensor ? tensor_real(tensor, 0) : 0;
    tensor_release(tensor);
    if (tensor)
        lua_pushnumber(L, real);
    else
        push_attr(L, 1, attr);
}

static void push_other_attrs(lua_State *L, int model_index, const Binding *binding) {
    lua_newtable(L);
    for (size_t i = 0; i < binding->node->attr_count; i++) {
        const Attr *attr = &binding->node->attrs[i];
        if (!is_other_attr(binding->term, attr)) continue;
        push_attr(L, model_index, attr);
        lua_setfield(L, -2, attr->name);
    }
}

static void push_sizes(lua_State *L, const Binding *binding) {
    lua_createtable(L, (int)binding->count, 0);
    for (size_t i = 0; i < binding->count; i++) {
        push_size(L, binding->sizes[i]);
        list_append(L);
    }
}

static void push_binding(lua_State *L, int model_index, const Matcher *matcher, VariableKind kind,
                         const Binding *binding) {
    switch (kind) {
    case VARIABLE_VALUE: push_value(L, model_index, binding->value); break;
    case VARIABLE_VALUES: push_values(L, model_index, binding->values, binding->count); break;
    case VARIABLE_ATTRIBUTES: push_other_attrs(L, model_index, binding); break;
    case VARIABLE_OPERATOR: push_node(L, model_index, binding->node->id); break;
    case VARIABLE_SIZE: push_size(L, binding->sizes[0]); break;
    case VARIABLE_SIZES: push_sizes(L, binding); break;
    case VARIABLE_ATTRIBUTE:
        if (!binding->attr)
            lua_pushnil(L);
        else if (binding->value)
            push_input_as_attr(L, matcher, binding);
        else
            push_attr(L, model_index, binding->attr);
    }
}

/* Each region's nodes, in the order of the match's. */
static void push_regions(lua_State *L, int model_index, const Matcher *matcher) {
    lua_createtable(L, (int)matcher->pattern->region_count, 0);
    for (uint32_t region = 0; region < matcher->pattern->region_count; region++) {
        lua_newtable(L);
        lua_newtable(L);
        EACH_IN (visit, matcher->visits) {
            if (visit->term->kind != TERM_REGION || visit->term->region != region) continue;
            lua_pushboolean(L, true);
            lua_rawseti(L, -2, visit->node->id);
        }
        EACH_IN (id, matcher->nodes) {
            bool is_member = lua_rawgeti(L, -1, *id) != LUA_TNIL;
            lua_pop(L, 1);
            if (!is_member) continue;
            push_node(L, model_index, *id);
            lua_rawseti(L, -3, (lua_Integer)lua_rawlen(L, -3) + 1);
        }
        lua_pop(L, 1);
        list_append(L);
    }
}

void push_match(lua_State *L, int model_index, const Matcher *matcher) {
    const Pattern *pattern = matcher->pattern;
    model_index = lua_absindex(L, model_index);
    lua_createtable(L, 0, (int)pattern->variables.count + 4);
    for (Slot slot = 1; slot < pattern->variables.count; slot++) {
        const Variable *variable = &pattern->variables.items[slot];
        const Binding *binding = &matcher->bindings.items[slot];
        if (!variable->name || !(binding->bound || variable->kind == VARIABLE_VALUES)) continue;
        push_binding(L, model_index, matcher, variable->kind, binding);
        lua_setfield(L, -2, variable->name);
    }
    lua_pushvalue(L, model_index);
    lua_setfield(L, -2, "model");
    push_node(L, model_index, match_root(matcher));
    lua_setfield(L, -2, "root");
    push_values(L, model_index, matcher->results.items, matcher->results.count);
    lua_setfield(L, -2, "outputs");
    push_nodes(L, model_index, matcher->nodes.items, matcher->nodes.count);
    lua_setfield(L, -2, "nodes");
    push_regions(L, model_index, matcher);
    lua_setfield(L, -2, "regions");
    field_set_boolean(L, "exclusive", matcher->exclusive);
}
