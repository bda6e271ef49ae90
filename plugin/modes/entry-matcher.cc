#include "entry-matcher.h"

namespace cloneprune {

namespace {

constexpr char link_unit_name[] = "<link>";

string get_source_file_name(cgraph_node *node) {
  const_tree file = get_ultimate_context(node->decl);
  return file && DECL_NAME(file) ? escape_field(lbasename(IDENTIFIER_POINTER(DECL_NAME(file))))
                                 : "";
}

// Whether a program can have only one definition of `node`.
bool has_unique_symbol(cgraph_node *node) {
  return TREE_PUBLIC(node->decl) && !DECL_WEAK(node->decl) && !node->get_comdat_group();
}

} // namespace

EntryMatcher::EntryMatcher(const Plan &plan)
    : plan(plan), unit{escape_field(get_unit_name()), symbols.compute_id()},
      is_listed(plan.units.count(unit)) {
  for (const Unit &other : plan.units)
    is_new_unit &= other.name != unit.name;
  // If -flto was added or removed, the entries are those of the files or of the link.
  for (const auto &[symbol, entry] : plan.clones)
    if (is_new_unit ? in_lto_p || entry.unit.name == link_unit_name : is_own_unit(entry.unit))
      inheritable_entries.emplace(get_base_symbol(symbol), &entry);
}

bool EntryMatcher::is_own_unit(const Unit &other) const {
  return other.name == unit.name && (!is_listed || other.id == unit.id || other.id.empty());
}

bool EntryMatcher::is_own_entry(const CloneEntry &entry, cgraph_node *node) const {
  return is_new_unit && in_lto_p ? entry.unit.name == get_source_file_name(node)
                                 : is_own_unit(entry.unit);
}

// `entry` has the symbol of `node`.
MatchKind EntryMatcher::classify_entry(const CloneEntry &entry, cgraph_node *node) const {
  if (is_own_entry(entry, node))
    return MatchKind::certain;
  bool may_have_moved =
      has_unique_symbol(node) || (is_new_unit && entry.unit.name == link_unit_name);
  return may_have_moved && !is_listed && get_symbol_name(node) != "main" ? MatchKind::possible
                                                                         : MatchKind::foreign;
}

// A function inherits the entries of GCC's other copies of it, and of the functions that now exist
// only inside it.
void EntryMatcher::add_inherited_entries(cgraph_node *node, vector<EntryMatch> &matches) const {
  string symbol = get_symbol_name(node), base_symbol = get_base_symbol(symbol);
  bool has_own_entry = std::any_of(matches.begin(), matches.end(), [](const EntryMatch &match) {
    return match.kind == MatchKind::certain;
  });
  std::set<string> absorbed = list_absorbed_functions();
  MatchKind orphan_kind = symbols.is_partial ? MatchKind::possible : MatchKind::certain;
  for (const auto &[entry_base_symbol, entry] : inheritable_entries) {
    bool is_copy = entry_base_symbol == base_symbol && entry->function != symbol && !has_own_entry;
    if (is_copy && entry->unit.name == link_unit_name && !in_lto_p) {
      matches.push_back({entry, MatchKind::possible});
    } else if (is_copy && is_own_entry(*entry, node)) {
      if (!symbols.has_symbol(entry->function))
        matches.push_back({entry, orphan_kind});
      else if (!entry->unit.id.empty())
        matches.push_back({entry, MatchKind::possible});
    } else if (entry->has_entry_test && absorbed.count(entry_base_symbol) &&
               !symbols.has_base_symbol(entry_base_symbol)) {
      matches.push_back({entry, is_new_unit ? MatchKind::possible : orphan_kind});
    }
  }
}

vector<EntryMatch> EntryMatcher::find_matches(cgraph_node *node) const {
  vector<EntryMatch> matches;
  for (auto [iterator, end] = plan.clones.equal_range(get_symbol_name(node)); iterator != end;
       ++iterator)
    matches.push_back({&iterator->second, classify_entry(iterator->second, node)});
  if (!is_listed && !inheritable_entries.empty())
    add_inherited_entries(node, matches);
  return matches;
}

// Returns the listed compilation that has the most functions in common with this one. Returns null
// if this may be another file of the same name.
const Unit *EntryMatcher::find_closest_unit() const {
  const Unit *closest = nullptr, *replaced = nullptr;
  size_t max_shared_count = 0;
  std::set<std::set<string>> distinct_samples;
  for (const Unit &other : plan.units) {
    if (other.name != unit.name || other.id.empty())
      continue;
    std::set<string> samples = UnitSymbols::parse_samples(other.id), planned_samples;
    for (const auto &[base_symbol, entry] : inheritable_entries)
      if (entry->unit.id == other.id)
        planned_samples.insert(UnitSymbols::compute_sample(base_symbol));
    distinct_samples.insert(samples);
    samples.insert(planned_samples.begin(), planned_samples.end());
    size_t shared_count = std::count_if(samples.begin(), samples.end(), [&](const string &sample) {
      return symbols.has_sample(sample);
    });
    if (shared_count > max_shared_count)
      max_shared_count = shared_count, closest = &other;
    // If every sampled function has an entry, no other function can identify the file.
    if (samples == planned_samples)
      replaced = &other;
  }
  return closest || in_lto_p || distinct_samples.size() > 1 ? closest : replaced;
}

vector<const CloneEntry *> EntryMatcher::list_orphans() const {
  vector<const CloneEntry *> orphans;
  if (const Unit *closest = is_listed || symbols.is_partial ? nullptr : find_closest_unit())
    for (const auto &[base_symbol, entry] : inheritable_entries)
      if (entry->unit.id == closest->id && entry->has_entry_test &&
          !symbols.has_symbol(entry->function))
        orphans.push_back(entry);
  return orphans;
}

} // namespace cloneprune
