#include "compare/question.h"

#include <math.h>
#include <string.h>

#include "infer/infer.h"

enum { MAX_CONSTANTS = 256, FEW_ELEMENTS = 16 };

static void add_real(Question *question, Map *seen, double real) {
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    if (fabs(real) < 1e15 && question->constants.count < MAX_CONSTANTS && map_add(seen, hash_mix(bits) | 1))
        vec_push(&question->constants, real);
}

static void add_integer(Question *question, Map *seen, int64_t integer) {
    if (question->integers.count < MAX_CONSTANTS && map_add(seen, hash_mix((uint64_t)integer + 1) | 1))
        vec_push(&question->integers, integer);
}

static void add_string(Question *question, Name string) {
    if (question->strings.count < MAX_CONSTANTS) vec_push(&question->strings, string);
}

static void add_tensor(Question *question, Map *seen, const Model *model, ValueId value) {
    const Weight *weight = value_weight(model, value);
    if (!value_is_constant(model, value) || (weight && weight_count(weight) > FEW_ELEMENTS)) return;
    Tensor *tensor = value_constant(model, value, NULL);
    for (size_t i = 0; tensor && i < MIN(tensor->count, FEW_ELEMENTS); i++) {
        if (dtype_is_float(tensor->dtype)) add_real(question, seen, tensor_real(tensor, i));
        if (dtype_is_integer(tensor->dtype)) add_integer(question, seen, tensor_int(tensor, i));
        if (tensor->dtype == DT_STRING) add_string(question, ((Name *)tensor->data)[i]);
    }
    tensor_release(tensor);
}

/* A pattern or a delimiter shows in a text that is it, or that holds it. */
static void add_pattern(Question *question, Name pattern) {
    add_string(question, pattern);
    add_string(question, name_format("a%sb", name_or_empty(pattern)));
}

static void add_constants(Question *question, Map *seen, const Model *model, const Node *node) {
    bool reads_text = node_input(node, 0) && infer_type(model, node->inputs[0])->dtype == DT_STRING;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i]) add_tensor(question, seen, model, node->inputs[i]);
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
        for (size_t i = 0; i < MIN(attr->count, FEW_ELEMENTS); i++) {
            if (attr_item_kind(attr->kind) == ATTR_FLOAT) add_real(question, seen, attr->floats[i]);
            if (attr->kind == ATTR_STRINGS) add_string(question, attr->strings[i]);
            if (attr->kind == ATTR_STRING && reads_text) add_pattern(question, attr->strings[i]);
            if (attr->kind == ATTR_INTS && *node->domain) add_integer(question, seen, attr->ints[i]);
        }
    }
}

static bool elements_are_read(const Model *model, ValueId value) {
    EACH_USE (use, model, value)
        if (!use.node || !(node_traits(model, model_node(model, use.node)) & OP_SHAPE_ONLY)) return true;
    return false;
}

static void study_side(Question *question, Side side, Map *constants) {
    const Model *model = question->models[side];
    Map leaves = {0}, functions = {0};
    for (size_t i = 0; i < question->leaves.count; i++) {
        Leaf *leaf = &question->leaves.items[i];
        if (!leaf->of[side]) continue;
        map_add(&leaves, leaf->of[side]);
        if (leaf->fixed.kind || leaf->elements) continue;
        if (leaf->role == ROLE_FREE) leaf_find_role(leaf, model, leaf->of[side]);
        /* An input that nothing reads counts too: that the results ignore it is then worth saying. */
        bool unused = !value_use_count(model_value(model, leaf->of[side]));
        question->reads_elements |=
            type_element_count(leaf->type) != 0 && (unused || elements_are_read(model, leaf->of[side]));
    }
    Ids *wanted = &question->wanted[side], *contents = &question->contents[side];
    for (size_t i = 0; i < question->pairs.count; i++) vec_push(wanted, question->pairs.items[i].of[side]);
    Cone cone = cone_of(model, wanted->items, wanted->count, stop_at_keys, &leaves);
    for (size_t i = 0; i < cone.nodes.count; i++) node_contents(model, cone.nodes.items[i], &functions, contents);
    for (size_t i = 0; i < contents->count; i++) {
        const Node *node = model_node(model, contents->items[i]);
        add_constants(question, constants, model, node);
        if (side == SIDE_BEFORE) question->convolutions += node_has_trait(model, node, OP_CONVOLVES);
    }
    cone_free(&cone);
    map_free(&leaves);
    map_free(&functions);
}

