#include "stack-guard.h"
#include "collect/machine-code.h"

namespace cloneprune {

namespace {

bool is_sibling_call(rtx_insn *insn) {
  return CALL_P(insn) && SIBLING_CALL_P(insn);
}

// A return that also restores registers does not start with the stack pointer of the entry.
bool is_plain_return(rtx_insn *insn) {
  rtx pattern = PATTERN(insn);
  if (GET_CODE(pattern) != PARALLEL)
    return ANY_RETURN_P(pattern);
  for (int i = 0; i < XVECLEN(pattern, 0); i++)
    if (rtx element = XVECEXP(pattern, 0, i); !ANY_RETURN_P(element) && GET_CODE(element) != USE)
      return false;
  return true;
}

// A return pattern does not mention the result registers, so only the first candidates are safe
// there.
vector<unsigned> find_scratch_registers(rtx_insn *exit) {
  vector<unsigned> registers;
  for (unsigned number : arch::scratch_candidates)
    if (registers.size() < arch::scratch_register_count && !fixed_regs[number] &&
        crtl->abi->clobbers_full_reg_p(number) && !refers_to_regno_p(number, PATTERN(exit)) &&
        !find_regno_fusage(exit, USE, number))
      registers.push_back(number);
    else if (!CALL_P(exit))
      break;
  return registers;
}

// Builds the pattern of a basic "asm" statement, whose length GCC counts in branch shortening.
rtx make_assembly_pattern(const string &text, const vector<unsigned> &clobbered_registers) {
  rtx pattern = gen_rtx_PARALLEL(VOIDmode, rtvec_alloc(1 + clobbered_registers.size()));
  // "final" adds the first tab and the last newline.
  rtx assembly = gen_rtx_ASM_INPUT_loc(
      VOIDmode, ggc_strdup(text.substr(1, text.size() - 2).c_str()), BUILTINS_LOCATION);
  MEM_VOLATILE_P(assembly) = 1;
  XVECEXP(pattern, 0, 0) = assembly;
  for (size_t i = 0; i < clobbered_registers.size(); i++)
    XVECEXP(pattern, 0, i + 1) =
        gen_rtx_CLOBBER(VOIDmode, gen_rtx_REG(word_mode, clobbered_registers[i]));
  return pattern;
}

} // namespace

StackUsage measure_stack_usage() {
  StackUsage usage = {compute_frame_bytes(), current_function_static_stack_size, 0};
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
    usage.sibling_call_count += is_sibling_call(insn);
  return usage;
}

std::optional<arch::SlotTable> choose_slot_table(unsigned table_id, long max_growth_bytes,
                                                 const StackUsage &original,
                                                 const StackUsage &clone) {
  // If the clone turns a sibling call into an ordinary call, its whole frame counts as growth.
  bool loses_sibling_call = clone.sibling_call_count < original.sibling_call_count;
  long growth_bytes = clone.frame_bytes - (loses_sibling_call ? 0 : original.frame_bytes);
  if (max_growth_bytes <= 0 || growth_bytes <= 0)
    return std::nullopt;
  constexpr int rows_per_stack = 2;
  long column_count = std::max(1L, max_growth_bytes / rows_per_stack / growth_bytes);
  int column_bits = std::min(floor_log2(column_count), arch::SlotTable::max_column_bits);
  // Each level of a direct recursion advances by about 1.12 columns, so the first levels never
  // collide. The irregular factor also separates stacks that lie a power of two apart.
  constexpr unsigned long hash_per_frame = 4'820'000'011;
  long frame_bytes = std::max(clone.min_frame_bytes, 16L);
  return arch::SlotTable{table_id, column_bits,
                         unsigned((hash_per_frame >> column_bits) / frame_bytes)};
}

bool insert_slot_releases(const arch::SlotTable &table) {
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
    if (!is_sibling_call(insn) && !returnjump_p(insn))
      continue;
    vector<unsigned> registers = find_scratch_registers(insn);
    if (registers.size() < arch::scratch_register_count || (JUMP_P(insn) && !is_plain_return(insn)))
      return false;
    emit_insn_before(make_assembly_pattern(arch::format_slot_release(table, registers), registers),
                     insn);
  }
  return true;
}

void write_slot_table(const arch::SlotTable &table) {
  string label = table.format_label();
  fprintf(asm_out_file,
          "\t.pushsection\t.bss.cloneprune,\"aw\",%%nobits\n\t.balign 64\n%s:\n\t.zero\t%d\n"
          "\t.section\t.data.rel.ro.cloneprune,\"aw\",%%progbits\n\t.balign 8\n%s:\n\t.quad\t%s\n"
          "\t.popsection\n",
          label.c_str(), 1 << (table.row_bits + table.row_size_bits),
          table.format_pointer_label().c_str(), label.c_str());
}

} // namespace cloneprune
