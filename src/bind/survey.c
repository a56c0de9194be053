/* govsh.core.survey: figures over a whole model, for `info`, `top` and completion. */
#include "base/interrupt.h"
#include "bind/fields.h"
#include "infer/cost.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ir/label.h"
#include "rewrite/structure.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int survey_weights(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    lua_Integer tensors = 0;
    double elements = 0, bytes = 0;
    EACH_VALUE (id, model) {
        const Weight *weight = stored_weight(model, id);
        if (!weight) continue;
        tensors++;
        elements += (double)weight_count(weight);
        bytes += (double)weight_bytes(weight);
    }
    lua_pushinteger(L, tensors);
    lua_pushnumber(L, elements);
    lua_pushnumber(L, bytes);
    return 3;
}

static void add_name(lua_State *L, Name name, const char *prefix) {
    if (!name_size(name) || strncmp(name, prefix, strlen(prefix)) != 0) return;
    push_name(L, name);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static int survey_names(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    const char *prefix = luaL_optstring(L, 2, "");
    lua_newtable(L);
    EACH_NODE (id, model) add_name(L, model_node(model, id)->name, prefix);
    EACH_VALUE (id, model) add_name(L, model_value(model, id)->name, prefix);
    return 1;
}

typedef struct {
    Size leaf;
    ValueId input;
    int axis;
} FreeSize;

typedef struct {
    Costing costing;
    Map seen;
    VEC(FreeSize) free_sizes;
    FreeSize here;
    Ids nodes;
} Survey;

static void free_survey(void *context) {
    Survey *survey = context;
    costing_free(&survey->costing);
    map_free(&survey->seen);
    vec_free(&survey->free_sizes);
    vec_free(&survey->nodes);
}

static Size note_free_size(void *context, Size leaf) {
    Survey *survey = context;
    survey->here.leaf = leaf;
    if (map_add(&survey->seen, (uint64_t)leaf)) vec_push(&survey->free_sizes, survey->here);
    return leaf;
}

/* Asks the function at `chooser` for a number for each size that the inputs leave open. */
static void choose_sizes(lua_State *L, Survey *survey, int chooser) {
    const Model *model = survey->costing.model;
    const Graph *graph = model_graph(model, model->main);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        survey->here.input = graph->inputs.items[i].value;
        const Type *type = infer_type(model, survey->here.input);
        for (survey->here.axis = 0; survey->here.axis < type->rank; survey->here.axis++)
            size_map_leaves(type->dims[survey->here.axis], note_free_size, survey);
    }
    for (size_t i = 0; i < survey->free_sizes.count; i++) {
        FreeSize size = survey->free_sizes.items[i];
        lua_pushvalue(L, chooser);
        push_name(L, size_label(size.leaf));
        push_value(L, 1, size.input);
        lua_pushinteger(L, size.axis);
        lua_call(L, 3, 1);
        map_put(&survey->costing.sizes, (uint64_t)size.leaf, (uint64_t)luaL_checkinteger(L, -1));
        lua_pop(L, 1);
    }
}

static int survey_costs(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    luaL_checktype(L, 3, LUA_TFUNCTION);
    size_t count;
    const NodeId *nodes = check_nodes(L, 2, model, &count);
    Survey *survey = bind_owner(L, sizeof *survey, free_survey);
    survey->costing.model = model;
    choose_sizes(L, survey, 3);
    for (int list = 0; list < 3; list++) lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        Error error;
        if (!keep_going(&error)) return bind_raise(L, &error);
        Cost cost = node_cost(&survey->costing, model_node(model, nodes[i]));
        const double figures[] = {cost.weights, cost.activations, cost.arithmetic};
        for (int list = 0; list < 3; list++) {
            lua_pushnumber(L, figures[list]);
            lua_rawseti(L, list - 4, (lua_Integer)i + 1);
        }
    }
    return 3;
}

static int survey_totals(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    bool as_folded = lua_toboolean(L, 3);
    Survey *survey = bind_owner(L, sizeof *survey, free_survey);
    survey->costing.model = model;
    choose_sizes(L, survey, 2);
    survey->nodes = model_nodes(model);
    Cost total = {0};
    lua_Integer nodes = 0, uncounted = 0, unsized = 0;
    for (size_t i = 0; i < survey->nodes.count; i++) {
        Error error;
        if (!keep_going(&error)) return bind_raise(L, &error);
        const Node *node = model_node(model, survey->nodes.items[i]);
        if (as_folded && node_follows_from_constants(&survey->costing, node)) continue;
        Cost cost = node_cost(&survey->costing, node);
        nodes++;
        uncounted += isnan(cost.arithmetic) != 0;
        unsized += isnan(cost.activations) != 0;
        total.weights += cost.weights;
        total.activations += fmax(cost.activations, 0);
        total.arithmetic += fmax(cost.arithmetic, 0);
    }
    lua_createtable(L, 0, 6);
    field_set_number(L, "weights", total.weights);
    field_set_number(L, "activations", total.activations);
    field_set_number(L, "arithmetic", total.arithmetic);
    field_set_integer(L, "nodes", nodes);
    field_set_integer(L, "uncounted", uncounted);
    field_set_integer(L, "unsized", unsized);
    return 1;
}

static int survey_hash(lua_State *L) {
    lua_pushstring(L, phrase("%016" PRIx64, structure_hash(check_model_handle(L, 1))).text);
    return 1;
}

int open_survey(lua_State *L) {
    static const luaL_Reg functions[] = {{"weights", survey_weights}, {"names", survey_names}, {"costs", survey_costs},
                                         {"totals", survey_totals},   {"hash", survey_hash},   {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
