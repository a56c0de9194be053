/* The mechanics of handles: their metatables, their identity, and the checks that keep a stale one harmless. */
#include "bind/handle.h"

#include <string.h>

typedef struct {
    const HandleClass *handle_class;
} Tag;

int bind_raise(lua_State *L, const Error *error) {
    lua_pushstring(L, error->message);
    return lua_error(L);
}

void *bind_scratch(lua_State *L, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) luaL_error(L, "too many items");
    return memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
}

static int collect_owner(lua_State *L) {
    void (*destroy)(void *) = (void (*)(void *))lua_touserdata(L, lua_upvalueindex(1));
    destroy(lua_touserdata(L, 1));
    return 0;
}

void *bind_owner(lua_State *L, size_t size, void (*destroy)(void *)) {
    void *owned = bind_scratch(L, 1, size);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, (void *)destroy) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_createtable(L, 0, 1);
        lua_pushlightuserdata(L, (void *)destroy);
        lua_pushcclosure(L, collect_owner, 1);
        lua_setfield(L, -2, "__gc");
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, (void *)destroy);
    }
    lua_setmetatable(L, -2);
    return owned;
}

Name check_name(lua_State *L, int index) {
    size_t size;
    const char *bytes = luaL_checklstring(L, index, &size);
    return name_of_bytes(bytes, size);
}

Name optional_name(lua_State *L, int index) {
    return lua_isnoneornil(L, index) ? NULL : check_name(L, index);
}

void push_name(lua_State *L, Name name) {
    if (name)
        lua_pushlstring(L, name, name_size(name));
    else
        lua_pushnil(L);
}

int optional_field(lua_State *L, int index, const char *key) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_getfield(L, index, key) != LUA_TNIL) return lua_gettop(L);
    lua_pop(L, 1);
    return 0;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const Name *)a, *(const Name *)b);
}

Name *sorted_keys(lua_State *L, int index, size_t *count) {
    index = lua_absindex(L, index);
    luaL_checktype(L, index, LUA_TTABLE);
    *count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1), ++*count)
        if (lua_type(L, -2) != LUA_TSTRING) luaL_error(L, "expected names as keys, found a %s", luaL_typename(L, -2));
    Name *keys = bind_scratch(L, *count, sizeof *keys), *next = keys;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) *next++ = check_name(L, -2);
    qsort((void *)keys, *count, sizeof *keys, compare_names);
    return keys;
}

/* Its upvalues are the tables of fields and of methods. */
static int index_handle(lua_State *L) {
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TFUNCTION) {
        lua_CFunction field = lua_tocfunction(L, -1);
        lua_settop(L, 1);
        return field(L);
    }
    if (lua_type(L, 2) == LUA_TSTRING) {
        lua_pushvalue(L, 2);
        lua_gettable(L, lua_upvalueindex(2));
    } else if (lua_getfield(L, lua_upvalueindex(2), "index") != LUA_TNIL) {
        lua_pushvalue(L, 1);
        lua_pushvalue(L, 2);
        lua_call(L, 2, 1);
    }
    return 1;
}

static int refuse_assignment(lua_State *L) {
    return luaL_error(L, "a %s's fields are read-only; changes go through commands and drafts", handle_kind(L, 1));
}

static void add_functions(lua_State *L, const luaL_Reg *functions) {
    if (functions) luaL_setfuncs(L, functions, 0);
}

void push_class_metatable(lua_State *L, const HandleClass *handle_class) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, handle_class) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newtable(L);
    add_functions(L, handle_class->metamethods);
    lua_pushstring(L, handle_class->kind);
    lua_setfield(L, -2, "__name");
    lua_pushcfunction(L, refuse_assignment);
    lua_setfield(L, -2, "__newindex");
    lua_newtable(L);
    add_functions(L, handle_class->fields);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "fields");
    lua_newtable(L);
    add_functions(L, handle_class->methods);
    add_functions(L, handle_class->more_methods);
    lua_pushvalue(L, -1);
    lua_setfield(L, -4, "methods");
    lua_pushcclosure(L, index_handle, 2);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, handle_class);
}

