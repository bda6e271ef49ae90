// A mode implements one plugin feature by overriding some of the callbacks below, which are listed
// in execution order. plugin.cc explains the position of each.
#pragma once
#include "collect/recorder.h"

namespace cloneprune {

struct Compilation;

class Mode {
public:
  explicit Mode(Compilation &compilation) : compilation(compilation) {}
  virtual ~Mode() = default;

  virtual void on_before_target_clones() {}
  virtual void on_after_target_clones() {}
  virtual void on_after_inlining() {}

  // The callbacks from here to `finish_function` run for each function.
  virtual void start_function() {}
  // Called before every pass, whether or not its gate is true.
  virtual void override_gate() {}
  virtual void on_before_early_unrolling() {}
  virtual void on_before_loop_passes() {}
  virtual void on_before_loop_versioning() {}
  virtual void on_before_vectorizing() {}
  virtual void on_after_vectorizing() {}
  // May set `Compilation::discard_function`.
  virtual void on_after_slp_vectorizing() {}
  virtual void on_after_gimple() {}
  virtual void on_before_debug_info() {}
  virtual void on_before_final() {}
  virtual void on_after_final() {}
  virtual void finish_function() {}

  virtual void finish_unit() {}

protected:
  Compilation &compilation;
};

// A mode that forwards each function's callbacks to a Recorder.
class RecordingMode : public Mode {
public:
  using Mode::Mode;

  void start_function() override { recorder.start_function(); }
  void on_before_vectorizing() override { recorder.record_scalar_loops(); }
  void on_after_vectorizing() override { recorder.record_vectorized_loops(); }
  void on_after_gimple() override { recorder.record_optimized_gimple(); }
  void on_before_final() override { recorder.start_capture(); }
  void on_after_final() override { recorder.finish_capture(); }

protected:
  Recorder recorder;
};

// Each factory function is defined in its mode's source file.
std::unique_ptr<Mode> make_link_warning_mode(Compilation &compilation);
std::unique_ptr<Mode> make_unoptimized_warning_mode(Compilation &compilation);
std::unique_ptr<Mode> make_attributes_mode(Compilation &compilation);
std::unique_ptr<Mode> make_report_mode(Compilation &compilation);
std::unique_ptr<Mode> make_prune_mode(Compilation &compilation);
std::unique_ptr<Mode> make_automatic_mode(Compilation &compilation);
std::unique_ptr<Mode> make_profile_mode(Compilation &compilation);
std::unique_ptr<Mode> make_counting_mode(Compilation &compilation);
// Appends to `modes`. Reports an error and returns false if the plan is unreadable or invalid.
bool add_plan_modes(Compilation &compilation, vector<std::unique_ptr<Mode>> &modes);

} // namespace cloneprune
