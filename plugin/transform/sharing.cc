#include "sharing.h"

namespace cloneprune {

namespace {

tree get_target_node(cgraph_node *node) {
  tree target = DECL_FUNCTION_SPECIFIC_TARGET(node->decl);
  return target ? target : target_option_default_node;
}

// Every CPU that runs the program has the command line's features. GCC reinitializes its back end
// for each target node, so equal nodes are reused from `target_node_cache`.
void restrict_features(cgraph_node *node, const cl_target_option &alias_options,
                       vector<tree> &target_node_cache) {
  cl_target_option &current = *TREE_TARGET_OPTION(get_target_node(node)), common = current;
  const cl_target_option &baseline = *TREE_TARGET_OPTION(target_option_default_node);
  std::apply(
      [&](auto... member) { ((common.*member &= alias_options.*member | baseline.*member), ...); },
      compat::instruction_set_members);
  if (cl_target_option_eq(&common, &current))
    return;
  auto cached = std::find_if(target_node_cache.begin(), target_node_cache.end(), [&](tree target) {
    return cl_target_option_eq(&common, TREE_TARGET_OPTION(target));
  });
  if (cached == target_node_cache.end()) {
    cached = target_node_cache.insert(cached, make_node(TARGET_OPTION_NODE));
    *TREE_TARGET_OPTION(*cached) = common;
  }
  DECL_FUNCTION_SPECIFIC_TARGET(node->decl) = *cached;
}

} // namespace

void CodeSharing::add_alias(cgraph_node *alias, cgraph_node *alias_target) {
  alias_targets.emplace_back(alias_target, *TREE_TARGET_OPTION(get_target_node(alias)));
}

void CodeSharing::restrict_alias_targets() {
  vector<tree> target_node_cache;
  for (const auto &[alias_target, alias_options] : std::exchange(alias_targets, {})) {
    std::set<cgraph_node *> visited;
    for (vector<cgraph_node *> worklist = {alias_target}; !worklist.empty();) {
      cgraph_node *node = worklist.back()->ultimate_alias_target();
      worklist.pop_back();
      if (!DECL_FUNCTION_VERSIONED(node->decl) || !visited.insert(node).second)
        continue;
      restrict_features(node, alias_options, target_node_cache);
      for (cgraph_edge *call = node->callees; call; call = call->next_callee)
        worklist.push_back(call->callee);
    }
  }
}

} // namespace cloneprune
