/* A change to a few entries of one weight, which nothing else makes up for. If no trial shows it, then none used them:
 * they belong to a channel that was never active, or to a class that never won. */
#pragma once

#include "compare/question.h"

/* The second model's node, if such an edit is all that the sides differ in; otherwise NULL. */
const Node *question_edited_node(const Question *question);
