/* How the handles of bind.h are made: for the files that give them their fields and methods. */
#pragma once

#include "bind/bind.h"

/* A field is a function of the handle, which is at index 1. Lists end with {0}, and may be NULL. */
typedef struct {
    const char *kind;
    const luaL_Reg *fields, *methods, *more_methods, *metamethods;
} HandleClass;

extern const HandleClass model_class, node_class, value_class, graph_class, tensor_class;
extern const luaL_Reg model_edit_methods[];

int open_model(lua_State *L);

/* Made on first use. Its `methods` entry is the table of methods. */
void push_class_metatable(lua_State *L, const HandleClass *handle_class);
void *new_handle(lua_State *L, const HandleClass *handle_class, size_t size);
void *test_handle(lua_State *L, int index, const HandleClass *handle_class);
void *check_handle(lua_State *L, int index, const HandleClass *handle_class);

/* Its user value caches the handles got from it, which makes them usable as table keys. */
typedef struct {
    Model *model;
    bool is_draft;
    NodeId marked_node; /* the EditMark of the last `because` */
    ValueId marked_value;
    Model **savepoint; /* where check_draft leaves a fork, once, for a rule that may yet be undone */
} ModelHandle;

/* For an edit that only adds nodes and values, which can be undone without a savepoint. */
Model *check_draft_to_add(lua_State *L, int index);

/* A node, a value or a graph. Its user value is its model handle, which keeps `model` alive. */
typedef struct {
    const Model *model;
    uint32_t id;
} PartHandle;

/* Pushes the model handle that the part at `index` was got from, and returns its index. */
int push_owner(lua_State *L, int index);
/* Raises if the version no longer has it. */
const void *check_record(lua_State *L, const HandleClass *handle_class, const Table *table, uint32_t id);
/* The fields that all three have. */
int part_id(lua_State *L);
int part_exists(lua_State *L);
int part_model(lua_State *L);
/* Equal across versions of one lineage. */
int parts_equal(lua_State *L);
/* Pushes a list of handles and frees the ids. */
int push_and_free(lua_State *L, int model_index, const HandleClass *handle_class, Ids ids);

/* A list of sizes, or nil without a rank; and the way back, which gives the rank. */
void push_shape(lua_State *L, const Type *type);
int check_shape(lua_State *L, int index, Size *dims);

int push_doc(lua_State *L, const Notes *notes);
int push_metadata(lua_State *L, const Notes *notes);
/* `notes` with the `doc` and `metadata` that the table at `index` has. */
const Notes *notes_from_fields(lua_State *L, int index, const Notes *notes);
int push_ports(lua_State *L, int model_index, const Port *ports, size_t count);
int push_opsets(lua_State *L, const Graph *root);
/* A table of attributes by name, as AttrSpecs. */
int push_attr_specs(lua_State *L, int model_index, const Attr *attrs, size_t count);

/* Pushes the field and returns its index; or pushes nothing and returns 0 if it is nil. */
int optional_field(lua_State *L, int index, const char *key);
/* Pushes the table's string keys as a sorted array, so that no result depends on Lua's hashing. */
Name *sorted_keys(lua_State *L, int index, size_t *count);
