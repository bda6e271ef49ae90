#include "prune.h"
#include "collect/ifunc-support.h"

namespace cloneprune {

std::multimap<string, Removal> PruneMode::choose_removals() {
  if (!collect_version_sets())
    return {};
  Plan plan = analyze_in_forked_compile();
  if (const char *incompatibility = is_recording ? find_ifunc_incompatibility() : nullptr)
    recorder.add_sections(format_section({"ifunc-obstacle", incompatibility}));
  return plan.removals;
}

void PruneMode::on_before_target_clones() {
  std::multimap<string, Removal> removals = choose_removals();
  if (is_recording)
    return;
  for (const VersionSet &version_set : version_sets)
    for (auto [entry, end] = removals.equal_range(version_set.symbol); entry != end; ++entry) {
      pruner.remove_version(version_set, entry->second);
      compilation.results.removed_version_count += !entry->second.is_sharing;
    }
  pruner.on_before_target_clones();
}

void PruneMode::on_after_target_clones() {
  VersionsMode::on_after_target_clones();
  pruner.on_after_target_clones();
}

void PruneMode::on_after_inlining() {
  VersionsMode::on_after_inlining();
  pruner.on_after_inlining();
}

void PruneMode::finish_unit() {
  VersionsMode::finish_unit();
  pruner.write_resolver_groups();
}

std::unique_ptr<Mode> make_prune_mode(Compilation &compilation) {
  return std::make_unique<PruneMode>(compilation);
}

} // namespace cloneprune
