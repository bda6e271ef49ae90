// Inlines callees into a clone. GCC frees each body once it is compiled, and compiles callees
// first, so their GIMPLE is saved. auto/inlining.py decides which of them keep their results.
#pragma once
#include "formats/plan.h"

namespace cloneprune {

// These are GCC's own conditions, or stricter. The first applies to the current function.
bool is_inlinable_function();
// Returns the callee's symbol, or "" if `call` in `caller` must stay a call.
string get_inlinable_callee(cgraph_node *caller, gcall *call);

class Inliner {
public:
  // Call at the start of a function.
  void save_body();
  void release_bodies();
  // Inlines the callees that `recipe` names into the current function, a clone of `original`.
  void inline_callees(cgraph_node *original, const Recipe &recipe) const;

private:
  bool inline_one_level(cgraph_node *original, const Recipe &recipe) const;

  // Keyed by symbol name.
  std::map<string, cgraph_node *> bodies;
};

} // namespace cloneprune
