#include "loop-history.h"

namespace cloneprune {

namespace {

constexpr char history_callback_name[] = "cloneprune-loops";

// Converts the latch count from `get_bound` to iterations. Returns "0" if `loop` has no such bound.
template <class Getter> string format_iteration_bound(class loop *loop, Getter get_bound) {
  widest_int latch_count = 0;
  if (!get_bound(loop, &latch_count))
    return "0";
  return format_real((wi::fits_uhwi_p(latch_count) ? latch_count.to_uhwi() : HOST_WIDE_INT_M1U) +
                     1.0);
}

// GCC's iteration estimate is exact only if it equals the upper bound.
bool get_constant_latch_count(class loop *loop, widest_int *latch_count) {
  widest_int upper_bound = 0;
  return loop->any_estimate && get_estimated_loop_iterations(loop, latch_count) &&
         get_max_loop_iterations(loop, &upper_bound) && upper_bound == *latch_count;
}

double compute_count_ratio(profile_count numerator, profile_count denominator,
                           double default_ratio) {
  return numerator.initialized_p() && denominator.nonzero_p()
             ? numerator.to_sreal_scale(denominator).to_double()
             : default_ratio;
}

string format_scalar_loop(class loop *loop) {
  class loop *parent = loop_outer(loop);
  profile_count entry_count = loop_preheader_edge(loop)->count();
  double estimate = compute_count_ratio(loop->header->count, entry_count, 1);
  bool is_measured = profile_status_for_fn(cfun) == PROFILE_READ && entry_count.nonzero_p();
  return join_strings(
      {std::to_string(parent->num),
       format_real(compute_count_ratio(entry_count, parent->header->count, 1)),
       format_real(estimate),
       is_measured ? format_real(estimate) : format_iteration_bound(loop, get_constant_latch_count),
       format_iteration_bound(loop, get_likely_max_loop_iterations),
       format_iteration_bound(loop, get_max_loop_iterations)},
      " ");
}

// Returns the type of the first vector result in `block`, or null.
tree find_vector_type(basic_block block) {
  for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
       gsi_next(&iterator))
    if (tree result = gimple_get_lhs(gsi_stmt(iterator));
        result && VECTOR_TYPE_P(TREE_TYPE(result)))
      return TREE_TYPE(result);
  return NULL_TREE;
}

bool is_live_loop(int loop_number) {
  class loop *loop = get_loop(cfun, loop_number);
  return loop && loop->header;
}

bool is_one_of(const string &name, std::initializer_list<const char *> names) {
  return std::count(names.begin(), names.end(), name);
}

} // namespace

LoopHistory::LoopHistory() {
  current = this;
  gimple_cfg_hooks.duplicate_block = duplicate_block;
  register_callback(history_callback_name, PLUGIN_PASS_EXECUTION, on_pass_execution, this);
}

LoopHistory::~LoopHistory() {
  gimple_cfg_hooks.duplicate_block = gcc_duplicate_block;
  unregister_callback(history_callback_name, PLUGIN_PASS_EXECUTION);
}

void LoopHistory::on_pass_execution(void *pass, void *history) {
  auto *self = static_cast<LoopHistory *>(history);
  if (!cfun || !current_loops)
    return;
  self->record_new_loops();
  self->last_pass = static_cast<opt_pass *>(pass)->name;
  // This pass frees GCC's loop structures.
  if (self->last_pass == "loop2_done")
    self->record_final_loops();
}

basic_block LoopHistory::duplicate_block(basic_block original, copy_bb_data *data) {
  basic_block copy = current->gcc_duplicate_block(original, data);
  if (original->loop_father)
    current->record_block_copy(original, copy);
  return copy;
}

void LoopHistory::record_block_copy(basic_block original, basic_block copy) {
  class loop *loop = original->loop_father;
  auto loop_entry = loops.find(loop->num);
  if (loop_entry != loops.end())
    source_loops[copy] = loop->num;
  else if (auto source_entry = source_loops.find(original); source_entry != source_loops.end())
    source_loops[copy] = int(source_entry->second);
  // Copying a header into its own loop adds one copy of the body.
  if (loop_entry != loops.end() && original == loop->header &&
      is_one_of(last_pass, {"unrolljam", "pcom", "aprefetch"}) && get_loop_copy(loop) == loop)
    ++(last_pass == "unrolljam" ? loop_entry->second.jam_factor : loop_entry->second.unroll_factor);
}

