// A fingerprint binds a plan entry to the inputs of its decision: the compiler, its options and the
// code. It is independent of the directory, line numbers and debug level. If an input cannot be
// serialized, the fingerprint is empty and matches no entry.
#pragma once
#include "formats/plan.h"
#include "function-summary.h"

namespace cloneprune {

struct VersionSet;

// Returns the digests of the compiler and of the options of the function `decl`.
Provenance compute_provenance(tree decl);
// These functions return `Provenance::entry`.
string compute_entry_digest(const Removal &entry);
string compute_entry_digest(const CloneTarget &target, const CloneEntry &entry);

// Also hashes the fields of `entry`, so that any edit to the plan is detected.
string compute_removal_fingerprint(const VersionSet &version_set, const Removal &entry);

// A clone's fingerprint has two halves. The source half covers its source, the summary that the
// legality rules checked, and its recipe, so no clone that they would reject is compiled. The
// second covers the optimized GIMPLE of the clone and its original, so only the validated clone is
// kept.
class CloneFingerprints {
public:
  // These callbacks apply to the current function: an original that may get clones, or a clone.
  void start_original(const FunctionSummary &summary);
  void start_clone();
  void on_after_gimple();
  void on_after_prologue();
  void finish_function() { current = nullptr; }

  string compute_source_fingerprint(const CloneTarget &target, const CloneEntry &entry) const;
  // Returns both halves for the current clone. Call after prologue generation.
  string compute_full_fingerprint(const CloneTarget &target, const CloneEntry &entry) const;
  // Returns the full fingerprint after its provenance, as plans spell it.
  string format_fingerprint(const CloneTarget &target, const CloneEntry &entry) const;

private:
  struct CompiledFunction {
    string gimple;
    long frame_bytes = 0;
  };
  struct Original : CompiledFunction {
    string source, legacy_source;
    // The names of the optimization options that the user set.
    vector<string> explicit_options;
    Provenance provenance;
    bool may_recurse = false;
  };

  // Keyed by symbol name.
  std::map<string, Original> originals;
  CompiledFunction clone;
  CompiledFunction *current = nullptr;
};

// Fingerprints functions before inlining, with every symbol in the file that could affect their
// code.
class ReachabilityFingerprints {
public:
  // Covers the code, but neither the compiler nor the command line.
  string compute_fingerprint(const vector<cgraph_node *> &roots);

private:
  struct Summary {
    unsigned long hash;
    vector<Summary *> neighbours;
    int last_traversal;
    symtab_node *node;
    bool is_filled, is_readable;
  };
  Summary *get_summary(symtab_node *node);
  void fill_summary(Summary &summary);

  std::unordered_map<symtab_node *, Summary> summaries;
  int traversal_count = 0;
};

} // namespace cloneprune
