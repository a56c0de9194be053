/* Lua modules that the build has compiled, which load several times faster than their text. Each is found by a hash of
 * its text, so a module that was edited since is compiled as usual. scripts/cmake/precompile.c writes the file: the
 * number of entries as a uint64_t, the entries, and the code. */
#pragma once

#include <lua.h>
#include <stdint.h>

#include "base/text.h"

typedef struct {
    uint64_t hash, offset, size;
} CompiledEntry;

uint64_t compiled_hash(const Text *source);
/* False if the file cannot be read. */
bool compiled_read_source(const char *path, Text *source);
/* Appends the bytecode of the function at the top of the stack, and gives the place in `code` just after `name`, which
 * is its chunk's. Only what follows is stored, since the name is a path and the installed tree can be moved. */
size_t compiled_dump(lua_State *L, const char *name, Text *code);

/* Makes `require` look in this file first, if it is there. */
void compiled_install(lua_State *L, const char *path);
