/* Relations between the sizes of a question's leaves: rules, which the operators require, and hints, which labels and
 * declared outputs only suggest. */
#include "base/interrupt.h"
#include "compare/sizes.h"
#include "ir/fingerprint.h"
#include "ir/label.h"
#include "ir/size_form.h"

static bool mentions(Size size, Size key) {
    return size_replace(size, key, 1) != size;
}

static Size replace_by_rule(void *context, Size key) {
    const Sizer *sizer = context;
    if (map_has(&sizer->aliases, (uint64_t)key))
        return size_map_leaves((Size)map_get(&sizer->aliases, (uint64_t)key), replace_by_rule, context);
    const Symbol *symbol = sizer_symbol(sizer, key);
    return symbol && symbol->equals != SIZE_UNKNOWN ? symbol->equals : key;
}

/* In terms of the symbols that have no rule. */
static Size resolved(const Sizer *sizer, Size size) {
    return size_map_leaves(size, replace_by_rule, (void *)sizer);
}

/* ---- What the operators require ---- */

/* Each layer of a model repeats the demands of the first, so few are left. */
static void survey_demands(Sizer *sizer) {
    if (sizer->surveyed) return;
    sizer->surveyed = true;
    const Model *model = sizer->question->models[SIDE_BEFORE];
    const Ids *nodes = &sizer->question->contents[SIDE_BEFORE];
    SizeDemands found = {0};
    Map seen = {0};
    for (size_t i = 0; i < nodes->count && !interrupted(); i++) {
        const Node *node = model_node(model, nodes->items[i]);
        if (node->graph == model->main) infer_demands(model, node, &found);
    }
    for (size_t i = 0; i < found.count; i++) {
        SizeDemand demand = found.items[i];
        uint64_t key = hash_combine(hash_combine(hash_mix((uint64_t)demand.a), (uint64_t)demand.b), demand.broadcast);
        if (map_add(&seen, key | 1)) vec_push(&sizer->demands, demand);
    }
    vec_free(&found);
    map_free(&seen);
}

static bool is_violated(const Sizer *sizer, SizeDemand demand) {
    Size a = sizer_value(sizer, demand.a), b = sizer_value(sizer, demand.b);
    return size_is_const(a) && size_is_const(b) && a != b && !(demand.broadcast && (a == 1 || b == 1));
}

bool sizer_meets_demands(const Sizer *sizer) {
    for (size_t i = 0; i < sizer->demands.count; i++)
        if (is_violated(sizer, sizer->demands.items[i])) return false;
    return true;
}

/* What `key` must be for a and b to be equal, or SIZE_UNKNOWN. Where the equation is not linear in it, as with
 * min(key, n) and n, the other side may do. */
static Size solve(Size a, Size b, Size key) {
    Size difference = size_sub(a, b), rest = size_replace(difference, key, 0);
    if (rest == difference) return SIZE_UNKNOWN;
    Size slope = size_exact_div(size_sub(difference, rest), key);
    if (slope != SIZE_UNKNOWN && !mentions(slope, key)) return size_exact_div(size_sub(0, rest), slope);
    Size other = mentions(a, key) ? b : a;
    bool does = !mentions(other, key) && size_surely_equal(size_replace(difference, key, other), 0);
    return does ? other : SIZE_UNKNOWN;
}

typedef struct {
    Symbol *symbol;
    Size equals;
    int merit;
} Solution;

/* The best is one that no choice of the others makes negative, and then one for a size that has no name. */
static Solution best_solution(Sizer *sizer, SizeDemand demand) {
    Size a = resolved(sizer, demand.a), b = resolved(sizer, demand.b);
    Solution best = {0};
    EACH_IN (symbol, sizer->symbols) {
        Size equals = symbol->pinned ? SIZE_UNKNOWN : solve(a, b, symbol->key), value = sizer_value(sizer, equals);
        if (!size_is_const(value) || value < 1) continue;
        int merit = 1 + 2 * size_surely_at_most(0, equals) + !size_symbol_name(symbol->key);
        if (merit >= best.merit) best = (Solution){symbol, equals, merit};
    }
    return best;
}

/* Rules mention only symbols that have none, so they can be applied in any order. */
static void add_rule(Sizer *sizer, Symbol *symbol, Size equals) {
    EACH_IN (other, sizer->symbols)
        if (other->equals != SIZE_UNKNOWN) other->equals = size_replace(other->equals, symbol->key, equals);
    symbol->equals = equals;
}

