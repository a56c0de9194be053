#include "prove/prover.h"

#include "base/interrupt.h"
#include "prove/engine.h"

enum { WORK_PER_QUESTION = 12000, MOST_PAIRINGS = 4 };

Prover *prover_new(Correspondence correspondence) {
    Prover *prover = NEW(Prover);
    prover->given = correspondence;
    for (int side = 0; side < 2; side++) prover->sensitivities[side].model = correspondence.models[side];
    return prover;
}

void prover_forget(Prover *prover) {
    operands_forget_wide(prover);
    map_free(&prover->equals);
    map_free(&prover->proofs);
    map_free(&prover->unproved);
    assumptions_free(&prover->assumptions);
}

void prover_free(Prover *prover) {
    if (!prover) return;
    prover_forget(prover);
    vec_free(&prover->calls);
    for (int side = 0; side < 2; side++) sensitivities_free(&prover->sensitivities[side]);
    map_free(&prover->scopes);
    map_free(&prover->resolved);
    arena_free(&prover->arena);
    free(prover);
}

static bool prove_equal(Prover *prover, Operand a, Operand b, bool by_terms);

/* ---- The same operator on equal inputs ---- */

static bool has_attrs_of(const OpSchema *schema, const Node *node, const Node *other) {
    for (const Attr *attr = other->attrs; attr < other->attrs + other->attr_count; attr++) {
        const Attr *own = node_attr(node, attr->name);
        if ((schema && attr_is_annotation(attr)) || (own && attr_holds_graphs(attr) && !attr->reference)) continue;
        if (!own && schema) own = schema_attr(schema, attr->name);
        if (!own || (!own->items && !node_attr(node, attr->name)) || own->reference != attr->reference) return false;
        if (!attr_same_value(own, attr)) return false;
    }
    return true;
}

bool same_operation(const Model *const *models, const Node *before, const Node *after) {
    if (before->op != after->op || before->domain != after->domain || before->overload != after->overload) return false;
    bool calls = node_callee(models[SIDE_BEFORE], before);
    const OpSchema *schema = calls ? NULL : node_schema(models[SIDE_BEFORE], before);
    if (calls != !!node_callee(models[SIDE_AFTER], after)) return false;
    if (!calls && (!schema || schema != node_schema(models[SIDE_AFTER], after))) return false;
    const SchemaPort *last = schema && schema->outputs.count ? &vec_last(&schema->outputs) : NULL;
    if (last && last->arity >= PORT_ONE_OR_MORE && before->output_count != after->output_count) return false;
    for (size_t port = 0; port < MAX(before->output_count, after->output_count); port++)
        if (!node_output(before, port) != !node_output(after, port)) return false;
    return has_attrs_of(schema, before, after) && has_attrs_of(schema, after, before);
}

static bool inputs_equal(Prover *prover, Operand a, Operand b, bool constants) {
    const Node *x = operand_node(prover, a), *y = operand_node(prover, b);
    for (size_t port = 0; port < MAX(x->input_count, y->input_count); port++) {
        Operand first = operand_in(operand_scope(a), node_input(x, port));
        Operand second = operand_in(operand_scope(b), node_input(y, port));
        if (!first != !second) return false;
        bool stored = first && value_is_constant(operand_model(prover, a), (ValueId)first);
        if (first && stored == constants && !operands_equal(prover, first, second)) return false;
    }
    return true;
}

static bool are_congruent(Prover *prover, Operand a, Operand b) {
    const Model *models[] = {operand_model(prover, a), operand_model(prover, b)};
    const Node *x = operand_node(prover, a), *y = operand_node(prover, b);
    if (!x || !y || operand_value(prover, a)->port != operand_value(prover, b)->port) return false;
    if (node_callee(models[0], x) || node_has_subgraphs(x) || node_has_trait(models[0], x, OP_RANDOM)) return false;
    /* Constants come first, since they tell one layer from the next at once. */
    return same_operation(models, x, y) && inputs_equal(prover, a, b, true) && inputs_equal(prover, a, b, false);
}

/* ---- Equal elements ---- */

static bool same_type(Prover *prover, Operand a, Operand b) {
    const Type *x = operand_fact(prover, a).type, *y = operand_fact(prover, b).type;
    for (int axis = 0; axis < x->rank; axis++)
        if (!assumptions_give(prover, (Need){NEED_EQUAL, x->dims[axis], y->dims[axis]})) return false;
    return true;
}

