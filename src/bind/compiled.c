#include "bind/compiled.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static const char *file_bytes;
static size_t file_size;

uint64_t compiled_hash(const Text *source) {
    return XXH3_64bits(source->bytes, source->size);
}

bool compiled_read_source(const char *path, Text *source) {
    char piece[1 << 15];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = -1;
    while (descriptor >= 0 && (size = read(descriptor, piece, sizeof piece)) > 0)
        text_add_bytes(source, piece, (size_t)size);
    if (descriptor >= 0) close(descriptor);
    return size == 0;
}

static int append_code(lua_State *L, const void *bytes, size_t size, void *code) {
    (void)L;
    text_add_bytes(code, bytes, size);
    return 0;
}

size_t compiled_dump(lua_State *L, const char *name, Text *code) {
    size_t start = code->size;
    lua_dump(L, append_code, code, false);
    const char *found = memmem(code->bytes + start, code->size - start, name, strlen(name));
    return (size_t)(found - code->bytes) + strlen(name);
}

static const CompiledEntry *entry_for(const char *path) {
    Text source = {0};
    bool is_read = compiled_read_source(path, &source);
    uint64_t hash = compiled_hash(&source), count = *(const uint64_t *)(const void *)file_bytes;
    text_free(&source);
    const CompiledEntry *entries = (const void *)(file_bytes + sizeof count);
    for (size_t i = 0; is_read && i < count && (const char *)&entries[i + 1] <= file_bytes + file_size; i++)
        if (entries[i].hash == hash && entries[i].offset + entries[i].size <= file_size) return &entries[i];
    return NULL;
}

/* Up to its name, the bytecode of any file is that of an empty one. */
static bool load_entry(lua_State *L, const CompiledEntry *entry, const char *name) {
    Text code = {0};
    if (luaL_loadbufferx(L, "", 0, name, "t") != LUA_OK) return false;
    code.size = compiled_dump(L, name, &code);
    text_add_bytes(&code, file_bytes + entry->offset, entry->size);
    bool loaded = luaL_loadbufferx(L, code.bytes, code.size, name, "b") == LUA_OK;
    text_free(&code);
    return loaded;
}

/* Its upvalue is the table `package`. */
static int search_compiled(lua_State *L) {
    if (strncmp(luaL_checkstring(L, 1), "govsh", strlen("govsh")) != 0) return 0;
    lua_getfield(L, lua_upvalueindex(1), "searchpath");
    lua_pushvalue(L, 1);
    lua_getfield(L, lua_upvalueindex(1), "path");
    lua_call(L, 2, 1);
    const char *path = lua_tostring(L, -1);
    const CompiledEntry *entry = path ? entry_for(path) : NULL;
    if (!entry || !load_entry(L, entry, lua_pushfstring(L, "@%s", path))) return 0;
    lua_pushstring(L, path);
    return 2;
}

static bool map_file(const char *path) {
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    file_size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    file_bytes = mmap(NULL, file_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    return file_bytes != MAP_FAILED;
}

void compiled_install(lua_State *L, const char *path) {
    enum { AFTER_PRELOAD = 2 };
    if (!map_file(path)) return;
    lua_getglobal(L, "package");
    lua_getfield(L, -1, "searchers");
    for (lua_Integer i = luaL_len(L, -1); i >= AFTER_PRELOAD; i--) {
        lua_rawgeti(L, -1, i);
        lua_rawseti(L, -2, i + 1);
    }
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, search_compiled, 1);
    lua_rawseti(L, -2, AFTER_PRELOAD);
    lua_pop(L, 2);
}
