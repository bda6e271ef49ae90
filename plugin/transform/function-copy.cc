#include "function-copy.h"

namespace cloneprune {

// Like create_version_clone_with_body, but without running the hooks of completed IPA passes.
cgraph_node *copy_function(cgraph_node *node, tree name, const string &target) {
  tree decl = copy_node(node->decl);
  DECL_NAME(decl) = name;
  SET_DECL_ASSEMBLER_NAME(decl, name);
  SET_DECL_RTL(decl, nullptr);
  DECL_VIRTUAL_P(decl) = DECL_STATIC_CONSTRUCTOR(decl) = DECL_STATIC_DESTRUCTOR(decl) = false;
  set_function_decl_type(decl, FUNCTION_DECL_DECL_TYPE(decl), false);
  DECL_IS_REPLACEABLE_OPERATOR(decl) = false;
  if (!target.empty()) {
    DECL_ATTRIBUTES(decl) = make_attribute("target", target.c_str(), DECL_ATTRIBUTES(decl));
    if (!targetm.target_option.valid_attribute_p(decl, NULL_TREE, TREE_VALUE(DECL_ATTRIBUTES(decl)),
                                                 1))
      return nullptr;
  }
  cgraph_node *copy = node->create_version_clone(decl, vNULL, nullptr);
  // Shared RTL information would give a recursive clone the register usage of its original.
  copy->rtl = nullptr;
  tree_function_versioning(node->decl, decl, nullptr, nullptr, false, nullptr, nullptr);
  // Without this location, a breakpoint on the function's first lines would miss some of its
  // copies.
  DECL_STRUCT_FUNCTION(decl)->function_start_locus = node->get_fun()->function_start_locus;
  copy->make_decl_local();
  copy->lowered = true;
  copy->frequency = node->frequency;
  copy->tp_first_run = node->tp_first_run;
  // GCC cannot see the entry test's jump, so it must assume unknown callers.
  copy->force_output = true;
  copy->local = false;
  // Inlining can leave stale edges for calls that it deleted.
  push_cfun(copy->get_fun());
  cgraph_edge::rebuild_edges();
  pop_cfun();
  return copy;
}

} // namespace cloneprune
