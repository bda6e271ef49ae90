// Creates automatic clones. The original keeps its symbol, address, linkage and code; a clone is a
// local function with more features, reached by an entry test or from other clones.
//
// An original's GIMPLE is saved before it is optimized. After the original is compiled, clones are
// copied from that source and compiled one at a time. Each can be discarded until its last pass.
#pragma once
#include "disabled-features.h"
#include "dispatch.h"
#include "inlining.h"
#include "stack-guard.h"

namespace cloneprune {

class Cloner {
public:
  // Enables a tuning build, whose clones are candidates that can each be selected at run time.
  void enable_tuning() { dispatch.has_candidates = true; }
  // Makes each saved source available for inlining until the end of the file.
  void enable_inlining() { may_inline = true; }
  void set_fingerprint(const string &fingerprint);

  // Call at the start of a function that may get clones.
  void save_source();
  bool has_sources() const { return !sources.empty(); }
  // Call between functions. Returns false if the clone was discarded, or its symbol already exists.
  bool compile_clone(const CloneTarget &target, const CloneEntry &entry);
  // Frees the saved source of `function`, which gets no more clones, and finalizes its entry tests.
  void release_source(const string &function);
  void release_sources();
  // Call if `function` gets its clones only after its callers are compiled.
  void prepare_for_late_clones(const string &function) const;

  // Returns null unless a clone is being compiled.
  const CloneEntry *get_current_entry() const { return current; }
  // Call before the clone's RTL expansion, or right before variable tracking.
  void discard_current_clone();
  // Call for a clone whose debug information will be discarded.
  void skip_variable_tracking();

  // Callbacks for the current function, in pass order.
  void start_function() const;
  void on_before_early_unrolling() const;
  void on_before_loop_passes() const;
  void on_before_loop_versioning() const;
  void on_before_vectorizing();
  void on_after_vectorizing() const;
  void override_gate(bool &gate_status) const;
  void on_after_gimple() const;
  // Call before variable tracking. Returns false if the clone needs a guard and cannot have one.
  bool insert_stack_guard();
  void on_before_final();
  void on_after_final() { dispatch.on_after_final(); }

  void finish_unit() const { dispatch.write_runtime(); }

private:
  struct Source {
    cgraph_node *original, *copy;
    // Null if the original is in the default text section.
    const char *section_name = nullptr;
    StackUsage stack_usage = {};

    // Padding is useless if the function's clones displace other code anyway.
    bool is_padded() const { return !section_name || original->get_comdat_group(); }
  };

  cgraph_node *make_clone(const Source &source, const CloneTarget &target, const CloneEntry &entry);
  void expand_clone(cgraph_node *clone);

  // Keyed by the original's symbol name.
  std::map<string, Source> sources;
  Dispatch dispatch;
  Inliner inliner;
  DisabledFeatureTracker disabled_feature_tracker;
  const CloneEntry *current = nullptr;
  bool may_inline = false, is_discarded = false, tracks_variables = true;
  int first_new_loop = 0;
  // The function's own -fassociative-math setting, while the loop vectorizer runs.
  int may_associate = 0;
};

} // namespace cloneprune
