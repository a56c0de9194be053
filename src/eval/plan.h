/* The part of a graph that some values need, compiled to a flat list of instructions over numbered slots. */
#pragma once

#include "ops/schema.h"

typedef enum {
    SLOT_ABSENT, /* slot 0 alone: an absent port, or an output that nothing reads */
    SLOT_COMPUTED,
    SLOT_FED,
    SLOT_WEIGHT,
    SLOT_PARAMETER, /* an input of the subgraph or function, which its caller gives */
    SLOT_CAPTURED,
    SLOT_MISSING, /* nothing gives it a value */
} SlotSource;

typedef struct {
    const Value *value;
    SlotSource source;
    uint32_t uses;     /* by instructions, and as a result */
    uint32_t producer; /* while compiling: the instruction that computes it */
} Slot;

typedef struct {
    const Node *node;
    const OpSchema *schema; /* NULL for a call of a function, and for an unknown operator */
    GraphId callee;
    int64_t opset;
    /* Its slots start at this index of `operands`: the node's inputs, then its captures, then its outputs. */
    uint32_t operands;
    uint32_t read_count; /* of inputs and captures */
} Instruction;

typedef struct {
    VEC(Slot) slots;
    Map slot_of_value;
    VEC(Instruction) instructions;
    Ids operands;
    Ids results;
} Plan;

/* `fed` has as its keys the values at which to cut. With a `scope`, the plan is for one run of that subgraph or
 * function; with 0 it follows producers into any graph. Fails on a cycle. Free the plan either way. */
bool plan_compile(Plan *plan, const Model *model, GraphId scope, const Map *fed, const ValueId *wanted,
                  size_t wanted_count, Error *error);
void plan_free(Plan *plan);

static inline const uint32_t *plan_reads(const Plan *plan, const Instruction *instruction) {
    return plan->operands.count ? plan->operands.items + instruction->operands : NULL;
}

static inline const uint32_t *plan_writes(const Plan *plan, const Instruction *instruction) {
    return plan_reads(plan, instruction) + instruction->read_count;
}
