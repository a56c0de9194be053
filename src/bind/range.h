#pragma once

#include "bind/bind.h"
#include "ops/interval.h"

/* A table, as lua/meta/range.lua describes. */
void push_range(lua_State *L, Range range);
Range check_range(lua_State *L, int index);
