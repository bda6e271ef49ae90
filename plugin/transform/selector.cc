#include "selector.h"
#include "built-with.h"

namespace cloneprune {

namespace {

// Sixteen shards of one cache line each, at the label "lanes".
constexpr char shard_storage[] = "\t.zero\t1024\n";

// GCC emits the .size directive of a function's hot partition first, in that partition's section.
void insert_at_end_of_code(string &assembly, const string &text) {
  assembly.insert(assembly.find("\t.size\t"), text);
}

string format_version_row(const string &start, const string &end, const string &cpu_flag) {
  return "\t.long\t" + start + " - .\n\t.long\t" + end + " - " + start + "\n\t.long\t" + cpu_flag +
         " - .\n";
}

} // namespace

arch::Code Selector::format_original_start() const {
  arch::Code code = {format_label("original") + ":\n", 0};
  return arch::far_jumps_are_indirect ? code += arch::landing_pad : code;
}

void Selector::add_candidate(const string &fingerprint, const string &start, const string &cpu_flag,
                             string &assembly) {
  insert_at_end_of_code(assembly, start + "_end:\n");
  candidate_rows += format_version_row(start, start + "_end", cpu_flag);
  key.push_back(fingerprint);
}

// Without `preserves_layout`, the selector stays in the function's section, which the linker may
// discard.
void Selector::write_selector(string &assembly, bool preserves_layout, bool with_runtime) const {
  string text = with_runtime ? built_with::tuning_assembly : "";
  text += format_label("end") + ":\n";
  text += preserves_layout ? "\t.pushsection\t.cloneprune.tuning,\"ax\",%progbits\n" : "";
  text += "\t.balign 16\n" + get_entry_label() + ":\n" + arch::landing_pad.text;
  text += "\tcloneprune_select " + id + "\n\t.balign 8\n" + format_label("function") + ":\n";
  text += "\t.quad\t0x" + compute_digest(join_strings(key, " ")) + "\n\t.long\t" +
          std::to_string(key.size()) + "\n";
  text += format_version_row(format_label("original"), format_label("end"), ".") + candidate_rows;
  text += preserves_layout ? "\t.popsection\n" : "";
  text += "\t.pushsection\t.bss\n\t.balign 64\n" + format_label("lanes") + ":\n" + shard_storage;
  insert_at_end_of_code(assembly, arch::wrap_default_syntax(text + "\t.popsection\n"));
}

} // namespace cloneprune
