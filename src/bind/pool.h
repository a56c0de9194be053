/* The memory of a Lua state. Rules make millions of small tables, and Lua says how large each is when it frees it, so
 * they need no header, no search and no merging. Small blocks are kept for reuse until the process ends. */
#pragma once

#include <stddef.h>

/* A lua_Alloc, for the main thread. */
void *pool_allocate(void *unused, void *block, size_t old_size, size_t size);
