// Call redirection that keeps the call graph and the statements consistent.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

// `call` must be in the current function.
inline void set_callee(gcall *call, cgraph_node *callee) {
  gimple_call_set_fndecl(call, callee->decl);
  update_stmt(call);
  // The old callee may have been const or pure where the new one is not.
  if (gimple_in_ssa_p(cfun) && need_ssa_update_p(cfun)) {
    update_ssa(TODO_update_ssa_only_virtuals);
    free_dominance_info(CDI_DOMINATORS);
  }
}

inline void redirect_call(cgraph_edge *call, cgraph_node *callee) {
  push_cfun(call->caller->get_fun());
  call->redirect_callee(callee);
  set_callee(call->call_stmt, callee);
  pop_cfun();
}

} // namespace cloneprune
