// Makes one version an alias of another. The forked compile showed that the alias target needs no
// feature that the alias's CPUs lack, but pruning can change what is inlined into it. So the alias
// target, and each version that it calls directly, is compiled for only the common features. No
// plan, however edited, can then make a program trap.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

class CodeSharing {
public:
  // Call while `alias` still has its own body, which the caller then replaces.
  void add_alias(cgraph_node *alias, cgraph_node *alias_target);
  // Call once all calls and aliases are final.
  void restrict_alias_targets();

private:
  // Each alias target, with the target options of one of its aliases.
  vector<std::pair<cgraph_node *, cl_target_option>> alias_targets;
};

} // namespace cloneprune