/* A handle ends with the address of its class, which is much quicker to look at than its metatable. */
void *new_handle(lua_State *L, const HandleClass *handle_class, size_t size) {
    char *handle = memset(lua_newuserdatauv(L, size + sizeof(Tag), 1), 0, size);
    memcpy(handle + size, &(Tag){handle_class}, sizeof(Tag));
    push_class_metatable(L, handle_class);
    lua_setmetatable(L, -2);
    return handle;
}

/* What a userdata ends with, which need be no class at all. */
static const HandleClass *tag_of(lua_State *L, int index, void **handle) {
    Tag tag = {NULL};
    *handle = lua_touserdata(L, index);
    size_t size = *handle ? lua_rawlen(L, index) : 0;
    if (size >= sizeof tag) memcpy(&tag, (char *)*handle + size - sizeof tag, sizeof tag);
    return tag.handle_class;
}

void *test_handle(lua_State *L, int index, const HandleClass *handle_class) {
    void *handle;
    return tag_of(L, index, &handle) == handle_class ? handle : NULL;
}

void *check_handle(lua_State *L, int index, const HandleClass *handle_class) {
    void *handle = test_handle(L, index, handle_class);
    if (handle) return handle;
    const char *found = handle_kind(L, index);
    luaL_error(L, "expected a %s, found %s", handle_class->kind, found ? found : luaL_typename(L, index));
    __builtin_unreachable();
}

const char *handle_kind(lua_State *L, int index) {
    const HandleClass *classes[] = {&value_class, &node_class, &tensor_class, &model_class, &graph_class};
    void *handle;
    const HandleClass *tag = tag_of(L, index, &handle);
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (tag == classes[i]) return classes[i]->kind;
    return NULL;
}

/* A part has one handle for each model handle, so that handles can be keys. This pushes the table of them. */
static int push_known_parts(lua_State *L, int model_index) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_getiuservalue(L, model_index, 1) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        /* Otherwise a large model would keep millions of them. */
        if (luaL_newmetatable(L, "govsh.weak_values")) {
            lua_pushliteral(L, "v");
            lua_setfield(L, -2, "__mode");
        }
        lua_setmetatable(L, -2);
        lua_pushvalue(L, -1);
        lua_setiuservalue(L, model_index, 1);
    }
    return lua_gettop(L);
}

static void push_from_known(lua_State *L, int model_index, int known, const HandleClass *handle_class, uint32_t id) {
    lua_Integer key = 3 * (lua_Integer)id - (handle_class == &node_class ? 2 : handle_class == &value_class);
    if (lua_rawgeti(L, known, key) != LUA_TNIL) return;
    lua_pop(L, 1);
    const Model *model = check_model_handle(L, model_index);
    *(PartHandle *)new_handle(L, handle_class, sizeof(PartHandle)) = (PartHandle){model, id};
    lua_pushvalue(L, model_index);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, known, key);
}

static void push_part(lua_State *L, int model_index, const HandleClass *handle_class, uint32_t id) {
    if (!id) {
        lua_pushnil(L);
        return;
    }
    if (model_index < 0) model_index = lua_absindex(L, model_index);
    int known = push_known_parts(L, model_index);
    push_from_known(L, model_index, known, handle_class, id);
    lua_replace(L, known);
}

void push_node(lua_State *L, int model_index, NodeId node) {
    push_part(L, model_index, &node_class, node);
}

void push_value(lua_State *L, int model_index, ValueId value) {
    push_part(L, model_index, &value_class, value);
}

void push_graph(lua_State *L, int model_index, GraphId graph) {
    push_part(L, model_index, &graph_class, graph);
}

static void push_parts(lua_State *L, int model_index, const HandleClass *handle_class, const uint32_t *ids,
                       size_t count) {
    if (model_index < 0) model_index = lua_absindex(L, model_index);
    lua_createtable(L, (int)count, 0);
    int known = push_known_parts(L, model_index);
    for (size_t i = 0; i < count; i++) {
        if (ids[i])
            push_from_known(L, model_index, known, handle_class, ids[i]);
        else
            lua_pushboolean(L, false);
        lua_rawseti(L, known - 1, (lua_Integer)i + 1);
    }
    lua_pop(L, 1);
}

void push_nodes(lua_State *L, int model_index, const NodeId *nodes, size_t count) {
    push_parts(L, model_index, &node_class, nodes, count);
}

