#include "compare/match.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "compare/examine.h"

/* After this many failures in a row, the first is left open and the rest goes on as if it had passed. */
enum { MOST_FAILURES = 6, MOST_OPEN = 32, MOST_USERS = 32, MOST_CANDIDATES = 8 };

typedef struct {
    const Model *const *models;
    MatchOptions options;
    Examiner examiner;
    Obligations result;
    Map partners[2]; /* a value of the first model keeps the first that it was given */
    Map failures;    /* from values without a partner to how many failures lie on the way to them */
    Map first;       /* from values whose failure is the first on its way to 1 + their place in `attempts` */
    VEC(Obligation) attempts;
    Map functions; /* from pairs of functions to 1 + whether they are the same */
    int depth;
} Matcher;

/* Two graphs that are being matched. */
typedef struct {
    const Graph *graphs[2];
    Map outputs; /* from those of the second to those of the first */
    bool by_trials, failed;
} Scope;

static ValueId proved_partner(void *context, ValueId after) {
    return (ValueId)map_get(&((Matcher *)context)->partners[SIDE_AFTER], after);
}

/* A trial feeds each value once, so there only one value can stand for another. */
static ValueId sole_partner(void *context, Side side, ValueId value) {
    const Matcher *matcher = context;
    ValueId other = (ValueId)map_get(&matcher->partners[side], value);
    return other && map_get(&matcher->partners[!side], other) == value ? other : 0;
}

static void set_partners(Matcher *matcher, Pair pair) {
    map_put(&matcher->partners[SIDE_AFTER], pair.of[SIDE_AFTER], pair.of[SIDE_BEFORE]);
    if (!map_has(&matcher->partners[SIDE_BEFORE], pair.of[SIDE_BEFORE]))
        map_put(&matcher->partners[SIDE_BEFORE], pair.of[SIDE_BEFORE], pair.of[SIDE_AFTER]);
    map_remove(&matcher->failures, pair.of[SIDE_AFTER]);
}

/* ---- Candidates ---- */

typedef struct {
    ValueId values[MOST_CANDIDATES];
    size_t count;
    bool unread;       /* nothing reads the value, so nothing need read its partner */
    ValueId likeliest; /* the one that is worth trials, or 0 */
} Candidates;

static void add_candidate(const Matcher *matcher, const Scope *scope, Candidates *candidates, ValueId id) {
    const Value *value = model_value(matcher->models[SIDE_BEFORE], id);
    if (!value || value->graph != scope->graphs[SIDE_BEFORE]->id) return;
    if (!value_use_count(value) && !candidates->unread) return;
    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->values[i] == id) return;
    if (candidates->count < MOST_CANDIDATES) candidates->values[candidates->count++] = id;
}

/* What the same operator makes of the partner of one of its inputs. */
static void add_siblings(const Matcher *matcher, const Scope *scope, Candidates *candidates, const Value *value) {
    const Node *node = model_node(matcher->models[SIDE_AFTER], value->producer);
    for (size_t port = 0; port < node->input_count && port < MOST_USERS; port++) {
        ValueId partner = node->inputs[port] ? (ValueId)map_get(&matcher->partners[SIDE_AFTER], node->inputs[port]) : 0;
        size_t seen = 0;
        if (!partner) continue;
        EACH_USE (use, matcher->models[SIDE_BEFORE], partner) {
            const Node *user = model_node(matcher->models[SIDE_BEFORE], use.node);
            if (user && use.port == port && same_operation(matcher->models, user, node))
                add_candidate(matcher, scope, candidates, node_output(user, value->port));
            if (++seen == MOST_USERS) break;
        }
        return;
    }
}

