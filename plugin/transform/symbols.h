// Edits to a function's declaration.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

inline void add_decl_attribute(tree decl, const char *name) {
  DECL_ATTRIBUTES(decl) = tree_cons(get_identifier(name), NULL_TREE, DECL_ATTRIBUTES(decl));
}

// Declarations share attribute lists, so this edits a copy.
inline void remove_decl_attribute(tree decl, const char *name) {
  DECL_ATTRIBUTES(decl) = remove_attribute(name, copy_list(DECL_ATTRIBUTES(decl)));
}

// Blocks interprocedural optimization across calls to `node` in both directions, as a dispatcher
// does.
inline void make_opaque(cgraph_node *node) {
  add_decl_attribute(node->decl, "noipa");
  DECL_UNINLINABLE(node->decl) = true;
  node->local = false;
}

// Removes the body of `node`, and makes its symbol an alias of `target`.
inline void make_alias(cgraph_node *node, cgraph_node *target) {
  compat::reset_to_declaration(node);
  cgraph_node::create_alias(node->decl, target->decl);
  node->resolve_alias(target);
}

} // namespace cloneprune
