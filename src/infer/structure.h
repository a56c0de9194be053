/* The rules that make a model well formed, apart from those of its operators. */
#pragma once

#include "base/map.h"
#include "infer/infer.h"

typedef struct {
    const Model *model;
    Faults *faults;
    Map indexed; /* the names whose values are in `scopes` */
    Map scopes;  /* the first value of each graph and name */
    Map visits;  /* of nodes, in the search for cycles */
} Survey;

void survey_fault(Survey *survey, NodeId node, ValueId value, const char *format, ...) PRINTF_LIKE(4);
void survey_free(Survey *survey);
/* For messages: `the graph`, `the function local.f`, or `the subgraph "body" of Loop "loop"`. */
Phrase graph_text(const Model *model, const Graph *graph);

void survey_value(Survey *survey, const Value *value);
void survey_node(Survey *survey, const Node *node);
void survey_graph(Survey *survey, const Graph *graph);
/* Looks for cycles among all that a node depends on in its own graph. */
void survey_cycles(Survey *survey, NodeId node);
void survey_recursion(Survey *survey);
