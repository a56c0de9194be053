#include "bind/host.h"

#include "bind/bind.h"
#include "bind/compiled.h"
#include "bind/pool.h"
#include "bind/signals.h"

#include <lauxlib.h>
#include <limits.h>
#include <lua-lpeg.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STATUS_ERROR = 2 };

extern const luaL_Reg core_modules[]; // written by the build

static void preload_modules(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, core_modules, 0);
    lua_pushcfunction(L, luaopen_lpeg);
    lua_setfield(L, -2, "lpeg");
    lua_pop(L, 1);
}

static bool cut_last_part(char *path) {
    char *slash = strrchr(path, '/');
    if (slash) *slash = '\0';
    return slash != NULL;
}

// share/govsh is beside the program in a build folder, and one level up in an installed tree.
static void find_folders(lua_State *L, int table) {
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) luaL_error(L, "cannot find the running program in /proc/self/exe");
    cut_last_part(folder);
    lua_pushstring(L, folder);
    lua_setfield(L, table, "program_folder");
    if (access(lua_pushfstring(L, "%s/share/govsh/lua", folder), F_OK) != 0) cut_last_part(folder);
    lua_pop(L, 1);
    if (strpbrk(folder, ";?"))
        luaL_error(L, "move govsh out of %s: Lua cannot search a path with ; or ? in it", folder);
    lua_pushfstring(L, "%s/share/govsh", folder);
    lua_setfield(L, table, "data_folder");
}

// Lua's default paths end in the current folder, from which govsh must never run code unasked.
static void set_search_path(lua_State *L, const char *field, const char *first) {
    lua_getglobal(L, "package");
    lua_getfield(L, -1, field);
    const char *path = lua_pushfstring(L, "%s%s", first, lua_tostring(L, -1));
    path = luaL_gsub(L, path, ";./?.lua;./?/init.lua", "");
    luaL_gsub(L, path, ";./?.so", "");
    lua_setfield(L, -5, field);
    lua_pop(L, 4);
}

static void load_host_module(lua_State *L, const Host *host) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_getsubtable(L, -1, "govsh.core.host");
    int table = lua_gettop(L);
    find_folders(L, table);
    lua_pushstring(L, host->version);
    lua_setfield(L, table, "version");
    lua_getfield(L, table, "data_folder");
    const char *own = lua_pushfstring(L, "%s/lua/", lua_tostring(L, -1));
    set_search_path(L, "path", lua_pushfstring(L, "%s?.lua;%s?/init.lua;", own, own));
    set_search_path(L, "cpath", "");
    signals_install(L, own);
    lua_getfield(L, table, "data_folder");
    compiled_install(L, lua_pushfstring(L, "%s/compiled", lua_tostring(L, -1)));
    lua_settop(L, table - 2);
}

static int run_command_line(lua_State *L) {
    const Host *host = lua_touserdata(L, 1);
    int argc = (int)lua_tointeger(L, 2);
    char **argv = lua_touserdata(L, 3);
    luaL_openlibs(L);
    preload_modules(L);
    load_host_module(L, host);
    lua_pushlightuserdata(L, (void *)host->editor);
    lua_setfield(L, LUA_REGISTRYINDEX, HOST_EDITOR_KEY);

    lua_getglobal(L, "require");
    lua_pushliteral(L, "govsh.cli");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "main");
    lua_createtable(L, argc, 1);
    for (int i = 0; i < argc; i++) {
        lua_pushstring(L, argv[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

// For tests: GOVSH_FAIL_LUA_ALLOCATION=N refuses the Nth growth, and the retry that Lua makes after collecting garbage.
static void *allocate_or_fail(void *countdown, void *block, size_t old_size, size_t size) {
    long *left = countdown;
    bool grows = size && (!block || size > old_size);
    if (grows && --*left <= 0 && *left >= -1) return NULL;
    return pool_allocate(NULL, block, old_size, size);
}

// As in the standalone Lua, `warn` is silent until it is given "@on".
static void show_warning(void *unused, const char *message, int continues) {
    static bool is_on, is_continued;
    (void)unused;
    if (!is_continued && !continues && message[0] == '@')
        is_on = strcmp(message, "@on") == 0 || (is_on && strcmp(message, "@off") != 0);
    else if (is_on)
        fprintf(stderr, "%s%s%s", is_continued ? "" : "Lua warning: ", message, continues ? "" : "\n");
    is_continued = continues;
}

int host_run(const Host *host, int argc, char **argv) {
    enum { COLLECT_AT_PERCENT = 400 };
    lua_State *L = lua_newstate(pool_allocate, NULL);
    if (!L) {
        fputs("govsh: out of memory\n", stderr);
        return STATUS_ERROR;
    }
    lua_setwarnf(L, show_warning, NULL);
    // Rules make many short-lived handles. At Lua's default of 200, collecting them takes half of optimize's time.
    lua_gc(L, LUA_GCINC, COLLECT_AT_PERCENT, 0, 0);
    const char *failing = getenv("GOVSH_FAIL_LUA_ALLOCATION");
    long countdown = failing ? strtol(failing, NULL, 10) : 0;
    if (countdown > 0) lua_setallocf(L, allocate_or_fail, &countdown);
    lua_pushcfunction(L, run_command_line);
    lua_pushlightuserdata(L, (void *)host);
    lua_pushinteger(L, argc);
    lua_pushlightuserdata(L, argv);
    int status = STATUS_ERROR;
    if (lua_pcall(L, 3, 1, 0) == LUA_OK)
        status = (int)lua_tointeger(L, -1);
    else
        fprintf(stderr, "govsh: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "failed to start");
    signals_remove();
    abandon_models();
    lua_close(L);
    if (status != STATUS_ERROR && (fflush(stdout) != 0 || ferror(stdout))) {
        fputs("error: cannot write to standard output\n", stderr);
        return STATUS_ERROR;
    }
    return status;
}
