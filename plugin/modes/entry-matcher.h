// Finds the clone entries of a plan that concern a function. After a change to the code or the
// compiler, an entry's function may have another symbol, be inlined, or be in another file.
#pragma once
#include "collect/unit-symbols.h"
#include "formats/plan.h"

namespace cloneprune {

// In ascending order of precedence.
enum class MatchKind {
  // The entry is for another file or compilation, so it applies only if it is fresh.
  foreign,
  // The entry may be meant for this function. If stale it is decided again, but never reported.
  possible,
  // The entry is meant for this function.
  certain,
};

struct EntryMatch {
  const CloneEntry *entry;
  MatchKind kind;
};

// Construct after inlining is decided.
class EntryMatcher {
public:
  explicit EntryMatcher(const Plan &plan);

  // Call at the start of the function `node`.
  vector<EntryMatch> find_matches(cgraph_node *node) const;
  // Returns this file's entries whose symbols it no longer defines.
  vector<const CloneEntry *> list_orphans() const;

private:
  MatchKind classify_entry(const CloneEntry &entry, cgraph_node *node) const;
  bool is_own_unit(const Unit &other) const;
  bool is_own_entry(const CloneEntry &entry, cgraph_node *node) const;
  void add_inherited_entries(cgraph_node *node, vector<EntryMatch> &matches) const;
  const Unit *find_closest_unit() const;

  const Plan &plan;
  const UnitSymbols symbols;
  const Unit unit;
  // Whether the plan lists this compilation, which then has the same functions as before.
  const bool is_listed;
  // Whether the plan has no file of this name, which for a link means that -flto is new.
  bool is_new_unit = true;
  // The entries that this unit may inherit, by base symbol.
  std::multimap<string, const CloneEntry *> inheritable_entries;
};

} // namespace cloneprune
