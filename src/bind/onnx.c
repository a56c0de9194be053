/* govsh.core.onnx: loading, saving and printing models. */
#include "onnx/onnx.h"
#include "bind/bind.h"
#include "tensor/source.h"

static int push_loaded(lua_State *L, Model *model, const Error *error) {
    if (!model) return bind_raise(L, error);
    push_model(L, model);
    return 1;
}

static int load(lua_State *L) {
    Error error;
    return push_loaded(L, onnx_load(luaL_checkstring(L, 1), &error), &error);
}

static int parse(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    Error error;
    return push_loaded(L, onnx_parse(text, size, &error), &error);
}

static int unreadable(lua_State *L) {
    size_t count;
    push_name(L, onnx_load_problem(check_model_handle(L, 1), &count));
    lua_pushinteger(L, (lua_Integer)count);
    return 2;
}

/* Pushes a field of a table that may be absent, and gives its index. */
static int push_option(lua_State *L, int index, const char *key) {
    if (lua_isnoneornil(L, index))
        lua_pushnil(L);
    else
        lua_getfield(L, index, key);
    return lua_gettop(L);
}

static void set_integer(lua_State *L, const char *key, size_t integer) {
    lua_pushinteger(L, (lua_Integer)integer);
    lua_setfield(L, -2, key);
}

static SaveOptions check_save_options(lua_State *L, int index) {
    static const char *const PLACES[] = {"auto", "inside", "outside", NULL};
    SaveOptions options = {.weights =
                               (WeightPlace)luaL_checkoption(L, push_option(L, index, "weights"), "auto", PLACES)};
    options.strip = lua_toboolean(L, push_option(L, index, "strip"));
    options.shard = (size_t)luaL_optinteger(L, push_option(L, index, "shard"), 0);
    options.force = lua_toboolean(L, push_option(L, index, "force"));
    options.is_open_model = lua_toboolean(L, push_option(L, index, "is_open_model"));
    return options;
}

static void push_saved(lua_State *L, const Saved *saved) {
    lua_newtable(L);
    set_integer(L, "bytes", saved->bytes);
    set_integer(L, "dropped_annotations", saved->dropped_annotations);
    if (saved->data_paths.count) set_integer(L, "data_bytes", saved->data_bytes);
    lua_newtable(L);
    for (size_t i = 0; i < saved->data_paths.count; i++) {
        push_name(L, saved->data_paths.items[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "data_files");
    push_name(L, saved->losses);
    lua_setfield(L, -2, "losses");
    lua_pushboolean(L, saved->broke_link);
    lua_setfield(L, -2, "broke_link");
}

static void free_saved(void *saved) {
    vec_free(&((Saved *)saved)->data_paths);
}

static int save(lua_State *L) {
    lua_settop(L, 3);
    const Model *model = check_model_handle(L, 1);
    const char *path = luaL_checkstring(L, 2);
    SaveOptions options = check_save_options(L, 3);
    Saved *saved = bind_owner(L, sizeof *saved, free_saved);
    Error error;
    if (!onnx_save(model, path, options, saved, &error)) return bind_raise(L, &error);
    push_saved(L, saved);
    return 1;
}

static int has_references(lua_State *L) {
    lua_pushboolean(L, onnx_has_references(check_model_handle(L, 1)));
    return 1;
}

static void free_ids(void *ids) {
    vec_free((Ids *)ids);
}

static int training_values(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    Ids *values = bind_owner(L, sizeof *values, free_ids);
    onnx_training_values(model, values);
    push_values(L, 1, values->items, values->count);
    return 1;
}

typedef struct {
    char *bytes;
    size_t size;
} Printed;

static void free_printed(void *printed) {
    free(((Printed *)printed)->bytes);
}

static int text(lua_State *L) {
    lua_settop(L, 2);
    const Model *model = check_model_handle(L, 1);
    PrintOptions options = {.elements = (size_t)luaL_optinteger(L, push_option(L, 2, "elements"), -1)};
    int listed = push_option(L, 2, "nodes");
    bool whole = lua_isnil(L, listed);
    size_t count = 0;
    const NodeId *nodes = whole ? NULL : check_nodes(L, listed, model, &count);
    Printed *printed = bind_owner(L, sizeof *printed, free_printed);
    FILE *out = open_memstream(&printed->bytes, &printed->size);
    if (!out) return luaL_error(L, "not enough memory");
    Error error;
    bool ok =
        whole ? onnx_print(out, model, &options, &error) : onnx_print_nodes(out, model, nodes, count, &options, &error);
    ok = ok && (!ferror(out) || fail_system(&error, "cannot print the model"));
    fclose(out);
    if (!ok) return bind_raise(L, &error);
    lua_pushlstring(L, printed->bytes, printed->size);
    return 1;
}

static int check_files(lua_State *L) {
    Error error;
    /* A file that only garbage holds open, such as one compared with earlier, is of no concern. */
    if (sources_have_news()) lua_gc(L, LUA_GCCOLLECT);
    return sources_check(&error) ? 0 : bind_raise(L, &error);
}

static int files_changed(lua_State *L) {
    lua_pushboolean(L, sources_changed());
    return 1;
}

int open_onnx(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"load", load},
        {"parse", parse},
        {"unreadable", unreadable},
        {"save", save},
        {"text", text},
        {"check_files", check_files},
        {"training_values", training_values},
        {"files_changed", files_changed},
        {"has_references", has_references},
        {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
