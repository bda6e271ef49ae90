#include "recursion.h"

namespace cloneprune {

namespace {

// Whether `callee` runs none of the program's code, or never returns.
bool is_callback_free(tree callee) {
  if (flags_from_decl_or_type(callee) & (ECF_LEAF | ECF_NORETURN) ||
      DECL_IS_REPLACEABLE_OPERATOR(callee))
    return true;
  for (tree list = TYPE_ARG_TYPES(TREE_TYPE(callee)); list; list = TREE_CHAIN(list))
    if (FUNCTION_POINTER_TYPE_P(TREE_VALUE(list)))
      return false;
  return fndecl_built_in_p(callee);
}

// A null entry in `callees` represents the targets of indirect calls.
void add_callees(cgraph_node *node, std::set<cgraph_node *> &callees) {
  if (node->indirect_calls)
    callees.insert(nullptr);
  for (cgraph_edge *call = node->callees; call; call = call->next_callee)
    if (!call->inline_failed)
      add_callees(call->callee, callees);
    else if (call->callee->definition || !is_callback_free(call->callee->decl))
      callees.insert(call->callee->ultimate_alias_target());
}

// A function is resolved once all its callees other than itself are. Unknown code is never
// resolved.
std::set<int> find_non_recursive(bool includes_unknown_code) {
  std::set<int> non_recursive;
  std::map<cgraph_node *, vector<cgraph_node *>> callers;
  std::map<cgraph_node *, size_t> pending_callee_counts;
  vector<cgraph_node *> resolved;
  std::set<cgraph_node *> self_recursive;
  cgraph_node *node;
  FOR_EACH_DEFINED_FUNCTION (node) {
    if (node->inlined_to || node->alias)
      continue;
    std::set<cgraph_node *> callees;
    add_callees(node, callees);
    for (auto callee = callees.begin(); !includes_unknown_code && callee != callees.end();)
      callee = *callee && (*callee)->definition ? std::next(callee) : callees.erase(callee);
    if (callees.erase(node))
      self_recursive.insert(node);
    for (cgraph_node *callee : callees)
      callers[callee].push_back(node);
    if (!(pending_callee_counts[node] = callees.size()))
      resolved.push_back(node);
  }
  for (size_t i = 0; i < resolved.size(); i++) {
    if (!self_recursive.count(resolved[i]))
      non_recursive.insert(resolved[i]->get_uid());
    for (cgraph_node *caller : callers[resolved[i]])
      if (--pending_callee_counts[caller] == 0)
        resolved.push_back(caller);
  }
  return non_recursive;
}

} // namespace

void RecursionAnalysis::analyze_call_graph() {
  non_recursive = find_non_recursive(true);
  non_recursive_in_file = find_non_recursive(false);
}

RecursionKind RecursionAnalysis::classify_function(cgraph_node *node) const {
  if (non_recursive.count(node->get_uid()))
    return RecursionKind::never;
  return non_recursive_in_file.count(node->get_uid()) ? RecursionKind::through_unknown_code
                                                      : RecursionKind::in_this_file;
}

} // namespace cloneprune
