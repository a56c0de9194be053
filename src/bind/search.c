/* govsh.core.search: the matches of a set of patterns, one at a time, and the edits that act on them. */
#include "bind/pattern.h"
#include "rewrite/apply.h"
#include "rewrite/template.h"

/* Its user value lists the model, the probes, and what owns each pattern and the declines. */
typedef struct {
    Worklist list;
    Application application;
    lua_State *L; /* during `next` */
    ModelHandle *handle;
    bool templates, busy, offered, applying;
} Search;

enum { KEPT_MODEL = 1, KEPT_PROBES };
/* The stack during `next`. RESULT holds the match that `where` has seen, or the error that a function raised. */
enum { SELF = 1, MODEL, PROBES, RESULT };

static const HandleClass search_class, program_class, declines_class;

static Search *check_search(lua_State *L) {
    Search *search = check_handle(L, SELF, &search_class);
    if (search->busy || !search->list.matcher.model) luaL_error(L, "this search is running or has ended");
    return search;
}

static void end_application(Search *search) {
    if (search->applying && search->handle->savepoint == &search->application.savepoint)
        search->handle->savepoint = NULL;
    search->applying = false;
}

static int push_kept(lua_State *L, int which) {
    lua_getiuservalue(L, SELF, 1);
    lua_rawgeti(L, -1, which);
    lua_remove(L, -2);
    return lua_gettop(L);
}

/* ---- Asking Lua. The matcher holds pointers into the model, so a draft is frozen meanwhile. ---- */

/* Calls `ask` with the search, the model, the current probe and `argument`; its two results stay on the stack. */
static bool ask_lua(Search *search, lua_CFunction ask, const void *argument) {
    lua_State *L = search->L;
    ModelHandle *handle = lua_touserdata(L, MODEL);
    bool is_draft = handle->is_draft;
    lua_settop(L, RESULT);
    lua_pushcfunction(L, ask);
    lua_pushlightuserdata(L, search);
    lua_pushvalue(L, MODEL);
    lua_rawgeti(L, PROBES, (lua_Integer)search->list.current + 1);
    lua_pushlightuserdata(L, (void *)argument);
    handle->is_draft = false;
    int status = lua_pcall(L, 4, 2, 0);
    handle->is_draft = is_draft;
    if (status == LUA_OK) return lua_toboolean(L, -2);
    lua_replace(L, RESULT);
    return fail_as(&search->list.matcher.error, ERROR_SYSTEM, "raised");
}

/* Gives the match if it is accepted, otherwise false and the reason. */
static int ask_where(lua_State *L) {
    const Search *search = lua_touserdata(L, 1);
    push_match(L, 2, &search->list.matcher);
    lua_getfield(L, 3, "where");
    lua_pushvalue(L, -2);
    lua_call(L, 1, 2);
    if (lua_toboolean(L, -2)) lua_copy(L, -3, -2);
    return 2;
}

