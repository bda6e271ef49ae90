// Identifies a function's branches, so that counts from one build can be applied in another.
#pragma once
#include "formats/text.h"

namespace cloneprune {

struct Branch {
  // A digest of the condition. It omits source locations, so most keys survive an edit elsewhere in
  // the function, other options and another compiler.
  string key;
  // The order is that of the case labels, or independent of the condition's polarity.
  vector<edge> edges;
};

// `fn` is the body of the function `symbol` after inlining, or an unoptimized copy of that.
vector<Branch> list_branches(function *fn, const string &symbol);

} // namespace cloneprune
