/* Trials of two models from their inputs to their outputs. */
#pragma once

#include "compare/answer.h"

/* Whether these pairs agree, for all the models' inputs. With `local`, they need not vary. */
Answer whole_ask(const Comparison *comparison, const Pair *pairs, size_t count, bool local);
/* Compares the outputs, and then looks inside. */
Answer whole_answer(const Comparison *comparison);
