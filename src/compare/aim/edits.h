/* A change to a few entries of one weight, which nothing else makes up for. If no trial shows it, then none used them:
 * they belong to a channel that was never active, or to a class that never won. */
#pragma once

#include "compare/aim/differing.h"

/* The node and its side, if such an edit is all that the sides differ in, or if they differ in an operator on text or
 * in the limit of a search. Otherwise NULL. */
const Node *question_edited_node(const Question *question, const NodeChanges *changes, Side *side);
