/* govsh.core.picture: skeletons for folding, and asking the terminal what it can show. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "bind/bind.h"
#include "ir/fingerprint.h"
#include "ops/schema.h"
#include "scene/skeleton.h"

static const char *const ROLE_NAMES[] = {[ITEM_NODE] = "node",
                                         [ITEM_SHAPE] = "shape",
                                         [ITEM_CONSTANT] = "constant",
                                         [ITEM_SOURCE] = "source",
                                         [ITEM_SINK] = "sink"};

typedef struct {
    Ids nodes;
    Skeleton skeleton;
} SkeletonWork;

static void destroy_work(void *block) {
    SkeletonWork *work = block;
    vec_free(&work->nodes);
    skeleton_free(&work->skeleton);
}

/* A column for each field, not a table for each item, which would take ten times the memory. */
#define SET_COLUMN(L, field, count, push)                                                                              \
    do {                                                                                                               \
        lua_createtable(L, (int)(count), 0);                                                                           \
        for (size_t i = 0; i < (count); i++) {                                                                         \
            push;                                                                                                      \
            lua_rawseti(L, -2, (lua_Integer)i + 1);                                                                    \
        }                                                                                                              \
        lua_setfield(L, -2, field);                                                                                    \
    } while (0)

static void push_skeleton(lua_State *L, const Skeleton *skeleton) {
    const Item *items = skeleton->items.items;
    const ItemRead *reads = skeleton->reads.items;
    size_t count = skeleton->items.count, read_count = skeleton->reads.count;
    lua_newtable(L);
    SET_COLUMN(L, "role", count, lua_pushstring(L, ROLE_NAMES[items[i].role]));
    SET_COLUMN(L, "id", count, lua_pushinteger(L, items[i].id));
    SET_COLUMN(L, "graph", count, lua_pushinteger(L, items[i].graph));
    SET_COLUMN(L, "op", count, push_name(L, items[i].op));
    SET_COLUMN(L, "kind", count, lua_pushstring(L, op_class_name(items[i].op_class)));
    SET_COLUMN(L, "scope", count, push_name(L, items[i].scope));
    SET_COLUMN(L, "signature", count, lua_pushinteger(L, (lua_Integer)items[i].signature));
    SET_COLUMN(L, "bytes", count, lua_pushinteger(L, (lua_Integer)items[i].weight_bytes));
    SET_COLUMN(L, "first_read", count + 1,
               lua_pushinteger(L, (lua_Integer)(i < count ? items[i].first_read : read_count) + 1));
    SET_COLUMN(L, "read_item", read_count, lua_pushinteger(L, reads[i].item));
    SET_COLUMN(L, "read_value", read_count, lua_pushinteger(L, reads[i].value));
}

static int picture_skeleton(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    lua_settop(L, 2);
    SkeletonWork *work = bind_owner(L, sizeof *work, destroy_work);
    if (lua_istable(L, 2)) {
        size_t count;
        const NodeId *nodes = check_nodes(L, 2, model, &count);
        work->skeleton = skeleton_of(model, nodes, count);
    } else {
        graph_nodes_deep(model, check_graph(L, 2, model)->id, OWNER_LAST, &work->nodes);
        work->skeleton = skeleton_of(model, work->nodes.items, work->nodes.count);
    }
    Error error;
    if (!keep_going(&error)) return bind_raise(L, &error);
    push_skeleton(L, &work->skeleton);
    return 1;
}

static int picture_operator_kind(lua_State *L) {
    const Operator *found = operator_find(check_name(L, 1), check_name(L, 2));
    lua_pushstring(L, op_class_name(found ? found->def->op_class : CLASS_OTHER));
    return 1;
}

static const OpSchema *check_schema(lua_State *L, const Node **node) {
    lua_getfield(L, 1, "model");
    const Model *model = check_model_handle(L, lua_gettop(L));
    *node = check_node(L, 1, model);
    return node_schema(model, *node);
}

static int picture_is_default(lua_State *L) {
    const char *name = luaL_checkstring(L, 2);
    const Node *node;
    const OpSchema *schema = check_schema(L, &node);
    const Attr *written = node_attr(node, name), *usual = schema ? schema_attr(schema, name) : NULL;
    lua_pushboolean(L, written && usual && usual->items && attr_same_value(written, usual));
    return 1;
}

static int picture_input_name(lua_State *L) {
    const Node *node;
    const OpSchema *schema = check_schema(L, &node);
    const SchemaPort *port = schema ? schema_input(schema, (size_t)luaL_checkinteger(L, 2) - 1) : NULL;
    push_name(L, port && port->arity <= PORT_OPTIONAL ? port->name : NULL);
    return 1;
}

/* Reads until the reply to "what are you", which every terminal gives and which ends in `c`. */
static size_t read_replies(int terminal, char *replies, size_t capacity) {
    enum { PATIENCE_MS = 500 };
    size_t size = 0;
    struct pollfd waiting = {terminal, POLLIN};
    while (size < capacity && poll(&waiting, 1, PATIENCE_MS) > 0 && read(terminal, replies + size, 1) == 1) {
        if (replies[size++] == 'c' && memmem(replies, size, "\033[?", 3)) break;
    }
    return size;
}

static int picture_ask_terminal(lua_State *L) {
    const char *question = luaL_checkstring(L, 1);
    char replies[256];
    size_t size = 0;
    struct termios usual;
    int terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal >= 0 && tcgetpgrp(terminal) == getpgrp() && tcgetattr(terminal, &usual) == 0) {
        struct termios quiet = usual;
        quiet.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        quiet.c_cc[VMIN] = quiet.c_cc[VTIME] = 0;
        tcsetattr(terminal, TCSANOW, &quiet);
        if (dprintf(terminal, "%s\033[c", question) > 0) size = read_replies(terminal, replies, sizeof replies);
        tcsetattr(terminal, TCSANOW, &usual);
    }
    if (terminal >= 0) close(terminal);
    lua_pushlstring(L, replies, size);
    return 1;
}

int open_picture(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"skeleton", picture_skeleton},         {"operator_kind", picture_operator_kind},
        {"is_default", picture_is_default},     {"input_name", picture_input_name},
        {"ask_terminal", picture_ask_terminal}, {0}};
    luaL_newlib(L, functions);
    return 1;
}
