// Tracks uses of preprocessor macros that expand to a target_clones attribute.
#pragma once
#include "formats/text.h"

namespace cloneprune {

struct AttributeMacroUse {
  location_t location;
  // The macro whose definition holds the target list. `name` is empty if the list is a macro
  // argument at `location`, as in CLONES("avx2").
  string name;
  location_t definition;
};

// Call once; appends each later macro use to `uses`. Tests such as #ifdef count as uses.
void track_attribute_macros(vector<AttributeMacroUse> &uses);

// Either spelling of the attribute's name.
constexpr const char *target_clones_spellings[] = {"target_clones", "__target_clones__"};

} // namespace cloneprune
