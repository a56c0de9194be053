/* What the bindings share. Lua holds checked handles, never pointers.
 *
 * A Lua error skips C clean-up. So check arguments first, keep what must be freed in a userdata (bind_scratch,
 * bind_owner, or a handle pushed at once), and only then call anything that may raise. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "ir/model.h"

/* Raises the error's message, with no position in front. */
int bind_raise(lua_State *L, const Error *error);
/* Pushes a zeroed userdata, to be collected with the rest. */
void *bind_scratch(lua_State *L, size_t count, size_t size);
/* The same, and `destroy` is called on it when it is collected. */
void *bind_owner(lua_State *L, size_t size, void (*destroy)(void *));

Name check_name(lua_State *L, int index);
/* NULL and nil stand for each other. */
Name optional_name(lua_State *L, int index);
void push_name(lua_State *L, Name name);

/* ---- Models. A handle is a draft, which can be edited, or a frozen version. ---- */

/* Takes over the caller's reference, as a frozen version. */
void push_model(lua_State *L, Model *model);
const Model *check_model_handle(lua_State *L, int index);
Model *check_draft(lua_State *L, int index);
/* For the end of the process: freeing a large model takes a third as long as loading it, and is then of no use. */
void abandon_models(void);

/* ---- Nodes, values and graphs: an id, and the model handle that it was got from, which is at `model_index`. ---- */

/* 0 pushes nil. */
void push_node(lua_State *L, int model_index, NodeId node);
void push_value(lua_State *L, int model_index, ValueId value);
void push_graph(lua_State *L, int model_index, GraphId graph);
/* Lists of them, with false for 0. */
void push_nodes(lua_State *L, int model_index, const NodeId *nodes, size_t count);
void push_values(lua_State *L, int model_index, const ValueId *values, size_t count);

/* What the handle means in `model`, which may be another version of its lineage. A stale handle raises. */
const Node *check_node(lua_State *L, int index, const Model *model);
const Value *check_value(lua_State *L, int index, const Model *model);
const Graph *check_graph(lua_State *L, int index, const Model *model);
/* The ids in a list of handles, in scratch space left on the stack. `false` gives 0 among values. */
NodeId *check_nodes(lua_State *L, int index, const Model *model, size_t *count);
ValueId *check_values(lua_State *L, int index, const Model *model, size_t *count);
/* "model", "node", "value", "graph" or "tensor"; NULL for anything else. */
const char *handle_kind(lua_State *L, int index);

/* ---- Data ---- */

/* Takes over the caller's reference. */
void push_tensor(lua_State *L, Tensor *tensor);
/* A tensor handle that reads its elements only when they are asked for. Retains the weight. */
void push_weight(lua_State *L, const Weight *weight);
/* Both are borrowed from the handle. The tensor is aligned. */
const Tensor *check_tensor(lua_State *L, int index);
const Weight *check_weight(lua_State *L, int index);
/* A tensor is its handle. The others are lists of their items, with `kind` ("sequence", "optional", "map") and `dtype`.
 * Pushing borrows the datum. Checking gives one borrowed from an owner that it leaves on the stack. */
void push_datum(lua_State *L, Datum datum);
Datum check_datum(lua_State *L, int index);

/* An integer; or a string such as "past + sequence"; "?" where nothing is known, and "?12" for an opaque size. */
void push_size(lua_State *L, Size size);
Size check_size(lua_State *L, int index);
/* A table, as lua/meta/model.lua describes. Checking gives an interned type. NULL and nil stand for each other. */
void push_type(lua_State *L, const Type *type);
const Type *check_type(lua_State *L, int index);
DType check_dtype(lua_State *L, int index);

/* An attribute's value, as lua/meta/model.lua describes. */
void push_attr(lua_State *L, int model_index, const Attr *attr);
/* `kind` is what the operator wants, or ATTR_UNDEFINED to go by the Lua value. Weights are borrowed from their handles.
 */
Attr check_attr(lua_State *L, int index, const Model *model, Name name, AttrKind kind);
