/* The checks of two models whose interfaces correspond. An interrupt ends each early, with an answer that means
 * nothing.
 */
#pragma once

#include "compare/blame.h"

/* Unless all is proved, it runs both models whole and looks inside them. */
Answer verify_models(const Comparison *comparison);
/* For two versions of one lineage. It runs the whole models only if the changed regions do not settle it. */
Answer verify_step(const Comparison *comparison);

/* One trial, with its inner values. Starts as {0}. */
typedef struct {
    Question question;
    Trials trials;
    Trial trial;
    Inside inside;
} Probe;

/* Makes the comparison's `only` trial, or else the first. With `reference`, which holds values by the second model's
 * ids, the first model is the second again and serves only to find inputs. False if there are no inputs. */
bool probe_start(Probe *probe, const Comparison *comparison, const Feeds *reference, Error *error);
void probe_free(Probe *probe);
