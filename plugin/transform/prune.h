// Removes versions with no other effect: each call reaches the same code as before, or its
// replacement. A target clone is removed by editing target_clones before GCC expands it.
#pragma once
#include "collect/context-sensitivity.h"
#include "collect/version-sets.h"
#include "declarations.h"
#include "formats/plan.h"
#include "sharing.h"

namespace cloneprune {

class Pruner {
public:
  // Queues the removal `entry`, which the callbacks below apply.
  void remove_version(const VersionSet &version_set, const Removal &entry);

  void on_before_target_clones();
  void on_after_target_clones();
  void on_after_inlining();
  // Call at the end of the file.
  void write_resolver_groups() const { declarations.write_resolver_groups(); }

private:
  struct Removals {
    VersionSet version_set;
    // Map each removed target to its replacement. The dispatcher still tests for those in
    // `alias_targets`.
    std::map<string, string> replacements, alias_targets;
  };

  void prune_target_clones(const Removals &removal);
  void make_unversioned(cgraph_node *node);
  void add_inlining_placeholder(cgraph_node *original, const string &target);
  cgraph_node *find_surviving_version(cgraph_node *node, const string &target);
  std::set<string> get_source_targets(cgraph_node *clone) const;
  bool was_cloned(cgraph_node *node) const;
  void restore_direct_calls(cgraph_node *clone);
  void share_clones(const Removals &removal);
  SymbolSet find_redundant_explicit_versions() const;
  void remove_explicit_versions(const Removals &removal, const SymbolSet &removable);

  // Keyed by the default version's UID, so that the output does not depend on addresses.
  std::map<int, Removals> removals;
  SymbolSet context_sensitive;
  // The DECL_UIDs of the functions that have "noipa" until inlining is decided.
  std::set<unsigned> opaque_until_inlining;
  vector<cgraph_node *> inlining_placeholders;
  Declarations declarations;
  CodeSharing sharing;
};

} // namespace cloneprune
