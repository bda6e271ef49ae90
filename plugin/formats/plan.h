// Decisions, as the backend sends them and as plan files store them (docs/formats.md).
#pragma once
#include "text.h"

namespace cloneprune {

// A target for automatic clones.
struct CloneTarget {
  string name;
  string suffix;
  // The required CPU feature masks, in the order that runtime/cpu-probe.c reads them.
  vector<unsigned long> cpu_bits;
  vector<string> features;
  // The tokens of its plan line.
  vector<string> tokens;

  bool implies_target(const CloneTarget &other) const;
};

// The compilation settings of a clone, in addition to its target's features.
struct Recipe {
  // The target's features that the clone must not use.
  vector<string> disabled_features;
  bool may_contract = false;
  bool contracts_early = false;
  // Spelled as on GCC's command line, but `target_options` have no "-m" prefix.
  vector<string> options, target_options;
  bool keeps_epilogues_rolled = false;
  bool clears_upper_halves = false;
  // If nonzero, the maximum stack that nested calls of the clone may use beyond the original's.
  long max_stack_growth_bytes = 0;
  // GCC's numbers of the loops that must not be vectorized.
  vector<unsigned> scalar_loops;
  // Loop invariants for which loops get a second version: values by parameter index, and strides.
  std::map<unsigned, long> constant_arguments;
  bool versions_byte_strides = false;
  // The loop vectorizer may reorder floating-point reductions.
  bool reassociates_reductions = false;
  // By the key of a branch, a letter for each of its edges.
  std::map<string, string> branch_weights;
  // Symbol names.
  std::set<string> inlined_callees;
  // The recipe's tokens, as the plan spells them.
  string text;
};

// Short digests that precede a fingerprint, and identify the input that made an entry stale.
struct Provenance {
  string compiler, options, entry;
};

// The source file name of some entries, and the ID of the compilation that they were made for.
// Removals, and plans before format 3, have no ID.
struct Unit {
  string name, id;

  bool operator<(const Unit &other) const {
    return std::tie(name, id) < std::tie(other.name, other.id);
  }
};

// The fields common to every plan line about a function.
struct Entry {
  Unit unit;
  int line_number = 0;
  vector<string> tokens;
  string function;
  string target;
  string fingerprint;
  // Absent before format 3, and if there is no fingerprint.
  std::optional<Provenance> provenance;

  bool has_fingerprint() const { return fingerprint != "-"; }
  bool has_format_2_fingerprint() const { return has_fingerprint() && !provenance; }
};

struct Removal : Entry {
  // The replacement's target, and the symbol of the removed version.
  string replacement;
  string variant;
  // A "share" line: the dispatcher still tests for the target, and picks the replacement's code.
  bool is_sharing = false;
};

struct CloneEntry : Entry {
  Recipe recipe;
  // Without an entry test, the clone is called only by other clones.
  bool has_entry_test = false;
  // The recipe's name in a tuning build. It does not affect the generated code.
  string recipe_name;

  // A reference is compiled for the baseline, only to be compared with clones.
  bool is_reference() const { return recipe_name == "reference"; }
};

struct Plan {
  int version = 0;
  // In descending order of priority.
  vector<CloneTarget> targets;
  // Keyed by function symbol.
  std::multimap<string, Removal> removals;
  std::multimap<string, CloneEntry> clones;
  // Includes the units that have no entry.
  std::set<Unit> units;

  const CloneTarget *find_target(const string &name) const;
};

// Parses `text` into `plan`. Returns an error message, or "" on success.
string parse_plan(const string &text, Plan &plan);

} // namespace cloneprune
