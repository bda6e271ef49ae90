#include "explicit-versions.h"
#include "calls.h"
#include "collect/version-sets.h"
#include "symbols.h"

namespace cloneprune {

namespace {

bool has_caller_outside(cgraph_node *node, const SymbolSet &group) {
  for (cgraph_edge *call = node->callers; call; call = call->next_caller)
    if (!group.count(call->caller))
      return true;
  return false;
}

// Other files may have their own ifunc of this name, which then overrides the weak alias.
void convert_to_alias(cgraph_node *dispatcher, cgraph_node *remaining_version) {
  dispatcher->remove_from_same_comdat_group();
  compat::reset_to_declaration(dispatcher);
  dispatcher->set_comdat_group(NULL_TREE);
  dispatcher->set_section(nullptr);
  remove_decl_attribute(dispatcher->decl, "ifunc");
  dispatcher->ifunc_resolver = dispatcher->dispatcher_function = false;
  DECL_COMDAT(dispatcher->decl) = false;
  DECL_WEAK(dispatcher->decl) = TREE_PUBLIC(dispatcher->decl);
  SET_DECL_RTL(dispatcher->decl, nullptr);
  make_alias(dispatcher, remaining_version);
  make_opaque(dispatcher);
}

} // namespace

SymbolSet find_removable_versions(SymbolSet redundant, const SymbolSet &context_sensitive) {
  for (size_t previous_size = 0; previous_size != redundant.size();) {
    previous_size = redundant.size();
    for (symtab_node *version : SymbolSet(redundant))
      if ((!DECL_UNINLINABLE(version->decl) || context_sensitive.count(version)) &&
          has_caller_outside(dyn_cast<cgraph_node *>(version), redundant))
        redundant.erase(version);
  }
  return redundant;
}

void replace_in_resolver(cgraph_node *resolver, cgraph_node *version, cgraph_node *replacement) {
  auto replace_address = [&](tree &operand) {
    if (operand && TREE_CODE(operand) == ADDR_EXPR && TREE_OPERAND(operand, 0) == version->decl)
      operand = build1(ADDR_EXPR, TREE_TYPE(operand), replacement->decl);
  };
  push_cfun(resolver->get_fun());
  basic_block block;
  FOR_EACH_BB_FN (block, cfun) {
    for (gphi_iterator iterator = gsi_start_phis(block); !gsi_end_p(iterator); gsi_next(&iterator))
      for (unsigned i = 0; i < gimple_phi_num_args(iterator.phi()); i++)
        replace_address(*gimple_phi_arg_def_ptr(iterator.phi(), i));
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      for (unsigned i = 0; i < gimple_num_ops(gsi_stmt(iterator)); i++)
        replace_address(*gimple_op_ptr(gsi_stmt(iterator), i));
  }
  cgraph_edge::rebuild_references();
  pop_cfun();
}

// Other files may reference a global version, so its symbol remains. They have their own copy of an
// inline version, which cannot be an alias, and which GCC removes once it is unused.
void replace_with_alias(cgraph_node *version, cgraph_node *replacement) {
  if (version->get_comdat_group() || replacement->get_comdat_group())
    return;
  make_alias(version, replacement);
  make_opaque(version);
}

void remove_dispatcher(cgraph_node *dispatcher, cgraph_node *remaining_version) {
  bool is_inline = remaining_version->get_comdat_group();
  // Without an alias, `remaining_version` itself must become opaque, which would affect direct
  // callers.
  if (is_inline && (dispatcher->ref_list.first_referring() || remaining_version->callers))
    return;
  cgraph_node *resolver = get_resolver(dispatcher);
  for (cgraph_node *version : get_versions(remaining_version))
    version->function_version()->dispatcher_resolver = NULL_TREE;
  if (is_inline) {
    make_opaque(remaining_version);
    while (dispatcher->callers)
      redirect_call(dispatcher->callers, remaining_version);
    dispatcher->remove();
  } else {
    convert_to_alias(dispatcher, remaining_version);
  }
  resolver->remove();
}

} // namespace cloneprune
