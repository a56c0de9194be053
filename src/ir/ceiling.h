/* The newest opsets that govsh knows. A later one may change what any operator means, so its nodes are all unknown. */
#pragma once

#include "ir/model.h"

/* INT64_MAX for a domain without built-in operators. */
int64_t domain_ceiling(Name domain);
/* Whether the node's domain is imported at a later opset than that. */
bool node_is_past_ceiling(const Model *model, const Node *node);
/* Whether its owner adds ports and types to its operators without a new version. */
bool domain_grows_in_place(Name domain);
