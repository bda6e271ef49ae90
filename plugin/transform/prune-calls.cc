// Binds the calls between clones as GCC would if no clone had been removed.
#include "calls.h"
#include "prune.h"

namespace cloneprune {

namespace {

cgraph_node *resolve_default_version(cgraph_node *callee) {
  cgraph_function_version_info *info = callee->function_version();
  return callee->dispatcher_function && info && info->next ? info->next->this_node : callee;
}

// All copies of an inline function are equivalent, and a weak function must remain overridable.
cgraph_node *get_local_alias(cgraph_node *node) {
  if (DECL_WEAK(node->decl) || node->get_comdat_group() || decl_binds_to_current_def_p(node->decl))
    return node;
  return static_cast<cgraph_node *>(node->noninterposable_alias());
}

} // namespace

// Returns the version that now handles `target` in the version set whose default is `node`.
cgraph_node *Pruner::find_surviving_version(cgraph_node *node, const string &target) {
  auto removal = removals.find(node->get_uid());
  if (removal == removals.end() || !removal->second.replacements.count(target))
    return find_version(node, target);
  return find_version(node, removal->second.replacements[target]);
}

// Returns the targets that the source lists for the function of which `clone` is, or was, a
// version.
std::set<string> Pruner::get_source_targets(cgraph_node *clone) const {
  std::set<string> targets;
  for (cgraph_node *version : get_versions(clone)) {
    targets.insert(get_version_target(version));
    if (auto removal = removals.find(version->get_uid()); removal != removals.end())
      for (const auto &[target, replacement] : removal->second.replacements)
        targets.insert(target);
  }
  return targets;
}

bool Pruner::was_cloned(cgraph_node *node) const {
  auto removal = removals.find(node->get_uid());
  return removal == removals.end() ? compat::is_target_clone(node)
                                   : removal->second.version_set.is_cloned;
}

// GCC pairs clones by their attributes, which pruning has changed. A formerly direct call could
// then reach a different clone through the dispatcher, or another library's function. GCC never
// pairs a clone with an explicit version here.
void Pruner::restore_direct_calls(cgraph_node *clone) {
  std::set<string> caller_targets = get_source_targets(clone);
  for (cgraph_edge *call = clone->callees; call; call = call->next_callee) {
    cgraph_node *callee = resolve_default_version(call->callee);
    if (!callee->has_gimple_body_p() || !was_cloned(callee))
      continue;
    std::set<string> callee_targets = get_source_targets(callee);
    if (!callee_targets.count(get_version_target(clone)) ||
        !(compat::calls_follow_equal_targets ||
          (optimize && std::includes(caller_targets.begin(), caller_targets.end(),
                                     callee_targets.begin(), callee_targets.end()))))
      continue;
    cgraph_node *version = call->callee->dispatcher_function
                               ? find_surviving_version(callee, get_version_target(clone))
                               : get_local_alias(callee);
    if (version && version != call->callee)
      redirect_call(call, version);
  }
}

} // namespace cloneprune
