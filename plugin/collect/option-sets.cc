// Serializes a function's options with GCC's own print and hash functions, so none is omitted.
#include "details.h"

namespace cloneprune {

namespace {

using Prefixes = std::initializer_list<const char *>;

// Returns "name (value)" for each nonzero option of `decl` that matches no `excluded_prefixes`.
string format_optimization_options(tree decl, Prefixes excluded_prefixes) {
  tree node = DECL_FUNCTION_SPECIFIC_OPTIMIZATION(decl);
  char *printed;
  size_t length;
  FILE *stream = open_memstream(&printed, &length);
  cl_optimization_print(stream, 0, TREE_OPTIMIZATION(node ? node : optimization_default_node));
  fclose(stream);
  string text;
  for (const string &line : split_string(printed, "\n")) {
    auto has_prefix = [&](const char *prefix) { return startswith(line.c_str(), prefix); };
    if (!has_prefix("flag_var_tracking") && !has_prefix("debug_nonbind_markers") &&
        std::none_of(excluded_prefixes.begin(), excluded_prefixes.end(), has_prefix))
      (text += line) += ' ';
  }
  free(printed);
  return text;
}

// Clears the explicit masks: whether an option was explicit or implied does not affect code.
cl_target_option get_normalized_target_options(tree decl) {
  tree node = DECL_FUNCTION_SPECIFIC_TARGET(decl);
  cl_target_option options = *TREE_TARGET_OPTION(node ? node : target_option_default_node);
  memset(options.explicit_mask, 0, sizeof options.explicit_mask);
  options.explicit_mask_target_flags = 0;
  return options;
}

} // namespace

string format_all_options(tree decl) {
  cl_target_option target = get_normalized_target_options(decl);
  return format_optimization_options(decl, {}) + std::to_string(cl_target_option_hash(&target));
}

string format_non_isa_options(tree decl) {
  cl_target_option target = get_normalized_target_options(decl);
  std::apply([&](auto... member) { ((target.*member = {}), ...); },
             std::tuple_cat(compat::instruction_set_members, compat::tuning_members));
  target.x_target_flags &= ~compat::tuning_flags;
  return format_optimization_options(decl, {"param_", "str_align_", "flag_prefetch_loop_arrays"}) +
         std::to_string(cl_target_option_hash(&target));
}

} // namespace cloneprune
