// Plan mode: applies a plan file. A fresh entry, whose fingerprint matches the current code, needs
// no forked compile and no backend. A stale entry is decided again by the backend, so the two modes
// that apply a plan extend prune mode and automatic mode.
#pragma once
#include "compilation.h"

namespace cloneprune {

// A plan, and what became of its entries in this compilation.
class PlanSession {
public:
  PlanSession(Compilation &compilation, Plan plan);

  // Describes why `entry` is stale. `current` is the provenance that it would have now.
  string describe_change(const Entry &entry, const Provenance &current) const;
  // With --strict, a stale entry is not decided again. An entry that never had a fingerprint is.
  bool may_decide_again(const Entry &entry) const;

  // Several functions can match `entry`. It is lost only if it applies to none.
  void mark_applied(const Entry &entry) { applied_lines.insert(entry.line_number); }
  // `reason` is why the entry was rejected, or empty if it was not decided again. For each entry,
  // the first call counts.
  void mark_lost(const Entry &entry, const string &function_name, const string &change,
                 const string &reason);
  // Names all lost entries in one warning, or with --strict in one error.
  void report_lost_entries() const;

  const Plan plan;

private:
  Compilation &compilation;
  const bool is_strict;
  std::set<int> applied_lines;
  // The description of each lost entry, by line number.
  std::map<int, string> losses;
};

// Returns the reason that the "reasons" section of `reply` gives for `function` and `target`, or
// `default_reason`.
string find_reason(const string &reply, const string &function, const string &target,
                   const string &default_reason);

std::unique_ptr<Mode> make_planned_removals_mode(Compilation &compilation,
                                                 std::shared_ptr<PlanSession> session);
std::unique_ptr<Mode> make_planned_clones_mode(Compilation &compilation,
                                               std::shared_ptr<PlanSession> session);

} // namespace cloneprune
