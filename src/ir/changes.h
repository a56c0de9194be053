/* What differs between two versions of one lineage, found in time that follows the change and not the model. */
#pragma once

#include "ir/model.h"

typedef struct {
    Ids removed, added;
    Ids changed; /* nodes in both whose operator, inputs, outputs or attributes differ */
    Ids weights; /* values in both whose weight is another, or has come or gone */
    Ids renamed; /* values in both */
    Ids graphs;  /* graphs that came or went, or whose ports, opsets or description differ */
    bool other;  /* something that bears on no result: the header, notes, node names, value_info, unused values */
} Changes;

Changes model_changes(const Model *before, const Model *after);
bool changes_are_empty(const Changes *changes);
void changes_free(Changes *changes);
