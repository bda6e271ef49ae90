#include "arch.h"

namespace cloneprune::arch {

const char name[] = "aarch64";
const char comment_start[] = "//";
const char version_attribute[] = "target_version";
const Code landing_pad = {"\thint\t34 // bti c\n", 4}, nop_instruction = {"\tnop\n", 4};
const bool far_jumps_are_indirect = true;
const int cpu_word_bits = 64;
const vector<unsigned> scratch_candidates = {IP0_REGNUM, IP1_REGNUM, R9_REGNUM, R10_REGNUM};
const size_t scratch_register_count = 2;

namespace {

vector<string> get_feature_names(aarch64_feature_flags flags) {
  vector<string> features;
#define AARCH64_OPT_EXTENSION(NAME, IDENT, ...)                                                    \
  if (flags & AARCH64_FL_##IDENT)                                                                  \
    features.push_back(NAME);
#include "config/aarch64/aarch64-option-extensions.def"
  return features;
}

string format_instruction(const string &mnemonic, const vector<string> &operands) {
  return "\t" + mnemonic + "\t" + join_strings(operands, ", ") + "\n";
}

// Returns assembly that computes the slot's address in `registers[0]`.
string format_slot_address(const SlotTable &table, const vector<unsigned> &registers) {
  string address_number = std::to_string(registers[0] - R0_REGNUM);
  string base_number = std::to_string(registers[1] - R0_REGNUM);
  string address = "x" + address_number, index = "w" + address_number, base = "x" + base_number,
         hash = "w" + base_number;
  auto format_immediate = [](unsigned value) { return "#" + std::to_string(value); };
  return format_instruction("mov", {address, "sp"}) +
         format_instruction("mov", {hash, format_immediate(table.hash_multiplier & 0xffff)}) +
         format_instruction("movk",
                            {hash, format_immediate(table.hash_multiplier >> 16), "lsl #16"}) +
         format_instruction("mul", {hash, index, hash}) +
         format_instruction("eor",
                            {index, index, hash, "lsr " + format_immediate(32 - table.row_shift)}) +
         format_instruction("ubfx",
                            {index, index, format_immediate(table.row_shift - table.column_bits),
                             format_immediate(table.row_bits + table.column_bits)}) +
         format_instruction("adrp", {base, table.format_label()}) +
         format_instruction("add", {base, base, ":lo12:" + table.format_label()}) +
         format_instruction("add",
                            {address, base, address,
                             "lsl " + format_immediate(table.row_size_bits - table.column_bits)});
}

} // namespace

string get_options_lost_by_lto() {
  return join_strings({aarch64_arch_string ? aarch64_arch_string : "",
                       aarch64_cpu_string ? aarch64_cpu_string : ""},
                      ",");
}

vector<string> get_enabled_features() {
  return get_feature_names(aarch64_isa_flags);
}

// GCC stores only the enabled features, so each "+no" modifier is parsed again against a mask of
// all features. GCC then resolves the aliases and dependences.
vector<string> get_disabled_features() {
  vector<string> modifiers = split_target_attributes("+, ");
  for (const string &modifier : split_string(get_options_lost_by_lto(), "+,"))
    modifiers.push_back(modifier);
  // Every architecture has FP and SIMD, unless an option such as -mgeneral-regs-only disables them.
  aarch64_feature_flags allowed = ~aarch64_feature_flags(AARCH64_FL_FP | AARCH64_FL_SIMD);
  for (const string &modifier : modifiers) {
    if (modifier == "nothing")
      allowed = aarch64_isa_flags;
    else if (startswith(modifier.c_str(), "no"))
      aarch64_parse_extension(("+" + modifier).c_str(), &allowed, nullptr);
  }
  return get_feature_names(~allowed & ~aarch64_isa_flags);
}

// GCC prints "selected arch = armv8-a+sve" last.
string get_assembler_architecture() {
  return print_target_options(get_current_target_options()).back();
}

bool uses_x87() {
  return false;
}

bool has_fixed_vector_length() {
  return aarch64_sve_vg.is_constant();
}

bool supports_entry_test() {
  return !TARGET_ILP32 && aarch64_cmodel != AARCH64_CMODEL_LARGE && !TARGET_SME &&
         !fixed_regs[IP0_REGNUM] && this_target_hard_regs->x_call_used_regs[IP0_REGNUM] &&
         !fixed_regs[IP1_REGNUM] && this_target_hard_regs->x_call_used_regs[IP1_REGNUM];
}

// Linux zeroes the predicate registers, and all but the low 128 bits of the vector registers.
bool has_system_call_safe_abi() {
  unsigned abi = fndecl_abi(current_function_decl).id();
  return abi == ARM_PCS_AAPCS64 || abi == ARM_PCS_SIMD;
}

string format_target_attribute(const vector<string> &features) {
  return "+" + join_strings(features, "+");
}

bool is_landing_pad(rtx_insn *insn) {
  return is_unspec(insn, UNSPECV_BTI_C);
}

// GCC omits the landing pad if the prologue starts with paciasp, which is a valid branch target.
LandingPad find_landing_pad() {
  if (!aarch_bti_enabled())
    return LandingPad::unused;
  // The "final" pass will emit a landing pad before the patch area.
  if (crtl->patch_area_size > crtl->patch_area_entry)
    return LandingPad::at_entry;
  rtx_insn *first_insn = next_real_nondebug_insn(get_insns());
  return first_insn && is_landing_pad(first_insn) ? LandingPad::at_entry : LandingPad::in_prologue;
}

// x16 is free at any call, as linker veneers clobber it. The range of cbnz is too short for
// `clone`.
Code format_entry_test(const string &flag, const string &clone) {
  string load = "\tadrp\tx16, " + flag + "\n\tldrb\tw16, [x16, :lo12:" + flag + "]\n";
  return {load + "\tcbz\tw16, .+8\n\tb\t" + clone + "\n", 16};
}

string format_slot_acquire(const SlotTable &table, const string &original) {
  return format_slot_address(table, {IP0_REGNUM, IP1_REGNUM}) +
         "\tldr\tx17, [x16]\n\tcbz\tx17, 1f\n\tcmp\tsp, x17\n\tb.eq\t1f\n\tb\t" + original +
         "\n1:\n\tmov\tx17, sp\n\tstr\tx17, [x16]\n";
}

string format_slot_release(const SlotTable &table, const vector<unsigned> &registers) {
  string text = format_slot_address(table, registers) +
                format_instruction("str", {"xzr", string("[") + reg_names[registers[0]] + "]"});
  for (unsigned number : registers)
    text += format_instruction("mov", {reg_names[number], "#0"});
  return text;
}

string format_result_address_load(const string &label) {
  return "\tadrp\tx0, " + label + "\n\tadd\tx0, x0, :lo12:" + label + "\n";
}

string wrap_default_syntax(const string &assembly) {
  return assembly;
}

} // namespace cloneprune::arch
