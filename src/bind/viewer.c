// govsh.core.viewer: starts govsh-view, and carries its requests in the mirror.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mirror.h"
#include "base/relay.h"
#include "bind/bind.h"

static struct {
    pid_t server;
    int relay, connection;
} viewer = {.relay = -1, .connection = -1};

static int spawn_server(char *const *argv, int page, int relay) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_adddup2(&actions, page, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, relay, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP); // Ctrl-C is for the shell alone
    int failure = posix_spawn(&viewer.server, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int start_server(char *const *argv, const char *html, size_t size) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    viewer.relay = ends[0];
    int page = memfd_create("govsh-page", MFD_CLOEXEC);
    int failure = page < 0 || pwrite(page, html, size, 0) < 0 ? errno : spawn_server(argv, page, ends[1]);
    if (page >= 0) close(page);
    close(ends[1]);
    return failure;
}

static int stop(lua_State *L) {
    (void)L;
    mirror_end();
    if (viewer.relay >= 0) close(viewer.relay);
    if (viewer.server > 0 && kill(viewer.server, SIGKILL) == 0) waitpid(viewer.server, NULL, 0);
    viewer.relay = -1;
    viewer.server = 0;
    return 0;
}

static int start(lua_State *L) {
    size_t size;
    const char *html = luaL_checklstring(L, 3, &size);
    char *argv[] = {(char *)luaL_checkstring(L, 1), (char *)luaL_checkstring(L, 2), NULL};
    stop(L);
    char greeting[RELAY_LONGEST_GREETING + 1] = {0};
    int failure = start_server(argv, html, size);
    bool has_spoken = !failure && recv(viewer.relay, greeting, RELAY_LONGEST_GREETING, 0) > 0;
    if (has_spoken && greeting[0] != RELAY_FAILURE) {
        lua_pushstring(L, greeting);
        return 1;
    }
    stop(L);
    lua_pushnil(L);
    lua_pushfstring(L, "%s", failure ? strerror(failure) : has_spoken ? greeting + 1 : "govsh-view ended");
    return 2;
}

static int push_fork(lua_State *L, pid_t child) {
    if (child < 0) return luaL_fileresult(L, false, NULL);
    lua_pushboolean(L, child == 0);
    return 1;
}

static int renew_mirror(lua_State *L) {
    pid_t child = mirror_renew(viewer.relay);
    if (child == 0) send(viewer.relay, "", 1, MSG_NOSIGNAL);
    return push_fork(L, child);
}

static int branch(lua_State *L) {
    return push_fork(L, mirror_branch());
}

static int next_request(lua_State *L) {
    if (viewer.connection >= 0) close(viewer.connection);
    if ((viewer.connection = relay_receive(viewer.relay)) < 0) return 0;
    luaL_Buffer request;
    char *bytes = luaL_buffinitsize(L, &request, RELAY_LONGEST_REQUEST);
    ssize_t size = recv(viewer.connection, bytes, RELAY_LONGEST_REQUEST, MSG_WAITALL);
    luaL_pushresultsize(&request, size > 0 ? (size_t)size : 0);
    return 1;
}

static int reply(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    for (ssize_t sent; size && (sent = send(viewer.connection, bytes, size, MSG_NOSIGNAL)) > 0; size -= (size_t)sent)
        bytes += sent;
    return 0;
}

static int leave(lua_State *L) {
    (void)L;
    _exit(0);
}

int open_viewer(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"start", start}, {"stop", stop},   {"renew_mirror", renew_mirror}, {"branch", branch},
        {"reply", reply}, {"leave", leave}, {"next_request", next_request}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
