#include "context-sensitivity.h"

namespace cloneprune {

namespace {

bool depends_on_context(cgraph_node *node) {
  unsigned i;
  tree name;
  if (gimple_in_ssa_p(node->get_fun()))
    FOR_EACH_SSA_NAME(i, name, node->get_fun())
  if (FLOAT_TYPE_P(TREE_TYPE(name)))
    return true;
  for (cgraph_edge *call = node->callees; call; call = call->next_callee)
    for (built_in_function builtin :
         {BUILT_IN_CONSTANT_P, BUILT_IN_OBJECT_SIZE, BUILT_IN_DYNAMIC_OBJECT_SIZE})
      if (fndecl_built_in_p(call->callee->decl, builtin))
        return true;
  return false;
}

// Address references count as edges, as optimization may turn them into calls.
vector<symtab_node *> get_neighbours(symtab_node *node, bool towards_callers) {
  vector<symtab_node *> neighbours;
  ipa_ref *reference;
  for (unsigned i = 0; towards_callers ? node->iterate_referring(i, reference)
                                       : node->iterate_reference(i, reference);
       i++)
    if (reference->use == IPA_REF_ADDR || reference->use == IPA_REF_ALIAS ||
        TREE_READONLY(reference->referred->decl))
      neighbours.push_back(towards_callers ? reference->referring : reference->referred);
  if (auto *function = dyn_cast<cgraph_node *>(node))
    for (cgraph_edge *call = towards_callers ? function->callers : function->callees; call;
         call = towards_callers ? call->next_caller : call->next_callee)
      neighbours.push_back(towards_callers ? call->caller : call->callee);
  return neighbours;
}

void add_reachable_symbols(SymbolSet &symbols, bool towards_callers) {
  vector<symtab_node *> worklist(symbols.begin(), symbols.end());
  while (!worklist.empty()) {
    symtab_node *node = worklist.back();
    worklist.pop_back();
    for (symtab_node *neighbour : get_neighbours(node, towards_callers))
      if (symbols.insert(neighbour).second)
        worklist.push_back(neighbour);
  }
}

bool is_inlining_neutral(tree attribute) {
  for (const char *name :
       {"target_clones", "visibility", "weak", "used", "unused", "maybe_unused", "hot", "cold",
        "const", "pure", "nothrow", "leaf", "nodiscard", "deprecated", "abi_tag"})
    if (is_attribute_p(name, get_attribute_name(attribute)))
      return true;
  return false;
}

bool has_only_register_variables(function *fn) {
  unsigned i;
  tree local;
  FOR_EACH_LOCAL_DECL(fn, i, local)
  if (VAR_P(local) && !is_global_var(local) && !is_gimple_reg(local))
    return false;
  for (local = DECL_ARGUMENTS(fn->decl); local; local = DECL_CHAIN(local))
    if (!is_gimple_reg(local))
      return false;
  return true;
}

} // namespace

SymbolSet find_context_sensitive_symbols() {
  SymbolSet symbols;
  cgraph_node *node;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node)
    if (depends_on_context(node))
      symbols.insert(node);
  add_reachable_symbols(symbols, true);
  add_reachable_symbols(symbols, false);
  return symbols;
}

bool is_simple_leaf(cgraph_node *node) {
  function *fn = node->get_fun();
  if (node->callees || node->indirect_calls || !has_only_register_variables(fn))
    return false;
  for (tree attribute = DECL_ATTRIBUTES(node->decl); attribute; attribute = TREE_CHAIN(attribute))
    if (!is_inlining_neutral(attribute))
      return false;
  basic_block block;
  FOR_EACH_BB_FN (block, fn)
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      if (gimple_code(gsi_stmt(iterator)) == GIMPLE_ASM)
        return false;
  return true;
}

} // namespace cloneprune
