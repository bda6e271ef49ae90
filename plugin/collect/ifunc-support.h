// Detects build configurations in which GCC's ifunc dispatchers fail at run time.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Returns null if none is detected. Call only in a forked compile, as querying the stack protector
// guard may declare it.
inline const char *find_ifunc_incompatibility() {
  // Only the driver receives the link options.
  const char *driver_options = getenv("COLLECT_GCC_OPTIONS");
  bool is_static = false, is_musl = OPTION_MUSL;
  for (const string &option : split_string(driver_options ? driver_options : "", "'")) {
    is_static |= option == "-static" || option == "-static-pie";
    is_musl |=
        startswith(option.c_str(), "-specs=") && startswith(lbasename(option.c_str()), "musl");
  }
  if (is_musl)
    return "musl";
  // A static program runs its resolvers before it has thread-local storage.
  bool resolver_uses_tls = flag_profile_values && profile_arc_flag;
  if (is_static && resolver_uses_tls)
    return "static-profile";
  if (is_static && flag_stack_protect == SPCT_FLAG_ALL)
    if (tree guard = targetm.stack_protect_guard(); guard && !VAR_P(guard))
      return "static-protector";
  // A shared library may run its resolvers before its TLS accesses are relocated. The link is
  // usually a separate command, so -fPIC is the only indication.
  if (!is_static && flag_shlib && resolver_uses_tls)
    return "shared-profile";
  return nullptr;
}

} // namespace cloneprune
