#include "ops/range_rule.h"

#include "ops/schema.h"

static RangeFact fact_at(RangeCall *rule, size_t port) {
    return op_has(rule->call, port) ? rule->fact_of(rule, rule->node->inputs[port]) : fact_of_range(range_nothing());
}

RangeFact range_fact_in(RangeCall *rule, size_t port) {
    RangeFact fact = fact_at(rule, port);
    return range_covers(range_nothing(), fact.range) ? fact_of_range(range_point(0)) : fact;
}

Range range_in(RangeCall *rule, size_t port) {
    return range_fact_in(rule, port).range;
}

const Weight *range_weight_in(const RangeCall *rule, size_t port) {
    return op_has(rule->call, port) ? value_weight(rule->call->model, rule->node->inputs[port]) : NULL;
}

DType type_leaf_dtype(const Type *type) {
    while (type && type->kind != TYPE_TENSOR && type->kind != TYPE_SPARSE) type = type->element;
    return type ? type->dtype : DT_UNDEFINED;
}

DType range_dtype_in(const RangeCall *rule, size_t port) {
    return op_has(rule->call, port) ? type_leaf_dtype(rule->call->in[port].type) : DT_UNDEFINED;
}

DType range_dtype_out(const RangeCall *rule, size_t port) {
    return port < rule->node->output_count ? type_leaf_dtype(&rule->call->out[port].type) : DT_UNDEFINED;
}

Range range_of_count(RangeCall *rule, Size count) {
    Range any = rule->size_range(rule, SIZE_UNKNOWN);
    return count == SIZE_UNKNOWN ? any : range_within(rule->size_range(rule, count), 0, any.high);
}

Range range_of_dim(RangeCall *rule, size_t port, int axis) {
    return range_of_count(rule, op_dim(rule->call, port, axis));
}

Range range_of_dims(RangeCall *rule, size_t port, int from, int to) {
    Range any = range_of_count(rule, SIZE_UNKNOWN), count = range_point(1);
    if (op_rank(rule->call, port) == RANK_UNKNOWN) return any;
    for (int axis = from; axis < to; axis++) count = range_multiply(count, range_of_dim(rule, port, axis));
    return range_within(count, 0, any.high);
}

void range_out(RangeCall *rule, size_t port, Range range) {
    if (port < rule->node->output_count) rule->out[port].range = range_fitted(range, range_dtype_out(rule, port));
}

void range_out_kept(RangeCall *rule, size_t port, Range range) {
    if (port < rule->node->output_count) rule->out[port].range = range_kept(range, range_dtype_out(rule, port));
}

void range_of_data(RangeCall *rule) {
    const OpCall *call = rule->call;
    Range all = range_nothing();
    for (size_t port = 0; port < call->input_count; port++)
        if (schema_input(call->schema, port)->use.role == PORT_DATA) all = range_union(all, fact_at(rule, port).range);
    if (call->schema->traits & OP_FILLS) all = range_union(all, range_point(op_float(call, "value", 0)));
    for (size_t port = 0; port < call->output_count; port++) range_out_kept(rule, port, all);
}

void range_of_flags(RangeCall *rule) {
    range_out(rule, 0, range_whole(0, 1));
}
