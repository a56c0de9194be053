/* AveragePool's kernel, for its quantized form. */
#pragma once

#include "ops/window.h"

/* From doubles of shape [N, C, input...] to [N, C, output...]. Under the attribute count_include_pad it
 * divides by the whole kernel, even where ceil_mode reaches beyond the padding. AveragePool itself does not. */
bool pool_average(OpCall *call, const Window *window, const Tensor *x, Tensor *y);
/* A window that covers the whole of each plane of an input of this shape. */
Window window_over_all(const Type *input);
