// Profile mode serves the temporary builds of `cloneprune optimize`, and changes no function's
// code. It logs each compile in the workspace, and adds a note by which the build's outputs are
// found and deleted. Unless the build is for tuning, it also adds runtime/profiler.c and a table of
// the functions' addresses, which `strip` keeps. optimize/workspace.py and symbols.py read these.
#include "arch/arch.h"
#include "built-with.h"
#include "compilation.h"

namespace cloneprune {

namespace {

class ProfileMode : public Mode {
public:
  using Mode::Mode;

  void on_before_final() override {
    if (!is_profiled())
      return;
    function_count++;
    has_supported_abi |= arch::supports_entry_test();
    switch_to_section(function_section(current_function_decl));
    fputs((format_label("start") + ":\n").c_str(), asm_out_file);
  }

  // The section flags "o?" make the linker discard a row together with its function. The space
  // before the symbol lets a search of the file's bytes match whole symbols only.
  void on_after_final() override {
    if (!is_profiled() || !arch::supports_entry_test())
      return;
    switch_to_section(function_section(current_function_decl));
    string start = format_label("start"), end = format_label("end");
    string text = end + ":\n\t.pushsection\t.cloneprune.functions,\"o?\",%progbits," + start + "\n";
    text += "\t.8byte\t" + start + ", " + end + " - " + start + "\n";
    text += format_string_directive(" " + get_symbol_name(current_function_decl));
    fputs((text + "\t.popsection\n").c_str(), asm_out_file);
  }

  void finish_unit() override {
    if (!asm_out_file || flag_wpa)
      return;
    write_note();
    if (has_supported_abi)
      write_profiler();
    log_compile();
  }

private:
  bool is_profiled() const { return !compilation.options.has_option(Option::automatic); }
  string get_workspace() const { return compilation.options.get_value(Option::workspace); }

  string format_label(const char *name) const {
    return string(".Lcloneprune_function_") + name + std::to_string(function_count);
  }

  // The note's owner is the digest of the workspace's path, and it has no contents.
  void write_note() const {
    string owner = "cloneprune-" + compute_digest(escape_field(get_workspace()));
    string text = "\t.pushsection\t.note.cloneprune.workspace,\"\",%note\n\t.balign 4\n\t.long\t";
    text += std::to_string(owner.size() + 1) + ", 0, 1\n" + format_string_directive(owner);
    fputs((text + "\t.balign 4\n\t.popsection\n").c_str(), asm_out_file);
  }

  void write_profiler() const {
    string text = built_with::profiler_assembly;
    text += format_string_directive(get_workspace() + "/samples") + "\t.balign 4\n\t.popsection\n";
    fputs(arch::wrap_default_syntax(text).c_str(), asm_out_file);
  }

  // Parallel compiles can share the log, as each row is appended by a single write.
  void log_compile() const {
    string row = format_row({escape_field(getpwd()), escape_field(dump_base_name ?: ""),
                             flag_generate_lto ? "lto" : ""});
    write_file(get_workspace() + "/compiles", row, "a");
  }

  long function_count = 0;
  bool has_supported_abi = false;
};

} // namespace

std::unique_ptr<Mode> make_profile_mode(Compilation &compilation) {
  return std::make_unique<ProfileMode>(compilation);
}

} // namespace cloneprune
