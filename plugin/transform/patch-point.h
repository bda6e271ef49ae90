// The patch point is where the plugin inserts code in a function: after whatever other tools expect
// at its address (a landing pad, a patch area, the call of __fentry__), and before the prologue.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Exists for the duration of the "final" pass, and prints `text` at the patch point. Construct it
// before an AssemblyCapture of the same function, and destroy it afterwards.
class PatchPointWriter {
public:
  explicit PatchPointWriter(string text);
  ~PatchPointWriter();
  PatchPointWriter(const PatchPointWriter &) = delete;

private:
  static void on_function_prologue(FILE *file);
  static void on_final_postscan(FILE *file, rtx_insn *insn, rtx *operands, int count);

  // GCC's output hooks have no user-data parameter.
  static inline PatchPointWriter *current;
  void (*saved_prologue_hook)(FILE *) = targetm.asm_out.function_prologue;
  void (*saved_postscan_hook)(FILE *, rtx_insn *, rtx *, int) = targetm.asm_out.final_postscan_insn;
  const string text;
  rtx_insn *last_fixed_insn = nullptr;
};

} // namespace cloneprune