static bool may_have_one_type(Prover *prover, Operand a, Operand b) {
    const Type *x = operand_fact(prover, a).type, *y = operand_fact(prover, b).type;
    if (x->kind != TYPE_TENSOR || y->kind != TYPE_TENSOR || !x->dtype || x->dtype != y->dtype) return false;
    if (x->rank == RANK_UNKNOWN || x->rank != y->rank) return false;
    for (int axis = 0; axis < x->rank; axis++)
        if (size_surely_differ(x->dims[axis], y->dims[axis])) return false;
    return true;
}

static bool same_contents(Prover *prover, Operand a, Operand b) {
    const Size *x = operand_sizes(prover, a), *y = x ? operand_sizes(prover, b) : NULL;
    for (int64_t i = y ? followed_count(operand_fact(prover, a).type) : 0; i-- > 0;)
        if (!assumptions_give(prover, (Need){NEED_EQUAL, x[i], y[i]})) return false;
    if (y || !operand_is_constant(prover, a) || !operand_is_constant(prover, b)) return y != NULL;
    const Tensor *first = operand_constant(prover, a), *second = operand_constant(prover, b);
    return first && second && tensor_identical(first, second);
}

static bool same_operator(Prover *prover, Operand a, Operand b) {
    return operand_node(prover, a)->op == operand_node(prover, b)->op;
}

/* How many ends of its operator come before this one. */
static size_t rank_of_end(Prover *prover, const Operands *ends, size_t place) {
    size_t rank = 0;
    for (size_t i = 0; i < place; i++) rank += same_operator(prover, ends->items[i], ends->items[place]);
    return rank;
}

/* Whether any two of the ends of a cut, one from each side, turn out to be one. */
static bool pair_ends(Prover *prover, const Cut *cut, bool in_order) {
    bool paired = false;
    prover->guesses++;
    for (size_t i = 0; i < cut->ends[0].count; i++) {
        size_t rank = rank_of_end(prover, &cut->ends[0], i), other = 0;
        for (size_t j = 0; j < cut->ends[1].count; j++) {
            Operand a = cut->ends[0].items[i], b = cut->ends[1].items[j];
            if (same_operator(prover, a, b) && (other++ == rank) == in_order)
                paired |= prove_equal(prover, a, b, false);
        }
    }
    prover->guesses--;
    return paired;
}

static Cut paired_cut(Prover *prover, Operand a, Operand b, CutDepth depth) {
    Cut cut = cut_between(prover, a, b, depth);
    for (int round = 0; round < MOST_PAIRINGS; round++) {
        if (!pair_ends(prover, &cut, true) && !pair_ends(prover, &cut, false)) break;
        cut_free(&cut);
        cut = cut_between(prover, a, b, depth);
    }
    return cut;
}

static Proof compare_terms(Prover *prover, const Cut *cut, Operand a, Operand b) {
    if (!cut->reorders && elements_equal(prover, cut, a, b, (TermRules){0})) return PROOF_EXACT;
    if (!dtype_is_float(operand_fact(prover, a).type->dtype) || cut->steps) return PROOF_NONE;
    /* Its products must stay as they are written, though a MatMul may form them in place of a Mul. */
    if (cut->magnifies || (operand_side(b) == SIDE_BEFORE && value_is_phase(prover->given.fragility, (ValueId)b)))
        return cut->reorders && elements_equal(prover, cut, a, b, (TermRules){0}) ? PROOF_OVER_REALS : PROOF_NONE;
    unsigned after = value_sensitivity(&prover->sensitivities[operand_side(b)], (ValueId)b, ~SENSITIVE_FLAT);
    TermRules rules = {.over_reals = true, .care = care_for(after) | (cut->centres ? KEEP_ZEROS : 0)};
    return !(after & SENSITIVE_STEP) && elements_equal(prover, cut, a, b, rules) ? PROOF_OVER_REALS : PROOF_NONE;
}

static bool is_comparable(Prover *prover, Operand a, Operand b) {
    return same_type(prover, a, b) && operand_runs(prover, a);
}

static Proof compare_elements(Prover *prover, Operand a, Operand b) {
    if (!may_have_one_type(prover, a, b)) return PROOF_NONE;
    if (same_contents(prover, a, b) && operand_runs(prover, a)) return PROOF_CONGRUENT;
    if (operand_constant(prover, a) && operand_constant(prover, b)) return PROOF_NONE;
    Proof proof = PROOF_NONE;
    /* Ranges cost a look at every weight, which a side question is not worth. */
    CutDepth deepest = prover->guesses ? CUT_NEAREST : prover->depth > 1 ? CUT_PAST_INDICES : CUT_WITH_RANGES;
    for (CutDepth depth = CUT_NEAREST; depth <= deepest && !proof && prover->budget > 0; depth++) {
        Cut cut = paired_cut(prover, a, b, depth);
        bool comparable = is_comparable(prover, a, b) || (assume_model_runs(prover) && is_comparable(prover, a, b));
        if (comparable && !cut.guards) proof = compare_terms(prover, &cut, a, b);
        cut_free(&cut);
        if (!comparable) break;
    }
    return proof;
}

