/* Reads a lowered pattern. It comes from govsh's own Lua, which has checked the text. Each reader takes the table at
 * the top of the stack. */
#include "bind/pattern.h"

typedef struct {
    lua_State *L;
    Pattern *pattern;
    Definition *definitions;
} Reader;

typedef void (*ReadItem)(Reader *reader, void *item);

static void *read_list(Reader *reader, const char *key, size_t size, ReadItem read, uint32_t *count) {
    lua_State *L = reader->L;
    *count = 0;
    if (!optional_field(L, -1, key)) return NULL;
    *count = (uint32_t)lua_rawlen(L, -1);
    char *items = arena_alloc(&reader->pattern->arena, *count * size);
    for (uint32_t i = 0; i < *count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, i + 1);
        read(reader, items + i * size);
    }
    lua_pop(L, 1);
    return items;
}

#define READ_SPAN(reader, key, span, read)                                                                             \
    ((span).items =                                                                                                    \
         (__typeof__((span).items))read_list(reader, key, sizeof(__typeof__(*(span).items)), read, &(span).count))

static uint32_t read_index(Reader *reader, const char *key) {
    return (uint32_t)field_integer(reader->L, -1, key, 0);
}

static bool read_flag(Reader *reader, const char *key) {
    return field_boolean(reader->L, -1, key);
}

static Name read_name(Reader *reader, const char *key) {
    lua_getfield(reader->L, -1, key);
    Name name = optional_name(reader->L, -1);
    lua_pop(reader->L, 1);
    return name;
}

static void read_literal(Reader *reader, void *item) {
    lua_State *L = reader->L;
    Literal *literal = item;
    literal->approximate = read_flag(reader, "approximate");
    lua_getfield(L, -1, "tolerance");
    literal->tolerance = lua_tonumber(L, -1);
    if (lua_getfield(L, -2, "value") == LUA_TSTRING) literal->string = check_name(L, -1);
    literal->is_integer = lua_isinteger(L, -1);
    literal->integer = lua_tointeger(L, -1);
    literal->real = lua_tonumber(L, -1);
    lua_pop(L, 2);
}

static void read_op_name(Reader *reader, void *item) {
    *(OpName *)item = (OpName){read_name(reader, "domain"), read_name(reader, "op")};
}

static void read_attr_term(Reader *reader, void *item) {
    AttrTerm *attr = item;
    *attr = (AttrTerm){read_name(reader, "name"), read_name(reader, "text"), read_flag(reader, "slot"),
                       read_index(reader, "slot")};
    READ_SPAN(reader, "literals", attr->literals, read_literal);
}

static void read_dim_term(Reader *reader, void *item) {
    *(DimTerm *)item = (DimTerm){read_index(reader, "slot"), field_integer(reader->L, -1, "size", SIZE_UNKNOWN),
                                 read_flag(reader, "many")};
}

static void read_dtype(Reader *reader, void *item) {
    *(DType *)item = dtype_named(check_name(reader->L, -1));
}

static void read_collector(Reader *reader, void *item) {
    *(Collector *)item = (Collector){read_index(reader, "element"), read_index(reader, "list")};
}

static int read_choice(Reader *reader, const char *key, const char *const *choices) {
    lua_getfield(reader->L, -1, key);
    int choice = luaL_checkoption(reader->L, -1, choices[0], choices);
    lua_pop(reader->L, 1);
    return choice;
}

static void read_term(Reader *reader, void *item);

static void read_node_fields(Reader *reader, Term *term) {
    static const char *const fates[] = {
        [FATE_REMOVED] = "removed", [FATE_UNKNOWN] = "unknown", [FATE_KEPT] = "kept", 0};
    READ_SPAN(reader, "ops", term->ops, read_op_name);
    READ_SPAN(reader, "inputs", term->inputs, read_term);
    READ_SPAN(reader, "factors", term->factors, read_term);
    READ_SPAN(reader, "attrs", term->attrs, read_attr_term);
    luaL_argcheck(reader->L, term->factors.count <= MAX_FACTORS, 1, "too many factors");
    term->has_rest = read_flag(reader, "rest");
    term->rest = read_index(reader, "rest");
    term->fate = read_choice(reader, "fate", fates);
    term->beside = read_flag(reader, "beside");
    term->named_outputs = read_index(reader, "named_outputs");
    term->class_name = read_name(reader, "class");
    term->op_class = read_flag(reader, "custom") || !term->class_name ? CLASS_OTHER : op_class_named(term->class_name);
    term->region = read_index(reader, "region");
}

/* A factor is also an input of some group, so each term is remembered in its table. */
static void read_term(Reader *reader, void *item) {
    static const char *const kinds[] = {[TERM_VARIABLE] = "variable", [TERM_NUMBER] = "number",
                                        [TERM_LIST] = "list",         [TERM_OP] = "op",
                                        [TERM_REGION] = "region",     0};
    lua_State *L = reader->L;
    Term *term = lua_rawgetp(L, -1, reader) == LUA_TNIL ? NULL : lua_touserdata(L, -1);
    lua_pop(L, 1);
    *(Term **)item = term ? term : arena_alloc(&reader->pattern->arena, sizeof *term);
    if (term) return;
    lua_pushlightuserdata(L, term = *(Term **)item);
    lua_rawsetp(L, -2, reader);
    *term = (Term){read_choice(reader, "kind", kinds), read_name(reader, "text"), read_index(reader, "at"),
                   read_flag(reader, "optional"), read_flag(reader, "many")};
    term->slot = read_index(reader, "slot");
    term->constant = read_flag(reader, "const");
    term->has_dims = read_flag(reader, "dims");
    READ_SPAN(reader, "dtypes", term->dtypes, read_dtype);
    READ_SPAN(reader, "collectors", term->collectors, read_collector);
    READ_SPAN(reader, "literals", term->literals, read_literal);
    READ_SPAN(reader, "dims", term->dims, read_dim_term);
    if (term->kind == TERM_OP || term->kind == TERM_REGION) read_node_fields(reader, term);
}