static void note_stretching(Sizer *sizer, SizeDemand demand) {
    Size sides[] = {demand.a, demand.b};
    for (size_t i = 0; demand.broadcast && i < COUNT_OF(sides); i++) {
        Size alias = size_is_const(sides[i]) ? 0 : (Size)map_get(&sizer->aliases, (uint64_t)sides[i]);
        Symbol *symbol = sizer_symbol(sizer, alias ? alias : sides[i]);
        if (symbol && !symbol->pinned) symbol->stretches = true;
    }
}

static bool learn_from(Sizer *sizer, const SizeDemands *demands) {
    bool learnt = false;
    for (size_t i = 0; i < demands->count && !interrupted(); i++) {
        if (!is_violated(sizer, demands->items[i])) continue;
        Solution solution = best_solution(sizer, demands->items[i]);
        if (!solution.symbol) continue;
        note_stretching(sizer, demands->items[i]);
        add_rule(sizer, solution.symbol, solution.equals);
        sizer_relate(sizer, sizer->hints, 0);
        learnt = true;
    }
    return learnt;
}

bool sizer_learn(Sizer *sizer, const Node *failed) {
    /* It may lie in a subgraph, which is now known to run. */
    SizeDemands own = {0};
    infer_demands(sizer->question->models[SIDE_BEFORE], failed, &own);
    bool learnt = learn_from(sizer, &own);
    vec_free(&own);
    survey_demands(sizer);
    return learn_from(sizer, &sizer->demands) || learnt;
}

/* ---- Hints ---- */

/* Whether two axes with this label are likely to be equal. */
static bool is_telling(Name label) {
    return label && !label_is_identifier(label) && !label_is_placeholder(label);
}

static Size note_label(void *found, Size leaf) {
    if (size_hint(leaf)) *(bool *)found = true;
    return leaf;
}

/* A hint rests only on sizes that have no label, so that one pass settles them all. */
static void suggest(Sizer *sizer, Symbol *symbol, Size hint) {
    if (!symbol || symbol->hint != SIZE_UNKNOWN) return;
    hint = resolved(sizer, hint);
    bool has_label = false;
    size_map_leaves(hint, note_label, &has_label);
    if (!has_label && size_is_const(sizer_value(sizer, hint)) && !mentions(hint, symbol->key)) symbol->hint = hint;
}

/* An output declared as `total` that is found to be `past + sequence` suggests what `total` is. */
static void hint_from_output(Sizer *sizer, Size declared, Size found) {
    Name label = size_symbol_name(declared);
    if (size_is_const(found) || size_symbol_name(found)) return;
    suggest(sizer, sizer_symbol(sizer, resolved(sizer, declared)), found);
    EACH_IN (symbol, sizer->symbols)
        if (is_telling(label) && size_hint(symbol->key) == label) suggest(sizer, symbol, found);
}

static void hints_from_outputs(Sizer *sizer) {
    const Model *model = sizer->question->models[SIDE_BEFORE];
    const Graph *graph = model_graph(model, model->main);
    EACH_IN (port, graph->outputs) {
        if (!port->type || port->type->kind != TYPE_TENSOR) continue;
        const Type *found = infer_type(model, port->value);
        for (int axis = 0; found->rank == port->type->rank && axis < found->rank; axis++)
            hint_from_output(sizer, port->type->dims[axis], found->dims[axis]);
    }
}

static void hints_from_demands(Sizer *sizer) {
    survey_demands(sizer);
    for (size_t i = 0; i < sizer->demands.count; i++) {
        Size a = resolved(sizer, sizer->demands.items[i].a), b = resolved(sizer, sizer->demands.items[i].b);
        if (size_hint(a)) suggest(sizer, sizer_symbol(sizer, a), b);
        if (size_hint(b)) suggest(sizer, sizer_symbol(sizer, b), a);
    }
}

/* What its label spells, such as past + 1, or SIZE_UNKNOWN. */
static Size spelled(const Sizer *sizer, const Symbol *symbol) {
    Name label = size_hint(symbol->key);
    Size size = is_telling(label) ? size_parse(label) : SIZE_UNKNOWN;
    return size_is_const(sizer_value(sizer, size)) ? size : SIZE_UNKNOWN;
}