/* ---- Either ---- */

static bool is_later(Prover *prover, Operand a, Operand b) {
    const Node *x = operand_node(prover, a), *y = operand_node(prover, b);
    if (operand_side(a) != operand_side(b)) return operand_side(a) == SIDE_AFTER;
    if (operand_scope(a) != operand_scope(b)) return operand_scope(a) > operand_scope(b);
    return x && (!y || x->place > y->place);
}

static void note_equal(Prover *prover, Operand later, Operand earlier) {
    if (later == operand_in(SIDE_AFTER, prover->root) || !operand_node(prover, later)) return;
    const Type *x = operand_fact(prover, later).type, *y = operand_fact(prover, earlier).type;
    for (int axis = 0; operand_side(later) == SIDE_BEFORE && x->rank == y->rank && axis < x->rank; axis++)
        assume(prover, (Need){NEED_EQUAL, x->dims[axis], y->dims[axis]});
    map_put(&prover->equals, later, earlier);
    map_put(&prover->proofs, later, prover->weakest);
}

static bool share_weight(Prover *prover, Operand a, Operand b) {
    const Weight *weight = value_weight(operand_model(prover, a), (ValueId)a);
    return weight && weight == value_weight(operand_model(prover, b), (ValueId)b);
}

static bool prove_equal(Prover *prover, Operand a, Operand b, bool by_terms) {
    a = operand_of(prover, operand_scope(a), (ValueId)a);
    b = operand_of(prover, operand_scope(b), (ValueId)b);
    if (a == b || share_weight(prover, a, b)) return true;
    Operand later = is_later(prover, b, a) ? b : a, earlier = later == a ? b : a;
    uint64_t question = hash_mix(hash_mix(later) + 2 * earlier + by_terms) | 1;
    if (operand_side(earlier) == SIDE_AFTER || map_has(&prover->unproved, question)) return false;
    size_t cutoffs = prover->cutoffs;
    int64_t budget = prover->budget;
    /* It stays listed while it is in question, which ends any circle. */
    if (--prover->budget < 0 || prover->depth >= MAX_PROOF_DEPTH / 2 || interrupted() ||
        !map_add(&prover->unequal, question)) {
        prover->cutoffs++;
        return false;
    }
    prover->depth++;
    Proof proof = are_congruent(prover, later, earlier) ? PROOF_CONGRUENT
                  : by_terms                            ? compare_elements(prover, later, earlier)
                                                        : PROOF_NONE;
    prover->depth--;
    if (!proof && prover->cutoffs == cutoffs && prover->budget > 0 && !prover->guesses)
        map_add(&prover->unproved, question);
    if (!proof) return false;
    prover->weakest = MIN(prover->weakest, proof);
    map_remove(&prover->unequal, question);
    prover->budget = budget;
    note_equal(prover, later, earlier);
    return true;
}

bool operands_equal(Prover *prover, Operand a, Operand b) {
    return prove_equal(prover, a, b, true);
}

static void start_question(Prover *prover, GraphId graph, ValueId root) {
    const Model *model = prover->given.models[SIDE_BEFORE];
    /* What a node of a subgraph needs holds only while that subgraph runs. */
    if (prover->graph && prover->graph != model->main && !graph_encloses(model, prover->graph, graph))
        prover_forget(prover);
    prover->graph = graph;
    prover->root = root;
    prover->budget = WORK_PER_QUESTION;
    prover->weakest = PROOF_CONGRUENT;
}

bool prover_runs(Prover *prover, GraphId graph, ValueId after) {
    start_question(prover, graph, after);
    Operand operand = operand_of(prover, SIDE_AFTER, after);
    bool runs = operand_runs(prover, operand) || (assume_model_runs(prover) && operand_runs(prover, operand));
    operands_forget(prover);
    return runs;
}

Proof prover_equal(Prover *prover, ValueId before, ValueId after) {
    const Model *const *models = prover->given.models;
    bool is_claim = prover->given.partner(prover->given.context, after) == before;
    start_question(prover, model_value(models[SIDE_BEFORE], before)->graph,
                   is_claim && model_value(models[SIDE_AFTER], after)->producer ? after : 0);
    bool equal = operands_equal(prover, operand_in(SIDE_AFTER, after), operand_in(SIDE_BEFORE, before));
    operands_forget(prover);
    return equal ? prover->weakest : PROOF_NONE;
}
