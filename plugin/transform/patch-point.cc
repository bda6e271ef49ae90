#include "patch-point.h"
#include "arch/arch.h"

namespace cloneprune {

namespace {

// Returns the last leading landing pad or patch area instruction, or null. After a label, such an
// instruction would be part of a loop, and so of the body.
rtx_insn *find_last_fixed_insn() {
  rtx_insn *last = nullptr;
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
    if (NOTE_P(insn) || DEBUG_INSN_P(insn))
      continue;
    if (!arch::is_landing_pad(insn) && !arch::is_unspec(insn, UNSPECV_PATCHABLE_AREA))
      break;
    last = insn;
  }
  return last;
}

} // namespace

PatchPointWriter::PatchPointWriter(string text) : text(std::move(text)) {
  current = this;
  targetm.asm_out.function_prologue = on_function_prologue;
  targetm.asm_out.final_postscan_insn = on_final_postscan;
}

PatchPointWriter::~PatchPointWriter() {
  targetm.asm_out.function_prologue = saved_prologue_hook;
  targetm.asm_out.final_postscan_insn = saved_postscan_hook;
}

// By now GCC has printed the call of __fentry__, with the landing pad and patch area that go before
// it. It has also added AArch64's patch area to the instructions, which it does within "final".
void PatchPointWriter::on_function_prologue(FILE *file) {
  current->last_fixed_insn = find_last_fixed_insn();
  if (!current->last_fixed_insn)
    fputs(current->text.c_str(), file);
  current->saved_prologue_hook(file);
}

void PatchPointWriter::on_final_postscan(FILE *file, rtx_insn *insn, rtx *operands, int count) {
  if (current->saved_postscan_hook)
    current->saved_postscan_hook(file, insn, operands, count);
  if (insn == current->last_fixed_insn)
    fputs(current->text.c_str(), file);
}

} // namespace cloneprune
