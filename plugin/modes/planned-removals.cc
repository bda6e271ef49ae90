// Applies the prune and share entries of a plan. If one is stale, the file's versions are judged as
// in prune mode, and the new verdict replaces that entry. No other version is removed.
#include "collect/fingerprint.h"
#include "plan.h"
#include "prune.h"

namespace cloneprune {

namespace {

class PlannedRemovalsMode : public PruneMode {
public:
  PlannedRemovalsMode(Compilation &compilation, std::shared_ptr<PlanSession> session)
      : PruneMode(compilation), session(std::move(session)) {}

private:
  struct PlannedRemoval {
    const Removal *entry;
    // Empty if the entry is fresh.
    string change;
  };
  // Keyed by target.
  using PlannedRemovals = std::map<string, PlannedRemoval>;

  std::multimap<string, Removal> choose_removals() override {
    if (session->plan.removals.empty())
      return {};
    version_sets = find_version_sets();
    fingerprint_version_sets(version_sets);
    vector<PlannedRemovals> entries_by_set;
    bool needs_verdicts = false;
    for (const VersionSet &version_set : version_sets)
      for (const auto &[target, planned] : entries_by_set.emplace_back(match_entries(version_set)))
        needs_verdicts |= !planned.change.empty() && session->may_decide_again(*planned.entry);
    Plan verdicts = needs_verdicts ? analyze_in_forked_compile() : Plan();
    if (is_recording)
      recorder.add_sections(format_section({"stale"}));
    std::multimap<string, Removal> removals;
    for (size_t i = 0; i < version_sets.size() && !is_recording; i++)
      resolve_entries(version_sets[i], entries_by_set[i], verdicts, removals);
    return removals;
  }

  void publish_verdicts(const Response &response) override { reply = response.reply; }

  PlannedRemovals match_entries(const VersionSet &version_set) const {
    PlannedRemovals matches;
    auto [begin, end] = session->plan.removals.equal_range(version_set.symbol);
    for (auto iterator = begin; iterator != end; ++iterator)
      if (const Removal &entry = iterator->second;
          entry.fingerprint == compute_removal_fingerprint(version_set, entry) &&
          !is_profile_guided())
        matches[entry.target] = {&entry, ""};
    bool has_fresh_entry = !matches.empty();
    for (auto iterator = begin; iterator != end; ++iterator) {
      const Removal &entry = iterator->second;
      Provenance current = compute_provenance(version_set.node->decl);
      current.entry = compute_entry_digest(entry);
      // Beside a fresh entry, an unedited one is for another compilation of the file. Static
      // functions of other files can share the name.
      bool is_edited = entry.provenance && entry.provenance->entry != current.entry;
      if ((!has_fresh_entry || is_edited) && unescape_field(entry.unit.name) == get_unit_name())
        matches.try_emplace(entry.target,
                            PlannedRemoval{&entry, session->describe_change(entry, current)});
    }
    return matches;
  }

  // Adds the fresh `entries` to `removals`, and for each stale one its counterpart in `verdicts`.
  void resolve_entries(const VersionSet &version_set, const PlannedRemovals &entries,
                       const Plan &verdicts, std::multimap<string, Removal> &removals) {
    string dump_lines;
    size_t pruned_count = 0;
    for (const auto &[target, planned] : entries) {
      const Removal *removal = planned.change.empty() ? planned.entry : nullptr;
      if (!removal && session->may_decide_again(*planned.entry))
        for (auto [verdict, end] = verdicts.removals.equal_range(version_set.symbol);
             verdict != end; ++verdict)
          if (verdict->second.target == target)
            removal = &verdict->second;
      if (!removal) {
        mark_lost(version_set, planned);
        continue;
      }
      removals.emplace(version_set.symbol, *removal);
      pruned_count += !removal->is_sharing;
      dump_lines +=
          (removal->is_sharing ? "  NOPRUNE " : "  PRUNE ") + unescape_field(removal->variant) +
          (removal->is_sharing ? ": shares a sibling's code, " : ": ") +
          (planned.change.empty() ? "as planned" : "decided again, as " + planned.change) + "\n";
    }
    if (!dump_lines.empty())
      compilation.results.add_dump_lines(
          (pruned_count == count_variants(version_set) ? "PRUNE: " : "NOPRUNE: ") +
          unescape_field(version_set.source_name) + "\n" + dump_lines);
  }

  void mark_lost(const VersionSet &version_set, const PlannedRemoval &planned) {
    const Removal &entry = *planned.entry;
    string reason;
    if (session->may_decide_again(entry)) {
      reason = find_reason(reply, entry.function, entry.target, "");
      // If the source no longer has the version, nothing is lost.
      if (!reply.empty() && reason.empty())
        return;
      reason = reply.empty() ? compilation.last_failure : "the version is now kept: " + reason;
    }
    session->mark_lost(entry, version_set.source_name, planned.change, reason);
  }

  const std::shared_ptr<PlanSession> session;
  // The backend's reply, if it has judged the versions.
  string reply;
};

} // namespace

std::unique_ptr<Mode> make_planned_removals_mode(Compilation &compilation,
                                                 std::shared_ptr<PlanSession> session) {
  return std::make_unique<PlannedRemovalsMode>(compilation, std::move(session));
}

} // namespace cloneprune
