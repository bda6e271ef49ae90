// GCC does not record disabling a feature that is already disabled: it ignores a `#pragma GCC
// target` such as "no-avx", and on AArch64 it does not pass each file's "+nosve" to an LTO link.
// Clones must respect these, so they are stored on each function in an attribute that GCC ignores.
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

// Construct during plugin initialization.
class DisabledFeatureTracker {
public:
  DisabledFeatureTracker();
  DisabledFeatureTracker(const DisabledFeatureTracker &) = delete;

private:
  static void preserve_lto_options(void *, void *);
  static void replace_hooks(void *, void *);
  static bool parse_pragma(tree arguments, tree popped_target);
  static bool apply_to_function(tree decl, tree name, tree arguments, int flags);

  // GCC's target hooks have no user-data parameter.
  static inline DisabledFeatureTracker *current;
  bool (*saved_pragma_hook)(tree, tree) = nullptr;
  bool (*saved_attribute_hook)(tree, tree, tree, int) = nullptr;
};

} // namespace cloneprune
