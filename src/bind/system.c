// govsh.core.system: what Lua's own library lacks of the operating system.
#include "base/child.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"

#include <dirent.h>
#include <errno.h>
#include <lauxlib.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

// Pushes a userdata that `release` cleans up when the calling function returns or raises.
static void *push_owner(lua_State *L, size_t size, lua_CFunction release) {
    void *owner = memset(lua_newuserdatauv(L, size, 0), 0, size);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, release);
    lua_setfield(L, -2, "__close");
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    return owner;
}

// The strings stay alive in the table at `index`, and the array on the stack.
static char **push_string_array(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    size_t count = lua_rawlen(L, index);
    char **strings = lua_newuserdatauv(L, (count + 1) * sizeof *strings, 0);
    for (size_t i = 0; i < count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, index, (lua_Integer)i + 1) == LUA_TSTRING, index, "a list of strings expected");
        strings[i] = (char *)lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    strings[count] = NULL;
    return strings;
}

static int release_child(lua_State *L) {
    child_result_free(lua_touserdata(L, 1));
    return 0;
}

static void push_child_result(lua_State *L, const ChildResult *result) {
    lua_createtable(L, 0, 5);
    lua_pushlstring(L, result->output.bytes, result->output.size);
    lua_setfield(L, -2, "stdout");
    lua_pushlstring(L, result->errors.bytes, result->errors.size);
    lua_setfield(L, -2, "stderr");
    lua_pushinteger(L, result->status);
    lua_setfield(L, -2, "status");
    lua_pushboolean(L, result->timed_out);
    lua_setfield(L, -2, "timed_out");
    if (!result->signal) return;
    lua_pushstring(L, strsignal(result->signal));
    lua_setfield(L, -2, "signal");
}

static int system_run(lua_State *L) {
    if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        lua_newtable(L);
    }
    luaL_checktype(L, 2, LUA_TTABLE);
    ChildRequest request = {.argv = push_string_array(L, 1)};
    luaL_argcheck(L, request.argv[0], 1, "a program expected");
    lua_getfield(L, 2, "input");
    request.input = lua_tolstring(L, -1, &request.input_size);
    lua_getfield(L, 2, "folder");
    request.folder = lua_tostring(L, -1);
    lua_getfield(L, 2, "timeout");
    request.time_limit = lua_tonumber(L, -1);
    lua_getfield(L, 2, "progress");
    request.progress = lua_tostring(L, -1);
    lua_getfield(L, 2, "on_terminal");
    request.on_terminal = lua_toboolean(L, -1);

    ChildResult *result = push_owner(L, sizeof *result, release_child);
    fflush(stdout);
    int failure = child_run(&request, result);
    if (failure) return luaL_error(L, "cannot run %s: %s", request.argv[0], strerror(failure));
    if (request.on_terminal) interrupt_clear();
    if (interrupted()) return luaL_error(L, "%s", interrupt_reason());
    push_child_result(L, result);
    return 1;
}

static int release_folder(lua_State *L) {
    DIR **folder = lua_touserdata(L, 1);
    if (*folder) closedir(*folder);
    return 0;
}

static int system_list(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    DIR **folder = push_owner(L, sizeof(DIR *), release_folder);
    if (!(*folder = opendir(path))) return luaL_fileresult(L, 0, path);
    lua_newtable(L);
    lua_Integer count = 0;
    for (struct dirent *entry; (entry = readdir(*folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        lua_pushstring(L, entry->d_name);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int system_stat(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    struct stat file;
    if (stat(path, &file) != 0) return luaL_fileresult(L, 0, path);
    lua_pushstring(L, S_ISDIR(file.st_mode) ? "folder" : S_ISREG(file.st_mode) ? "file" : "other");
    lua_pushinteger(L, file.st_size);
    lua_pushfstring(L, "%I %I %I.%I", (lua_Integer)file.st_ino, (lua_Integer)file.st_size,
                    (lua_Integer)file.st_mtim.tv_sec, (lua_Integer)file.st_mtim.tv_nsec);
    return 3;
}

static int system_mkdir(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    return luaL_fileresult(L, mkdir(path, (mode_t)luaL_optinteger(L, 2, ACCESSPERMS)) == 0, path);
}

static int system_realpath(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    char resolved[PATH_MAX];
    if (!realpath(path, resolved)) return luaL_fileresult(L, 0, path);
    lua_pushstring(L, resolved);
    return 1;
}

static int system_progress_context(lua_State *L) {
    progress_set_context(luaL_checkstring(L, 1));
    return 0;
}

static int system_clock(lua_State *L) {
    lua_pushnumber(L, clock_seconds());
    return 1;
}

static int system_terminal(lua_State *L) {
    static const char *const streams[] = {"stdin", "stdout", "stderr", NULL};
    int stream = luaL_checkoption(L, 1, NULL, streams);
    if (!isatty(stream)) return 0;
    struct winsize size = {0};
    ioctl(stream, TIOCGWINSZ, &size);
    lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
    lua_pushinteger(L, size.ws_row ? size.ws_row : 24);
    return 2;
}

static int system_cores(lua_State *L) {
    cpu_set_t allowed;
    lua_pushinteger(L, sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1);
    return 1;
}

static int system_memory(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    return 1;
}

static int system_interrupted(lua_State *L) {
    lua_pushboolean(L, interrupted());
    return 1;
}

static int system_resume(lua_State *L) {
    lua_pushstring(L, interrupted() ? interrupt_reason() : NULL);
    interrupt_clear();
    mem_refill_reserve();
    return 1;
}

int open_system(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"run", system_run},
        {"list", system_list},
        {"stat", system_stat},
        {"mkdir", system_mkdir},
        {"realpath", system_realpath},
        {"clock", system_clock},
        {"progress_context", system_progress_context},
        {"terminal", system_terminal},
        {"cores", system_cores},
        {"memory", system_memory},
        {"interrupted", system_interrupted},
        {"resume", system_resume},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
