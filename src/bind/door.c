/* govsh.core.door: the one door for writing, for what is neither a model nor a tensor. */
#include "onnx/door.h"
#include "bind/bind.h"

static Content check_content(lua_State *L, int index) {
    static const char *const CONTENTS[] = {"document", "private", "tensors", "model", NULL};
    return (Content)luaL_checkoption(L, index, "document", CONTENTS);
}

static int write_file(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    Content content = check_content(L, 3);
    luaL_argcheck(L, content <= CONTENT_PRIVATE, 3, "models and tensors have functions of their own");
    Replacement file;
    Error error;
    bool ok = door_open(&file, path, content, &error) && replace_write(&file, bytes, size, &error) &&
              replace_commit(&file, &error);
    replace_end(&file);
    return ok ? 0 : bind_raise(L, &error);
}

static int check(lua_State *L) {
    Error error;
    return door_check(luaL_checkstring(L, 1), check_content(L, 2), &error) ? 0 : bind_raise(L, &error);
}

static int remove_file(lua_State *L) {
    Error error;
    return door_remove(luaL_checkstring(L, 1), check_content(L, 2), &error) ? 0 : bind_raise(L, &error);
}

static int hold(lua_State *L) {
    door_hold(luaL_checkstring(L, 1));
    return 0;
}

static int derive(lua_State *L) {
    door_derive(luaL_checkstring(L, 1), CONTENT_MODEL);
    return 0;
}

static int is_output(lua_State *L) {
    lua_pushboolean(L, door_is_output(luaL_checkstring(L, 1)));
    return 1;
}

static int reserve_output(lua_State *L) {
    (void)L;
    door_reserve_output();
    return 0;
}

int open_door(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"write", write_file},
        {"check", check},
        {"remove", remove_file},
        {"hold", hold},
        {"derive", derive},
        {"is_output", is_output},
        {"reserve_output", reserve_output},
        {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