/* Thousands of functions may each have a value of this name. */
static void add_namesakes(const Matcher *matcher, const Scope *scope, Candidates *candidates, Name name) {
    const Model *model = matcher->models[SIDE_BEFORE];
    const KeySet *named = model_values_named(model, name);
    const KeySet *locals = table_get(&model->locals, scope->graphs[SIDE_BEFORE]->id);
    EACH_KEY (id, locals && keyset_count(locals) < keyset_count(named) ? locals : named)
        if (name && model_value(model, (ValueId)id)->name == name)
            add_candidate(matcher, scope, candidates, (ValueId)id);
}

static Candidates find_candidates(const Matcher *matcher, const Scope *scope, const Value *value) {
    const Inside *inside = value->graph == matcher->models[SIDE_AFTER]->main ? matcher->options.inside : NULL;
    const InnerPair *seen = inside ? inside_match(inside, SIDE_AFTER, value->id) : NULL;
    Candidates candidates = {.unread = !value_use_count(value)};
    add_candidate(matcher, scope, &candidates, (ValueId)map_get(&scope->outputs, value->id));
    if (seen && gap_is_close(&seen->total)) add_candidate(matcher, scope, &candidates, seen->pair.of[SIDE_BEFORE]);
    candidates.likeliest = candidates.values[0];
    add_namesakes(matcher, scope, &candidates, value->name);
    if (matcher->options.structure)
        add_candidate(matcher, scope, &candidates, matcher->options.structure->values[SIDE_AFTER][value->id]);
    if (!inside) candidates.likeliest = candidates.values[0];
    add_siblings(matcher, scope, &candidates, value);
    return candidates;
}

/* ---- Failures ---- */

static uint64_t failures_before(const Matcher *matcher, const Node *node) {
    Ids reads = {0};
    uint64_t most = 0;
    if (matcher->failures.count) node_reads(matcher->models[SIDE_AFTER], node, &reads);
    for (size_t i = 0; i < reads.count; i++) most = MAX(most, map_get(&matcher->failures, reads.items[i]));
    vec_free(&reads);
    return most;
}

/* Leaves open each first failure on the way to a value. */
static void give_up(Matcher *matcher, ValueId start) {
    const Model *model = matcher->models[SIDE_AFTER];
    Ids pending = {0};
    for (vec_push(&pending, start); pending.count;) {
        ValueId value = vec_pop(&pending);
        uint64_t place = map_get(&matcher->first, value);
        if (!map_has(&matcher->failures, value)) continue;
        map_remove(&matcher->failures, value);
        if (place) {
            Obligation *attempt = &matcher->attempts.items[place - 1];
            set_partners(matcher, attempt->pair);
            vec_push(&matcher->result.open, *attempt);
            *attempt = (Obligation){0};
        } else {
            node_reads(model, model_node(model, model_value(model, value)->producer), &pending);
        }
    }
    vec_free(&pending);
}

/* Takes over the answer. */
static void note_failure(Matcher *matcher, Scope *scope, Pair pair, Answer answer, uint64_t earlier) {
    ValueId value = pair.of[SIDE_AFTER];
    map_put(&matcher->failures, value, earlier + 1);
    bool is_last = earlier >= MOST_FAILURES || map_has(&scope->outputs, value);
    /* The first failure may be harmless, such as another type, and a fault lie between it and here. */
    Obligation last = {0};
    if (earlier && is_last && !matcher->depth) {
        last = examiner_obligation(&matcher->examiner, pair, answer);
    } else if (earlier || matcher->depth) {
        answer_free(&answer);
    } else {
        answer.culprit = model_value(matcher->models[SIDE_AFTER], value)->producer;
        vec_push(&matcher->attempts, examiner_obligation(&matcher->examiner, pair, answer));
        map_put(&matcher->first, value, matcher->attempts.count);
    }
    if (!is_last) return;
    scope->failed = true;
    if (matcher->depth) return;
    give_up(matcher, value);
    if (earlier) vec_push(&matcher->result.open, last);
    set_partners(matcher, pair);
}

/* ---- Subgraphs and functions ---- */

static bool match_graph(Matcher *matcher, Scope *scope, const Pair *outputs, size_t count);

