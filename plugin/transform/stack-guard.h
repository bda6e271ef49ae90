// Bounds the extra stack that a re-entered clone with a larger frame can use beyond its original's.
//
// A guarded clone must acquire a slot of its function's table on entry, or the original runs
// instead. The stack pointer selects the slot, and the slot holds that stack pointer until the
// clone returns or makes a sibling call. So no stack, at any address, has more live frames of the
// clone than reachable slots. A slot that a longjmp or an exception left acquired is free for a
// call with the same stack pointer, as the earlier activation cannot be live then.
//
// The accesses are not atomic. A race between two threads costs one more frame, and no result
// depends on which version runs.
#pragma once
#include "arch/arch.h"

namespace cloneprune {

struct StackUsage {
  // The frame's size depends on the SVE vector length and on the stack's alignment.
  long frame_bytes = 0, min_frame_bytes = 0;
  int sibling_call_count = 0;
};

// Measures the current function. Call after prologue generation.
StackUsage measure_stack_usage();
// Chooses the slots per row, at least one, that keep the growth of an 8 MiB stack within
// `max_growth_bytes`. Returns nullopt if the clone needs no guard.
std::optional<arch::SlotTable> choose_slot_table(unsigned table_id, long max_growth_bytes,
                                                 const StackUsage &original,
                                                 const StackUsage &clone);
// Releases the slot before each exit of the current function. Returns false if an exit has an
// unknown form or no free register; the function must then be discarded.
bool insert_slot_releases(const arch::SlotTable &table);
void write_slot_table(const arch::SlotTable &table);

} // namespace cloneprune
