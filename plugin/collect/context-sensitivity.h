// Finds code whose result depends on interprocedural optimization.
//
// A dispatcher blocks optimization across a call. Without it, inlining or constant propagation can
// contract, reassociate or fold floating-point arithmetic in direct or transitive callers and
// callees, and can change the results of __builtin_constant_p and __builtin_object_size.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

using SymbolSet = std::set<symtab_node *>;

// Returns the context-sensitive functions, their transitive callers, and every symbol reachable
// from those.
SymbolSet find_context_sensitive_symbols();

// Whether inlining `node` can affect only speed: it has no calls, needs no stack frame, and has no
// attribute that affects its own code generation.
bool is_simple_leaf(cgraph_node *node);

} // namespace cloneprune
