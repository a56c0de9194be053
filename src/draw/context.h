/* Graphviz with its plugins: the system's, or with BUNDLED those that the program is linked with. */
#pragma once

#include <gvc.h>

GVC_t *context_new(void);
