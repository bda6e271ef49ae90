#include "dispatch.h"
#include "calls.h"
#include "collect/linkage.h"
#include "selector.h"

namespace cloneprune {

namespace {

constexpr int cache_line_bytes = 64;

// The plan stores targets in descending order of priority.
bool has_higher_priority(const Clone &clone, const Clone &other) {
  return clone.target < other.target;
}

bool is_strict_superset(const Clone &clone, const Clone *other) {
  return !other || (clone.target->implies_target(*other->target) &&
                    !other->target->implies_target(*clone.target));
}

// A .p2align with a maximum skip guarantees no alignment, and must see the address of the plain
// build, so the padding follows it.
size_t find_padding_offset(const string &text, tree function, int padding) {
  size_t max_skip_offset = text.find(",,", text.find("\t.p2align"));
  bool precedes_label =
      max_skip_offset < text.find(":\n") && padding % DECL_ALIGN_UNIT(function) == 0;
  return precedes_label ? text.find('\n', max_skip_offset) + 1 : 0;
}

} // namespace

void invalidate_register_usage(cgraph_node *function) {
  if (cgraph_rtl_info *rtl_info = function->rtl) {
    SET_HARD_REG_SET(rtl_info->function_used_regs);
    rtl_info->preferred_incoming_stack_boundary = 0;
  }
}

void Dispatch::add_clone(cgraph_node *original, const Clone &clone) {
  clones_by_original[original->get_uid()].push_back(clone);
}

void Dispatch::remove_last_clone(cgraph_node *original) {
  clones_by_original[original->get_uid()].pop_back();
}

// Returns the highest-priority clone of `callee` whose features `target` implies, or null.
cgraph_node *Dispatch::find_best_clone(cgraph_node *callee, const CloneTarget &target) const {
  const Clone *best = nullptr;
  if (auto entry = clones_by_original.find(callee->get_uid()); entry != clones_by_original.end())
    for (const Clone &clone : entry->second)
      if (target.implies_target(*clone.target) && (!best || has_higher_priority(clone, *best)))
        best = &clone;
  return best ? best->node : nullptr;
}

void Dispatch::redirect_recursive_calls(cgraph_node *original) const {
  cgraph_node *clone = clones_by_original.at(original->get_uid()).back().node;
  for (cgraph_edge *call = clone->callees; call; call = call->next_callee)
    if (call->callee->ultimate_alias_target() == original && can_call_clone(original, call->callee))
      redirect_call(call, clone);
}

// Returns null if the call is unchanged. A selector must count every call, including recursive
// ones.
cgraph_node *Dispatch::choose_callee(cgraph_node *original, cgraph_node *callee) const {
  const Clone &clone = clones_by_original.at(original->get_uid()).back();
  if (has_candidates)
    return callee == clone.node ? original : nullptr;
  return can_call_clone(original, callee)
             ? find_best_clone(callee->ultimate_alias_target(), *clone.target)
             : nullptr;
}

// Iterates over statements, as the function no longer has call graph edges.
void Dispatch::redirect_optimized_calls(cgraph_node *original) const {
  basic_block block;
  FOR_EACH_BB_FN (block, cfun)
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator)) {
      tree decl =
          is_gimple_call(gsi_stmt(iterator)) ? gimple_call_fndecl(gsi_stmt(iterator)) : NULL_TREE;
      cgraph_node *callee = decl ? cgraph_node::get(decl) : nullptr;
      cgraph_node *replacement = callee ? choose_callee(original, callee) : nullptr;
      if (replacement)
        set_callee(as_a<gcall *>(gsi_stmt(iterator)), replacement);
      // The first candidate is compiled before the original is known to get a selector.
      if (replacement == original)
        invalidate_register_usage(original);
    }
}

void Dispatch::on_before_final(bool is_padded) {
  if (is_padded)
    switch_to_section(function_section(current_function_decl));
  assembly.start_chunk(current_function_decl);
  entry_tests.mark_patch_point();
}

// A version omits the test for a clone if the next best clone is a subset of it and will test for
// it. So an old CPU runs one test for any number of levels. `current_clone` is null for the
// original.
void Dispatch::add_successor_tests(cgraph_node *node, const Clone *current_clone,
                                   const vector<Clone> &clones) {
  vector<const Clone *> supersets;
  for (const Clone &clone : clones)
    if (clone.has_entry_test && is_strict_superset(clone, current_clone))
      supersets.push_back(&clone);
  for (size_t i = 0; i < supersets.size(); i++)
    if (i + 1 == supersets.size() || !is_strict_superset(*supersets[i], supersets[i + 1]))
      entry_tests.add_test(node, supersets[i]->node, *supersets[i]->target);
}

void Dispatch::add_target_tests(cgraph_node *original, vector<Clone> clones) {
  std::sort(clones.begin(), clones.end(), has_higher_priority);
  add_successor_tests(original, nullptr, clones);
  for (const Clone &clone : clones)
    if (clone.has_entry_test)
      add_successor_tests(clone.node, &clone, clones);
}

void Dispatch::add_selector(cgraph_node *original, const vector<Clone> &candidates,
                            bool preserves_layout) {
  Selector selector(DECL_UID(original->decl), get_symbol_name(original));
  entry_tests.add_code(original,
                       arch::format_entry_test(Selector::flag, selector.get_entry_label()));
  entry_tests.add_code(original, selector.format_original_start());
  for (const Clone &candidate : candidates)
    selector.add_candidate(candidate.fingerprint, entry_tests.get_jump_label(candidate.node),
                           entry_tests.get_flag_label(*candidate.target),
                           assembly.get_chunk(candidate.node->decl));
  selector.write_selector(assembly.get_chunk(original->decl), preserves_layout,
                          !std::exchange(has_tuning_runtime, true));
}

void Dispatch::add_entry_tests(cgraph_node *original, bool is_padded, bool is_in_default_section) {
  const vector<Clone> &clones = clones_by_original[original->get_uid()];
  if (has_candidates && !clones.empty())
    add_selector(original, clones, is_in_default_section);
  else
    add_target_tests(original, clones);
  for (const Clone &clone : clones) {
    if (clone.slot_table)
      entry_tests.add_stack_guard(clone.node, original, *clone.slot_table);
    if (clone.has_entry_test)
      entry_tests.fill_patch_point(clone.node, assembly.get_chunk(clone.node->decl));
  }
  string &text = assembly.get_chunk(original->decl);
  // Growing by whole cache lines preserves every loop's cache line offset, and so its speed.
  if (int padding = -entry_tests.fill_patch_point(original, text) & (cache_line_bytes - 1);
      padding && is_padded)
    text.insert(find_padding_offset(text, original->decl, padding),
                "\t.skip\t" + std::to_string(padding) + "\n");
}

} // namespace cloneprune
