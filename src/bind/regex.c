/* govsh.core.regex: PCRE2's regular expressions. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "bind/bind.h"

static int raise_problem(lua_State *L, int code, const char *what, const char *text) {
    PCRE2_UCHAR problem[256];
    pcre2_get_error_message(code, problem, sizeof problem);
    Error error;
    fail(&error, "in the %s '%s': %s", what, text, (const char *)problem);
    return bind_raise(L, &error);
}

/* Its upvalues are the compiled expression and the replacement. */
static int substitute(lua_State *L) {
    const pcre2_code *code = *(pcre2_code **)lua_touserdata(L, lua_upvalueindex(1));
    size_t size, replacement_size;
    const char *subject = luaL_checklstring(L, 1, &size);
    const char *replacement = lua_tolstring(L, lua_upvalueindex(2), &replacement_size);
    uint32_t options = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH | PCRE2_SUBSTITUTE_UNSET_EMPTY;
    luaL_Buffer result;
    luaL_buffinit(L, &result);
    PCRE2_SIZE room = LUAL_BUFFERSIZE;
    int count = PCRE2_ERROR_NOMEMORY;
    for (int attempt = 0; attempt < 2 && count == PCRE2_ERROR_NOMEMORY; attempt++) {
        PCRE2_UCHAR *out = (PCRE2_UCHAR *)luaL_prepbuffsize(&result, room);
        count = pcre2_substitute(code, (PCRE2_SPTR)subject, size, 0, options, NULL, NULL, (PCRE2_SPTR)replacement,
                                 replacement_size, out, &room);
    }
    if (count < 0) return raise_problem(L, count, "replacement", replacement);
    if (!count) return 0;
    luaL_pushresultsize(&result, room);
    return 1;
}

static void free_code(void *owned) {
    pcre2_code_free(*(pcre2_code **)owned);
}

static int substitution(lua_State *L) {
    size_t size;
    const char *expression = luaL_checklstring(L, 1, &size);
    luaL_checkstring(L, 2);
    lua_settop(L, 2);
    pcre2_code **code = bind_owner(L, sizeof(pcre2_code *), free_code);
    int problem;
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY;
    *code = pcre2_compile((PCRE2_SPTR)expression, size, options, &problem, &offset, NULL);
    if (!*code) return raise_problem(L, problem, "regular expression", expression);
    lua_replace(L, 1);
    lua_pushcclosure(L, substitute, 2);
    return 1;
}

int open_regex(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {{"substitution", substitution}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
