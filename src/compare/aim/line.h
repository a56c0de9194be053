/* Finds where a function of one number meets a goal, from its offsets alone. */
#pragma once

#include "compare/aim/goal.h"

typedef struct {
    /* False if the search is to end. A point at which nothing could be read leaves the reading unseen. */
    bool (*read)(void *context, double x, Reading *reading);
    void *context;
    double starts[2];
    double low, high; /* the bounds of x */
    bool whole;       /* x is an integer */
    int patience;     /* how many points it tries while the offset does not move */
} Line;

/* True if the last point that it read met the goal. Either way `*best` is the nearest point, or NaN. */
bool line_solve(const Line *line, double *best);
