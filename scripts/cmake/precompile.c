/* precompile OUTPUT MODULE...: writes the file that src/bind/compiled.h describes. A module that does not compile is
 * left out, for govsh to report where it is needed. */
#include <lauxlib.h>
#include <stdio.h>

#include "base/vec.h"
#include "bind/compiled.h"

#define CHUNK_NAME "@module"

typedef VEC(CompiledEntry) Entries;

static void add_module(lua_State *L, const char *path, Entries *entries, Text *code) {
    Text source = {0};
    if (compiled_read_source(path, &source) &&
        luaL_loadbufferx(L, source.bytes, source.size, CHUNK_NAME, "t") == LUA_OK) {
        size_t start = compiled_dump(L, CHUNK_NAME, code);
        vec_push(entries, (CompiledEntry){compiled_hash(&source), start, code->size - start});
    }
    lua_settop(L, 0);
    text_free(&source);
}

static bool write_file(const char *path, Entries entries, const Text *code) {
    uint64_t count = entries.count;
    for (size_t i = 0; i < count; i++) entries.items[i].offset += sizeof count + count * sizeof *entries.items;
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    bool written = fwrite(&count, sizeof count, 1, file) == 1 &&
                   fwrite(entries.items, sizeof *entries.items, count, file) == count &&
                   fwrite(code->bytes, 1, code->size, file) == code->size;
    return fclose(file) == 0 && written;
}

int main(int argc, char **argv) {
    lua_State *L = luaL_newstate();
    Entries entries = {0};
    Text code = {0};
    for (int i = 2; i < argc; i++) add_module(L, argv[i], &entries, &code);
    bool written = argc > 2 && write_file(argv[1], entries, &code);
    if (!written) perror("precompile");
    lua_close(L);
    vec_free(&entries);
    text_free(&code);
    return !written;
}