static void find_unread(Question *question, Side side) {
    const Model *model = question->models[side];
    if (!question->local) graph_unread_results(model, model->main, &question->unread[side]);
    question->has_unread[side] = question->unread[side].count > 0;
    for (size_t i = 0; i < question->contents[side].count; i++)
        question->has_unread[side] |=
            node_unread_result(model, model_node(model, question->contents[side].items[i])) != 0;
}

static Ids random_nodes(const Question *question, Side side) {
    const Model *model = question->models[side];
    Ids nodes = {0};
    for (size_t i = 0; i < question->contents[side].count; i++) {
        const Node *node = model_node(model, question->contents[side].items[i]);
        unsigned traits = node_traits(model, node);
        if (traits & OP_RANDOM && !(traits & OP_IDENTITY)) vec_push(&nodes, node->id);
    }
    return nodes;
}

static uint64_t stream_label(const Question *question, Side side, NodeId id) {
    const Model *model = question->models[side];
    if (question->models[SIDE_BEFORE]->lineage == question->models[SIDE_AFTER]->lineage) return id;
    const Value *output = model_value(model, node_output(model_node(model, id), 0));
    return output ? name_index(output->name) : id;
}

/* Random nodes pair by id within a lineage, or by name where all the names agree. The rest pair in the order in which
 * the outputs reach them, which neither renaming nor reordering changes. */
static void pair_streams(Question *question) {
    Ids before = random_nodes(question, SIDE_BEFORE), after = random_nodes(question, SIDE_AFTER);
    Map labelled = {0}, taken = {0}, *streams = &question->streams[SIDE_AFTER];
    for (size_t i = 0; i < before.count; i++)
        map_put(&labelled, stream_label(question, SIDE_BEFORE, before.items[i]), before.items[i]);
    for (size_t i = 0; i < after.count; i++) {
        uint64_t partner = map_get(&labelled, stream_label(question, SIDE_AFTER, after.items[i]));
        if (partner && map_add(&taken, partner)) map_put(streams, after.items[i], partner);
    }
    bool related = question->models[SIDE_BEFORE]->lineage == question->models[SIDE_AFTER]->lineage;
    if (!related && taken.count < after.count) map_free(&taken), map_free(streams);
    for (size_t i = 0, next = 0; i < after.count; i++) {
        /* A region cannot tell whether a draw that it replaces is replaced in another too. */
        if (related && question->local) map_put(streams, after.items[i], after.items[i]);
        if (map_has(streams, after.items[i])) continue;
        while (next < before.count && map_has(&taken, before.items[next])) next++;
        map_put(streams, after.items[i], next < before.count ? before.items[next++] : hash_mix(after.items[i]));
    }
    map_free(&labelled);
    map_free(&taken);
    vec_free(&before);
    vec_free(&after);
}

Question question_about(const Comparison *comparison, const Pair *pairs, size_t count) {
    Question question = {{comparison->models[SIDE_BEFORE], comparison->models[SIDE_AFTER]}, &comparison->options};
    for (int side = 0; side < 2; side++) question.focus[side] = comparison->focus[side];
    question.hint = comparison->hint;
    for (size_t i = 0; i < comparison->input_count; i++) {
        vec_push(&question.leaves, comparison->inputs[i]);
        datum_retain(comparison->inputs[i].fixed);
    }
    for (size_t i = 0; i < count; i++) vec_push(&question.pairs, pairs[i]);
    return question;
}

void question_study(Question *question) {
    Map constants = {0};
    study_side(question, SIDE_BEFORE, &constants);
    if (question->models[SIDE_AFTER]) {
        study_side(question, SIDE_AFTER, &constants);
        pair_streams(question);
        find_unread(question, SIDE_BEFORE);
        find_unread(question, SIDE_AFTER);
    }
    map_free(&constants);
}

bool question_has_free_sizes(const Question *question) {
    for (size_t i = 0; i < question->leaves.count; i++) {
        const Leaf *leaf = &question->leaves.items[i];
        if (!leaf->fixed.kind && (leaf->elements || !type_is_concrete(leaf->type))) return true;
    }
    return false;
}

void question_free(Question *question) {
    for (size_t i = 0; i < question->leaves.count; i++) datum_release(question->leaves.items[i].fixed);
    for (int side = 0; side < 2; side++) {
        vec_free(&question->wanted[side]);
        vec_free(&question->contents[side]);
        vec_free(&question->unread[side]);
        map_free(&question->streams[side]);
    }
    vec_free(&question->leaves);
    vec_free(&question->pairs);
    vec_free(&question->constants);
    vec_free(&question->integers);
    vec_free(&question->strings);
}
