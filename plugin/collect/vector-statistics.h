// Statistics on the vectorized statements of the current function.
#pragma once
#include "formats/text.h"

namespace cloneprune {

class VectorStatistics {
public:
  // Call before the function's first pass.
  void start_function();
  // A "vectors" section (docs/formats.md). Call after both vectorizers.
  string build_section();

private:
  // Executed statements per call, keyed by source location, which their vector forms inherit.
  std::unordered_map<location_t, double> dynamic_counts;
  // The number of the innermost source loop at each location, and each such loop's dynamic count.
  std::unordered_map<location_t, int> source_loops;
  std::map<int, double> loop_counts;
};

} // namespace cloneprune
