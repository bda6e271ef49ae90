// Facts about a clone's final RTL, for the rules of auto/machine_rules.py.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Whether the MEM `memory` reads from GCC's constant pool.
bool is_pool_constant(rtx memory);

// The "rtl" section (docs/formats.md) for the current function. Call after register allocation.
string summarize_rtl(const std::set<string> &executed_passes);

} // namespace cloneprune
