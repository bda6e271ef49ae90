#include "dependency-file.h"

// No installed header declares these, and each front end defines only its own.
extern cpp_reader *parse_in __attribute__((weak));
extern void deps_add_dep(mkdeps *, const char *) __attribute__((weak));
extern bool gfc_cpp_makedep() __attribute__((weak));
extern void gfc_cpp_add_dep(const char *, bool) __attribute__((weak));

namespace cloneprune {

namespace {

constexpr char dependency_callback_name[] = "cloneprune-dependency";

// The source file must be the first prerequisite, so this waits until it has been opened.
void add_prerequisite(void *, void *user_data) {
  string &path = *static_cast<string *>(user_data);
  if (path.empty())
    return;
  if (mkdeps *dependencies = &parse_in && parse_in ? cpp_get_deps(parse_in) : nullptr)
    deps_add_dep(dependencies, path.c_str());
  else if (gfc_cpp_makedep && gfc_cpp_makedep())
    gfc_cpp_add_dep(path.c_str(), /*system=*/false);
  path.clear();
}

} // namespace

void add_to_dependency_file(const string &path) {
  static string pending_path = path;
  // Only C and C++ have the first event, which also occurs in a run that only preprocesses.
  for (plugin_event event : {PLUGIN_INCLUDE_FILE, PLUGIN_FINISH_UNIT})
    register_callback(dependency_callback_name, event, add_prerequisite, &pending_path);
}

} // namespace cloneprune
