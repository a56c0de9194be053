#include "bind/signals.h"

#include "base/interrupt.h"

#include <lauxlib.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    COROUTINE_POLL = 1000, // instructions between a coroutine's looks at the flag
    GRACE = 200000,        // instructions that govsh's own code may run to finish or roll back
};

// A signal handler can reach only globals.
static lua_State *main_thread;
static char own_source[PATH_MAX + 1];
static int grace_used;

static bool in_own_code(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "S", frame);
    return strncmp(frame->source, own_source, strlen(own_source)) == 0;
}

// Raises at every instruction of a user's code until the flag is cleared, so that no pcall can hold on.
static void stop_hook(lua_State *L, lua_Debug *frame) {
    if (!interrupted()) {
        lua_sethook(L, L == main_thread ? NULL : stop_hook, LUA_MASKCOUNT, COROUTINE_POLL);
        return;
    }
    lua_sethook(L, stop_hook, LUA_MASKCOUNT, 1);
    if (in_own_code(L, frame) && ++grace_used < GRACE) return;
    grace_used = 0;
    lua_pushstring(L, interrupt_reason());
    lua_error(L);
}

static void on_interrupt(int number) {
    (void)number;
    if (!interrupted()) grace_used = 0;
    interrupt_request();
    lua_sethook(main_thread, stop_hook, LUA_MASKCOUNT, 1); // the one Lua call that is safe in a handler
}

// The write then fails, and says why. Unlike ignoring the signal, this is not passed on to other programs.
static void on_file_too_large(int number) {
    (void)number;
}

// The handler cannot know which coroutine is running, so each one polls.
static int make_polling_coroutine(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    int made = lua_gettop(L);
    if (lua_isfunction(L, made)) lua_getupvalue(L, made, 1);
    lua_sethook(lua_tothread(L, -1), stop_hook, LUA_MASKCOUNT, COROUTINE_POLL);
    lua_settop(L, made);
    return 1;
}

static void make_coroutines_poll(lua_State *L, const char *maker) {
    lua_getglobal(L, "coroutine");
    lua_getfield(L, -1, maker);
    lua_pushcclosure(L, make_polling_coroutine, 1);
    lua_setfield(L, -2, maker);
    lua_pop(L, 1);
}

void signals_install(lua_State *L, const char *own_folder) {
    main_thread = L;
    snprintf(own_source, sizeof own_source, "@%s", own_folder);
    make_coroutines_poll(L, "create");
    make_coroutines_poll(L, "wrap");
    // Without SA_RESTART, so that Ctrl-C also ends a wait for input.
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = on_file_too_large}, NULL);
}

void signals_remove(void) {
    signal(SIGINT, SIG_DFL);
}
