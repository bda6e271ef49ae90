#include "clone.h"
#include "branch-weights.h"
#include "collect/machine-code.h"
#include "fma-contraction.h"
#include "function-copy.h"
#include "loop-versioning.h"
#include "recipe.h"
#include "regset.h"
#include "rtl-restrictions.h"

// Defined in toplev.cc, and declared in no header.
extern FILE *stack_usage_file, *callgraph_info_file;

namespace cloneprune {

namespace {

// Linkers place an orphan section after .text, where it displaces no other code.
constexpr char clone_section[] = ".cloneprune.text";

// The assembler distinguishes sections of one name by their COMDAT groups, but GCC does not. It
// therefore gets a unique name, whose suffix is a comment to the assembler.
void set_comdat_section(cgraph_node *clone) {
  static unsigned section_count = 0;
  string name = string(clone_section) + "/*" + std::to_string(++section_count) + "*/";
  clone->set_section(name.c_str());
  // -fchecking allows no explicit section in a group.
  clone->implicit_section = true;
}

} // namespace

void Cloner::save_source() {
  cgraph_node *original = cgraph_node::get(current_function_decl);
  if (tree_versionable_function_p(original->decl))
    sources[get_symbol_name(original)] = {
        original, copy_function(original, clone_function_name_numbered(original->decl, "source"))};
  if (may_inline)
    inliner.save_body();
}

cgraph_node *Cloner::make_clone(const Source &source, const CloneTarget &target,
                                const CloneEntry &entry) {
  const Recipe &recipe = entry.recipe;
  bool is_named = dispatch.has_candidates || entry.is_reference();
  string suffix = target.suffix + (is_named ? "_" + entry.recipe_name : "");
  tree name = clone_function_name(source.original->decl, suffix.c_str());
  if (symtab_node::get_for_asmname(name))
    return nullptr;
  cgraph_node *clone = copy_function(
      source.copy, name, entry.is_reference() ? "" : format_target_attribute(target, recipe));
  if (!clone)
    return nullptr;
  if (source.original->get_comdat_group())
    clone->add_to_same_comdat_group(source.original);
  // gprof attributes a clone to the preceding function. The linker may discard a named section
  // independently, so the clone of a function in a named section gets its own section too.
  if (profile_flag)
    clone->set_section(source.section_name);
  else if (source.original->get_comdat_group())
    set_comdat_section(clone);
  else if (!source.section_name)
    clone->set_section(clone_section);
  apply_recipe(clone, recipe);
  return clone;
}

// This runs inside the original's own cgraph_node::expand, after its last pass.
void Cloner::expand_clone(cgraph_node *clone) {
  // A clone would repeat its original's warnings, and wider vectors cause false positives.
  bool were_warnings_inhibited = std::exchange(compat::get_inhibit_warnings_flag(), true);
  std::map<FILE *, long> listing_offsets;
  for (FILE *file : {stack_usage_file, callgraph_info_file})
    if (file)
      listing_offsets[file] = ftell(file);
  bitmap_obstack_release(&reg_obstack);
  clone->expand();
  bitmap_obstack_initialize(&reg_obstack);
  for (auto [file, length] : listing_offsets)
    if (is_discarded && fseek(file, length, SEEK_SET) == 0)
      std::ignore = ftruncate(fileno(file), length);
  compat::get_inhibit_warnings_flag() = were_warnings_inhibited;
}

bool Cloner::compile_clone(const CloneTarget &target, const CloneEntry &entry) {
  auto source = sources.find(entry.function);
  if (source == sources.end())
    return false;
  if (cfun)
    pop_cfun();
  cgraph_node *original = source->second.original;
  cgraph_node *clone = make_clone(source->second, target, entry);
  if (!clone)
    return false;
  dispatch.add_clone(original, {clone, &target, entry.has_entry_test, ""});
  current = &entry;
  is_discarded = false;
  tracks_variables = true;
  expand_clone(clone);
  current = nullptr;
  if (is_discarded) {
    dispatch.remove_last_clone(original);
    clone->remove();
  } else if (entry.has_entry_test) {
    invalidate_register_usage(original);
    // The clone may later get an entry test for a higher target.
    invalidate_register_usage(clone);
  }
  return !is_discarded;
}

void Cloner::set_fingerprint(const string &fingerprint) {
  dispatch.get_last_clone(sources.at(current->function).original).fingerprint = fingerprint;
}

void Cloner::discard_current_clone() {
  is_discarded = true;
  TREE_ASM_WRITTEN(current_function_decl) = 1;
}

void Cloner::skip_variable_tracking() {
  tracks_variables = false;
  delete_vta_debug_insns(true);
}

void Cloner::release_source(const string &function) {
  if (auto source = sources.extract(function)) {
    if (const Source &released = source.mapped(); !seen_error())
      dispatch.add_entry_tests(released.original, released.is_padded(), !released.section_name);
    source.mapped().copy->remove();
  }
  if (sources.empty())
    dispatch.flush_assembly();
}

void Cloner::release_sources() {
  while (has_sources())
    release_source(string(sources.begin()->first));
  inliner.release_bodies();
}

void Cloner::prepare_for_late_clones(const string &function) const {
  if (sources.count(function))
    invalidate_register_usage(sources.at(function).original);
}

void Cloner::start_function() const {
  if (!current)
    return;
  cgraph_node *original = sources.at(current->function).original;
  const Recipe &recipe = current->recipe;
  apply_branch_weights(cfun, current->function, recipe);
  if (!recipe.inlined_callees.empty())
    inliner.inline_callees(original, recipe);
  if (!recipe.branch_weights.empty() || !recipe.inlined_callees.empty())
    rebuild_frequencies();
  if (!current->is_reference())
    dispatch.redirect_recursive_calls(original);
}

void Cloner::on_before_early_unrolling() const {
  if (current)
    version_loops_for_arguments(current->recipe);
}

void Cloner::on_before_loop_passes() const {
  if (!current)
    return;
  // Earlier passes may have made some of the recipe's loops.
  keep_loops_scalar(cfun, current->recipe);
  if (current->recipe.contracts_early)
    contract_innermost_loops();
}

void Cloner::on_before_loop_versioning() const {
  if (current && current->recipe.versions_byte_strides)
    version_loops_for_byte_strides();
}

void Cloner::on_before_vectorizing() {
  first_new_loop = number_of_loops(cfun);
  may_associate = flag_associative_math;
  // In any other pass, the option would reorder more than reductions.
  if (current && current->recipe.reassociates_reductions)
    flag_associative_math = true;
}

void Cloner::on_after_vectorizing() const {
  flag_associative_math = may_associate;
  if (current && current->recipe.contracts_early)
    mask_fma_calls();
  if (current && current->recipe.keeps_epilogues_rolled)
    for (class loop *loop : loops_list(cfun, LI_ONLY_INNERMOST))
      if (loop->num >= first_new_loop && !loop->unroll)
        loop->unroll = 1;
}

void Cloner::override_gate(bool &gate_status) const {
  if (!current || !current_pass->name)
    return;
  std::string_view pass = current_pass->name;
  if (current_pass->type == RTL_PASS && is_skipped_in_clones(pass))
    gate_status = false;
  else if (pass == "vzeroupper")
    gate_status |= current->recipe.clears_upper_halves;
  else if (pass == "vartrack")
    gate_status &= tracks_variables;
  else if (pass == "dwarf2" || pass == "final")
    gate_status &= !is_discarded;
  if (pass == "final" && is_discarded)
    free_reg_info();
}

void Cloner::on_after_gimple() const {
  if (current && !current->is_reference())
    dispatch.redirect_optimized_calls(sources.at(current->function).original);
}

bool Cloner::insert_stack_guard() {
  if (!current->has_entry_test)
    return true;
  const Source &source = sources.at(current->function);
  auto &table = dispatch.get_last_clone(source.original).slot_table;
  table = choose_slot_table(DECL_UID(source.original->decl), current->recipe.max_stack_growth_bytes,
                            source.stack_usage, measure_stack_usage());
  return !table || insert_slot_releases(*table);
}

void Cloner::on_before_final() {
  if (current && !is_discarded) {
    if (!current->has_entry_test)
      return;
    dispatch.on_before_final(/*is_padded=*/false);
  } else if (auto source = sources.find(get_symbol_name(current_function_decl));
             source != sources.end()) {
    source->second.stack_usage = measure_stack_usage();
    ::section *code_section = function_section(current_function_decl);
    if (SECTION_STYLE(code_section) == SECTION_NAMED)
      source->second.section_name = code_section->named.name;
    dispatch.on_before_final(source->second.is_padded());
  }
}

} // namespace cloneprune
