#include "branch-weights.h"
#include "collect/branches.h"

namespace cloneprune {

namespace {

// Each letter after "a" divides the weight by the square root of 2.
gcov_type decode_weight(char letter) {
  int level = std::clamp(letter - 'a', 0, 25);
  return (level % 2 ? 46341 : 65536) >> level / 2;
}

} // namespace

void apply_branch_weights(function *fn, const string &symbol, const Recipe &recipe) {
  // The profile of -fprofile-use is exact.
  if (recipe.branch_weights.empty() || profile_status_for_fn(fn) != PROFILE_GUESSED)
    return;
  for (const Branch &branch : list_branches(fn, symbol)) {
    auto match = recipe.branch_weights.find(branch.key);
    if (match == recipe.branch_weights.end() || match->second.size() != branch.edges.size())
      continue;
    gcov_type total = 0;
    for (char letter : match->second)
      total += decode_weight(letter);
    for (size_t i = 0; i < branch.edges.size(); i++)
      branch.edges[i]->probability =
          profile_probability::probability_in_gcov_type(decode_weight(match->second[i]), total)
              .guessed();
  }
}

} // namespace cloneprune
