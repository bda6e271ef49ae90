// Restricts the RTL passes of a clone, which the GIMPLE interpreter cannot check:
//
// - Optional passes that a clone does not need are skipped.
// - Accesses are unaligned. GCC trusts a type's alignment, but programs get over-aligned types from
//   malloc or by value, and never notice while the baseline's accesses are narrower.
// - No register holds a vector across a call, and none is saved and restored around one.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

// Whether a clone skips the RTL pass of this name.
bool is_skipped_in_clones(std::string_view pass_name);

class RtlRestrictions {
public:
  // Registers a pass-execution callback for the lifetime of the object.
  RtlRestrictions();
  ~RtlRestrictions();

  // Call before the clone's passes start.
  void start_clone(tree decl);
  // The RTL passes that have run on the current clone.
  const std::set<string> &get_executed_passes() const { return executed_passes; }

private:
  static void on_pass_execution(void *pass, void *restrictions);

  // The DECL_UID of the current clone; 0 before the first clone.
  unsigned clone_uid = 0;
  std::set<string> executed_passes;
  // The original value of -fcaller-saves, while it is disabled for register allocation.
  std::optional<int> saved_caller_saves;
};

} // namespace cloneprune
