/* Checks what changed between two versions of one lineage, region by region.
 *
 * A value that both versions have is claimed to hold the same in both. If each changed definition keeps that claim,
 * whatever the common values before it hold, then by induction the outputs agree. Where a claim fails, it is withdrawn
 * and the burden moves on to the value's users, so a change that a later one makes up for still passes. */
#pragma once

#include "compare/obligation.h"

Obligations check_regions(const Comparison *comparison, bool stops_at_difference);
