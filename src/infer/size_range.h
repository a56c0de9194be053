#pragma once

#include "ir/size.h"
#include "ops/interval.h"

/* No memory holds this many elements, so no axis is taken to be longer. */
#define LONGEST_AXIS 0x1p48

/* The numbers that an expression can come to, from the range that `of_leaf` gives each symbol and opaque size. */
Range size_range(Size size, Range (*of_leaf)(void *context, Size leaf), void *context);
