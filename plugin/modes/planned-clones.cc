// Applies the clone entries of a plan. An entry can turn out stale after its original is compiled,
// so each original with an entry is recorded as in automatic mode. The record is sent, and the
// backend started, only for a stale entry.
#include "automatic.h"
#include "entry-matcher.h"
#include "plan.h"

namespace cloneprune {

namespace {

class PlannedClonesMode : public AutomaticMode {
public:
  PlannedClonesMode(Compilation &compilation, std::shared_ptr<PlanSession> plan_session)
      : AutomaticMode(compilation), session(std::move(plan_session)) {
    targets.targets = session->plan.targets;
    for (const auto &[symbol, entry] : session->plan.clones)
      inlined_symbols.insert(entry.recipe.inlined_callees.begin(),
                             entry.recipe.inlined_callees.end());
    if (!inlined_symbols.empty())
      cloner.enable_inlining();
  }

  void on_after_inlining() override {
    AutomaticMode::on_after_inlining();
    if (!session->plan.clones.empty())
      matcher.emplace(session->plan);
  }

  void finish_unit() override {
    CloningMode::finish_unit();
    string reply = finish_backend(true);
    for (const auto &[symbol, function] : functions)
      report_function(function, reply);
    if (matcher)
      for (const CloneEntry *entry : matcher->list_orphans())
        session->mark_lost(*entry, entry->function, "the file no longer has this function", "");
    session->report_lost_entries();
  }

private:
  enum class CloneState { pending, fresh, decided_again, rejected };

  struct PlannedClone {
    EntryMatch match;
    // The matched entry, with this function's symbol.
    CloneEntry entry;
    // Whether the first half of the fingerprint matches.
    bool has_same_source;
    bool is_edited, has_same_options;
    // What changed, if the entry is stale.
    string change;
    CloneState state = CloneState::pending;
  };

  struct PlannedFunction {
    string name;
    vector<EntryMatch> matches;
    // Keyed by target name.
    std::map<string, PlannedClone> clones;
    // The sections that the backend needs, besides those in the recorder.
    string candidate_section, snapshot_sections;
  };

  void start_original(cgraph_node *node) override {
    vector<EntryMatch> matches = matcher ? matcher->find_matches(node) : vector<EntryMatch>();
    bool is_inlined = inlined_symbols.count(get_symbol_name(node));
    if (matches.empty() && !is_inlined)
      return;
    FunctionSummary summary = summarize_original(node);
    fingerprints.start_original(summary);
    std::map<string, PlannedClone> clones = choose_entries(node, matches);
    if (clones.empty() && !is_inlined)
      return;
    functions[get_symbol_name(node)] = {get_source_name(node->decl), std::move(matches),
                                        std::move(clones), format_candidate(node, summary), ""};
    record_original(node, summary);
    callees.clear();
    for (cgraph_edge *call = node->callees; call; call = call->next_callee)
      callees.insert(get_symbol_name(call->callee->ultimate_alias_target()));
  }

  PlannedClone examine_match(cgraph_node *node, const EntryMatch &match) const {
    CloneEntry entry = *match.entry;
    Provenance current = compute_provenance(node->decl);
    current.entry = compute_entry_digest(get_target(entry), entry);
    entry.function = get_symbol_name(node);
    string expected = fingerprints.compute_source_fingerprint(get_target(entry), entry);
    return {match,
            entry,
            !expected.empty() && startswith(entry.fingerprint.c_str(), expected.c_str()),
            entry.provenance && entry.provenance->entry != current.entry,
            entry.provenance && entry.provenance->options == current.options,
            session->describe_change(entry, current)};
  }

  // Returns the best of `matches` for each target.
  std::map<string, PlannedClone> choose_entries(cgraph_node *node,
                                                const vector<EntryMatch> &matches) const {
    vector<PlannedClone> candidates;
    for (const EntryMatch &match : matches)
      candidates.push_back(examine_match(node, match));
    auto get_rank = [](const PlannedClone &clone) {
      return std::tuple(clone.has_same_source, clone.match.kind, clone.has_same_options);
    };
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](const auto &a, const auto &b) { return get_rank(a) > get_rank(b); });
    std::map<string, PlannedClone> clones;
    for (const PlannedClone &clone : candidates) {
      const PlannedClone &best = candidates.front();
      // Beside a matching entry, an unedited one is for another compilation of the file.
      bool is_superseded =
          best.has_same_source && !clone.is_edited && clone.entry.has_fingerprint();
      if (clone.has_same_source || (!is_superseded && clone.match.kind != MatchKind::foreign &&
                                    clone.match.kind >= best.match.kind))
        clones.try_emplace(clone.entry.target, clone);
    }
    return clones;
  }

