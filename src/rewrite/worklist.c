/* A sweep visits every node. What an edit touches is visited again at once, and sweeps go on until one changes nothing,
 * which finds what an edit made possible further away. */
#include "rewrite/worklist.h"

#include <string.h>
#include <time.h>

#include "base/interrupt.h"

/* Any more users of one result wait for the next sweep, so that a wide fan is not queued again and again. */
enum { MAX_USERS_QUEUED = 32 };

/* Charges the time since the last call to the candidate, if there is one. */
static void charge(Worklist *list, Candidate *candidate) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
    if (candidate) candidate->seconds += now - list->clock;
    list->clock = now;
}

static bool has_op(OpNames ops, Name op) {
    EACH_IN (name, ops)
        if (name->op == op) return true;
    return false;
}

static Name op_of(const Worklist *list, NodeId node) {
    Name op = model_node(list->matcher.model, node)->op;
    return op ? op : NAME("");
}

static bool can_be_root(const Pattern *pattern, Name op) {
    return !pattern->root_ops.count || has_op(pattern->root_ops, op);
}

static const Ids *choices_for(Worklist *list, Name op) {
    Ids *choices = map_get_pointer(&list->choices, (uintptr_t)op);
    if (choices) return choices;
    choices = NEW(Ids);
    for (uint32_t i = 0; i < list->candidates.count; i++)
        if (can_be_root(list->candidates.items[i].pattern, op)) vec_push(choices, i);
    map_put_pointer(&list->choices, (uintptr_t)op, choices);
    return choices;
}

static size_t count_of(const Map *counts, OpNames ops) {
    size_t count = 0;
    EACH_IN (name, ops) count += map_get(counts, (uintptr_t)name->op);
    return count;
}

/* Keeps in the sweep only the nodes that lie near enough downstream of the landmark. */
static void start_from(Worklist *list, const Landmark *landmark) {
    const Model *model = list->matcher.model;
    NodeSet near = {0};
    Ids front = {0};
    EACH_IN (id, list->sweep)
        if (has_op(landmark->ops, op_of(list, *id)) && node_set_add(&near, *id)) vec_push(&front, *id);
    for (size_t height = 0, done = 0; height < landmark->height && done < front.count; height++)
        for (size_t end = front.count; done < end; done++) {
            const Node *node = model_node(model, front.items[done]);
            for (size_t port = 0; port < node->output_count; port++)
                for (Use use = {0};
                     node->outputs[port] && (use = value_next_use(model, node->outputs[port], use.key)).node;)
                    if (node_set_add(&near, use.node)) vec_push(&front, use.node);
        }
    size_t kept = 0;
    for (size_t i = 0; i < list->sweep.count; i++)
        if (node_set_has(&near, list->sweep.items[i])) list->sweep.items[kept++] = list->sweep.items[i];
    list->sweep.count = kept;
    node_set_free(&near);
    vec_free(&front);
}

static void rule_out_hopeless(Worklist *list) {
    EACH_IN (candidate, list->candidates) {
        candidate->hopeless = false;
        EACH_IN (landmark, candidate->pattern->landmarks)
            candidate->hopeless |= count_of(&list->op_counts, landmark->ops) == 0;
    }
}

static void use_landmarks(Worklist *list) {
    Map *counts = &list->op_counts;
    map_free(counts);
    EACH_IN (id, list->sweep) ++*map_slot(counts, (uintptr_t)op_of(list, *id));
    rule_out_hopeless(list);
    if (!list->read_only || list->candidates.count != 1) return;
    const Landmark *rarest = NULL;
    EACH_IN (landmark, list->candidates.items[0].pattern->landmarks)
        if (landmark->height < HEIGHT_UNBOUNDED &&
            (!rarest || count_of(counts, landmark->ops) < count_of(counts, rarest->ops)))
            rarest = landmark;
    if (rarest && rarest->height) start_from(list, rarest);
}

static uint64_t bit_of(Name op) {
    return (uint64_t)1 << name_index(op) % 64;
}

static void note_near(Worklist *list, const Node *node, size_t height) {
    enum { MOST_INPUTS = 6 };
    const Model *model = list->matcher.model;
    list->near[height] |= bit_of(node->op);
    if (height == NEAR_HEIGHT) return;
    if (node->input_count > MOST_INPUTS) list->near[height + 1] = UINT64_MAX;
    for (size_t port = 0; port < node->input_count && list->near[height + 1] != UINT64_MAX; port++) {
        const Node *producer =
            node->inputs[port] ? model_node(model, model_value(model, node->inputs[port])->producer) : NULL;
        if (producer) note_near(list, producer, height + 1);
    }
}

