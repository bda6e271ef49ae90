// Report mode: records the versions while GCC compiles them, and analyzes them at the end of the
// file.
#include "versions.h"

namespace cloneprune {

namespace {

class ReportMode : public VersionsMode {
public:
  using VersionsMode::VersionsMode;

  void on_before_target_clones() override {
    if (!compilation.results.is_output_requested() || !collect_version_sets())
      return;
    // A forked compile is needed if -flto defers code generation, automatic cloning changes the
    // code, or explicit versions must not be specialized for their callers.
    if (flag_lto || compilation.options.has_option(Option::automatic) ||
        std::any_of(version_sets.begin(), version_sets.end(),
                    [](auto &version_set) { return !version_set.is_cloned; }))
      analyze_in_forked_compile();
    else
      is_recording = true;
  }
};

} // namespace

std::unique_ptr<Mode> make_report_mode(Compilation &compilation) {
  return std::make_unique<ReportMode>(compilation);
}

} // namespace cloneprune