static bool accept_match(Matcher *matcher) {
    enum { STEPS_PER_CALL = 20 };
    Search *search = matcher->context;
    lua_State *L = search->L;
    lua_settop(L, RESULT);
    lua_rawgeti(L, PROBES, (lua_Integer)search->list.current + 1);
    lua_pushliteral(L, "where");
    if (lua_rawget(L, -2) == LUA_TNIL) return true;
    matcher->steps -= STEPS_PER_CALL;
    if (ask_lua(search, ask_where, NULL)) return lua_copy(L, -2, RESULT), true;
    if (matcher->error.kind) return false;
    return match_refuse(matcher, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the rule's `where` says no");
}

typedef struct {
    Name class_name;
    NodeId node;
} ClassQuestion;

static int ask_class(lua_State *L) {
    const ClassQuestion *question = lua_touserdata(L, 4);
    lua_getfield(L, 3, "classes");
    lua_getfield(L, -1, question->class_name);
    push_node(L, 2, question->node);
    lua_call(L, 1, 2);
    return 2;
}

static bool is_in_class(Matcher *matcher, Name class_name, NodeId node) {
    return ask_lua(matcher->context, ask_class, &(ClassQuestion){class_name, node});
}

/* ---- Searching ---- */

static int search_compile(lua_State *L) {
    const Pattern *pattern = push_pattern(L, 1);
    *(const Pattern **)new_handle(L, &program_class, sizeof(const Pattern *)) = pattern;
    lua_pushvalue(L, -2);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

/* False if the option is absent. */
static bool read_nodes(lua_State *L, int options, const char *name, NodeSet *nodes) {
    int list = optional_field(L, options, name);
    if (!list) return false;
    luaL_checktype(L, list, LUA_TTABLE);
    for (lua_Integer i = 1; lua_rawgeti(L, list, i) != LUA_TNIL; i++, lua_pop(L, 1))
        node_set_add(nodes, ((const PartHandle *)check_handle(L, -1, &node_class))->id);
    return true;
}

static void read_options(lua_State *L, int options, Worklist *list) {
    list->read_only = field_boolean(L, options, "read_only");
    list->once = list->read_only || field_boolean(L, options, "once");
    list->only_asks = field_boolean(L, options, "only_asks");
    list->backward = field_boolean(L, options, "backward");
    list->matcher.explain = field_boolean(L, options, "explain");
    list->limited = read_nodes(L, options, "within", &list->within);
    read_nodes(L, options, "avoid", &list->matcher.avoided);
}

/* Replaces the probe at the top of the stack by what owns its pattern. */
static Candidate read_candidate(lua_State *L) {
    int probe = lua_gettop(L);
    Candidate candidate = {.is_pure = field_boolean(L, probe, "is_pure")};
    candidate.is_dormant = !optional_field(L, probe, "program");
    candidate.pattern =
        candidate.is_dormant ? push_needs(L, probe) : *(const Pattern **)check_handle(L, -1, &program_class);
    lua_remove(L, probe);
    return candidate;
}

static int search_start(lua_State *L) {
    const Model *model = check_model_handle(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    options_at(L, 3);
    Search *search = new_handle(L, &search_class, sizeof *search);
    search->list.matcher = (Matcher){model_retain(model), accept_match, is_in_class, search};
    search->application.draft = (Model *)model;
    search->handle = lua_touserdata(L, 1);
    search->templates = field_boolean(L, 3, "templates");
    lua_newtable(L);
    for (int kept = KEPT_MODEL; kept <= KEPT_PROBES; kept++) lua_pushvalue(L, kept), list_append(L);
    for (lua_Integer i = 1; i <= (lua_Integer)lua_rawlen(L, 2); i++) {
        lua_rawgeti(L, 2, i);
        Candidate candidate = read_candidate(L);
        vec_push(&search->list.candidates, candidate);
        list_append(L);
    }
    if (optional_field(L, 3, "declines")) {
        search->list.declines = check_handle(L, -1, &declines_class);
        list_append(L);
    }
    lua_setiuservalue(L, 4, 1);
    read_options(L, 3, &search->list);
    lua_settop(L, 4);
    return 1;
}

static void push_miss(lua_State *L, const Worklist *list) {
    const Miss *miss = &list->matcher.miss;
    lua_newtable(L);
    push_node(L, MODEL, list->root);
    lua_setfield(L, -2, "root");
    field_set_integer(L, "score", miss->score);
    field_set_integer(L, "matched", miss->matched);
    field_set_text(L, "reason", text_string(&miss->reason));
    field_set_text(L, "term", miss->term ? miss->term->text : NULL);
    if (miss->term) field_set_integer(L, "at", miss->term->at);
}

/* Deals with the match at once if it can, and then pushes nil and, if it was applied, the root's label. */
static bool push_applied_template(lua_State *L, Search *search) {
    const Model *draft = check_draft(L, MODEL);
    const Node *root = model_node(draft, match_root(&search->list.matcher));
    const Value *result = model_value(draft, node_output(root, 0));
    Name label = name_size(root->name) || !result ? root->name : result->name;
    lua_rawgeti(L, PROBES, (lua_Integer)search->list.current + 1);
    lua_getfield(L, -1, "label");
    Name rule = check_name(L, -1);
    lua_pop(L, 2);
    TemplateOutcome outcome = application_of_template(&search->application, &search->list, rule);
    if (outcome == TEMPLATE_UNFIT) return false;
    search->offered = false;
    lua_pushnil(L);
    push_name(L, outcome == TEMPLATE_NO_CHANGE ? NULL : label ? label : NAME(""));
    return true;
}

/* Raises what a rule's function raised, and says which rule that was. */
static int blame(lua_State *L, const Search *search) {
    if (lua_type(L, RESULT) != LUA_TSTRING) return lua_error(L);
    lua_rawgeti(L, PROBES, (lua_Integer)search->list.current + 1);
    lua_getfield(L, -1, "label");
    const Model *model = search->list.matcher.model;
    lua_pushfstring(L, "%s\nin the rule %s, at %s", lua_tostring(L, RESULT), lua_tostring(L, -1),
                    node_text(model, model_node(model, search->list.root)).text);
    return lua_error(L);
}

static int search_next(lua_State *L) {
    Search *search = check_search(L);
    const Matcher *matcher = &search->list.matcher;
    lua_settop(L, SELF);
    push_kept(L, KEPT_MODEL);
    push_kept(L, KEPT_PROBES);
    lua_pushnil(L);
    bool matched = false;
    end_application(search);
    search->L = L;
    search->busy = true;
    bool found = worklist_next(&search->list, &matched);
    search->busy = false;
    search->offered = found && matched;
    lua_settop(L, RESULT);
    if (matcher->error.kind)
        return matcher->error.kind == ERROR_SYSTEM ? blame(L, search) : bind_raise(L, &matcher->error);
    if (!found) return 0;
    lua_pushinteger(L, (lua_Integer)search->list.current + 1);
    if (search->list.candidates.items[search->list.current].is_dormant) return 1;
    if (!matched) return lua_pushnil(L), push_miss(L, &search->list), 3;
    if (search->templates && matcher->pattern->right_side.results.count && push_applied_template(L, search)) return 3;
    if (lua_isnil(L, RESULT))
        push_match(L, MODEL, matcher);
    else
        lua_pushvalue(L, RESULT);
    return 2;
}

static int search_wake(lua_State *L) {
    Worklist *list = &check_search(L)->list;
    luaL_argcheck(L, list->root && list->candidates.items[list->current].is_dormant, SELF, "no probe is to wake");
    lua_getiuservalue(L, SELF, 1);
    lua_rawgeti(L, -1, KEPT_PROBES);
    lua_rawgeti(L, -1, (lua_Integer)list->current + 1);
    lua_remove(L, -2);
    Candidate awake = read_candidate(L);
    list_append(L);
    worklist_wake(list, awake);
    return 0;
}

static int search_costs(lua_State *L) {
    const Search *search = check_search(L);
    int model = push_kept(L, KEPT_MODEL);
    lua_newtable(L);
    EACH_IN (candidate, search->list.candidates) {
        lua_newtable(L);
        field_set_number(L, "seconds", candidate->seconds);
        push_node(L, model, candidate->exhausted_at);
        lua_setfield(L, -2, "exhausted_at");
        list_append(L);
    }
    return 1;
}

/* ---- Applying ---- */

static int search_begin(lua_State *L) {
    Search *search = check_search(L);
    Name rule = check_name(L, 2);
    int model = push_kept(L, KEPT_MODEL);
    const Model *draft = check_draft(L, model);
    luaL_argcheck(L, search->offered, SELF, "there is no match to apply");
    EACH_IN (id, search->list.matcher.nodes)
        luaL_argcheck(L, model_node(draft, *id), SELF, "the model has changed since the match");
    application_begin(&search->application, &search->list, rule);
    search->offered = false;
    search->applying = true;
    ModelHandle *handle = lua_touserdata(L, model);
    handle->savepoint = &search->application.savepoint;
    handle->marked_node = search->application.mark.last_node;
    handle->marked_value = search->application.mark.last_value;
    return 0;
}

/* The fault is the rule's, so the message has no place in govsh's own source. */
static int refuse(lua_State *L, Phrase message) {
    lua_pushstring(L, message.text);
    return lua_error(L);
}

static const ValueId *check_replacements(lua_State *L, int index, const Matcher *matcher) {
    size_t count;
    const ValueId *replacements = check_values(L, index, matcher->model, &count);
    if (count != matcher->results.count)
        refuse(L, phrase("`to` gave %zu values for the %zu result%s of its pattern", count, matcher->results.count,
                         matcher->results.count == 1 ? "" : "s"));
    for (size_t i = 0; i < count; i++) {
        if (!replacements[i] || !matcher->results.items[i]) continue;
        const Value *old = model_value(matcher->model, matcher->results.items[i]);
        const Value *replacement = model_value(matcher->model, replacements[i]);
        if (!old) return refuse(L, phrase("`to` removed a result of its pattern, so it must return true")), NULL;
        if (!graph_encloses(matcher->model, replacement->graph, old->graph))
            refuse(L, phrase("\"%s\" belongs to another graph", name_or_empty(replacement->name)));
    }
    return replacements;
}

static int search_commit(lua_State *L) {
    Search *search = check_search(L);
    luaL_argcheck(L, search->applying, SELF, "no application has begun");
    const ValueId *replacements = lua_isnoneornil(L, 2) ? NULL : check_replacements(L, 2, &search->list.matcher);
    end_application(search);
    Name refusal = application_commit(&search->application, &search->list, replacements);
    lua_pushboolean(L, !refusal);
    push_name(L, refusal);
    return 2;
}

static int search_undo(lua_State *L) {
    Search *search = check_search(L);
    if (search->applying) application_undo(&search->application);
    end_application(search);
    return 0;
}

static int search_retract(lua_State *L) {
    worklist_retract(&check_search(L)->list);
    return 0;
}

static int search_close(lua_State *L) {
    Search *search = check_handle(L, SELF, &search_class);
    if (search->busy) return 0;
    end_application(search);
    application_free(&search->application);
    model_release(search->list.matcher.model);
    worklist_free(&search->list);
    *search = (Search){0};
    return 0;
}

static int search_name_near(lua_State *L) {
    const Model *model = ((const PartHandle *)check_handle(L, 1, &node_class))->model;
    lua_pushstring(L, name_near(model, check_node(L, 1, model), luaL_checkstring(L, 2)).text);
    return 1;
}

static int search_declines(lua_State *L) {
    new_handle(L, &declines_class, sizeof(Declines));
    return 1;
}

static int collect_declines(lua_State *L) {
    declines_free(check_handle(L, 1, &declines_class));
    return 0;
}

static const HandleClass program_class = {"pattern"};
static const HandleClass declines_class = {"declines",
                                           .metamethods = (const luaL_Reg[]){{"__gc", collect_declines}, {0}}};
static const HandleClass search_class = {
    "search",
    .methods = (const luaL_Reg[]){{"next", search_next},
                                  {"wake", search_wake},
                                  {"costs", search_costs},
                                  {"begin", search_begin},
                                  {"commit", search_commit},
                                  {"undo", search_undo},
                                  {"retract", search_retract},
                                  {0}},
    .metamethods = (const luaL_Reg[]){{"__gc", search_close}, {"__close", search_close}, {0}},
};

int open_search(lua_State *L) {
    static const luaL_Reg functions[] = {{"compile", search_compile},
                                         {"start", search_start},
                                         {"declines", search_declines},
                                         {"name_near", search_name_near},
                                         {0}};
    luaL_newlib(L, functions);
    field_set_integer(L, "steps", SEARCH_STEPS);
    field_set_integer(L, "steps_per_root", SEARCH_STEPS_PER_ROOT);
    return 1;
}
