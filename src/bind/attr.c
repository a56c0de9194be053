/* Attributes and notes as Lua data. */
#include <string.h>

#include "bind/handle.h"

static void push_item(lua_State *L, int model_index, const Attr *attr, size_t i) {
    switch (attr_item_kind(attr->kind)) {
    case ATTR_FLOAT: lua_pushnumber(L, attr->floats[i]); break;
    case ATTR_INT: lua_pushinteger(L, attr->ints[i]); break;
    case ATTR_STRING: push_name(L, attr->strings[i]); break;
    case ATTR_GRAPH: push_graph(L, model_index, attr->graphs[i]); break;
    case ATTR_TYPE: push_type(L, attr->types[i]); break;
    default: push_weight(L, attr->weights[i]);
    }
}

static bool is_list(AttrKind kind) {
    return attr_item_kind(kind) != kind;
}

static void push_attr_spec(lua_State *L, int model_index, const Attr *attr) {
    lua_createtable(L, 0, 2);
    lua_pushstring(L, attr_kind_name(attr->kind));
    lua_setfield(L, -2, "kind");
    if (attr->reference)
        push_name(L, attr->reference);
    else
        push_attr(L, model_index, attr);
    lua_setfield(L, -2, attr->reference ? "reference" : "value");
}

void push_attr(lua_State *L, int model_index, const Attr *attr) {
    model_index = lua_absindex(L, model_index);
    if (attr->reference) {
        push_attr_spec(L, model_index, attr);
    } else if (is_list(attr->kind)) {
        lua_createtable(L, (int)attr->count, 0);
        for (size_t i = 0; i < attr->count; i++) {
            push_item(L, model_index, attr, i);
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
    } else if (attr->count) {
        push_item(L, model_index, attr, 0);
    } else {
        lua_pushnil(L);
    }
}

int push_attr_specs(lua_State *L, int model_index, const Attr *attrs, size_t count) {
    lua_createtable(L, 0, (int)count);
    for (size_t i = 0; i < count; i++) {
        push_attr_spec(L, model_index, &attrs[i]);
        lua_setfield(L, -2, name_or_empty(attrs[i].name));
    }
    return 1;
}

/* The kind that a table's `kind` field names. A Type has that field too, but never a `value` or a `reference`. */
static AttrKind spelled_kind(lua_State *L, int index) {
    int top = lua_gettop(L);
    AttrKind found = ATTR_UNDEFINED;
    if (lua_istable(L, index) && (optional_field(L, index, "value") || optional_field(L, index, "reference"))) {
        lua_getfield(L, index, "kind");
        for (AttrKind kind = ATTR_FLOAT; kind < ATTR_KIND_COUNT && lua_isstring(L, -1); kind++)
            if (strcmp(lua_tostring(L, -1), attr_kind_name(kind)) == 0) found = kind;
        if (!found) luaL_error(L, "%s is not a kind of attribute", luaL_tolstring(L, -1, NULL));
    }
    lua_settop(L, top);
    return found;
}

/* ATTR_UNDEFINED for a list, and for what cannot be in an attribute. */
static AttrKind kind_of_item(lua_State *L, int index) {
    if (lua_isinteger(L, index) || lua_isboolean(L, index)) return ATTR_INT;
    if (lua_type(L, index) == LUA_TNUMBER) return ATTR_FLOAT;
    if (lua_type(L, index) == LUA_TSTRING) return ATTR_STRING;
    if (test_handle(L, index, &tensor_class)) return ATTR_TENSOR;
    if (test_handle(L, index, &graph_class)) return ATTR_GRAPH;
    if (!lua_istable(L, index) || !(optional_field(L, index, "kind") || optional_field(L, index, "dtype")))
        return ATTR_UNDEFINED;
    lua_pop(L, 1);
    return ATTR_TYPE;
}

static AttrKind kind_of_value(lua_State *L, int index) {
    AttrKind item = kind_of_item(L, index);
    if (item || !lua_istable(L, index)) return item;
    item = ATTR_INT;
    for (lua_Integer i = 1; item == ATTR_INT && i <= (lua_Integer)lua_rawlen(L, index); i++, lua_pop(L, 1)) {
        lua_rawgeti(L, index, i);
        item = kind_of_item(L, -1);
    }
    for (AttrKind kind = ATTR_FLOATS; kind < ATTR_KIND_COUNT; kind++)
        if (is_list(kind) && attr_item_kind(kind) == item) return kind;
    return ATTR_UNDEFINED;
}

static bool read_integer(lua_State *L, int index, int64_t *integer) {
    int exact = lua_isboolean(L, index);
    *integer = exact                               ? lua_toboolean(L, index)
               : lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &exact)
                                                   : 0;
    return exact;
}

