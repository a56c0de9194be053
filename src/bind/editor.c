/* govsh.core.editor: the line editor that the program gave the host. */
#include "base/interrupt.h"
#include "base/memory.h"
#include "bind/host.h"

#include <lauxlib.h>
#include <stdio.h>
#include <string.h>

enum { COMPLETER = 2 }; /* its place on the stack of editor_read, under which the editor calls back */

static const LineEditor *get_editor(lua_State *L) {
    lua_getfield(L, LUA_REGISTRYINDEX, HOST_EDITOR_KEY);
    const LineEditor *editor = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return editor;
}

static int call_completer(lua_State *L) {
    lua_pushlstring(L, lua_touserdata(L, 2), (size_t)lua_tointeger(L, 3));
    lua_replace(L, 2);
    lua_remove(L, 3);
    lua_call(L, 2, 1);
    return 1;
}

/* No Lua error may unwind through the editor; a completer that fails has no words. */
static char **complete(const char *line, int start, int end, void *context) {
    lua_State *L = context;
    lua_pushcfunction(L, call_completer);
    lua_pushvalue(L, COMPLETER);
    lua_pushlightuserdata(L, (void *)line);
    lua_pushinteger(L, end);
    lua_pushinteger(L, start + 1);
    size_t count = lua_pcall(L, 4, 1, 0) == LUA_OK && lua_istable(L, -1) ? lua_rawlen(L, -1) : 0;
    char **words = NEW_ARRAY(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *word = lua_rawgeti(L, -1, (lua_Integer)i + 1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
        words[i] = mem_copy(word, strlen(word) + 1);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return words;
}

static int editor_read(lua_State *L) {
    const char *prompt = luaL_checkstring(L, 1);
    luaL_checktype(L, COMPLETER, LUA_TFUNCTION);
    fflush(stdout);
    interrupt_clear();
    char *line = get_editor(L)->read(prompt, complete, L);
    if (interrupted())
        lua_pushboolean(L, false);
    else
        lua_pushstring(L, line);
    free(line);
    interrupt_clear();
    return 1;
}

static int editor_open_history(lua_State *L) {
    get_editor(L)->open_history(luaL_checkstring(L, 1));
    return 0;
}

static int editor_remember(lua_State *L) {
    get_editor(L)->remember(luaL_checkstring(L, 1));
    return 0;
}

int open_editor(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"read", editor_read}, {"open_history", editor_open_history}, {"remember", editor_remember}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
