// Turns Ctrl-C into a Lua error, in any loop or coroutine, and into the flag that C code polls.
#pragma once

#include <lua.h>

// `own_folder` holds govsh's own Lua code, which is given time to clean up before it is stopped.
void signals_install(lua_State *L, const char *own_folder);
void signals_remove(void);