static bool is_proved(Matcher *matcher, Pair pair) {
    if (!pair.of[SIDE_BEFORE] || !pair.of[SIDE_AFTER]) return pair.of[SIDE_BEFORE] == pair.of[SIDE_AFTER];
    Proof proof = examine_by_proof(&matcher->examiner, &pair, 1);
    Answer answer = answer_of_proof(proof);
    if (proof != PROOF_CONGRUENT) obligations_count(&matcher->result, &answer);
    return proof != PROOF_NONE;
}

static bool bodies_match(Matcher *matcher, GraphId before, GraphId after, bool by_trials) {
    Scope scope = {{model_graph(matcher->models[SIDE_BEFORE], before), model_graph(matcher->models[SIDE_AFTER], after)},
                   .by_trials = by_trials};
    const Graph *first = scope.graphs[SIDE_BEFORE], *second = scope.graphs[SIDE_AFTER];
    if (first->inputs.count != second->inputs.count || first->outputs.count != second->outputs.count) return false;
    for (size_t i = 0; i < first->inputs.count; i++)
        set_partners(matcher, (Pair){{first->inputs.items[i].value, second->inputs.items[i].value}});
    Pair *outputs = NEW_ARRAY(Pair, first->outputs.count);
    for (size_t i = 0; i < first->outputs.count; i++)
        outputs[i] = (Pair){{first->outputs.items[i].value, second->outputs.items[i].value}};
    bool matched = ++matcher->depth <= MAX_NESTING && match_graph(matcher, &scope, outputs, first->outputs.count);
    matcher->depth--;
    free(outputs);
    if (matched) return true;
    /* Another candidate must start afresh. */
    EACH_KEY (local, (const KeySet *)table_get(&matcher->models[SIDE_AFTER]->locals, after))
        map_remove(&matcher->partners[SIDE_AFTER], local);
    examiner_distrust(&matcher->examiner);
    return false;
}

static bool same_defaults(const Graph *before, const Graph *after) {
    for (size_t i = 0; i < after->parameters.count; i++) {
        const Attr *own = &after->parameters.items[i];
        const Attr *other = attrs_find(before->parameters.items, before->parameters.count, own->name);
        if (!other || attr_holds_graphs(own) || !attr_same_value(own, other)) return false;
    }
    return before->parameters.count == after->parameters.count;
}

static bool functions_match(Matcher *matcher, GraphId before, GraphId after) {
    uint64_t key = (uint64_t)before << 32 | after;
    if (map_add(&matcher->functions, key)) {
        bool same = same_defaults(model_graph(matcher->models[SIDE_BEFORE], before),
                                  model_graph(matcher->models[SIDE_AFTER], after)) &&
                    bodies_match(matcher, before, after, false);
        map_put(&matcher->functions, key, same);
    }
    return map_get(&matcher->functions, key);
}

static bool subgraphs_match(Matcher *matcher, const Scope *scope, const Node *before, const Node *after) {
    for (const Attr *attr = after->attrs; attr < after->attrs + after->attr_count; attr++) {
        const Attr *other = attr_holds_graphs(attr) ? node_attr(before, attr->name) : NULL;
        if (other && (other->kind != attr->kind || other->count != attr->count)) return false;
        for (size_t i = 0; other && i < attr->count; i++)
            if (!bodies_match(matcher, other->graphs[i], attr->graphs[i], scope->by_trials)) return false;
    }
    return true;
}

