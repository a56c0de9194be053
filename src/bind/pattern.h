/* Patterns and matches, between Lua and src/rewrite. */
#pragma once

#include "bind/fields.h"
#include "rewrite/match.h"

/* Reads what govsh.pattern.encode gives, and pushes an owner of the result. */
const Pattern *push_pattern(lua_State *L, int index);
/* Pushes the matcher's present match as a table, with handles from the model at `model_index`. */
void push_match(lua_State *L, int model_index, const Matcher *matcher);
/* The same for a dormant probe: a pattern that has nothing but landmarks. */
const Pattern *push_needs(lua_State *L, int index);
