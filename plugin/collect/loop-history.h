// Tracks the loop transformations of one function: loop copies, iteration bounds, and vectorization
// and unroll factors. GCC discards this information, and the vectorizer invalidates its block
// counts. The backend derives block frequencies from the history.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Exists while one function is compiled, and inspects its loops before every pass.
class LoopHistory {
public:
  LoopHistory();
  ~LoopHistory();

  void record_scalar_loops();
  void record_vectorized_loops();

  // Returns the number of the innermost loop that contained `insn`, or nullopt if `insn` was
  // created after the loop passes.
  std::optional<int> find_insn_loop(const rtx_insn *insn) const;
  // Returns one row for each loop (docs/formats.md).
  string format_rows() const;

private:
  struct LoopRecord {
    // The enclosing loop in the final code.
    std::optional<int> parent;
    // The loop that this loop was copied from, and the pass that created it.
    int origin = 0;
    string creating_pass;
    int exit_count = 0;
    // Copies of the body per iteration, made before the vectorizer, after it, and in RTL.
    int jam_factor = 1, unroll_factor = 1, rtl_unroll_factor = 1;
    string scalar_fields, vectorized_fields;
  };

  static void on_pass_execution(void *pass, void *history);
  static basic_block duplicate_block(basic_block original, copy_bb_data *data);
  void record_block_copy(basic_block original, basic_block copy);
  void record_new_loops();
  void count_exits(basic_block block, int first_new_loop);
  void record_origin(basic_block block, int first_new_loop);
  void record_final_loops();

  // GCC's duplicate_block hook has no user-data parameter.
  static inline LoopHistory *current;
  decltype(cfg_hooks::duplicate_block) gcc_duplicate_block = gimple_cfg_hooks.duplicate_block;

  // Keyed by loop number, which GCC never reuses.
  std::map<int, LoopRecord> loops;
  int first_unseen_loop = 1;
  string last_pass;
  // The source loop of each header before the last pass, and of each block that the pass copied.
  std::unordered_map<basic_block, int> source_loops;
  // Indexed by INSN_UID.
  vector<std::optional<int>> instruction_loops;
};

} // namespace cloneprune
