/* Data to and from onnxruntime. Both copy, and fail with ERROR_UNSUPPORTED on what the two lay out differently. */
#pragma once

#include "runtime/api.h"
#include "tensor/datum.h"

/* `*value` is to be released also after a failure. It stays NULL for an optional that is empty. */
bool value_of_datum(Datum datum, OrtValue **value, Error *error);
/* `*datum` is to be released also after a failure. */
bool datum_of_value(OrtValue *value, Datum *datum, Error *error);
