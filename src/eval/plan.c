#include "eval/plan.h"

#include "base/interrupt.h"

typedef struct {
    Plan *plan;
    const Model *model;
    GraphId scope;
    const Map *fed;
    Map instruction_of_node; /* counted from 1 */
} Compiler;

/* ---- Finding what is needed ---- */

static SlotSource source_of(const Compiler *compiler, const Value *value) {
    if (map_has(compiler->fed, value->id)) return SLOT_FED;
    if (compiler->scope && value->graph != compiler->scope) return SLOT_CAPTURED;
    if (value->producer) return SLOT_COMPUTED;
    if (compiler->scope && value->is_input) return SLOT_PARAMETER;
    return value->weight ? SLOT_WEIGHT : SLOT_MISSING;
}

static uint32_t instruction_for(Compiler *compiler, NodeId node) {
    Plan *plan = compiler->plan;
    uint64_t *position = map_slot(&compiler->instruction_of_node, node);
    if (!*position) {
        vec_push(&plan->instructions, (Instruction){.node = model_node(compiler->model, node)});
        *position = plan->instructions.count;
    }
    return (uint32_t)*position - 1;
}

static uint32_t use_value(Compiler *compiler, ValueId id) {
    if (!id) return 0;
    Plan *plan = compiler->plan;
    uint64_t *index = map_slot(&plan->slot_of_value, id);
    if (!*index) {
        *index = plan->slots.count;
        Slot slot = {.value = model_value(compiler->model, id)};
        slot.source = source_of(compiler, slot.value);
        if (slot.source == SLOT_COMPUTED) slot.producer = instruction_for(compiler, slot.value->producer);
        vec_push(&plan->slots, slot);
    }
    plan->slots.items[*index].uses++;
    return (uint32_t)*index;
}

/* This may append further instructions. */
static void compile_reads(Compiler *compiler, size_t index) {
    Plan *plan = compiler->plan;
    const Node *node = plan->instructions.items[index].node;
    Instruction instruction = {.node = node,
                               .callee = node_callee(compiler->model, node),
                               .opset = node_opset(compiler->model, node),
                               .operands = (uint32_t)plan->operands.count};
    if (!instruction.callee) instruction.schema = node_schema(compiler->model, node);
    for (size_t port = 0; port < node->input_count; port++) vec_push(&plan->operands, node->inputs[port]);
    if (node_has_subgraphs(node)) node_captures(compiler->model, node, &plan->operands);
    for (size_t i = instruction.operands; i < plan->operands.count; i++)
        plan->operands.items[i] = use_value(compiler, plan->operands.items[i]);
    instruction.read_count = (uint32_t)plan->operands.count - instruction.operands;
    for (size_t port = 0; port < node->output_count; port++) vec_push(&plan->operands, 0);
    plan->instructions.items[index] = instruction;
}

static void compile_writes(Plan *plan) {
    for (uint32_t index = 1; index < plan->slots.count; index++) {
        const Slot *slot = &plan->slots.items[index];
        if (slot->source != SLOT_COMPUTED) continue;
        const Instruction *producer = &plan->instructions.items[slot->producer];
        plan->operands.items[producer->operands + producer->read_count + slot->value->port] = index;
    }
}

/* ---- Ordering ---- */

typedef struct {
    uint64_t key;
    uint32_t instruction;
} Root;

static int compare_roots(const void *a, const void *b) {
    uint64_t first = ((const Root *)a)->key, second = ((const Root *)b)->key;
    return (first > second) - (first < second);
}

static bool reads_only_weights(const Plan *plan, const Instruction *instruction) {
    const uint32_t *reads = plan_reads(plan, instruction);
    for (size_t i = 0; i < instruction->read_count; i++)
        if (reads[i] && plan->slots.items[reads[i]].source != SLOT_WEIGHT) return false;
    return instruction->read_count > 0;
}

/* The model's own order, except that a node which only converts weights waits until its result is needed. Exporters put
 * all of those first, where they would hold a copy of every weight at once. */
static Root *sorted_roots(const Plan *plan) {
    Root *roots = NEW_ARRAY(Root, plan->instructions.count);
    for (uint32_t i = 0; i < plan->instructions.count; i++) {
        const Instruction *instruction = &plan->instructions.items[i];
        uint64_t place = reads_only_weights(plan, instruction) ? UINT32_MAX : instruction->node->place;
        roots[i] = (Root){place << 32 | instruction->node->id, i};
    }
    qsort(roots, plan->instructions.count, sizeof *roots, compare_roots);
    return roots;
}

typedef struct {
    enum { UNSEEN, OPEN, PLACED } state;
    uint32_t next_read;
} Visit;

typedef struct {
    const Plan *plan;
    Visit *visits;
    Ids stack;
    Instruction *placed;
    size_t placed_count;
} Ordering;

/* Places an instruction after all that it needs. Returns a node on a cycle, or NULL. */
static const Node *place(Ordering *ordering, uint32_t root) {
    const Plan *plan = ordering->plan;
    if (ordering->visits[root].state == UNSEEN) vec_push(&ordering->stack, root);
    while (ordering->stack.count) {
        const Instruction *instruction = &plan->instructions.items[vec_last(&ordering->stack)];
        Visit *visit = &ordering->visits[vec_last(&ordering->stack)];
        visit->state = OPEN;
        if (visit->next_read == instruction->read_count) {
            visit->state = PLACED;
            ordering->placed[ordering->placed_count++] = *instruction;
            ordering->stack.count--;
            continue;
        }
        const Slot *slot = &plan->slots.items[plan_reads(plan, instruction)[visit->next_read++]];
        if (slot->source != SLOT_COMPUTED || ordering->visits[slot->producer].state == PLACED) continue;
        if (ordering->visits[slot->producer].state == OPEN) return instruction->node;
        vec_push(&ordering->stack, slot->producer);
    }
    return NULL;
}

static bool order(Plan *plan, const Model *model, Error *error) {
    size_t count = plan->instructions.count;
    if (!count) return true;
    Root *roots = sorted_roots(plan);
    Ordering ordering = {plan, NEW_ARRAY(Visit, count), .placed = NEW_ARRAY(Instruction, count)};
    const Node *on_cycle = NULL;
    for (size_t i = 0; i < count && !on_cycle; i++) on_cycle = place(&ordering, roots[i].instruction);
    free(roots);
    free(ordering.visits);
    vec_free(&ordering.stack);
    free(plan->instructions.items);
    plan->instructions.items = ordering.placed;
    plan->instructions.count = plan->instructions.capacity = ordering.placed_count;
    return !on_cycle || fail(error, "%s depends on its own result", node_text(model, on_cycle).text);
}

bool plan_compile(Plan *plan, const Model *model, GraphId scope, const Map *fed, const ValueId *wanted,
                  size_t wanted_count, Error *error) {
    Compiler compiler = {plan, model, scope, fed};
    *plan = (Plan){0};
    vec_push(&plan->slots, (Slot){0});
    vec_reserve(&plan->operands, 1);
    for (size_t i = 0; i < wanted_count; i++) vec_push(&plan->results, use_value(&compiler, wanted[i]));
    for (size_t i = 0; i < plan->instructions.count && !interrupted(); i++) compile_reads(&compiler, i);
    map_free(&compiler.instruction_of_node);
    if (!keep_going(error)) return false;
    compile_writes(plan);
    return order(plan, model, error);
}

void plan_free(Plan *plan) {
    vec_free(&plan->slots);
    map_free(&plan->slot_of_value);
    vec_free(&plan->instructions);
    vec_free(&plan->operands);
    vec_free(&plan->results);
}
