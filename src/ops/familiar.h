/* Releases add attributes, choices and element types, at times to opsets that exist already. A node that has one may be
 * valid, and may mean anything. What another known version of the operator allows is left to be found at fault. */
#pragma once

#include "ops/schema.h"

/* If not, it fails with ERROR_UNSUPPORTED. */
bool is_familiar(const Model *model, const Node *node, const Operator *op, Error *error);
/* The same for one word of a string attribute. No release would add the empty word, or a known one in other case. */
bool is_familiar_choice(const Operator *op, const char *attribute, const char *word, Error *error);
