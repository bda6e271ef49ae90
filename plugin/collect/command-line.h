// The compiler's version and command-line options.
#pragma once
#include "formats/text.h"

namespace cloneprune {

string format_compiler_version();

// Returns the options that can affect code, in a canonical form: their order and repetition do not
// matter. Omits the optimization options, whose values `format_all_options` gives for each
// function.
string format_command_line();

// Returns the compiler and the options as format 2 fingerprints cover them, in command-line order.
string format_legacy_settings();

} // namespace cloneprune