void push_values(lua_State *L, int model_index, const ValueId *values, size_t count) {
    push_parts(L, model_index, &value_class, values, count);
}

static void free_ids(void *ids) {
    vec_free((Ids *)ids);
}

int push_and_free(lua_State *L, int model_index, const HandleClass *handle_class, Ids ids) {
    enum { FEW = 32 };
    uint32_t few[FEW];
    size_t count = ids.count;
    /* An owner has a finalizer, which costs more than a short list does. */
    if (count <= FEW) {
        for (size_t i = 0; i < count; i++) few[i] = ids.items[i];
        vec_free(&ids);
        push_parts(L, model_index, handle_class, few, count);
        return 1;
    }
    model_index = lua_absindex(L, model_index);
    Ids *owned = bind_owner(L, sizeof ids, free_ids);
    *owned = ids;
    push_parts(L, model_index, handle_class, ids.items, ids.count);
    vec_free(owned);
    lua_remove(L, -2);
    return 1;
}

int push_owner(lua_State *L, int index) {
    lua_getiuservalue(L, index, 1);
    return lua_gettop(L);
}

static const PartHandle *check_any_part(lua_State *L, const Table **table) {
    const PartHandle *part;
    if ((part = test_handle(L, 1, &node_class))) return *table = &part->model->nodes, part;
    if ((part = test_handle(L, 1, &graph_class))) return *table = &part->model->graphs, part;
    part = check_handle(L, 1, &value_class);
    return *table = &part->model->values, part;
}

int part_id(lua_State *L) {
    const Table *table;
    lua_pushinteger(L, check_any_part(L, &table)->id);
    return 1;
}

int part_exists(lua_State *L) {
    const Table *table;
    const PartHandle *part = check_any_part(L, &table);
    lua_pushboolean(L, table_get(table, part->id) != NULL);
    return 1;
}

int part_model(lua_State *L) {
    push_owner(L, 1);
    return 1;
}

int parts_equal(lua_State *L) {
    const PartHandle *a = lua_touserdata(L, 1), *b = lua_touserdata(L, 2);
    lua_pushboolean(L,
                    handle_kind(L, 1) == handle_kind(L, 2) && a->id == b->id && a->model->lineage == b->model->lineage);
    return 1;
}

const void *check_record(lua_State *L, const HandleClass *handle_class, const Table *table, uint32_t id) {
    const void *record = table_get(table, id);
    if (record) return record;
    luaL_error(L, "stale handle: %s %d does not exist in this version", handle_class->kind, (int)id);
    __builtin_unreachable();
}

static const void *check_part(lua_State *L, int index, const HandleClass *handle_class, const Model *model,
                              const Table *table) {
    const PartHandle *handle = check_handle(L, index, handle_class);
    if (handle->model->lineage != model->lineage) luaL_error(L, "this %s belongs to another model", handle_class->kind);
    return check_record(L, handle_class, table, handle->id);
}

const Node *check_node(lua_State *L, int index, const Model *model) {
    return check_part(L, index, &node_class, model, &model->nodes);
}

const Value *check_value(lua_State *L, int index, const Model *model) {
    return check_part(L, index, &value_class, model, &model->values);
}

const Graph *check_graph(lua_State *L, int index, const Model *model) {
    return check_part(L, index, &graph_class, model, &model->graphs);
}

static uint32_t *check_parts(lua_State *L, int index, const Model *model, bool are_values, size_t *count) {
    index = lua_absindex(L, index);
    if (!lua_istable(L, index)) luaL_error(L, "expected a list of %s", are_values ? "values" : "nodes");
    *count = lua_rawlen(L, index);
    uint32_t *ids = bind_scratch(L, *count, sizeof *ids);
    for (size_t i = 0; i < *count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        if (!are_values)
            ids[i] = check_node(L, -1, model)->id;
        else if (lua_toboolean(L, -1))
            ids[i] = check_value(L, -1, model)->id;
    }
    return ids;
}

NodeId *check_nodes(lua_State *L, int index, const Model *model, size_t *count) {
    return check_parts(L, index, model, false, count);
}

ValueId *check_values(lua_State *L, int index, const Model *model, size_t *count) {
    return check_parts(L, index, model, true, count);
}
