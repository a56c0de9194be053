/* Finds sizes by working out inference's formulas for the results, which needs no run. */
#pragma once

#include "compare/aim/solve.h"

bool steer_to_formulas(Steering *steering);
/* In sweep.c, for what has no formula. */
bool steer_by_sweep(Steering *steering);
bool steer_to_shortest(Steering *steering);
