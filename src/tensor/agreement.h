/* Sums over two results, from which their signal-to-noise ratio, cosine and top-1 agreement follow. */
#pragma once

#include "tensor/datum.h"

/* The sums are over the places where both are finite. */
typedef struct {
    double signal;  /* of the squares of what was expected */
    double energy;  /* of the squares of what was found */
    double product; /* of their products */
    double noise;   /* of the squares of their differences */
    double largest; /* finite magnitude that was expected */
    double worst;   /* the largest difference */
    size_t count, equal;
    size_t lost;           /* elements that no number compares: a NaN or an infinity on one side, or another shape */
    size_t rows, agreeing; /* along the last axis, if it has two elements or more; those with the same largest one */
} Agreement;

/* Adds a pair of results to the sums. Their element types may differ. False only when interrupted. */
bool agreement_add(Agreement *sums, Datum expected, Datum found, Error *error);
