// Gives a clone its own optimization options.
#pragma once
#include "formats/plan.h"

namespace cloneprune {

// Returns the argument of the clone's "target" attribute. It adds to the function's own features;
// "arch=" would replace the user's options.
string format_target_attribute(const CloneTarget &target, const Recipe &recipe);

// Call right after `clone` is created.
void apply_recipe(cgraph_node *clone, const Recipe &recipe);
// Disables the vectorization of those of the recipe's `scalar_loops` that `body` has.
void keep_loops_scalar(function *body, const Recipe &recipe);

} // namespace cloneprune