  // Uses automatic mode's order: lower targets first, and a clone without an entry test only when a
  // clone that calls it is compiled.
  void finish_original(const string &symbol) override {
    if (!functions.count(symbol))
      return;
    PlannedFunction &function = functions[symbol];
    function.snapshot_sections = snapshots.take_sections();
    for (auto target = targets.targets.rbegin(); target != targets.targets.rend(); ++target)
      if (PlannedClone *clone = find_pending_clone(symbol, *target, true)) {
        for (const string &callee : callees)
          if (PlannedClone *callee_clone = find_pending_clone(callee, *target, false))
            compile_planned_clone(*callee_clone);
        compile_planned_clone(*clone);
      }
    if (std::none_of(function.clones.begin(), function.clones.end(),
                     [](const auto &pair) { return pair.second.state == CloneState::pending; }))
      cloner.release_source(symbol);
  }

  void finish_originals() override {}

  PlannedClone *find_pending_clone(const string &symbol, const CloneTarget &target,
                                   bool has_entry_test) {
    if (!functions.count(symbol) || !functions[symbol].clones.count(target.name))
      return nullptr;
    PlannedClone &clone = functions[symbol].clones.at(target.name);
    bool is_match =
        clone.state == CloneState::pending && clone.entry.has_entry_test == has_entry_test;
    return is_match ? &clone : nullptr;
  }

  void compile_planned_clone(PlannedClone &clone) {
    if (clone.has_same_source && cloner.compile_clone(get_target(clone.entry), clone.entry))
      clone.state = CloneState::fresh;
    else if (may_decide_again(clone) && decide_again(clone))
      clone.state = CloneState::decided_again;
    else
      clone.state = CloneState::rejected;
  }

  bool should_keep_clone() override {
    if (is_requested_clone)
      return AutomaticMode::should_keep_clone();
    const CloneEntry &entry = *cloner.get_current_entry();
    string fingerprint = fingerprints.compute_full_fingerprint(get_target(entry), entry);
    // Another compilation may have an entry that differs only in its fingerprint's second half.
    const vector<EntryMatch> &matches = functions[entry.function].matches;
    return std::any_of(matches.begin(), matches.end(), [&](const EntryMatch &match) {
      return match.entry->fingerprint == fingerprint;
    });
  }

  bool may_decide_again(const PlannedClone &clone) const {
    return clone.match.kind != MatchKind::foreign && session->may_decide_again(clone.entry);
  }

  // Returns whether the backend kept a clone.
  bool decide_again(const PlannedClone &clone) {
    for (const string &callee : clone.entry.recipe.inlined_callees)
      if (functions.count(callee))
        send_function(functions[callee], format_section({"stale", "callee"}));
    // Only an entry that cloneprune wrote for this file can relax the floating-point rules.
    bool is_authentic = clone.match.kind == MatchKind::certain && !clone.is_edited &&
                        !clone.entry.has_format_2_fingerprint();
    string stale_section =
        format_section({"stale", is_authentic ? "authentic" : ""},
                       format_row(get_target(clone.entry).tokens) + format_row(clone.entry.tokens));
    size_t previous_count = kept_clone_count;
    send_function(functions[clone.entry.function], stale_section);
    return kept_clone_count > previous_count;
  }

  // Replays automatic mode's requests for `function`, and compiles the clones that they yield.
  void send_function(const PlannedFunction &function, const string &stale_section) {
    if (send_recorded_sections("survey", stale_section + function.candidate_section) != "record")
      return;
    recorder.add_sections(function.snapshot_sections);
    compile_clones("original");
  }

  void report_function(const PlannedFunction &function, const string &reply) {
    string dump_lines;
    for (const auto &[target, clone] : function.clones) {
      bool is_kept = clone.state == CloneState::fresh || clone.state == CloneState::decided_again;
      bool is_undecided = !may_decide_again(clone);
      if (is_kept) {
        for (const EntryMatch &match : function.matches)
          if (match.entry->target == target)
            session->mark_applied(*match.entry);
        dump_lines += "  NOPRUNE " + unescape_field(clone.entry.function) + "." +
                      get_target(clone.entry).suffix + ": " +
                      (clone.state == CloneState::fresh ? "as planned"
                                                        : "decided again, as " + clone.change) +
                      "\n";
      } else if (clone.match.kind == MatchKind::certain &&
                 (clone.state == CloneState::rejected ||
                  (is_undecided && !clone.has_same_source))) {
        string reason = find_reason(reply, clone.entry.function, target, compilation.last_failure);
        session->mark_lost(*clone.match.entry, function.name, clone.change,
                           is_undecided ? "" : reason);
      }
    }
    if (!dump_lines.empty())
      compilation.results.add_dump_lines("NOPRUNE: " + unescape_field(function.name) + "\n" +
                                         dump_lines);
  }

  const CloneTarget &get_target(const CloneEntry &entry) const {
    return *targets.find_target(entry.target);
  }

  const std::shared_ptr<PlanSession> session;
  std::optional<EntryMatcher> matcher;
  // Keyed by symbol name.
  std::map<string, PlannedFunction> functions;
  // The direct callees of the current original.
  std::set<string> callees;
  // The functions that any entry inlines.
  std::set<string> inlined_symbols;
};

} // namespace

std::unique_ptr<Mode> make_planned_clones_mode(Compilation &compilation,
                                               std::shared_ptr<PlanSession> session) {
  return std::make_unique<PlannedClonesMode>(compilation, std::move(session));
}

} // namespace cloneprune
