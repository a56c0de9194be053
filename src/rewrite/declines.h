/* Where rules have declined, and what they had read of the model by then. A rule that depends on nothing else will
 * decline again as long as those parts stay as they were, so it need not be asked. Starts as {0}. */
#pragma once

#include "base/memory.h"
#include "rewrite/pattern.h"

typedef struct {
    VEC(struct Decline *) by_root;
    Arena arena;
} Declines;

/* Whether the pattern's rule has declined at this root, and all that it read is as it was. */
bool declines_hold(const Declines *declines, const Model *model, const Pattern *pattern, NodeId root);

/* Starts to note what is read. Only one attempt is watched at a time, and any edit must be undone before its end. */
void declines_watch(const Model *model);
/* Ends that with a decline. Nothing is kept if the attempt read much, or looked at the model as a whole. */
void declines_add(Declines *declines, const Pattern *pattern, NodeId root);
/* Ends it otherwise. */
void declines_unwatch(void);

void declines_free(Declines *declines);