/* Reads the top of the stack into items[i]. False if it is of another kind. */
static bool read_item(lua_State *L, const Model *model, AttrKind kind, void *items, size_t i) {
    AttrKind found = kind_of_item(L, -1);
    if (kind == ATTR_INT) return read_integer(L, -1, (int64_t *)items + i);
    if (kind == ATTR_FLOAT && lua_type(L, -1) == LUA_TNUMBER)
        ((float *)items)[i] = (float)lua_tonumber(L, -1);
    else if (found != (kind == ATTR_SPARSE_TENSOR ? ATTR_TENSOR : kind))
        return false;
    else if (kind == ATTR_STRING)
        ((Name *)items)[i] = check_name(L, -1);
    else if (kind == ATTR_GRAPH)
        ((GraphId *)items)[i] = check_graph(L, -1, model)->id;
    else if (kind == ATTR_TYPE)
        ((const Type **)items)[i] = check_type(L, -1);
    else
        ((const Weight **)items)[i] = check_weight(L, -1);
    return true;
}

static Attr read_items(lua_State *L, int index, const Model *model, Name name, AttrKind kind) {
    bool fits = !is_list(kind) || lua_istable(L, index);
    size_t count = is_list(kind) && fits ? lua_rawlen(L, index) : 1;
    void *items = bind_scratch(L, count, sizeof(int64_t));
    for (size_t i = 0; fits && i < count; i++, lua_pop(L, 1)) {
        if (is_list(kind))
            lua_rawgeti(L, index, (lua_Integer)i + 1);
        else
            lua_pushvalue(L, index);
        fits = read_item(L, model, attr_item_kind(kind), items, i);
    }
    if (!fits) luaL_error(L, "the attribute %s must be of kind %s", name, attr_kind_name(kind));
    return attr_new(name, kind, items, count);
}

Attr check_attr(lua_State *L, int index, const Model *model, Name name, AttrKind kind) {
    index = lua_absindex(L, index);
    int top = lua_gettop(L), reference = 0;
    AttrKind spelled = spelled_kind(L, index);
    if (spelled && !(reference = optional_field(L, index, "reference"))) index = optional_field(L, index, "value");
    kind = spelled ? spelled : kind ? kind : kind_of_value(L, index);
    if (!kind) luaL_error(L, "the attribute %s cannot be this %s", name, luaL_typename(L, index));
    Attr attr =
        reference ? (Attr){name, kind, .reference = check_name(L, reference)} : read_items(L, index, model, name, kind);
    lua_settop(L, top);
    return attr;
}

int push_doc(lua_State *L, const Notes *notes) {
    push_name(L, notes ? notes->doc : NULL);
    return 1;
}

int push_metadata(lua_State *L, const Notes *notes) {
    lua_newtable(L);
    for (size_t i = 0; notes && i < notes->property_count; i++) {
        push_name(L, notes->properties[i].key ? notes->properties[i].key : NAME(""));
        push_name(L, notes->properties[i].value ? notes->properties[i].value : NAME(""));
        lua_rawset(L, -3);
    }
    return 1;
}

static Property property_in(lua_State *L, int index, Property property) {
    push_name(L, property.key);
    lua_rawget(L, index);
    property.value = optional_name(L, -1);
    lua_pop(L, 1);
    return property;
}

/* Keys that were there keep their order, and new ones follow, sorted. */
static void read_metadata(lua_State *L, int index, Notes *notes) {
    size_t count, kept = 0;
    Name *keys = sorted_keys(L, index, &count);
    Property *properties = bind_scratch(L, notes->property_count + count, sizeof *properties);
    for (size_t i = 0; i < notes->property_count; i++) {
        properties[kept] = property_in(L, index, notes->properties[i]);
        kept += properties[kept].value != NULL;
    }
    for (size_t i = 0, old_count = kept; i < count; i++) {
        size_t at = 0;
        while (at < old_count && properties[at].key != keys[i]) at++;
        if (at == old_count) properties[kept++] = property_in(L, index, (Property){keys[i]});
    }
    notes->properties = properties;
    notes->property_count = kept;
}

const Notes *notes_from_fields(lua_State *L, int index, const Notes *notes) {
    int top = lua_gettop(L), field;
    Notes changed = notes ? *notes : (Notes){0};
    if ((field = optional_field(L, index, "doc"))) changed.doc = lua_toboolean(L, field) ? check_name(L, field) : NULL;
    if ((field = optional_field(L, index, "metadata"))) read_metadata(L, field, &changed);
    notes = notes_intern(changed);
    lua_settop(L, top);
    return notes;
}
