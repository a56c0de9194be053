/* Releases add attributes and element types, at times to opsets that exist already. A node that has one may be valid,
 * and may mean anything. What another known version of the operator allows is left for call_check to find at fault. */
#pragma once

#include "ops/schema.h"

/* If not, it fails with ERROR_UNSUPPORTED. */
bool is_familiar(const Model *model, const Node *node, const Operator *op, Error *error);
