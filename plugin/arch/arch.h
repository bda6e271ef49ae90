// The interface to architecture-specific code. The build compiles one .cc file of this directory.
#pragma once
#include "formats/text.h"

namespace cloneprune::arch {

extern const char name[];
extern const char comment_start[];
// The attribute that names a version's target.
extern const char version_attribute[];
// Stores the pragma or option arguments that GCC discards (transform/disabled-features.h).
constexpr char disabled_features_attribute[] = "turned off";

inline cl_target_option get_current_target_options() {
  tree target = DECL_FUNCTION_SPECIFIC_TARGET(current_function_decl);
  return *TREE_TARGET_OPTION(target ? target : target_option_default_node);
}

// Returns the tokens that GCC's target hook prints for `options`.
inline vector<string> print_target_options(cl_target_option options) {
  char *text;
  size_t length;
  FILE *stream = open_memstream(&text, &length);
  targetm.target_option.print(stream, 0, &options);
  fclose(stream);
  vector<string> tokens = split_string(text, " \n");
  free(text);
  return tokens;
}

// Splits the arguments of the current function's "target" attributes, including those from pragmas,
// at `separators`.
inline vector<string> split_target_attributes(const char *separators) {
  vector<string> arguments;
  for (tree attribute = DECL_ATTRIBUTES(current_function_decl); attribute;
       attribute = TREE_CHAIN(attribute))
    if (tree name = get_attribute_name(attribute);
        is_attribute_p("target", name) || is_attribute_p(disabled_features_attribute, name))
      for (tree argument = TREE_VALUE(attribute); argument; argument = TREE_CHAIN(argument))
        if (TREE_CODE(TREE_VALUE(argument)) == STRING_CST)
          arguments.push_back(TREE_STRING_POINTER(TREE_VALUE(argument)));
  return split_string(join_strings(arguments, ","), separators);
}

// Returns the command-line feature options that GCC does not stream with each function under LTO.
string get_options_lost_by_lto();

// The queries below apply to the current function.
vector<string> get_enabled_features();
// Returns the features disabled by an option, attribute or pragma, and those that depend on them.
vector<string> get_disabled_features();
// The assembler's name for the function's instruction set, where GCC has one.
string get_assembler_architecture();
// Whether scalar floating-point arithmetic may use the x87 unit.
bool uses_x87();
// Whether code for scalable vectors would assume one length.
bool has_fixed_vector_length();
// False for an ABI, code model or register reservation that the entry test does not support.
bool supports_entry_test();
// Whether a system call preserves all of the function's argument and callee-saved registers.
bool has_system_call_safe_abi();

// Returns the argument of a "target" attribute that enables `features`.
string format_target_attribute(const vector<string> &features);

// Assembly text and its encoded size in bytes.
struct Code {
  string text;
  int bytes = 0;

  Code &operator+=(const Code &other) {
    text += other.text;
    bytes += other.bytes;
    return *this;
  }
};

// The location of a function's indirect-branch landing pad (CET, BTI).
enum class LandingPad { unused, at_entry, in_prologue };

extern const Code landing_pad, nop_instruction;
// Whether the linker may lengthen a jump with a veneer, which then needs a landing pad.
extern const bool far_jumps_are_indirect;
// The size of each word that runtime/cpu-probe.c reads from the CPU.
extern const int cpu_word_bits;

inline bool is_unspec(rtx_insn *insn, int kind) {
  return INSN_P(insn) && GET_CODE(PATTERN(insn)) == UNSPEC_VOLATILE &&
         XINT(PATTERN(insn), 1) == kind;
}

bool is_landing_pad(rtx_insn *insn);
// Returns the location of the current function's landing pad.
LandingPad find_landing_pad();
// Returns 16 bytes of code that jump to the label `clone` if the byte at `flag` is nonzero. The
// code preserves all argument registers.
Code format_entry_test(const string &flag, const string &clone);

// The table of transform/stack-guard.h, as one clone indexes it. The row is `row_bits` bits of the
// stack pointer, from `row_shift` up. The column is the `column_bits` bits below those, after an
// exclusive or with the top bits of a 32-bit multiplicative hash of the stack pointer.
struct SlotTable {
  static constexpr int row_shift = 23, row_bits = 4, max_column_bits = 6;
  static constexpr int row_size_bits = max_column_bits + 3;
  // Identifies the original, whose clones share the table.
  unsigned id;
  int column_bits;
  unsigned hash_multiplier;

  string format_label() const { return ".Lcloneprune_slots." + std::to_string(id); }
  // Returns the label of a pointer to the table.
  string format_pointer_label() const { return ".Lcloneprune_slots_pointer." + std::to_string(id); }
};

// Slot code needs `scratch_register_count` of these registers. The first `scratch_register_count`
// are free at every function's entry and return.
extern const vector<unsigned> scratch_candidates;
extern const size_t scratch_register_count;
// Returns assembly for the patch point. The code stores the stack pointer in its slot if the slot
// is zero or already equal to it, and otherwise jumps to the label `original`.
string format_slot_acquire(const SlotTable &table, const string &original);
// Returns assembly that zeroes the stack pointer's slot, and then `registers`, as
// -fzero-call-used-regs requires.
string format_slot_release(const SlotTable &table, const vector<unsigned> &registers);

// Returns assembly, in the default syntax, that loads the address of `label` into the result
// register.
string format_result_address_load(const string &label);
// Wraps assembly in the default syntax for use in the current output file.
string wrap_default_syntax(const string &assembly);

} // namespace cloneprune::arch