void LoopHistory::record_new_loops() {
  int first_new_loop = std::exchange(first_unseen_loop, number_of_loops(cfun));
  if (first_new_loop < first_unseen_loop) {
    for (int number = first_new_loop; number < first_unseen_loop; number++)
      if (is_live_loop(number))
        loops[number].creating_pass = last_pass;
    basic_block block;
    FOR_EACH_BB_FN (block, cfun) {
      count_exits(block, first_new_loop);
      record_origin(block, first_new_loop);
    }
  }
  source_loops.clear();
  for (int number = 1; number < first_unseen_loop; number++)
    if (is_live_loop(number))
      source_loops[get_loop(cfun, number)->header] = number;
}

void LoopHistory::count_exits(basic_block block, int first_new_loop) {
  for (edge branch : block->succs)
    if (!(branch->flags & EDGE_COMPLEX))
      for (class loop *exited_loop = block->loop_father;
           exited_loop->num && !flow_bb_inside_loop_p(exited_loop, branch->dest);
           exited_loop = loop_outer(exited_loop))
        if (exited_loop->num >= first_new_loop && is_live_loop(exited_loop->num))
          loops[exited_loop->num].exit_count++;
}

void LoopHistory::record_origin(basic_block block, int first_new_loop) {
  auto source = source_loops.find(block);
  class loop *loop = block->loop_father;
  if (source == source_loops.end() || loop->num < first_new_loop || !is_live_loop(loop->num))
    return;
  if (!loops[loop->num].origin || block == loop->header)
    loops[loop->num].origin = source->second;
  // Jump threading can replace a loop with a nest, whose outer loops contain no copied block.
  if (!is_live_loop(source->second))
    while ((loop = loop_outer(loop))->num >= first_new_loop && !loops[loop->num].origin)
      loops[loop->num].origin = source->second;
}

void LoopHistory::record_scalar_loops() {
  for (class loop *loop : loops_list(cfun, 0))
    loops[loop->num].scalar_fields = format_scalar_loop(loop);
}

void LoopHistory::record_vectorized_loops() {
  std::map<int, const char *> vector_kinds;
  basic_block block;
  FOR_EACH_BB_FN (block, cfun)
    if (tree type = block->loop_father->num ? find_vector_type(block) : NULL_TREE)
      vector_kinds[block->loop_father->num] =
          TYPE_VECTOR_SUBPARTS(type).is_constant() ? "fixed" : "scalable";
  for (class loop *loop : loops_list(cfun, 0))
    loops[loop->num].vectorized_fields =
        format_iteration_bound(loop, get_max_loop_iterations) + ' ' +
        vector_kinds.try_emplace(loop->num, "scalar").first->second;
}

void LoopHistory::record_final_loops() {
  for (class loop *loop : loops_list(cfun, 0)) {
    loops[loop->num].parent = loop_outer(loop)->num;
    // LPT_UNROLL_STUPID keeps every exit test, so each copy still counts as an iteration.
    if (lpt_dec kind = loop->lpt_decision.decision; kind != LPT_NONE && kind != LPT_UNROLL_STUPID)
      loops[loop->num].rtl_unroll_factor = loop->lpt_decision.times + 1;
  }
  instruction_loops.resize(get_max_uid());
  basic_block block;
  rtx_insn *insn;
  FOR_EACH_BB_FN (block, cfun)
    FOR_BB_INSNS(block, insn)
  instruction_loops[INSN_UID(insn)] = block->loop_father->num;
}

std::optional<int> LoopHistory::find_insn_loop(const rtx_insn *insn) const {
  size_t uid = INSN_UID(insn);
  return uid < instruction_loops.size() ? instruction_loops[uid] : std::nullopt;
}

string LoopHistory::format_rows() const {
  string text;
  for (const auto &[number, loop] : loops)
    text +=
        format_row({"loop", std::to_string(number), loop.parent ? std::to_string(*loop.parent) : "",
                    std::to_string(loop.origin), escape_field(loop.creating_pass),
                    std::to_string(loop.exit_count), std::to_string(loop.jam_factor),
                    std::to_string(loop.unroll_factor), std::to_string(loop.rtl_unroll_factor),
                    loop.scalar_fields, loop.vectorized_fields});
  return text;
}

} // namespace cloneprune
