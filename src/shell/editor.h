/* GNU Readline as the prompt's line editor. */
#pragma once

#include "bind/host.h"

extern const LineEditor readline_editor;
