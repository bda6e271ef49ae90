#include "entry-test.h"
#include "stack-guard.h"

namespace cloneprune {

namespace {

// A generated label, as not every symbol name is a valid assembler operand.
string format_patch_label(unsigned uid) {
  return ".Lcloneprune_spot" + std::to_string(uid);
}

string format_body_label(unsigned uid) {
  return ".Lcloneprune_body" + std::to_string(uid);
}

string format_patch_comment() {
  return string("\t") + arch::comment_start + " cloneprune entry spot\n";
}

} // namespace

void EntryTests::add_test(cgraph_node *function, cgraph_node *clone, const CloneTarget &target) {
  add_code(function, arch::format_entry_test(get_flag_label(target), get_jump_label(clone)));
}

void EntryTests::add_stack_guard(cgraph_node *clone, cgraph_node *original,
                                 const arch::SlotTable &table) {
  unsigned uid = DECL_UID(original->decl);
  patch_points[uid].is_fallback_target = true;
  patch_points[DECL_UID(clone->decl)].stack_guard =
      arch::format_slot_acquire(table, format_body_label(uid));
  slot_tables.try_emplace(table.id, table);
}

void EntryTests::add_code(cgraph_node *function, const arch::Code &code) {
  patch_points[DECL_UID(function->decl)].tests += code;
}

string EntryTests::get_jump_label(cgraph_node *clone) {
  patch_points[DECL_UID(clone->decl)].is_jump_target = true;
  return format_patch_label(DECL_UID(clone->decl));
}

arch::Code EntryTests::build_patch_code(unsigned uid) const {
  const PatchPoint &patch_point = patch_points.at(uid);
  arch::Code code;
  if (!patch_point.is_jump_target && !patch_point.tests.bytes)
    return code;
  if (patch_point.landing_pad == arch::LandingPad::in_prologue)
    code += arch::landing_pad;
  if (patch_point.is_jump_target) {
    // The jump must skip the clone's first instruction, where a debugger sets its breakpoint.
    if (patch_point.landing_pad == arch::LandingPad::unused)
      code += arch::nop_instruction;
    code.text += format_patch_label(uid) + ":\n";
    if (patch_point.landing_pad != arch::LandingPad::unused && arch::far_jumps_are_indirect)
      code += arch::landing_pad;
  }
  code += patch_point.tests;
  // The guard is not counted in `bytes`, as only an original's size is used.
  code.text += patch_point.stack_guard;
  if (patch_point.is_fallback_target) {
    code.text += format_body_label(uid) + ":\n";
    if (patch_point.landing_pad != arch::LandingPad::unused && arch::far_jumps_are_indirect)
      code += arch::landing_pad;
  }
  return code;
}

void EntryTests::mark_patch_point() {
  patch_points[DECL_UID(current_function_decl)].landing_pad = arch::find_landing_pad();
  writer.emplace(format_patch_comment());
}

int EntryTests::fill_patch_point(const cgraph_node *function, string &assembly) const {
  arch::Code code = build_patch_code(DECL_UID(function->decl));
  size_t offset = assembly.find(format_patch_comment());
  gcc_assert(offset != string::npos);
  assembly.replace(offset, format_patch_comment().size(), code.text);
  return code.bytes;
}

void EntryTests::write_runtime() const {
  flags.write_runtime();
  for (const auto &[id, table] : slot_tables)
    write_slot_table(table);
}

} // namespace cloneprune
