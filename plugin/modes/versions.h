// The base of report mode and prune mode: requests verdicts on the versions that the source
// declares.
#pragma once
#include "collect/version-sets.h"
#include "compilation.h"

namespace cloneprune {

class VersionsMode : public RecordingMode {
public:
  using RecordingMode::RecordingMode;

  void on_after_target_clones() override;
  void on_after_inlining() override;
  void on_after_gimple() override;
  void on_after_final() override;
  void finish_unit() override;

protected:
  // Fills `version_sets`. Returns false if there is nothing to record.
  bool collect_version_sets();
  // Passes the backend's verdicts on to the dump, the report and the warnings.
  virtual void publish_verdicts(const Response &response);
  // Compiles the versions in a forked child and returns the backend's plan. In the child, returns
  // an empty plan.
  Plan analyze_in_forked_compile();

  vector<VersionSet> version_sets;
  // Whether this process records the versions' code, for its own request or for its parent.
  bool is_recording = false;

private:
  Plan request_verdicts(const string &sections);
};

} // namespace cloneprune