static bool is_near(Worklist *list, const Landmark *landmark) {
    if (!list->near[0]) {
        note_near(list, model_node(list->matcher.model, list->root), 0);
        for (size_t height = 1; height <= NEAR_HEIGHT; height++) list->near[height] |= list->near[height - 1];
    }
    EACH_IN (name, landmark->ops)
        if (list->near[landmark->height] & bit_of(name->op)) return true;
    return false;
}

/* One look above the root serves all patterns, most of which would fail there. */
static bool lacks_landmark(Worklist *list, const Pattern *pattern) {
    EACH_IN (landmark, pattern->landmarks)
        if (landmark->height && landmark->height <= NEAR_HEIGHT && !is_near(list, landmark)) return true;
    return false;
}

static bool begin_sweep(Worklist *list) {
    const Model *model = list->matcher.model;
    if (list->sweeps && (list->once || !list->edits)) return false;
    if (!list->sweeps++) list->last_original = model->lineage->last_node;
    vec_free(&list->sweep);
    list->sweep = model_nodes(model);
    list->position = 0;
    list->edits = 0;
    /* A single sweep that edits has no second chance to meet an operator that one of its rules has made. */
    if (!list->matcher.explain && (list->read_only || list->only_asks || !list->once)) use_landmarks(list);
    EACH_IN (candidate, list->candidates) node_set_clear(&candidate->grown);
    if (!list->once)
        EACH_IN (id, list->sweep) node_set_add(&list->waiting, *id);
    return true;
}

static bool take_root(Worklist *list) {
    for (list->choice = 0;;) {
        while (!list->urgent.count && list->position == list->sweep.count)
            if (!begin_sweep(list)) return list->root = 0, false;
        if (list->urgent.count) {
            list->root = vec_pop(&list->urgent);
        } else {
            size_t index = list->position++;
            list->root = list->sweep.items[list->backward ? list->sweep.count - 1 - index : index];
        }
        node_set_remove(&list->waiting, list->root);
        bool wanted = !list->limited || list->root > list->last_original || node_set_has(&list->within, list->root);
        const Node *node = wanted ? model_node(list->matcher.model, list->root) : NULL;
        if (node) return list->graph = node->graph, true;
    }
}

static void claim(Matcher *matcher) {
    const Definition *first = matcher->pattern->roots.items[0].definition;
    node_set_add(&matcher->claimed, matcher->roots.items[0]);
    EACH_IN (result, matcher->results)
        if (*result && pattern_has_several_roots(matcher->pattern))
            node_set_add(&matcher->claimed, model_value(matcher->model, *result)->producer);
    EACH_IN (visit, matcher->visits)
        if (first->by_position && visit->term == first->term) node_set_add(&matcher->claimed, visit->node->id);
}

static void stop_watching(Worklist *list, bool declined) {
    const Matcher *matcher = &list->matcher;
    if (!list->is_watching) return;
    list->is_watching = false;
    /* A pattern that fails halfway is as quickly tried again. A region also keeps its parts from being tried. */
    if (declined && matcher->is_complete && !matcher->root_region.count && !matcher->error.kind && !interrupted())
        declines_add(list->declines, matcher->pattern, list->root);
    else
        declines_unwatch();
}

static bool try_candidate(Worklist *list, Candidate *candidate) {
    Matcher *matcher = &list->matcher;
    matcher->rewrites = !list->read_only;
    matcher->steps = SEARCH_STEPS + SEARCH_STEPS_PER_ROOT + MIN(candidate->steps_saved, 10 * (int64_t)SEARCH_STEPS);
    matcher->is_complete = false;
    list->is_watching = list->declines && candidate->is_pure;
    if (list->is_watching) declines_watch(matcher->model);
    bool matched = match_at(matcher, candidate->pattern, list->root);
    if (!matched) stop_watching(list, true);
    candidate->steps_saved = matcher->steps - SEARCH_STEPS;
    EACH_IN (id, matcher->root_region) node_set_add(&candidate->grown, *id);
    if (matcher->error.kind == ERROR_LIMIT) {
        candidate->exhausted_at = list->root;
        matcher->error.kind = ERROR_NONE;
    }
    if (matched && list->read_only) claim(matcher);
    charge(list, candidate);
    return matched;
}

