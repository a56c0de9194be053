// govsh.core.channel: the streams of `govsh --serve`.
#include "base/channel.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "bind/bind.h"

static int start(lua_State *L) {
    int failure = channel_open();
    return failure ? luaL_error(L, "cannot serve: %s", strerror(failure)) : 0;
}

static void free_line(void *owned) {
    free(*(ChannelLine **)owned);
}

static int read_line(lua_State *L) {
    ChannelLine **line = bind_owner(L, sizeof(ChannelLine *), free_line);
    if (!(*line = channel_read())) return 0;
    lua_pushlstring(L, (*line)->bytes, (*line)->size);
    lua_pushboolean(L, (*line)->cancelled);
    free(*line);
    *line = NULL;
    return 2;
}

static int write_line(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    lua_pushboolean(L, channel_write(bytes, size));
    return 1;
}

static int leave_nothing(lua_State *L) {
    channel_leave_nothing(luaL_checkstring(L, 1));
    return 0;
}

static int finish(lua_State *L) {
    (void)L;
    channel_finish();
    return 0;
}

int open_channel(lua_State *L) {
    static const luaL_Reg functions[] = {{"open", start},
                                         {"read", read_line},
                                         {"write", write_line},
                                         {"finish", finish},
                                         {"leave_nothing", leave_nothing},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
