#include "rtl-summary.h"

namespace cloneprune {

namespace {

constexpr unsigned min_vector_bits = 128;

bool is_in_stack_frame(rtx memory) {
  if (tree base = MEM_EXPR(memory) ? get_base_address(MEM_EXPR(memory)) : NULL_TREE)
    if (TREE_CODE(base) == PARM_DECL || TREE_CODE(base) == RESULT_DECL)
      return false;
  return reg_mentioned_p(stack_pointer_rtx, XEXP(memory, 0)) ||
         (frame_pointer_needed && reg_mentioned_p(hard_frame_pointer_rtx, XEXP(memory, 0)));
}

bool is_aligned_vector_access(rtx memory) {
  unsigned bits = constant_lower_bound(GET_MODE_BITSIZE(GET_MODE(memory)));
  return bits >= min_vector_bits && MEM_ALIGN(memory) >= bits;
}

// Counts the aligned vector accesses outside the frame and constant pool, which may fault on a
// misaligned address.
int count_external_aligned_accesses() {
  int count = 0;
  subrtx_var_iterator::array_type array;
  for (rtx_insn *instruction = get_insns(); instruction; instruction = NEXT_INSN(instruction))
    // The prologue's saves may use another base register.
    if (NONJUMP_INSN_P(instruction) && !prologue_epilogue_contains(instruction))
      FOR_EACH_SUBRTX_VAR(subrtx, array, PATTERN(instruction), NONCONST) {
        rtx operand = *subrtx;
        count += operand && MEM_P(operand) && is_aligned_vector_access(operand) &&
                 !is_in_stack_frame(operand) && !is_pool_constant(operand);
      }
  return count;
}

// Arguments may still be pushed during a later call, so the two need not be the same call.
bool has_throwing_call_with_pushed_arguments() {
  bool has_pushed_arguments = false, has_throwing_call = false;
  for (rtx_insn *instruction = get_insns(); instruction; instruction = NEXT_INSN(instruction)) {
    if (!NONDEBUG_INSN_P(instruction))
      continue;
    rtx note = find_reg_note(instruction, REG_ARGS_SIZE, NULL_RTX);
    has_pushed_arguments |= note && maybe_ne(get_args_size(note), 0);
    has_throwing_call |= can_throw_internal(instruction);
  }
  return has_pushed_arguments && has_throwing_call;
}

} // namespace

bool is_pool_constant(rtx memory) {
  subrtx_iterator::array_type array;
  FOR_EACH_SUBRTX (subrtx, array, XEXP(memory, 0), ALL)
    if (SYMBOL_REF_P(*subrtx) && CONSTANT_POOL_ADDRESS_P(*subrtx))
      return true;
  return false;
}

string summarize_rtl(const std::set<string> &executed_passes) {
  return format_section({"rtl", std::to_string(count_external_aligned_accesses()),
                         has_throwing_call_with_pushed_arguments() ? "pushes-and-throws" : ""},
                        format_row({executed_passes.begin(), executed_passes.end()}));
}

} // namespace cloneprune
