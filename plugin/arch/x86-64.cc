#include "arch.h"

namespace cloneprune::arch {

const char name[] = "x86-64";
const char comment_start[] = "#";
const char version_attribute[] = "target";
const Code landing_pad = {"\tendbr64\n", 4};
// Two bytes long, as a debugger may attribute a stop one byte after a breakpoint to that
// breakpoint.
const Code nop_instruction = {"\t.nops\t2\n", 2};
const bool far_jumps_are_indirect = false;
const int cpu_word_bits = 32;
const vector<unsigned> scratch_candidates = {R11_REG, R10_REG, AX_REG};
const size_t scratch_register_count = 1;

namespace {

// Returns the feature names in `isa_flags` and `isa_flags2`, which GCC prints as -m options.
vector<string> get_feature_names(HOST_WIDE_INT isa_flags, HOST_WIDE_INT isa_flags2) {
  cl_target_option options = get_current_target_options();
  options.x_ix86_isa_flags = isa_flags;
  options.x_ix86_isa_flags2 = isa_flags2;
  options.x_target_flags = options.x_ix86_target_flags = 0;
  vector<string> names;
  for (const string &token : print_target_options(options))
    if (startswith(token.c_str(), "-m") && token.find('=') == string::npos)
      names.push_back(token.substr(2));
  return names;
}

// Returns the 64-bit and 32-bit names of scratch register `number`.
std::pair<string, string> get_register_names(unsigned number) {
  if (number == AX_REG)
    return {"rax", "eax"};
  return {reg_names[number], reg_names[number] + string("d")};
}

// The backend reads a clone's instructions without directives, so they must be in the file's
// syntax.
string select_syntax(const string &att, const string &intel) {
  return "\t" + (ix86_asm_dialect == ASM_INTEL ? intel : att) + "\n";
}

// Needs only the register `scratch`, as the code reads the table's address from memory.
string format_slot_address(const SlotTable &table, unsigned scratch) {
  auto [name64, name32] = get_register_names(scratch);
  auto apply_immediate = [&, name32 = name32](const string &mnemonic, int value) {
    string immediate = std::to_string(value);
    return select_syntax(mnemonic + "l\t$" + immediate + ", %" + name32,
                         mnemonic + "\t" + name32 + ", " + immediate);
  };
  string multiplier = std::to_string(table.hash_multiplier), pointer = table.format_pointer_label();
  int index_mask = (1 << (table.row_bits + table.column_bits)) - 1;
  return select_syntax("imull\t$" + multiplier + ", %esp, %" + name32,
                       "imul\t" + name32 + ", esp, " + multiplier) +
         apply_immediate("shr", 32 - table.row_shift) +
         select_syntax("xorl\t%esp, %" + name32, "xor\t" + name32 + ", esp") +
         apply_immediate("shr", table.row_shift - table.row_size_bits) +
         apply_immediate("and", index_mask << (table.row_size_bits - table.column_bits)) +
         select_syntax("addq\t" + pointer + "(%rip), %" + name64,
                       "add\t" + name64 + ", QWORD PTR " + pointer + "[rip]");
}

} // namespace

string get_options_lost_by_lto() {
  return "";
}

vector<string> get_enabled_features() {
  return get_feature_names(ix86_isa_flags, ix86_isa_flags2);
}

// GCC discards an attribute that disables an already disabled feature, so each "no-" token is
// decoded again as an option. GCC then resolves the aliases and dependences.
vector<string> get_disabled_features() {
  auto scratch = std::make_unique<gcc_options>(), scratch_set = std::make_unique<gcc_options>();
  for (const string &token : split_target_attributes(", ")) {
    if (!startswith(token.c_str(), "no-"))
      continue;
    string option = "-m" + token;
    const char *arguments[] = {"", option.c_str()};
    cl_decoded_option *decoded;
    unsigned count;
    decode_cmdline_options_to_array(2, arguments, CL_TARGET, &decoded, &count);
    if (count == 2 && !decoded[1].errors)
      ix86_handle_option(scratch.get(), scratch_set.get(), &decoded[1], UNKNOWN_LOCATION);
    free(decoded);
  }
  vector<string> disabled = get_feature_names(
      (ix86_isa_flags_explicit | scratch->x_ix86_isa_flags_explicit) & ~ix86_isa_flags,
      (ix86_isa_flags2_explicit | scratch->x_ix86_isa_flags2_explicit) & ~ix86_isa_flags2);
  // In GCC 14 and 15, enabling avx512f would also re-enable evex512.
  if (std::count(disabled.begin(), disabled.end(), "evex512"))
    disabled.push_back("avx512f");
  return disabled;
}

string get_assembler_architecture() {
  return string(TARGET_64BIT ? "generic64" : "generic32") +
         (ix86_asm_dialect == ASM_INTEL ? " intel" : "");
}

bool uses_x87() {
  return ix86_fpmath & FPMATH_387;
}

bool has_fixed_vector_length() {
  return false;
}

bool supports_entry_test() {
  return TARGET_LP64 && ix86_cmodel != CM_LARGE && ix86_cmodel != CM_LARGE_PIC &&
         ix86_cmodel != CM_KERNEL && !fixed_regs[R11_REG] &&
         this_target_hard_regs->x_call_used_regs[R11_REG];
}

bool has_system_call_safe_abi() {
  return true;
}

string format_target_attribute(const vector<string> &features) {
  return join_strings(features, ",");
}

bool is_landing_pad(rtx_insn *insn) {
  return is_unspec(insn, UNSPECV_NOP_ENDBR);
}

LandingPad find_landing_pad() {
  rtx_insn *first_insn = next_real_nondebug_insn(get_insns());
  return first_insn && is_landing_pad(first_insn) ? LandingPad::at_entry : LandingPad::unused;
}

Code format_entry_test(const string &flag, const string &clone) {
  string compare = ix86_asm_dialect == ASM_INTEL ? "cmp\tBYTE PTR " + flag + "[rip], 0"
                                                 : "cmpb\t$0, " + flag + "(%rip)";
  return {"\t" + compare + "\n\t{disp32} jne\t" + clone + "\n\t.nops\t3\n", 16};
}

string format_slot_acquire(const SlotTable &table, const string &original) {
  return format_slot_address(table, R11_REG) +
         wrap_default_syntax("\tcmpq\t$0, (%r11)\n\tje\t1f\n\tcmpq\t%rsp, (%r11)\n\tjne\t" +
                             original + "\n1:\n\tmovq\t%rsp, (%r11)\n");
}

string format_slot_release(const SlotTable &table, const vector<unsigned> &registers) {
  auto [name64, name32] = get_register_names(registers[0]);
  return format_slot_address(table, registers[0]) +
         select_syntax("movq\t$0, (%" + name64 + ")", "mov\tQWORD PTR [" + name64 + "], 0") +
         select_syntax("xorl\t%" + name32 + ", %" + name32, "xor\t" + name32 + ", " + name32);
}

string format_result_address_load(const string &label) {
  return "\tleaq\t" + label + "(%rip), %rax\n";
}

string wrap_default_syntax(const string &assembly) {
  if (ix86_asm_dialect != ASM_INTEL)
    return assembly;
  return "\t.att_syntax\n" + assembly + "\t.intel_syntax noprefix\n";
}

} // namespace cloneprune::arch
