#include "cpu-flags.h"
#include "arch/arch.h"
#include "built-with.h"

namespace cloneprune {

namespace {

constexpr char end_of_flags[] = "\t.byte\t2\n";

string format_flag_label(const CloneTarget &target) {
  return ".Lcloneprune_flag_" + target.suffix;
}

// Uses the layout that runtime/cpu-probe.c reads: the flag byte, then the list of required CPU
// bits.
string format_flag_entry(const CloneTarget &target) {
  string text = format_flag_label(target) + ":\n\t.byte\t0";
  for (size_t word_index = 0; word_index < target.cpu_bits.size(); word_index++)
    for (int bit = 0; bit < arch::cpu_word_bits; bit++)
      if (target.cpu_bits[word_index] >> bit & 1)
        append_number(text += ", ", 1 + word_index * arch::cpu_word_bits + bit);
  return text + ", 0\n";
}

// The symbol is local. It gives binary rewriters the function's bounds.
string format_function(const string &name, const string &body) {
  return "\t.balign 4\n\t.type\t" + name + ", %function\n" + name + ":\n" + arch::landing_pad.text +
         body + "\tret\n\t.size\t" + name + ", . - " + name + "\n";
}

// Uses the layout that `is_marker` in runtime/cpu-probe.c expects. The code is in the probe's
// section, after all other code.
string format_marker() {
  const string getter = "__cloneprune3_get_flags", separator = "__cloneprune3_separator";
  return "\t.section\t.cloneprune.probe,\"ax\",%progbits\n" +
         format_function(getter, arch::format_result_address_load(".Lcloneprune_flags")) +
         format_function(separator, "") +
         "\t.section\t.init_array.00006,\"aw\",%init_array\n\t.balign 8\n\t.quad\t" +
         join_strings({getter, separator, getter}, ", ") + "\n";
}

// The note is not loaded, so it uses no memory, and neither `strip` nor --gc-sections removes it.
string format_elf_note(const string &owner, const string &contents) {
  string text = "\t.section\t.note." + owner + ",\"\",%note\n\t.balign 4\n\t.long\t";
  text += std::to_string(owner.size() + 1) + ", " + std::to_string(contents.size() + 1) + ", 1\n";
  for (const string &field : {owner, contents})
    text += "\t.asciz\t\"" + field + "\"\n\t.balign 4\n";
  return text;
}

} // namespace

string CpuFlags::get_flag_label(const CloneTarget &target) {
  targets.emplace(target.name, target);
  return format_flag_label(target);
}

void CpuFlags::write_runtime() const {
  if (targets.empty())
    return;
  string text = "\t.pushsection\t.data.cloneprune,\"aw\",%progbits\n.Lcloneprune_flags:\n";
  vector<string> names;
  for (const auto &[name, target] : targets) {
    text += format_flag_entry(target);
    names.push_back(name);
  }
  text += end_of_flags + format_marker() + format_elf_note("cloneprune", join_strings(names, ","));
  text += built_with::probe_assembly + string("\t.popsection\n");
  fputs(arch::wrap_default_syntax(text).c_str(), asm_out_file);
}

} // namespace cloneprune
