/* Whether a size can pass through a float unrounded. */
#pragma once

#include "ir/model.h"

/* Whether a float with so many bits of precision holds the size, and any quotient's floor, whatever the inputs' sizes
 * are. No axis is taken to reach 2^40, and no side of an input image 2^23. `model` may be NULL. */
bool size_fits_float(const Model *model, Size size, int precision);
