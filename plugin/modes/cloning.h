// The base of automatic mode: the callbacks that create and compile clones.
#pragma once
#include "collect/fingerprint.h"
#include "compilation.h"
#include "transform/clone.h"
#include "transform/rtl-restrictions.h"

namespace cloneprune {

class CloningMode : public RecordingMode {
public:
  using RecordingMode::RecordingMode;

  void on_after_inlining() override;
  void start_function() override;
  void on_before_early_unrolling() override { cloner.on_before_early_unrolling(); }
  void on_before_loop_passes() override { cloner.on_before_loop_passes(); }
  void on_before_loop_versioning() override { cloner.on_before_loop_versioning(); }
  void on_before_vectorizing() override;
  void on_after_vectorizing() override;
  void override_gate() override { cloner.override_gate(compilation.gate_status); }
  void on_after_gimple() override;
  void on_before_debug_info() override;
  void on_before_final() override;
  void on_after_final() override;
  void finish_function() override;
  void finish_unit() override { cloner.finish_unit(); }

protected:
  // Called before and after each original function. Only `finish_original` may compile clones.
  virtual void start_original(cgraph_node *node) = 0;
  virtual void finish_original(const string &symbol) = 0;
  // Called after the last original, if any saved sources remain.
  virtual void finish_originals() {}

  // Whether to keep the current clone. Called just before variable tracking.
  virtual bool should_keep_clone() = 0;

  FunctionSummary summarize_original(cgraph_node *node) const {
    return summarize_function(recursion.classify_function(node));
  }

  Cloner cloner;
  CloneFingerprints fingerprints;
  RtlRestrictions rtl_restrictions;

private:
  bool is_last_original();

  RecursionAnalysis recursion;
  // The functions that GCC may not have compiled yet. Functions that GCC synthesizes later get no
  // clones.
  std::optional<vector<cgraph_node *>> originals;
  bool is_finished = false;
};

} // namespace cloneprune