static void hint_from_namesakes(Sizer *sizer, Symbol *symbol) {
    Name label = size_hint(symbol->key);
    for (Symbol *first = sizer->symbols.items; first < symbol && symbol->hint == SIZE_UNKNOWN; first++)
        if (is_telling(label) && size_hint(first->key) == label) symbol->hint = first->key;
}

static bool is_nameless(const Symbol *symbol) {
    return symbol && symbol->hint == SIZE_UNKNOWN && !size_symbol_name(symbol->key) &&
           !is_telling(size_hint(symbol->key));
}

/* The length of a cache that the model gives back: a size of an output that is the sum of two of the inputs'. */
static Size grown_length(const Sizer *sizer) {
    const Model *model = sizer->question->models[SIDE_BEFORE];
    const Graph *graph = model_graph(model, model->main);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const Type *type = infer_type(model, graph->outputs.items[i].value);
        for (int axis = 0; axis < type->rank; axis++) {
            Size size = resolved(sizer, type->dims[axis]);
            Polynomial sum = size_polynomial(size);
            if (sum.count == 2 && sum.terms[1].factors[0] && size_is_const(sizer_value(sizer, size))) return size;
        }
    }
    return SIZE_UNKNOWN;
}

/* Where sizes have no names, inputs most likely share their batch, and a mask covers the cache and the new tokens. */
static void hints_from_custom(Sizer *sizer) {
    Symbol *batch = NULL;
    for (size_t i = 0; i < sizer->question->leaves.count; i++) {
        const Type *type = &sizer->types[i];
        if (type->rank < 2) continue;
        Symbol *first = sizer_symbol(sizer, type->dims[0]), *last = sizer_symbol(sizer, type->dims[type->rank - 1]);
        if (batch && is_nameless(first)) first->hint = batch->key;
        if (!batch) batch = first;
        if (sizer->question->leaves.items[i].role != ROLE_MASK || !is_nameless(last)) continue;
        Size length = grown_length(sizer);
        if (!mentions(length, last->key)) last->hint = length;
    }
}

void sizer_find_hints(Sizer *sizer) {
    bool labelled = false;
    EACH_IN (symbol, sizer->symbols) labelled |= size_hint(symbol->key) != NULL;
    hints_from_outputs(sizer);
    if (labelled) hints_from_demands(sizer);
    hints_from_custom(sizer);
    EACH_IN (symbol, sizer->symbols) {
        suggest(sizer, symbol, spelled(sizer, symbol));
        hint_from_namesakes(sizer, symbol);
        sizer->hinted |= symbol->hint != SIZE_UNKNOWN;
    }
}

/* ---- Applying both ---- */

/* Rounds take in turn each size that the label does not mention, from the last. */
static Size stretched_label(const Sizer *sizer, const Symbol *symbol, size_t round) {
    Size literal = spelled(sizer, symbol);
    size_t count = sizer->symbols.count;
    for (size_t i = 0; i < count; i++) {
        const Symbol *other = &sizer->symbols.items[count - 1 - (round + i) % count];
        if (other->axis && !size_hint(other->key) && !mentions(literal, other->key))
            return size_add(literal, size_sub(other->key, 1));
    }
    return literal;
}

static Size hint_in_use(const Sizer *sizer, const Symbol *symbol, HintUse use, size_t round) {
    if (use == HINTS_IGNORED || symbol->pinned || symbol->equals != SIZE_UNKNOWN) return SIZE_UNKNOWN;
    if (use == HINTS_FOLLOWED || spelled(sizer, symbol) == SIZE_UNKNOWN) return symbol->hint;
    return use == HINTS_LITERAL ? spelled(sizer, symbol) : stretched_label(sizer, symbol, round);
}

static void assign(Sizer *sizer, Symbol *symbol, Size size) {
    Size value = sizer_value(sizer, size);
    if (size_is_const(value)) symbol->value = value;
}

void sizer_relate(Sizer *sizer, HintUse use, size_t round) {
    EACH_IN (symbol, sizer->symbols) assign(sizer, symbol, resolved(sizer, hint_in_use(sizer, symbol, use, round)));
    EACH_IN (symbol, sizer->symbols) assign(sizer, symbol, symbol->equals);
}
