// Properties of a function, statement or type beyond its operands. The backend only compares these
// strings for equality. Each covers all of GCC's data, except fields known to be irrelevant.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Returns the last field of the `signature` row: attributes and calling convention.
string format_function_details(function *fn);
// Returns the suffix of a statement's shape. Each detail starts with ";".
string format_statement_details(gimple *statement);
// Appends the size in bytes and the layout hash of a struct or union `type`. Contains no ">".
void append_layout(string &out, tree type);

// Returns all optimization and target options of `decl`, except those that -g sets.
string format_all_options(tree decl);
// As format_all_options, but without the instruction set and tuning, in which equivalent versions
// may differ.
string format_non_isa_options(tree decl);
// Hashes GCC's range and alias information for the values and memory accesses of `fn`. The
// statements do not show it, yet it affects instruction selection: a division may become unsigned.
string hash_assumptions(function *fn);

// Combines `value` with `digest`, deterministically across runs.
inline uint64_t hash_combine(uint64_t digest, uint64_t value) {
  digest = (digest ^ value) * 0x9e3779b97f4a7c15 + 1;
  return digest ^ digest >> 29;
}

} // namespace cloneprune
