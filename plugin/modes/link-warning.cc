// Link warning mode: under -flto, clones are created at link time, so a link without the plugin
// creates none. The compile adds a top-level asm to the LTO bytecode, which makes that link's
// assembler warn. The plugin empties the asm wherever it creates clones. Neither -Werror nor the
// linker's --fatal-warnings turns an assembler warning into an error.
#include "compilation.h"

namespace cloneprune {

namespace {

// Every object contains a copy; the guard symbol limits the output to one warning.
constexpr char link_warning_assembly[] =
    ".ifndef .Lcloneprune_reminded\n"
    ".set .Lcloneprune_reminded, 1\n"
    ".warning \"cloneprune: this link makes no clones; with -flto, the link also needs "
    "'cloneprune run' or the output of 'cloneprune flags'\"\n"
    ".endif";

class LinkWarningMode : public Mode {
public:
  using Mode::Mode;

  void on_after_target_clones() override {
    if (flag_generate_lto && !in_lto_p && has_optimized_function() && are_clones_requested() &&
        !are_assembler_warnings_fatal())
      symtab->finalize_toplevel_asm(
          build_string(sizeof link_warning_assembly, link_warning_assembly));
  }

  // Also runs for a fat LTO object's machine code, which is generated after its bytecode is
  // written.
  void on_after_inlining() override {
    for (asm_node *node = symtab->first_asm_symbol(); node;
         node = static_cast<asm_node *>(node->next))
      if (is_link_warning(node->asm_str))
        node->asm_str = build_string(1, "");
  }

private:
  static bool has_optimized_function() {
    cgraph_node *node;
    FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node)
      if (opt_for_fn(node->decl, optimize))
        return true;
    return false;
  }

  bool are_clones_requested() const {
    if (compilation.options.has_option(Option::automatic))
      return true;
    string text;
    Plan plan;
    return read_file(compilation.options.get_value(Option::plan), text) &&
           parse_plan(text, plan).empty() && !plan.clones.empty();
  }

  // GCC forwards a compile's assembler options to the LTO link.
  static bool are_assembler_warnings_fatal() {
    const char *options = getenv("COLLECT_AS_OPTIONS");
    return options && strstr(options, "--fatal");
  }

  static bool is_link_warning(tree text) {
    return TREE_CODE(text) == STRING_CST &&
           strcmp(TREE_STRING_POINTER(text), link_warning_assembly) == 0;
  }
};

} // namespace

std::unique_ptr<Mode> make_link_warning_mode(Compilation &compilation) {
  return std::make_unique<LinkWarningMode>(compilation);
}

} // namespace cloneprune
