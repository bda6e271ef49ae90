// The make rule that GCC writes for -M, -MD and their variants.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Makes `path` a prerequisite in that rule, if there is one. Call once, while the plugin starts.
void add_to_dependency_file(const string &path);

} // namespace cloneprune
