// The settings that two equivalent versions must share, besides their statements.
#pragma once
#include "details.h"
#include "version-sets.h"

namespace cloneprune {

// Assumptions are recorded only for explicit versions: those of one clone hold for every clone of
// the same source.
inline string format_settings_section(function *fn) {
  bool is_explicit = is_explicit_version(cgraph_node::get(fn->decl));
  bool may_reassociate = flag_unsafe_math_optimizations || flag_associative_math ||
                         flag_reciprocal_math || flag_finite_math_only || !flag_signed_zeros;
  return format_section(
      {"settings", get_symbol_name(fn->decl), compute_digest(format_non_isa_options(fn->decl)),
       is_explicit ? hash_assumptions(fn) : "", may_reassociate ? "fast-math" : ""});
}

} // namespace cloneprune
