// Prevents link errors when target_clones is on a prototype. GCC gives each calling file its own
// resolver, which references clones that are local to the defining file, or were removed.
#pragma once
#include "formats/text.h"

namespace cloneprune {

class Declarations {
public:
  // Makes this file call declared-only target_clones functions by their unversioned symbols.
  void on_before_target_clones();
  void on_after_target_clones();

  // Call for a `decl` that this file defines, and that no longer has a resolver.
  void add_unversioned_function(tree decl);
  // Call at the end of the file.
  void write_resolver_groups() const;

private:
  vector<cgraph_node *> placeholders;
  vector<string> exported_names;
};

} // namespace cloneprune
