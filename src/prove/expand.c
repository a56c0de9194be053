/* Writes an operand out as the term for one of its elements, through the nodes of a cut. */
#include "ir/fingerprint.h"
#include "prove/engine.h"

enum { MOST_STEPS_IN_CASE = 4000, STEPS_PER_NODE = 4, MOST_OPERANDS = 64 };

typedef struct {
    Prover *prover;
    const Cut *cut;
    Terms *terms;
    bool over_reals;
    unsigned care;
    Map known;     /* the terms of this case, by operand and position */
    int64_t steps; /* of this case */
    int depth;
} Expansion;

/* What a rule is handed; `element` comes first, so that it leads back here. */
typedef struct {
    Element element;
    Expansion *expansion;
    const Operation *operation;
} Visit;

static Term term_at(Expansion *expansion, Operand operand, const Term *at);

static Operand input_of(Prover *prover, const Operation *operation, size_t port) {
    return operand_of(prover, operation->scope, node_input(operation->node, port));
}

static void set_care(Expansion *expansion, unsigned care) {
    expansion->care = care;
    terms_set_care(expansion->terms, care);
}

/* What an operand must keep, such as a divisor its zeros, so must what only passes elements on to it. */
static Term input_term(const Element *element, size_t port, const Term *at) {
    const Visit *visit = (const Visit *)element;
    const Operation *operation = visit->operation;
    Expansion *expansion = visit->expansion;
    unsigned outer = expansion->care, passed = operation->traits & (OP_ELEMENTWISE | OP_MOVES_ELEMENTS) ? outer : 0;
    if (expansion->cut->centres) passed |= KEEP_ZEROS;
    set_care(expansion, passed | care_for(port_sensitivity(operation->model, operation->node, port)));
    Term term = term_at(expansion, input_of(expansion->prover, operation, port), at);
    set_care(expansion, outer);
    return term;
}

static Range input_range(const Element *element, size_t port) {
    const Visit *visit = (const Visit *)element;
    Prover *prover = visit->expansion->prover;
    if (visit->expansion->cut->depth != CUT_WITH_RANGES) return range_of_dtype(element_dtype(element, port));
    return operand_range(prover, input_of(prover, visit->operation, port));
}

/* ---- Elementwise operators ---- */

static bool same_function(const Operation *a, const Operation *b) {
    const Model *models[] = {a->model, b->model};
    if (a->node->input_count != b->node->input_count || !same_operation(models, a->node, b->node)) return false;
    for (size_t port = 0; port < a->call->input_count; port++) {
        const Type *x = a->call->in[port].type, *y = b->call->in[port].type;
        if (!x != !y || (x && x->dtype != y->dtype)) return false;
    }
    return true;
}

static uint64_t function_of(Prover *prover, const Operation *operation) {
    for (size_t i = 0; i < prover->functions.count; i++)
        if (same_function(prover->functions.items[i], operation)) return i;
    vec_push(&prover->functions, operation);
    return prover->functions.count - 1;
}

/* The term as a scalar, if it is one number. */
static Tensor *scalar_of(Terms *terms, Term term, DType dtype) {
    double real = 0;
    int64_t integer = 0;
    if (term_is_integer(terms, term, &integer)) return tensor_of_ints(dtype, 0, &integer, 1, NULL);
    return term_is_real(terms, term, &real) ? tensor_of_reals(dtype, 0, &real, 1, NULL) : NULL;
}

/* Runs the kernel, if every operand is one number and ONNX defines the result. */
static Term folded(const Visit *visit, const Term *operands) {
    Prover *prover = visit->expansion->prover;
    const Operation *operation = visit->operation;
    Terms *terms = visit->element.terms;
    Tensor *first = scalar_of(terms, operands[0], element_dtype(&visit->element, 0));
    OpCall *call = first ? call_for_node(operation->model, operation->node, &prover->error) : NULL;
    tensor_release(first);
    bool numbers = call != NULL;
    for (size_t port = 0; numbers && port < call->input_count; port++) {
        if (!op_has(operation->call, port)) continue;
        call_give(call, port, datum_of_tensor(scalar_of(terms, operands[port], element_dtype(&visit->element, port))));
        numbers = op_in(call, port) != NULL;
    }
    bool ran = numbers && call_run(call, CALL_TRUSTED) && !call->undefined;
    Term term = ran ? term_of_constant(terms, op_out(call, 0), index_of_size(terms, 0)) : 0;
    call_free(call);
    return term;
}