static void read_definition(Reader *reader, void *item) {
    Definition *definition = item;
    READ_SPAN(reader, "names", definition->names, read_term);
    definition->by_position = read_flag(reader, "by_position");
    definition->entered = read_index(reader, "entered");
    lua_getfield(reader->L, -1, "term");
    read_term(reader, (void *)&definition->term);
    lua_pop(reader->L, 1);
}

static const Definition *read_definition_index(Reader *reader) {
    uint32_t index = read_index(reader, "definition");
    return index ? &reader->definitions[index - 1] : NULL;
}

static void read_variable(Reader *reader, void *item) {
    static const char *const kinds[] = {[VARIABLE_VALUE] = "value",         [VARIABLE_VALUES] = "values",
                                        [VARIABLE_ATTRIBUTE] = "attribute", [VARIABLE_ATTRIBUTES] = "attributes",
                                        [VARIABLE_SIZE] = "size",           [VARIABLE_SIZES] = "sizes",
                                        [VARIABLE_OPERATOR] = "operator",   0};
    *(Variable *)item =
        (Variable){read_name(reader, "name"), read_choice(reader, "kind", kinds), read_definition_index(reader)};
}

static void read_root(Reader *reader, void *item) {
    *(Root *)item = (Root){read_definition_index(reader), read_index(reader, "link"), read_index(reader, "height")};
}

static void read_result(Reader *reader, void *item) {
    *(Slot *)item = (Slot)lua_tointeger(reader->L, -1);
}

static void read_landmark(Reader *reader, void *item) {
    Landmark *landmark = item;
    READ_SPAN(reader, "ops", landmark->ops, read_op_name);
    landmark->height = (uint32_t)field_integer(reader->L, -1, "height", HEIGHT_UNBOUNDED);
}

static void read_need(Reader *reader, void *item) {
    lua_State *L = reader->L;
    uint32_t count = (uint32_t)lua_rawlen(L, -1);
    OpName *ops = arena_alloc(&reader->pattern->arena, count * sizeof *ops);
    for (uint32_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, i + 1);
        ops[i] = (OpName){NAME(""), check_name(L, -1)};
    }
    *(Landmark *)item = (Landmark){{ops, count}, HEIGHT_UNBOUNDED};
}

static void read_operand(Reader *reader, void *item) {
    Operand *operand = item;
    *operand = (Operand){read_index(reader, "slot"), read_index(reader, "node"), read_flag(reader, "many")};
    operand->is_number = lua_getfield(reader->L, -1, "number") != LUA_TNIL;
    operand->number = lua_tonumber(reader->L, -1);
    lua_pop(reader->L, 1);
}

static void read_template_attr(Reader *reader, void *item) {
    TemplateAttr *given = item;
    *given = (TemplateAttr){{read_name(reader, "name")}, read_index(reader, "slot")};
    lua_getfield(reader->L, -1, "value");
    if (!given->slot) given->attr = check_attr(reader->L, -1, NULL, given->attr.name, ATTR_UNDEFINED);
    lua_pop(reader->L, 1);
}

static void read_template_node(Reader *reader, void *item) {
    TemplateNode *node = item;
    read_op_name(reader, &node->name);
    node->rest = read_index(reader, "rest");
    READ_SPAN(reader, "inputs", node->inputs, read_operand);
    READ_SPAN(reader, "attrs", node->attrs, read_template_attr);
}

static void read_template(Reader *reader, Template *right_side) {
    if (!optional_field(reader->L, -1, "template")) return;
    READ_SPAN(reader, "nodes", right_side->nodes, read_template_node);
    READ_SPAN(reader, "results", right_side->results, read_operand);
    right_side->opset = field_integer(reader->L, -1, "opset", 0);
    lua_pop(reader->L, 1);
}

static void free_pattern(void *pattern) {
    arena_free(&((Pattern *)pattern)->arena);
}

const Pattern *push_needs(lua_State *L, int index) {
    index = lua_absindex(L, index);
    Pattern *pattern = bind_owner(L, sizeof *pattern, free_pattern);
    lua_pushvalue(L, index);
    READ_SPAN(&((Reader){L, pattern}), "needs", pattern->landmarks, read_need);
    lua_pop(L, 1);
    return pattern;
}

const Pattern *push_pattern(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    index = lua_absindex(L, index);
    Pattern *pattern = bind_owner(L, sizeof *pattern, free_pattern);
    Reader reader = {L, pattern};
    uint32_t count;
    lua_pushvalue(L, index);
    reader.definitions = read_list(&reader, "definitions", sizeof(Definition), read_definition, &count);
    READ_SPAN(&reader, "variables", pattern->variables, read_variable);
    READ_SPAN(&reader, "roots", pattern->roots, read_root);
    READ_SPAN(&reader, "results", pattern->results, read_result);
    READ_SPAN(&reader, "root_ops", pattern->root_ops, read_op_name);
    READ_SPAN(&reader, "landmarks", pattern->landmarks, read_landmark);
    luaL_argcheck(L, pattern->roots.count, index, "not a lowered pattern");
    read_template(&reader, &pattern->right_side);
    pattern->region_count = read_index(&reader, "region_count");
    pattern->is_rule = read_flag(&reader, "is_rule");
    pattern->exclusive = read_flag(&reader, "exclusive");
    lua_pop(L, 1);
    return pattern;
}
