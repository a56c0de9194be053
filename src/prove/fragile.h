/* The places in a model where every runtime shows a change that is nothing over the reals, and that trials take for
 * noise. */
#pragma once

#include "infer/range.h"
#include "prove/steps.h"

/* Starts as {model, ranges, context}. */
typedef struct {
    const Model *model;
    Ranges *(*ranges)(void *context);
    void *context;
    Sensitivities sensitivities;
    bool searched; /* for phases, which is done once */
    Map phases;
} Fragility;

/* Whether it takes its first input for an angle, or for the base of a power that varies, as a decay does. At position
 * 100,000, one rounding of a frequency moves a sine by 0.006. */
bool node_magnifies(const Model *model, const Node *node);
/* Whether the value is such an input, or goes into one, where that can be far and every runtime rounds it alike. */
bool value_is_phase(Fragility *fragility, ValueId value);
bool node_reads_phase(Fragility *fragility, const Node *node);
/* Whether every runtime gives the same results for it. */
bool node_rounds_alike(const Model *model, const Node *node);
/* Whether it takes a constant off plain data, which leaves exact zeros of a flat patch, ahead of a norm or a pole. */
bool node_centres_data(Fragility *fragility, const Node *node);
/* As value_sensitivity. */
bool value_is_sensitive(Fragility *fragility, ValueId value, Sensitivity kind);
/* Whether it selects among floats, as Clip, Relu and Where do. */
bool node_clamps(const Model *model, const Node *node);
/* Whether it clamps what follows from a Tanh, ahead of a root or a logarithm. onnxruntime's Tanh can pass 1. */
bool node_guards_domain(Fragility *fragility, const Node *node);
void fragility_free(Fragility *fragility);
