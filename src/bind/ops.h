#pragma once

#include "bind/bind.h"

/* Pushes a table with `true` under the name of each OpTrait. It is shared, and not to be changed. */
void push_traits(lua_State *L, unsigned traits);
