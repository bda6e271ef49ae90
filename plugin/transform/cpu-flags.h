// The flag bytes that entry tests read, the probe that sets them, and the ELF note that lists their
// targets.
//
// The linker keeps one probe, but no symbol may connect the objects to it: `ld -r` and `objcopy
// --localize-hidden` would break the reference, and GNU ld exports the __start_ symbol of a
// section. So each object has its own flags, and a marker: constructors without side effects, one
// of which returns the address of the flags. Linkers sort constructors by priority, which makes the
// markers contiguous for the probe to iterate. Code holds no data and is never read, as BOLT moves
// and rewrites it.
#pragma once
#include "formats/plan.h"

namespace cloneprune {

class CpuFlags {
public:
  // Returns the label of a byte that is nonzero if the CPU supports `target`.
  string get_flag_label(const CloneTarget &target);
  // Writes nothing if get_flag_label was never called.
  void write_runtime() const;

private:
  // Keyed by target name.
  std::map<string, CloneTarget> targets;
};

} // namespace cloneprune