bool worklist_next(Worklist *list, bool *matched) {
    Matcher *matcher = &list->matcher;
    stop_watching(list, true);
    charge(list, list->clock > 0 && list->candidates.count ? &list->candidates.items[list->current] : NULL);
    matcher->error.kind = ERROR_NONE;
    bool resumes = list->root && model_node(matcher->model, list->root);
    for (; (resumes || take_root(list)) && keep_going(&matcher->error); resumes = false) {
        const Ids *choices = choices_for(list, op_of(list, list->root));
        if (!resumes) memset(list->near, 0, sizeof list->near);
        for (bool first = true; list->choice < choices->count;) {
            list->current = choices->items[list->choice++];
            Candidate *candidate = &list->candidates.items[list->current];
            if (candidate->hopeless || candidate->exhausted_at || node_set_has(&candidate->grown, list->root)) continue;
            if (candidate->is_dormant) return *matched = false, true;
            if (!matcher->explain && lacks_landmark(list, candidate->pattern)) continue;
            if (list->declines && declines_hold(list->declines, matcher->model, candidate->pattern, list->root))
                continue;
            if (first) charge(list, NULL);
            first = false;
            *matched = try_candidate(list, candidate);
            if (matcher->error.kind) return false;
            if (*matched || matcher->miss.score) return true;
        }
    }
    return false;
}

void worklist_wake(Worklist *list, Candidate awake) {
    list->candidates.items[list->current] = awake;
    /* So far it was a choice for every operator. */
    for (size_t i = 0; i < list->choices.capacity; i++) {
        uint64_t op = list->choices.entries[i].key;
        if (!op || can_be_root(awake.pattern, (Name)(uintptr_t)op)) continue;
        Ids *choices = map_get_pointer(&list->choices, op);
        size_t kept = 0;
        EACH_IN (choice, *choices)
            if (*choice != list->current) choices->items[kept++] = *choice;
        choices->count = kept;
    }
    list->choice--;
    list->clock = 0;
    if (list->op_counts.count) rule_out_hopeless(list);
}

void worklist_before_edit(Worklist *list) {
    const Matcher *matcher = &list->matcher;
    list->affected.count = 0;
    if (list->once) return;
    EACH_IN (result, matcher->results) {
        Use use = {0};
        for (int i = 0;
             *result && i < MAX_USERS_QUEUED && (use = value_next_use(matcher->model, *result, use.key)).node; i++)
            vec_push(&list->affected, use.node);
    }
}

static void queue(Worklist *list, NodeId node) {
    if (!model_node(list->matcher.model, node)) return;
    if (node_set_add(&list->waiting, node)) vec_push(&list->urgent, node);
    if (++*map_slot(&list->op_counts, (uintptr_t)op_of(list, node)) == 1) rule_out_hopeless(list);
}

void worklist_after_edit(Worklist *list, EditMark mark) {
    NodeId root = list->root, last = list->matcher.model->lineage->last_node;
    stop_watching(list, false);
    list->root = 0;
    list->edited_root = root;
    list->edits++;
    if (list->once) return;
    /* The last to be queued is the first to be visited. */
    if (list->backward) {
        for (NodeId id = mark.last_node + 1; id <= last; id++) queue(list, id);
        queue(list, root);
    }
    for (size_t i = list->affected.count; i-- > 0;) queue(list, list->affected.items[i]);
    if (list->backward) return;
    queue(list, root);
    for (NodeId id = last; id > mark.last_node; id--) queue(list, id);
}

void worklist_retract(Worklist *list) {
    if (list->root || !list->edits) return;
    list->root = list->edited_root;
    list->edits--;
}

void worklist_free(Worklist *list) {
    stop_watching(list, false);
    matcher_free(&list->matcher);
    EACH_IN (candidate, list->candidates) node_set_free(&candidate->grown);
    vec_free(&list->candidates);
    for (size_t i = 0; i < list->choices.capacity; i++) {
        Ids *choices =
            list->choices.entries[i].key ? map_get_pointer(&list->choices, list->choices.entries[i].key) : NULL;
        if (choices) vec_free(choices);
        free(choices);
    }
    map_free(&list->choices);
    map_free(&list->op_counts);
    node_set_free(&list->within);
    node_set_free(&list->waiting);
    vec_free(&list->sweep);
    vec_free(&list->urgent);
    vec_free(&list->affected);
}
