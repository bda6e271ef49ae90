// Copies a function's GIMPLE after the interprocedural passes have finished.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

// The copy is local, and has the target attribute `target` unless that is empty. Returns null if
// GCC refuses the attribute.
cgraph_node *copy_function(cgraph_node *node, tree name, const string &target = "");

} // namespace cloneprune
