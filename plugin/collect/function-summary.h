// A summary of a function after inlining, from which the backend decides whether cloning is legal
// and potentially profitable.
#pragma once
#include "formats/text.h"
#include "recursion.h"

namespace cloneprune {

struct FunctionSummary {
  // The last fields of a "candidate" section's heading, and its rows (docs/formats.md).
  vector<string> counts;
  string rows;
  bool may_recurse;
};

// Summarizes the current function. Call before its first pass.
FunctionSummary summarize_function(RecursionKind recursion_kind);

} // namespace cloneprune
