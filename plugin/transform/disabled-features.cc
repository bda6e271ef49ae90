#include "disabled-features.h"
#include "arch/arch.h"

namespace cloneprune {

namespace {

bool has_disabled_feature(tree arguments) {
  for (; arguments; arguments = TREE_CHAIN(arguments))
    if (TREE_CODE(TREE_VALUE(arguments)) == STRING_CST &&
        strstr(TREE_STRING_POINTER(TREE_VALUE(arguments)), "no-"))
      return true;
  return false;
}

// The mark is the TREE_PURPOSE of each list node, which GCC copies for push_options and
// pop_options.
bool are_all_marked_ignored(tree arguments) {
  while (arguments && TREE_PURPOSE(arguments))
    arguments = TREE_CHAIN(arguments);
  return !arguments;
}

void add_disabled_features(tree decl, tree arguments) {
  DECL_ATTRIBUTES(decl) = tree_cons(get_identifier(arch::disabled_features_attribute), arguments,
                                    DECL_ATTRIBUTES(decl));
}

} // namespace

// The front end sets the pragma's hook after plugins are loaded.
DisabledFeatureTracker::DisabledFeatureTracker() {
  if (std::exchange(current, this))
    return;
  register_callback("cloneprune", PLUGIN_PRAGMAS, replace_hooks, nullptr);
  register_callback("cloneprune", PLUGIN_ALL_IPA_PASSES_START, preserve_lto_options, nullptr);
}

void DisabledFeatureTracker::preserve_lto_options(void *, void *) {
  string options = arch::get_options_lost_by_lto();
  if (!flag_generate_lto || options.find("+no") == string::npos)
    return;
  tree arguments = build_tree_list(NULL_TREE, build_string(options.size() + 1, options.c_str()));
  cgraph_node *node;
  FOR_EACH_DEFINED_FUNCTION (node)
    add_disabled_features(node->decl, arguments);
}

void DisabledFeatureTracker::replace_hooks(void *, void *) {
  current->saved_pragma_hook = std::exchange(targetm.target_option.pragma_parse, parse_pragma);
  current->saved_attribute_hook =
      std::exchange(targetm.target_option.valid_attribute_p, apply_to_function);
}

// If this returns true, GCC appends `arguments` to current_target_pragma.
bool DisabledFeatureTracker::parse_pragma(tree arguments, tree popped_target) {
  if (current->saved_pragma_hook(arguments, popped_target))
    return true;
  if (seen_error() || !has_disabled_feature(arguments))
    return false;
  for (; arguments; arguments = TREE_CHAIN(arguments))
    TREE_PURPOSE(arguments) = integer_one_node;
  return true;
}

// If this returns true, GCC creates a "target" attribute from current_target_pragma.
bool DisabledFeatureTracker::apply_to_function(tree decl, tree name, tree arguments, int flags) {
  if (!arguments || arguments != current_target_pragma || !are_all_marked_ignored(arguments))
    return current->saved_attribute_hook(decl, name, arguments, flags);
  add_disabled_features(decl, copy_list(arguments));
  return false;
}

} // namespace cloneprune
