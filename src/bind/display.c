// govsh.core.display: text as a terminal will show it.
#include "base/name.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>
#include <utf8proc.h>

enum { MAX_WORD = 256 }; // bytes; longer words are never near each other

typedef struct {
    int size;     // in bytes, at least 1
    int32_t code; // negative for a byte that is not UTF-8
} Character;

static Character character_at(const char *text, size_t left) {
    if ((unsigned char)*text < 0x80) return (Character){1, *text};
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)left, &code);
    return size > 0 ? (Character){(int)size, code} : (Character){1, -1};
}

// Controls act on the terminal, and the bidirectional ones reorder the text around them.
static bool is_harmful(int32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static int replace_characters(lua_State *L, bool controls, bool keep_lines) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    size_t plain = 0;
    for (size_t at = 0; at < size;) {
        Character c = character_at(text + at, size - at);
        bool kept = controls ? !is_harmful(c.code) || (keep_lines && c.code == '\n') : c.code >= 0;
        if (!kept) {
            char escape[16];
            if (c.size == 1)
                snprintf(escape, sizeof escape, c.code == '\n' ? "\\n" : "\\x%02x", (unsigned char)text[at]);
            else
                snprintf(escape, sizeof escape, "\\u{%x}", (unsigned)c.code);
            luaL_addlstring(&result, text + plain, at - plain);
            luaL_addstring(&result, escape);
            plain = at + c.size;
        }
        at += c.size;
    }
    luaL_addlstring(&result, text + plain, size - plain);
    luaL_pushresult(&result);
    return 1;
}

static int display_escape(lua_State *L) {
    return replace_characters(L, true, lua_toboolean(L, 2));
}

// Every text of a model is interned, and what a script puts together is not.
static int display_is_name(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    lua_pushboolean(L, name_find(text, size) != NULL);
    return 1;
}

static int display_valid(lua_State *L) {
    return replace_characters(L, false, true);
}

// Returns how many bytes fit in `limit` columns, and stores the columns that they take.
static size_t fit(const char *text, size_t size, lua_Integer limit, lua_Integer *columns) {
    size_t at = 0;
    for (*columns = 0; at < size;) {
        Character c = character_at(text + at, size - at);
        int width = c.size == 1 ? 1 : utf8proc_charwidth(c.code);
        if (*columns + width > limit) break;
        *columns += width;
        at += c.size;
    }
    return at;
}

static int display_width(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    lua_Integer columns;
    fit(text, size, LUA_MAXINTEGER, &columns);
    lua_pushinteger(L, columns);
    return 1;
}

static int display_clip(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    lua_Integer limit = luaL_checkinteger(L, 2), columns, unused;
    fit(text, size, LUA_MAXINTEGER, &columns);
    lua_settop(L, 1);
    if (columns <= limit) return 1;
    lua_Integer head = limit / 3, tail = limit - head - 1;
    size_t tail_start = fit(text, size, columns - tail, &unused);
    if (unused < columns - tail && tail_start < size) // a wide character straddles the cut
        tail_start += character_at(text + tail_start, size - tail_start).size;
    lua_pushlstring(L, text, fit(text, size, head, &unused));
    lua_pushliteral(L, "…");
    lua_pushlstring(L, text + tail_start, size - tail_start);
    lua_concat(L, 3);
    return 1;
}

static int least(int a, int b) {
    return a < b ? a : b;
}

static char lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

// Insertions, deletions, changes and swaps of neighbours, whatever the case; `limit` + 1 for any more than `limit`.
static int edit_distance(const char *a, int a_size, const char *b, int b_size, int limit) {
    int rows[3][MAX_WORD + 1];
    for (int j = 0; j <= b_size; j++) rows[0][j] = j;
    for (int i = 1; i <= a_size; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        int best = row[0] = i;
        for (int j = 1; j <= b_size; j++) {
            row[j] = least(least(row[j - 1], above[j]) + 1, above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) && lower(a[i - 2]) == lower(b[j - 1]))
                row[j] = least(row[j], two_above[j - 2] + 1);
            best = least(best, row[j]);
        }
        if (best > limit) return limit + 1;
    }
    return least(rows[a_size % 3][b_size], limit + 1);
}

static int display_distance(lua_State *L) {
    size_t a_size, b_size;
    const char *a = luaL_checklstring(L, 1, &a_size), *b = luaL_checklstring(L, 2, &b_size);
    int limit = (int)luaL_checkinteger(L, 3);
    bool far = a_size > MAX_WORD || b_size > MAX_WORD || a_size > b_size + limit || b_size > a_size + limit;
    lua_pushinteger(L, far ? limit + 1 : edit_distance(a, (int)a_size, b, (int)b_size, limit));
    return 1;
}

int open_display(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"escape", display_escape},
        {"valid", display_valid},
        {"width", display_width},
        {"clip", display_clip},
        {"distance", display_distance},
        {"is_name", display_is_name},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