/* For a node that the prover does not look into: one with subgraphs, a call, or a random one. */
static bool nodes_match(Matcher *matcher, const Scope *scope, Pair pair) {
    const Value *old = model_value(matcher->models[SIDE_BEFORE], pair.of[SIDE_BEFORE]);
    const Value *value = model_value(matcher->models[SIDE_AFTER], pair.of[SIDE_AFTER]);
    const Node *before = model_node(matcher->models[SIDE_BEFORE], old->producer);
    const Node *after = model_node(matcher->models[SIDE_AFTER], value->producer);
    /* One draw cannot stand for two. */
    if (!before || old->port != value->port || map_has(&matcher->partners[SIDE_BEFORE], old->id)) return false;
    if (!same_operation(matcher->models, before, after)) return false;
    for (size_t port = 0; port < MAX(before->input_count, after->input_count); port++)
        if (!is_proved(matcher, (Pair){{node_input(before, port), node_input(after, port)}})) return false;
    GraphId callee = node_callee(matcher->models[SIDE_AFTER], after);
    if (callee && !functions_match(matcher, node_callee(matcher->models[SIDE_BEFORE], before), callee)) return false;
    if (!subgraphs_match(matcher, scope, before, after)) return false;
    for (size_t port = 0; port < after->output_count; port++)
        if (after->outputs[port]) set_partners(matcher, (Pair){{before->outputs[port], after->outputs[port]}});
    return true;
}

/* ---- A graph ---- */

static bool is_compound(const Model *model, const Node *node) {
    unsigned traits = node_traits(model, node);
    return node_has_subgraphs(node) || node_callee(model, node) || (traits & OP_RANDOM && !(traits & OP_IDENTITY));
}

static bool match_by_proof(Matcher *matcher, const Scope *scope, const Node *node, ValueId value,
                           const Candidates *candidates) {
    bool compound = is_compound(matcher->models[SIDE_AFTER], node);
    for (size_t i = 0; i < candidates->count; i++) {
        Pair pair = {{candidates->values[i], value}};
        if (compound ? !nodes_match(matcher, scope, pair) : !is_proved(matcher, pair)) continue;
        set_partners(matcher, pair);
        return true;
    }
    return false;
}

static void match_by_trials(Matcher *matcher, Scope *scope, Pair pair, uint64_t earlier) {
    const Model *model = matcher->models[SIDE_AFTER];
    const Node *node = model_node(model, model_value(model, pair.of[SIDE_AFTER])->producer);
    unsigned mode = (node && node_has_subgraphs(node) ? EXAMINE_EVERY_ARM : 0) | (earlier ? EXAMINE_AMENDS : 0);
    Answer answer =
        scope->by_trials ? examine_by_trials(&matcher->examiner, &pair, 1, mode) : (Answer){VERDICT_UNDECIDED};
    /* A larger region would leave those entries unused as well. */
    bool stays_open = answer.unused && !matcher->depth;
    if (obligations_count(&matcher->result, &answer) >= VERDICT_UNDECIDED && !stays_open) {
        note_failure(matcher, scope, pair, answer, earlier);
        return;
    }
    if (stays_open)
        vec_push(&matcher->result.open, examiner_obligation(&matcher->examiner, pair, answer));
    else
        answer_free(&answer);
    set_partners(matcher, pair);
}

static void require_run(Matcher *matcher, Scope *scope, const Node *node) {
    Obligation open;
    for (size_t port = 0; port < node->output_count; port++)
        if (node->outputs[port] && proved_partner(matcher, node->outputs[port])) return;
    if (examine_running(&matcher->examiner, scope->graphs[SIDE_BEFORE]->id, node, &open)) return;
    scope->failed = true;
    if (matcher->depth)
        obligation_free(&open);
    else
        vec_push(&matcher->result.open, open);
}

static void match_node(Matcher *matcher, Scope *scope, const Node *node) {
    const Model *model = matcher->models[SIDE_AFTER];
    uint64_t earlier = failures_before(matcher, node);
    ValueId unread = node_unread_result(model, node);
    for (size_t port = 0; port < node->output_count; port++) {
        const Value *value = model_value(model, node->outputs[port]);
        if (!value || (!value_use_count(value) && value->id != unread) || value_is_constant(model, value->id)) continue;
        if (map_has(&matcher->partners[SIDE_AFTER], value->id)) continue;
        Candidates candidates = find_candidates(matcher, scope, value);
        if (match_by_proof(matcher, scope, node, value->id, &candidates) || unread) continue;
        if (candidates.likeliest)
            match_by_trials(matcher, scope, (Pair){{candidates.likeliest, value->id}}, earlier);
        else if (earlier)
            map_put(&matcher->failures, value->id, earlier);
    }
    require_run(matcher, scope, node);
}

