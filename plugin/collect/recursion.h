// Determines which functions may be recursive.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

enum class RecursionKind { never, through_unknown_code, in_this_file };

class RecursionAnalysis {
public:
  // Call after inlining, while every function still has its calls.
  void analyze_call_graph();
  // Conservative: a function that only reaches a call graph cycle counts as recursive.
  RecursionKind classify_function(cgraph_node *node) const;

private:
  // UIDs of the functions that reach no cycle, with and without assuming that unknown code calls
  // back.
  std::set<int> non_recursive, non_recursive_in_file;
};

} // namespace cloneprune
