// Determines which calls may bind to a local symbol.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

// Whether a clone of `caller` may call a clone of `callee` directly. A clone is a local symbol: it
// is discarded with its COMDAT group, and cannot be interposed.
inline bool can_call_clone(cgraph_node *caller, cgraph_node *callee) {
  cgraph_node *target = callee->ultimate_alias_target();
  if (!target->definition || target->thunk || target->in_other_partition || callee->ifunc_resolver)
    return false;
  if (target->get_comdat_group())
    return target->get_comdat_group() == caller->get_comdat_group();
  return callee->get_availability(caller) > AVAIL_INTERPOSABLE && !DECL_WEAK(callee->decl) &&
         decl_binds_to_current_def_p(callee->decl);
}

} // namespace cloneprune
