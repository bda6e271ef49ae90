// What the backend needs to assemble, load and call a function on its own (docs/checking.md): its
// assembly, the locations of its parameters and result, and the symbols that it refers to.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Returns the pseudo-directive that follows the assembly of `call`: whether it returns, the
// registers that it reads, and those that the callee must preserve.
string format_call_directive(rtx_insn *call);
// Returns the rows that describe the current function's calling convention and symbols. Call after
// "final". `globals` are the variables that its GIMPLE refers to.
string format_interface_rows(const std::set<tree> &globals);

} // namespace cloneprune
