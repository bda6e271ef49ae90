// Dispatch to clones: entry tests, and direct calls from other clones.
#pragma once
#include "asm-buffer.h"
#include "entry-test.h"

namespace cloneprune {

struct Clone {
  cgraph_node *node;
  const CloneTarget *target;
  bool has_entry_test;
  string fingerprint;
  // Empty unless the clone has a stack guard.
  std::optional<arch::SlotTable> slot_table = {};
};

// Callers rely on a compiled function's register usage and incoming stack alignment, and neither is
// valid for a clone that `function` may jump to.
void invalidate_register_usage(cgraph_node *function);

class Dispatch {
public:
  // Call before the clone is compiled.
  void add_clone(cgraph_node *original, const Clone &clone);
  Clone &get_last_clone(cgraph_node *original) {
    return clones_by_original[original->get_uid()].back();
  }
  void remove_last_clone(cgraph_node *original);
  // These methods redirect the calls of the current function, the last clone of `original`.
  // Recursive calls are redirected before the first pass, so that tail recursion becomes a loop as
  // in the original.
  void redirect_recursive_calls(cgraph_node *original) const;
  // The final callees depend on which other clones exist, and on whether this is a tuning build.
  // They are set after the GIMPLE passes, whose result a fingerprint must identify in every build.
  void redirect_optimized_calls(cgraph_node *original) const;

  // Called before and after the "final" pass of a function that may get entry tests. If
  // `is_padded`, it grows by whole cache lines, so all code keeps its offsets in the plain build.
  void on_before_final(bool is_padded);
  void on_after_final() { entry_tests.on_after_final(); }
  // Call once all of the function's clones are compiled.
  void add_entry_tests(cgraph_node *original, bool is_padded, bool is_in_default_section);
  void flush_assembly() { assembly.flush_chunks(); }

  void write_runtime() const { entry_tests.write_runtime(); }

  // True in a tuning build, where a selector replaces the per-target tests.
  bool has_candidates = false;

private:
  cgraph_node *find_best_clone(cgraph_node *callee, const CloneTarget &target) const;
  cgraph_node *choose_callee(cgraph_node *original, cgraph_node *callee) const;
  void add_successor_tests(cgraph_node *node, const Clone *current_clone,
                           const vector<Clone> &clones);
  void add_target_tests(cgraph_node *original, vector<Clone> clones);
  void add_selector(cgraph_node *original, const vector<Clone> &candidates, bool preserves_layout);

  // Keyed by the original's UID. Its `order` is not unique: GCC's own copies of a function share
  // it.
  std::map<int, vector<Clone>> clones_by_original;
  EntryTests entry_tests;
  AsmBuffer assembly;
  bool has_tuning_runtime = false;
};

} // namespace cloneprune