static bool reads_own_result(Prover *prover, const Operation *operation) {
    const Operation *earlier = operand_operation(prover, input_of(prover, operation, 0));
    return earlier && earlier->call && same_function(earlier, operation);
}

static Term elementwise_term(const Visit *visit) {
    Prover *prover = visit->expansion->prover;
    const Operation *operation = visit->operation;
    const Element *element = &visit->element;
    const ElementRule *rule = operation->call->def->element;
    size_t count = operation->call->input_count;
    Term operands[MOST_OPERANDS] = {0};
    if (!count || count > MOST_OPERANDS) return 0;
    for (size_t port = 0; port < count; port++) {
        PortRole role = node_port_role(operation->model, operation->node, port);
        if (!op_has(operation->call, port) || role == PORT_LIKE)
            operands[port] = term_of_real(element->terms, element_dtype(element, role == PORT_LIKE ? port : 0), 0);
        else
            operands[port] = role == PORT_BOUND ? element_scalar(element, port) : element_operand(element, port);
    }
    if (rule && rule->is_idempotent && reads_own_result(prover, operation)) return operands[0];
    Term term = rule && rule->combine ? rule->combine(element, operands) : 0;
    if (!term) term = folded(visit, operands);
    if (term) return term;
    return term_apply(element->terms, function_of(prover, operation), operands, count,
                      operation->traits & OP_COMMUTATIVE);
}

/* ---- Any operand ---- */

static Term size_at(Terms *terms, const Size *sizes, int64_t count, Term place) {
    int64_t at = 0;
    if (term_is_integer(terms, place, &at) && at >= 0 && at < count) return index_of_size(terms, sizes[at]);
    Term term = count ? index_of_size(terms, sizes[count - 1]) : 0;
    for (int64_t i = count - 2; i >= 0; i--)
        term = term_select(terms, index_below(terms, place, i + 1), index_of_size(terms, sizes[i]), term);
    return term;
}

static Term unopened_term(Expansion *expansion, Operand operand, Term place) {
    Prover *prover = expansion->prover;
    const Tensor *constant = operand_constant(prover, operand);
    const Size *sizes = operand_sizes(prover, operand);
    if (constant) return term_of_constant(expansion->terms, constant, place);
    if (sizes) return size_at(expansion->terms, sizes, followed_count(operand_fact(prover, operand).type), place);
    return term_read(expansion->terms, operand, place);
}

static const Operation *opened(const Expansion *expansion, Operand operand) {
    return map_has(&expansion->cut->opened, operand) ? operand_operation(expansion->prover, operand) : NULL;
}

/* Views keep each element's place, so only the shape at the far end of a chain of them matters. */
static Operand behind_views(const Expansion *expansion, Operand operand) {
    for (int hops = 0; hops < MAX_PROOF_DEPTH; hops++) {
        const Operation *operation = opened(expansion, operand);
        Operand inside = operation ? operand_inside_call(expansion->prover, operand) : 0;
        if (!inside && !(operation && operation->traits & OP_VIEW)) break;
        operand = inside ? inside : input_of(expansion->prover, operation, 0);
    }
    return operand;
}

/* The one number that its range leaves it to be, or 0. */
static Term only_number(const Expansion *expansion, Operand operand, DType dtype) {
    if (expansion->cut->depth != CUT_WITH_RANGES || operand_is_constant(expansion->prover, operand)) return 0;
    Range range = operand_range(expansion->prover, operand);
    bool lacks_sign = range.low == 0 && dtype_is_float(dtype) && !expansion->over_reals;
    return range_is_point(range) && !lacks_sign && fabs(range.low) < 0x1p53
               ? term_of_real(expansion->terms, dtype, range.low)
               : 0;
}

