// Gives a clone's loops a second version, which runs if some loop invariants have assumed values.
// Each version computes what the loop did, so any assumption is safe.
#pragma once
#include "formats/plan.h"

namespace cloneprune {

// Versions each outermost loop that depends on one of the recipe's `constant_arguments`. Call
// before short loops are unrolled.
void version_loops_for_arguments(const Recipe &recipe);

// Versions each innermost loop whose addresses advance by variable numbers of bytes, for contiguous
// elements. Call within the loop optimizer.
void version_loops_for_byte_strides();

} // namespace cloneprune
