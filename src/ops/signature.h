/* Reads the notation of signatures that op.h describes. */
#pragma once

#include "ops/schema.h"

/* Fills `versions` from the definition's signature. On failure it leaves none. */
bool signature_parse(Operator *op, Error *error);
