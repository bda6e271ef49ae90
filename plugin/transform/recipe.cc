#include "recipe.h"
#include "arch/arch.h"

namespace cloneprune {

namespace {

// Ignores `options` that this GCC lacks, or that cannot be set per function.
void set_options(gcc_options &values, gcc_options &explicit_values, const vector<string> &options) {
  vector<const char *> arguments = {""};
  // GCC keeps a pointer to an option's argument, which its garbage collector allows only for memory
  // that it does not manage.
  static std::set<string> interned_options;
  for (const string &option : options)
    arguments.push_back(interned_options.insert(option).first->c_str());
  cl_decoded_option *decoded;
  unsigned count;
  decode_cmdline_options_to_array(arguments.size(), arguments.data(), CL_COMMON | CL_TARGET,
                                  &decoded, &count);
  for (const cl_decoded_option &option : vector(decoded, decoded + count))
    // Sets only the -O level, which a few passes read, and not the options that it implies.
    if (option.opt_index == OPT_O)
      values.x_optimize = atoi(option.arg);
    else if (option.opt_index < cl_options_count && !(option.errors & ~CL_ERR_WRONG_LANG) &&
             cl_options[option.opt_index].flags & CL_OPTIMIZATION)
      set_option(&values, &explicit_values, option.opt_index, option.value, option.arg, /*kind=*/0,
                 UNKNOWN_LOCATION, nullptr);
  free(decoded);
}

} // namespace

string format_target_attribute(const CloneTarget &target, const Recipe &recipe) {
  vector<string> features;
  for (const string &feature : target.features)
    if (!std::count(recipe.disabled_features.begin(), recipe.disabled_features.end(), feature))
      features.push_back(feature);
  string text = arch::format_target_attribute(features);
  for (const string &option : recipe.target_options)
    text += "," + option;
  return text;
}

void apply_recipe(cgraph_node *clone, const Recipe &recipe) {
  tree &settings = DECL_FUNCTION_SPECIFIC_OPTIMIZATION(clone->decl);
  gcc_options values = global_options, explicit_values = global_options_set;
  cl_optimization_restore(&values, &explicit_values,
                          TREE_OPTIMIZATION(settings ? settings : optimization_default_node));
  if (!recipe.may_contract)
    values.x_flag_fp_contract_mode = FP_CONTRACT_OFF;
  // These select another scheduler within passes that a clone needs.
  values.x_flag_selective_scheduling = values.x_flag_selective_scheduling2 = 0;
  set_options(values, explicit_values, recipe.options);
  settings = build_optimization_node(&values, &explicit_values);
  keep_loops_scalar(clone->get_fun(), recipe);
}

void keep_loops_scalar(function *body, const Recipe &recipe) {
  for (unsigned number : recipe.scalar_loops)
    if (class loop *loop = number < number_of_loops(body) ? get_loop(body, number) : nullptr)
      loop->dont_vectorize = true, loop->force_vectorize = false;
}

} // namespace cloneprune
