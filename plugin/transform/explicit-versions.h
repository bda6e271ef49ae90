// Removes explicit versions, which exist before any plugin pass runs.
//
// The versions were found equivalent when compiled in isolation. Their sources may still differ in
// undefined behaviour, so a redirected call must not be optimized with knowledge of its new callee.
#pragma once
#include "collect/context-sensitivity.h"

namespace cloneprune {

// Returns the versions in `redundant` whose bodies can be removed. The others remain for their
// direct callers, which may inline them or fold their arithmetic.
SymbolSet find_removable_versions(SymbolSet redundant, const SymbolSet &context_sensitive);

void replace_in_resolver(cgraph_node *resolver, cgraph_node *version, cgraph_node *replacement);
void replace_with_alias(cgraph_node *version, cgraph_node *replacement);
// Call when `remaining_version` is the only version that `dispatcher` can select.
void remove_dispatcher(cgraph_node *dispatcher, cgraph_node *remaining_version);

} // namespace cloneprune
