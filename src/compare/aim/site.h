/* One input of a node, for the files that aim at numbers there. */
#pragma once

#include "compare/aim/aim.h"

typedef struct {
    Aims *aims;
    Side side;
    const Node *node;
    size_t port; /* of the data that is held against the numbers */
    DType dtype;
} Site;

DType input_dtype(const Model *model, const Node *node, size_t port);
/* The first that holds data and is not stored; SIZE_MAX if there is none. */
size_t first_live_port(const Model *model, const Node *node);
/* Inference knows it, so no input can change it. */
bool value_is_decided(const Model *model, ValueId value);
/* By a node there that has changed. */
bool is_named_by_other_side(const Aims *aims, Side side, double real);
/* These add no aim that the site's type, or a given range, rules out. */
void aim_at_interval(const Site *site, Need need, double low, double high, const char *text);
void aim_at_value(const Site *site, Need need, double real);
/* For a far position. */
void aim_well_past(const Site *site, Need need, double real);
/* Otherwise it follows from sizes alone. */
bool site_depends_on_elements(const Site *site);
/* As a scale that grows with the position does. Other numbers that follow from sizes are an exporter's bookkeeping. */
bool is_float_by_position(const Site *site);
/* As a window of attention is. Smaller numbers beside sizes are an exporter's bookkeeping, or plain trials pass them.
 */
bool is_far_position(const Site *site, double real);
