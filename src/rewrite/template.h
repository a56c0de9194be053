/* Builds a rule's right side without Lua, where that is plain: nodes of one result that the opset takes as written. */
#pragma once

#include "ir/edit.h"
#include "rewrite/match.h"

/* The rule's least opset and each signature are checked as it goes. False leaves what it has added, for the caller to
 * undo and to give the match to the builder, which can adapt an operator to the opset or say what is wrong. */
bool template_build(Model *draft, const Matcher *matcher, Ids *results);
/* What to call a node that is made near another: next to "/fc/Add" a Gemm is "/fc/Gemm", next to "add_7" "Gemm_7". */
Phrase name_near(const Model *model, const Node *near, const char *op);
