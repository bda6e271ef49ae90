// Contracts the multiplications and additions of a clone's innermost loops to FMAs before
// vectorization. GCC contracts late, in statement order. Vector code has another order, or masks
// that block contraction, so it would contract other products than the original's scalar loop, and
// round differently.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

// Applies to the current function. Does nothing where GCC itself would not contract.
void contract_innermost_loops();

// Call after the vectorizer, which treats an FMA as non-trapping and also runs it in inactive
// lanes, where it could multiply infinity by zero.
void mask_fma_calls();

} // namespace cloneprune
