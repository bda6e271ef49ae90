// Serializes a function's GIMPLE.
//
// Blocks, SSA names and variables are numbered in traversal order from the entry block. Callees,
// probabilities and locations are stored separately. So two bodies that differ only in GCC's
// numbering have equal `code`, and the backend decides most comparisons without parsing.
#pragma once
#include "locations.h"
#include "operands.h"

namespace cloneprune {

struct GimpleBody {
  string code;
  // One row for each direct call, in the order of `code`.
  string callees;
  // One row for each block: GCC's frequency and dominator, probabilities, statement locations.
  string notes;
  // The index of each local variable in declaration order.
  string local_order;
  std::set<tree> globals;
  std::map<string, tree> variables;
  // Indexed by GCC's block index; negative for an unreachable block.
  vector<int> block_numbers;
  // The name of a construct that could not be serialized, or null.
  const char *unknown = nullptr;
};

GimpleBody serialize_gimple(function *fn, Locations &locations, PersistentNames *names = nullptr);

// Returns the number of statements that `serialize_gimple` would write.
long count_statements(function *fn);
bool affects_code(const gimple *statement);

// Returns the executions of `block` per call of `fn`, from GCC's estimate or profile.
double get_block_frequency(basic_block block, function *fn);
// Whether `branch` only leads to __builtin_unreachable, and so disappears before the loop passes.
bool is_assumption(edge branch);
// Returns -1 if GCC has no estimate for `branch`.
double get_edge_probability(edge branch);

} // namespace cloneprune
