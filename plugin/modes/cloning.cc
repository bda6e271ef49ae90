#include "cloning.h"

namespace cloneprune {

void CloningMode::on_after_inlining() {
  recursion.analyze_call_graph();
  // Makes GCC compute the size of each stack frame.
  flag_stack_usage_info = true;
}

void CloningMode::start_function() {
  if (cloner.get_current_entry()) {
    cloner.start_function();
    rtl_restrictions.start_clone(current_function_decl);
    fingerprints.start_clone();
  } else if (!is_finished && symtab->state == EXPANSION && !seen_error()) {
    start_original(cgraph_node::get(current_function_decl));
  }
  RecordingMode::start_function();
}

void CloningMode::on_before_vectorizing() {
  RecordingMode::on_before_vectorizing();
  cloner.on_before_vectorizing();
}

void CloningMode::on_after_vectorizing() {
  RecordingMode::on_after_vectorizing();
  cloner.on_after_vectorizing();
}

void CloningMode::on_after_gimple() {
  RecordingMode::on_after_gimple();
  fingerprints.on_after_gimple();
  cloner.on_after_gimple();
}

void CloningMode::on_before_debug_info() {
  fingerprints.on_after_prologue();
  if (cloner.get_current_entry() && !(cloner.insert_stack_guard() && should_keep_clone())) {
    cloner.skip_variable_tracking();
    cloner.discard_current_clone();
  } else if (cloner.get_current_entry()) {
    compilation.results.clone_count++;
    compilation.results.clone_bytes += estimate_code_bytes();
  }
}

void CloningMode::on_before_final() {
  cloner.on_before_final();
  RecordingMode::on_before_final();
}

void CloningMode::on_after_final() {
  RecordingMode::on_after_final();
  cloner.on_after_final();
}

bool CloningMode::is_last_original() {
  if (!originals) {
    originals.emplace();
    cgraph_node *node;
    FOR_EACH_DEFINED_FUNCTION (node)
      if (node->process)
        originals->push_back(node);
  }
  while (!originals->empty() && !originals->back()->process)
    originals->pop_back();
  return originals->empty();
}

void CloningMode::finish_function() {
  fingerprints.finish_function();
  if (cloner.get_current_entry() || is_finished || symtab->state != EXPANSION)
    return;
  if (!seen_error())
    finish_original(get_symbol_name(current_function_decl));
  is_finished = is_last_original();
  if (is_finished && cloner.has_sources() && !seen_error())
    finish_originals();
  if (is_finished)
    cloner.release_sources();
}

} // namespace cloneprune
