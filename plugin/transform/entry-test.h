// Dispatch without ifunc: a function starts by testing a byte and jumping to its clone.
//
// The test is assembly before the prologue. Arguments, the return address and the stack are
// unmodified, so it supports every signature, including variadic ones. The byte is zero until a
// constructor has probed the CPU, so code that runs earlier uses the original.
//
// The jump goes from the function's patch point to the clone's. Code before a patch point therefore
// runs once per call, on any path: a tracer's patch, __fentry__, a debugger's breakpoint.
#pragma once
#include "arch/arch.h"
#include "cpu-flags.h"
#include "patch-point.h"

namespace cloneprune {

class EntryTests {
public:
  // Makes `function`, which may itself be a clone, jump to `clone`. Tests run in insertion order.
  void add_test(cgraph_node *function, cgraph_node *clone, const CloneTarget &target);
  // Makes `clone` acquire a slot of `table`, or else jump to `original`. The guard follows the
  // clone's other tests.
  void add_stack_guard(cgraph_node *clone, cgraph_node *original, const arch::SlotTable &table);
  // The components of an entry test, for a tuning build's selector.
  void add_code(cgraph_node *function, const arch::Code &code);
  string get_jump_label(cgraph_node *clone);
  string get_flag_label(const CloneTarget &target) { return flags.get_flag_label(target); }

  // Called before and after the "final" pass, to emit a placeholder comment at the patch point.
  void mark_patch_point();
  void on_after_final() { writer.reset(); }
  // Replaces the placeholder in `assembly`, once all tests from and to `function` have been added.
  // Returns the added code size in bytes, which is 0 without tests.
  int fill_patch_point(const cgraph_node *function, string &assembly) const;

  // Writes the data that the tests read, and the probe that sets it. Call at the end of the file.
  void write_runtime() const;

private:
  struct PatchPoint {
    arch::LandingPad landing_pad = arch::LandingPad::unused;
    bool is_jump_target = false, is_fallback_target = false;
    arch::Code tests;
    string stack_guard;
  };

  arch::Code build_patch_code(unsigned uid) const;

  // Keyed by DECL_UID.
  std::map<unsigned, PatchPoint> patch_points;
  CpuFlags flags;
  // Keyed by `id`.
  std::map<unsigned, arch::SlotTable> slot_tables;
  std::optional<PatchPointWriter> writer;
};

} // namespace cloneprune