static bool goes_on(const Matcher *matcher, const Scope *scope) {
    return !interrupted() && (matcher->depth ? !scope->failed : matcher->result.open.count < MOST_OPEN);
}

/* An output may be a constant or an input, or may have been matched with another value than its own. */
static void match_output(Matcher *matcher, Scope *scope, Pair pair) {
    if (proved_partner(matcher, pair.of[SIDE_AFTER]) == pair.of[SIDE_BEFORE] || is_proved(matcher, pair)) return;
    Answer answer = scope->by_trials ? examine_by_trials(&matcher->examiner, &pair, 1, 0) : (Answer){VERDICT_UNDECIDED};
    bool agrees = obligations_count(&matcher->result, &answer) < VERDICT_UNDECIDED;
    scope->failed |= !agrees;
    if (agrees || matcher->depth)
        answer_free(&answer);
    else
        vec_push(&matcher->result.open, examiner_obligation(&matcher->examiner, pair, answer));
}

static bool match_graph(Matcher *matcher, Scope *scope, const Pair *outputs, size_t count) {
    const Model *model = matcher->models[SIDE_AFTER];
    Ids nodes = graph_nodes(model, scope->graphs[SIDE_AFTER]->id);
    Progress progress = progress_start("matching nodes");
    for (size_t i = 0; i < count; i++) map_put(&scope->outputs, outputs[i].of[SIDE_AFTER], outputs[i].of[SIDE_BEFORE]);
    for (size_t i = 0; i < nodes.count && goes_on(matcher, scope); i++) {
        if (!matcher->depth) progress_update(&progress, i, nodes.count);
        match_node(matcher, scope, model_node(model, nodes.items[i]));
    }
    progress_end(&progress);
    for (size_t i = 0; i < count && goes_on(matcher, scope); i++) match_output(matcher, scope, outputs[i]);
    vec_free(&nodes);
    map_free(&scope->outputs);
    return goes_on(matcher, scope);
}

static void match_input(Matcher *matcher, Pair pair) {
    Answer answer = examine_defaults(&matcher->examiner, pair);
    set_partners(matcher, pair);
    if (answer.verdict == VERDICT_DIFFERENT) vec_push(&matcher->result.open, (Obligation){pair, answer});
}

Obligations match_models(const Comparison *comparison, MatchOptions options) {
    const Model *const *models = comparison->models;
    Matcher matcher = {models, options};
    matcher.examiner.kinship = (Kinship){comparison, sole_partner, &matcher, proved_partner};
    kinship_start(&matcher.examiner.kinship);
    for (const Leaf *input = comparison->inputs; input < comparison->inputs + comparison->input_count; input++)
        if (input->of[SIDE_BEFORE] && input->of[SIDE_AFTER])
            match_input(&matcher, (Pair){{input->of[0], input->of[1]}});
    Scope scope = {{model_graph(models[0], models[0]->main), model_graph(models[1], models[1]->main)},
                   .by_trials = options.by_trials};
    matcher.result.complete = match_graph(&matcher, &scope, comparison->outputs, comparison->output_count);
    for (size_t i = 0; i < matcher.attempts.count; i++) obligation_free(&matcher.attempts.items[i]);
    vec_free(&matcher.attempts);
    examiner_finish(&matcher.examiner, &matcher.result);
    examiner_free(&matcher.examiner);
    map_free(&matcher.partners[SIDE_BEFORE]);
    map_free(&matcher.partners[SIDE_AFTER]);
    map_free(&matcher.failures);
    map_free(&matcher.first);
    map_free(&matcher.functions);
    return matcher.result;
}
