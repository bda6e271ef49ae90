// Replaces GCC's guessed branch probabilities by the weights in a recipe. Probabilities guide
// optimization only, so a wrong weight cannot change what the function computes.
#pragma once
#include "formats/plan.h"

namespace cloneprune {

// `fn` is an unoptimized copy of the function `symbol`. Its block counts need to be rebuilt
// afterwards.
void apply_branch_weights(function *fn, const string &symbol, const Recipe &recipe);

} // namespace cloneprune
