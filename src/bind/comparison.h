/* The requests of govsh.core.compare, as lua/meta/compare.lua describes them. */
#pragma once

#include "bind/handle.h"
#include "compare/question.h"

/* Reads the request at `index`. What it points to lives in an owner that is left on the stack. `after` may be NULL. */
const Comparison *check_comparison(lua_State *L, int index, const Model *before, const Model *after);
/* A table from names to sizes. */
void push_named_sizes(lua_State *L, const NamedSizes *sizes);
