// A function's final code, captured as GCC prints it. Only the text shows every instruction
// choice: the same RTL prints as "addsd" for one target and "vaddsd" for another.
#pragma once
#include "locations.h"
#include "loop-history.h"

namespace cloneprune {

struct MachineCode {
  // One instruction per row, without labels, directives or comments.
  string instructions;
  // As `instructions`, with labels, directives and a description of each call.
  string assembly;
  // A row for each loop, then one for each block: number, GCC's frequency, successors, instruction
  // locations and loop.
  string layout;
  // Includes the library calls that GIMPLE does not show.
  std::set<string> callees;
};

// Returns GCC's size estimate for the current function. Call right before or after "final".
long estimate_code_bytes();
// Valid after prologue generation, if `flag_stack_usage_info` is set.
inline long compute_frame_bytes() {
  // GCC's stack usage excludes realignment padding, and assumes the minimum SVE vector length.
  long scalable_bytes = estimated_poly_value(get_frame_size(), POLY_VALUE_MAX) -
                        constant_lower_bound(get_frame_size());
  long realignment_bytes =
      crtl->stack_realign_needed ? crtl->stack_alignment_needed / BITS_PER_UNIT : 0;
  return current_function_static_stack_size + current_function_dynamic_stack_size +
         realignment_bytes + scalable_bytes;
}

// Exists for the duration of the "final" pass. The assembly still reaches the output file
// unchanged.
class AssemblyCapture {
public:
  AssemblyCapture();
  MachineCode finish_capture(Locations &locations, const LoopHistory &loops);

private:
  static void record_text_end(FILE *file, rtx_insn *insn, rtx *operands, int count);
  MachineCode build_machine_code(Locations &locations, const LoopHistory &loops) const;

  // GCC's final_postscan_insn hook has no user-data parameter.
  static inline AssemblyCapture *current;
  FILE *saved_output = asm_out_file;
  void (*saved_postscan_hook)(FILE *, rtx_insn *, rtx *, int) = targetm.asm_out.final_postscan_insn;
  char *captured = nullptr;
  size_t captured_size = 0;
  // The end offset of each instruction's text in `captured`.
  std::unordered_map<rtx_insn *, long> end_offsets;
};

} // namespace cloneprune
