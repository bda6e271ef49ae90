// Prune mode: analyzes the versions in a forked compile, then removes the redundant ones.
#pragma once
#include "transform/prune.h"
#include "versions.h"

namespace cloneprune {

class PruneMode : public VersionsMode {
public:
  using VersionsMode::VersionsMode;

  void on_before_target_clones() override;
  void on_after_target_clones() override;
  void on_after_inlining() override;
  void finish_unit() override;

protected:
  // Returns the removals to apply. If it forks the compiler, the child's result is ignored.
  virtual std::multimap<string, Removal> choose_removals();

private:
  Pruner pruner;
};

} // namespace cloneprune
