// Warns about an unoptimized build: CFLAGS="$(cloneprune flags --auto ...)" replaces a build's own
// -O2, which produces a slow program with no clones.
#include "compilation.h"

namespace cloneprune {

namespace {

class UnoptimizedWarningMode : public Mode {
public:
  using Mode::Mode;

  void on_after_target_clones() override {
    // A link's own -O level does not apply to the functions, and their compiles have warned.
    if (in_lto_p || TREE_OPTIMIZATION(optimization_default_node)->x_optimize || is_configure_test())
      return;
    cgraph_node *node, *first_with_loop = nullptr;
    FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node) {
      if (opt_for_fn(node->decl, optimize))
        return;
      if (has_loop(node) && (!first_with_loop || node->order < first_with_loop->order))
        first_with_loop = node;
    }
    // A build system's test of a compiler flag has no loop, and may fail on any diagnostic.
    if (first_with_loop)
      emit_warning(
          DECL_SOURCE_LOCATION(first_with_loop->decl),
          "this file is compiled without optimization (-O0), so --auto cannot vectorize it; "
          "if setting CFLAGS replaced the build's own -O2, add -O2 to CFLAGS");
  }

private:
  static bool has_loop(cgraph_node *node) {
    function *body = DECL_STRUCT_FUNCTION(node->decl);
    return body && loops_for_fn(body) && loops_for_fn(body)->tree_root->inner;
  }

  // Autoconf's and CMake's own test programs, whose result a diagnostic could change.
  static bool is_configure_test() {
    return startswith(lbasename(main_input_filename), "conftest.") ||
           strstr(getpwd(), "/CMakeFiles/CMakeScratch/") ||
           strstr(getpwd(), "/CMakeFiles/CMakeTmp");
  }
};

} // namespace

std::unique_ptr<Mode> make_unoptimized_warning_mode(Compilation &compilation) {
  return std::make_unique<UnoptimizedWarningMode>(compilation);
}

} // namespace cloneprune
