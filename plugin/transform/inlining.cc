#include "inlining.h"
#include "branch-weights.h"
#include "function-copy.h"

namespace cloneprune {

namespace {

// Also ends the inlining of mutually recursive callees.
constexpr int max_inlining_depth = 3;

cgraph_node *copy_body(cgraph_node *node) {
  return copy_function(node, clone_function_name_numbered(node->decl, "body"));
}

} // namespace

bool is_inlinable_function() {
  tree decl = current_function_decl;
  return !flag_no_inline && !flag_sanitize && !flag_ipa_pta && !flag_live_patching &&
         !DECL_UNINLINABLE(decl) && !lookup_attribute("noinline", DECL_ATTRIBUTES(decl)) &&
         tree_versionable_function_p(decl) && !stdarg_p(TREE_TYPE(decl)) &&
         !DECL_STATIC_CHAIN(decl) && !DECL_IS_OPERATOR_NEW_P(decl) && !cfun->calls_alloca &&
         !cfun->calls_setjmp && !cfun->has_nonlocal_label && !cfun->has_simduid_loops &&
         !cgraph_node::get(decl)->calls_comdat_local;
}

string get_inlinable_callee(cgraph_node *caller, gcall *call) {
  tree called_decl = gimple_call_fndecl(call);
  cgraph_node *called = called_decl ? cgraph_node::get(called_decl) : nullptr;
  if (!called || gimple_call_must_tail_p(call) || cfun->calls_setjmp || cfun->has_nonlocal_label)
    return "";
  availability callee_availability;
  cgraph_node *callee = called->ultimate_alias_target(&callee_availability, caller);
  tree decl = callee->decl;
  tree personality = DECL_FUNCTION_PERSONALITY(decl);
  bool is_inlinable = callee != caller && callee_availability > AVAIL_INTERPOSABLE &&
                      !called->ifunc_resolver && opts_for_fn(decl) == opts_for_fn(caller->decl) &&
                      target_opts_for_fn(decl) == target_opts_for_fn(caller->decl) &&
                      types_compatible_p(gimple_call_fntype(call), TREE_TYPE(decl)) &&
                      prototype_p(TREE_TYPE(decl)) &&
                      gimple_call_num_args(call) == unsigned(type_num_arguments(TREE_TYPE(decl))) &&
                      (!personality || !DECL_FUNCTION_PERSONALITY(caller->decl) ||
                       personality == DECL_FUNCTION_PERSONALITY(caller->decl));
  return is_inlinable ? get_symbol_name(callee) : "";
}

void Inliner::save_body() {
  cgraph_node *node = cgraph_node::get(current_function_decl);
  if (is_inlinable_function())
    bodies[get_symbol_name(node)] = copy_body(node);
}

void Inliner::release_bodies() {
  for (auto [symbol, body] : std::exchange(bodies, {}))
    body->remove();
}

void Inliner::inline_callees(cgraph_node *original, const Recipe &recipe) const {
  for (int depth = 0; depth < max_inlining_depth && inline_one_level(original, recipe); depth++) {
    optimize_inline_calls(current_function_decl);
    cleanup_tree_cfg(TODO_update_ssa);
    update_ssa(TODO_update_ssa);
    execute_update_addresses_taken();
    free_dominance_info(CDI_DOMINATORS);
    cgraph_edge::rebuild_edges();
  }
}

// Gives each call its own copy of the body, which `optimize_inline_calls` consumes. Returns whether
// there was such a call.
bool Inliner::inline_one_level(cgraph_node *original, const Recipe &recipe) const {
  cgraph_node *clone = cgraph_node::get(current_function_decl);
  bool has_inlined_call = false;
  for (cgraph_edge *call = clone->callees; call; call = call->next_callee) {
    string symbol = get_inlinable_callee(original, call->call_stmt);
    if (!recipe.inlined_callees.count(symbol) || !bodies.count(symbol))
      continue;
    cgraph_node *body = copy_body(bodies.at(symbol));
    apply_branch_weights(body->get_fun(), symbol, recipe);
    body->get_fun()->after_inlining = false;
    body->force_output = false;
    body->inlined_to = clone;
    gimple_call_set_fndecl(call->call_stmt, body->decl);
    call->redirect_callee(body);
    call->inline_failed = CIF_OK;
    has_inlined_call = true;
  }
  return has_inlined_call;
}

} // namespace cloneprune