static Term form_term(Expansion *expansion, Operand operand, const Type *type, const Term *at) {
    Terms *terms = expansion->terms;
    Term number = only_number(expansion, operand, type->dtype);
    if (number) return number;
    Operand source = behind_views(expansion, operand);
    const Operation *operation = opened(expansion, source);
    if (!operation) return unopened_term(expansion, source, index_flatten(terms, type->rank, type->dims, at));
    if (source != operand) {
        const Type *from = operand_fact(expansion->prover, source).type;
        Position position = {0};
        index_reshape(terms, type->rank, type->dims, at, from->rank, from->dims, position.on);
        return term_at(expansion, source, position.on);
    }
    size_t port = operand_value(expansion->prover, operand)->port;
    Visit visit = {
        {operation->call, terms, port, at, input_term, input_range, expansion->over_reals}, expansion, operation};
    if (operation->traits & OP_ELEMENTWISE) return elementwise_term(&visit);
    Term term = operation->call->def->element->element ? operation->call->def->element->element(&visit.element) : 0;
    return term ? term : term_read(terms, operand, index_flatten(terms, type->rank, type->dims, at));
}

static Term term_at(Expansion *expansion, Operand operand, const Term *at) {
    const Type *type = operand_fact(expansion->prover, operand).type;
    uint64_t key = hash_combine(operand, (uint64_t)terms_depth(expansion->terms) << 32 | expansion->care);
    for (int axis = 0; axis < type->rank; axis++) {
        if (!at[axis]) return 0;
        key = hash_combine(key, at[axis]);
    }
    if (map_has(&expansion->known, key | 1)) return (Term)map_get(&expansion->known, key | 1);
    if (++expansion->steps > MOST_STEPS_IN_CASE) return 0;
    bool may_recurse = ++expansion->depth < MAX_PROOF_DEPTH && type->rank != RANK_UNKNOWN;
    Term term = may_recurse ? form_term(expansion, operand, type, at) : 0;
    expansion->depth--;
    map_put(&expansion->known, key | 1, term);
    return term;
}

/* ---- Claims ---- */

typedef struct {
    Expansion expansion;
    Operand operands[2];
    int rank;
    Variable variables[MAX_RANK];
} Claim;

static Claim claim_start(Prover *prover, const Cut *cut, Operand a, Operand b, TermRules rules) {
    const Type *type = operand_fact(prover, a).type;
    rules.normalize = assumed_form;
    rules.at_most = assumed_at_most;
    rules.context = prover;
    Claim claim = {{prover, cut, terms_new(rules), rules.over_reals, rules.care}, {a, b}, type->rank};
    for (int axis = 0; axis < type->rank; axis++)
        claim.variables[axis] = terms_variable(claim.expansion.terms, type->dims[axis]);
    return claim;
}

static void claim_free(Claim *claim) {
    terms_free(claim->expansion.terms);
    map_free(&claim->expansion.known);
}

static Position claim_position(Claim *claim) {
    Position at = {0};
    map_free(&claim->expansion.known);
    claim->expansion.steps = 0;
    for (int axis = 0; axis < claim->rank; axis++)
        at.on[axis] = index_of_variable(claim->expansion.terms, claim->variables[axis]);
    return at;
}

static ClaimResult compare_in_case(void *context) {
    Claim *claim = context;
    Expansion *expansion = &claim->expansion;
    Position at = claim_position(claim);
    Term a = term_at(expansion, claim->operands[0], at.on);
    if (terms_equal(expansion->terms, a, term_at(expansion, claim->operands[1], at.on))) return CLAIM_HOLDS;
    expansion->prover->budget -= expansion->steps / STEPS_PER_NODE;
    return expansion->prover->budget < 0 || expansion->steps > MOST_STEPS_IN_CASE ? CLAIM_ABANDONED : CLAIM_OPEN;
}

bool elements_equal(Prover *prover, const Cut *cut, Operand a, Operand b, TermRules rules) {
    Claim claim = claim_start(prover, cut, a, b, rules);
    bool equal = terms_hold(claim.expansion.terms, compare_in_case, &claim);
    claim_free(&claim);
    return equal;
}

IndexBounds elements_bounds(Prover *prover, Operand operand, Size coordinate) {
    Cut cut = cut_between(prover, operand, 0, CUT_NOWHERE);
    Claim claim = claim_start(prover, &cut, operand, 0, (TermRules){0});
    Terms *terms = claim.expansion.terms;
    Position at = claim_position(&claim);
    if (coordinate >= 0 && claim.rank > 0) at.on[claim.rank - 1] = index_of_size(terms, coordinate);
    Term index = term_at(&claim.expansion, operand, at.on);
    IndexBounds bounds = {.reached = index_reaches_bounds(terms, index)};
    bounds.known = index_bounds(terms, index, &bounds.least, &bounds.most);
    claim_free(&claim);
    cut_free(&cut);
    return bounds;
}
