#include "prune.h"
#include "arch/arch.h"
#include "explicit-versions.h"
#include "symbols.h"

namespace cloneprune {

namespace {

bool has_inlinable_callee(cgraph_node *node) {
  for (cgraph_edge *call = node->callees; call; call = call->next_callee)
    if (cgraph_node *callee = call->callee->ultimate_alias_target();
        callee->has_gimple_body_p() && !DECL_UNINLINABLE(callee->decl))
      return true;
  return false;
}

} // namespace

void Pruner::remove_version(const VersionSet &version_set, const Removal &entry) {
  Removals &removal = removals[version_set.node->get_uid()];
  removal.version_set = version_set;
  if (entry.target != "default" && entry.target != entry.replacement)
    (entry.is_sharing ? removal.alias_targets : removal.replacements)[entry.target] =
        entry.replacement;
}

void Pruner::on_before_target_clones() {
  if (!removals.empty())
    context_sensitive = find_context_sensitive_symbols();
  for (const auto &[uid, removal] : removals)
    if (removal.version_set.is_cloned && !removal.replacements.empty())
      prune_target_clones(removal);
  declarations.on_before_target_clones();
}

void Pruner::prune_target_clones(const Removals &removal) {
  tree decl = removal.version_set.node->decl;
  tree kept_targets = NULL_TREE;
  for (const string &target : parse_target_clones(decl))
    if (!removal.replacements.count(escape_field(target)))
      kept_targets =
          tree_cons(NULL_TREE, build_string(target.size() + 1, target.c_str()), kept_targets);
  remove_decl_attribute(decl, "target_clones");
  if (list_length(kept_targets) > 1)
    DECL_ATTRIBUTES(decl) =
        tree_cons(get_identifier("target_clones"), nreverse(kept_targets), DECL_ATTRIBUTES(decl));
  else
    make_unversioned(removal.version_set.node);
}

// The plugin decides this, not the backend, as it depends on the callers of `node`, which a plan
// does not cover. With -flto, some callers are in other files.
void Pruner::make_unversioned(cgraph_node *node) {
  if (flag_lto || context_sensitive.count(node)) {
    opaque_until_inlining.insert(DECL_UID(node->decl));
    make_opaque(node);
  } else if (is_simple_leaf(node)) {
    DECL_UNINLINABLE(node->decl) = false;
  } else {
    add_decl_attribute(node->decl, "noinline");
  }
  declarations.add_unversioned_function(node->decl);
}

void Pruner::on_after_target_clones() {
  declarations.on_after_target_clones();
  if (removals.empty())
    return;
  cgraph_node *node;
  if (arch::version_attribute == string("target"))
    FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node)
      if (was_cloned(node))
        restore_direct_calls(node);
  SymbolSet removable =
      find_removable_versions(find_redundant_explicit_versions(), context_sensitive);
  for (const auto &[uid, removal] : removals)
    if (removal.version_set.is_cloned) {
      for (const auto &target_map : {removal.replacements, removal.alias_targets})
        for (const auto &[target, replacement] : target_map)
          if (context_sensitive.count(removal.version_set.node))
            add_inlining_placeholder(removal.version_set.node, target);
      share_clones(removal);
    } else {
      remove_explicit_versions(removal, removable);
    }
  sharing.restrict_alias_targets();
  removals.clear();
}

// GCC inlines a function more readily when it has fewer callers, which can change rounding. So a
// removed version's calls remain in a placeholder copy until inlining is decided. With -flto, a
// version that has such calls is not removed.
void Pruner::add_inlining_placeholder(cgraph_node *original, const string &target) {
  if (flag_lto || !has_inlinable_callee(original))
    return;
  tree attributes = NULL_TREE;
  if (!is_explicit_version(original)) {
    attributes = make_attribute(arch::version_attribute, unescape_field(target).c_str(),
                                DECL_ATTRIBUTES(original->decl));
  } else if (original->get_comdat_group()) {
    // An inline version keeps its body until GCC removes it, so it needs no copy.
    if (!original->force_output)
      inlining_placeholders.push_back(original);
    original->force_output = true;
    return;
  }
  if (cgraph_node *copy = original->create_version_clone_with_body(
          vNULL, nullptr, nullptr, nullptr, nullptr, "understudy", attributes)) {
    add_decl_attribute(copy->decl, "no_icf");
    copy->force_output = true;
    copy->local = false;
    inlining_placeholders.push_back(copy);
  }
}

void Pruner::on_after_inlining() {
  // No inlining or propagation follows, so "noipa" is removed to let callers use the callee's
  // register usage, as they could with a clone.
  cgraph_node *node;
  if (!opaque_until_inlining.empty() && !flag_lto)
    FOR_EACH_FUNCTION (node)
      if (opaque_until_inlining.count(DECL_UID(node->ultimate_alias_target()->decl)))
        remove_decl_attribute(node->decl, "noipa");
  if (inlining_placeholders.empty())
    return;
  for (cgraph_node *copy : std::exchange(inlining_placeholders, {}))
    copy->force_output = false;
  symtab->remove_unreachable_nodes(nullptr);
}

void Pruner::share_clones(const Removals &removal) {
  for (const auto &[target, replacement_target] : removal.alias_targets) {
    cgraph_node *alias = find_version(removal.version_set.node, target);
    cgraph_node *alias_target = find_version(removal.version_set.node, replacement_target);
    if (alias && alias_target) {
      sharing.add_alias(alias, alias_target);
      make_alias(alias, alias_target);
    }
  }
}

SymbolSet Pruner::find_redundant_explicit_versions() const {
  SymbolSet redundant;
  for (const auto &[uid, removal] : removals)
    for (const auto &target_map : {removal.replacements, removal.alias_targets})
      for (const auto &[target, replacement] : target_map)
        if (!removal.version_set.is_cloned && find_version(removal.version_set.node, replacement))
          if (cgraph_node *version = find_version(removal.version_set.node, target))
            redundant.insert(version);
  return redundant;
}

void Pruner::remove_explicit_versions(const Removals &removal, const SymbolSet &removable) {
  cgraph_node *default_version = removal.version_set.node,
              *dispatcher = get_dispatcher(default_version);
  cgraph_node *resolver = get_resolver(dispatcher);
  size_t removed_count = 0;
  for (const auto *target_map : {&removal.replacements, &removal.alias_targets})
    for (const auto &[target, replacement_target] : *target_map) {
      cgraph_node *version = find_version(default_version, target);
      cgraph_node *replacement = find_version(default_version, replacement_target);
      if (!version || !replacement)
        continue;
      if (target_map == &removal.replacements && resolver) {
        replace_in_resolver(resolver, version, replacement);
        removed_count++;
      }
      if (!removable.count(version))
        continue;
      if (context_sensitive.count(version))
        add_inlining_placeholder(version, target);
      if (target_map == &removal.alias_targets)
        sharing.add_alias(version, replacement);
      replace_with_alias(version, replacement);
    }
  if (resolver && removed_count + 1 == get_versions(default_version).size())
    remove_dispatcher(dispatcher, default_version);
}

} // namespace cloneprune
