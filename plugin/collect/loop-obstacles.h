// Facts that explain why the innermost loops of the current function are not vectorized.
// Both functions return a "loops" section (docs/formats.md) for the original `symbol`, or "".
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Reports only calls and exits. Call before the function's first pass.
string describe_source_loops(const string &symbol);

// Also reports the vectorizer's messages. Call from the pass that precedes the vectorizer, in the
// clone for `target`. An analysis that fails or exceeds `timeout_seconds` is ignored.
string analyze_loop_vectorization(const string &symbol, const string &target, int timeout_seconds);

} // namespace cloneprune
