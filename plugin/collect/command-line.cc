#include "command-line.h"
#include "built-with.h"

namespace cloneprune {

namespace {

constexpr unsigned short no_variable = -1;

// Matched by prefix. The effect of front-end inputs is already visible in the GIMPLE.
constexpr const char *options_without_effect[] = {
    "-g",
    "-fvar-tracking",
    "-fdebug-",
    "-fdwarf2-",
    "-feliminate-unused-debug",
    "-femit-class-debug",
    "-femit-struct-debug",
    "-fmerge-debug-strings",
    "-fworking-directory",
    "-fcompare-debug",
    "-fcanon-prefix-map",
    "-fdiagnostics-",
    "-fmessage-length",
    "-fmax-errors",
    "-fshow-column",
    "-pedantic",
    "-fopt-info",
    "-fsave-optimization-record",
    "-fstack-usage",
    "-fcallgraph-info",
    "-ftime-report",
    "-fmem-report",
    "-frandom-seed",
    "-fpch-",
    "-fdirectives-only",
    "-fdeps-",
    "-fmodule-mapper",
    "-fpre-include",
    "-fintrinsic-modules-path",
    "-J",
    "-H",
    "-B",
    "-fplugin-arg-",
    "-flto-partition",
    "-flto-compression-level",
    "-flto-incremental",
};
// Format 2 fingerprints still cover these.
constexpr const char *more_options_without_effect[] = {
    "-std=",
    "-ansi",
    "-fpermissive",
    "-fconstexpr-",
    "-ftemplate-",
    "-ftabstop=",
    "-ftrack-macro",
    "-finput-charset=",
    "-fdollars-in-",
    "-fident",
    "-fanalyzer",
    "-frecord-gcc-switches",
    "-fuse-ld=",
    "-fchecking",
    "-fprofile-prefix-map=",
};
// These options are recorded without their path argument.
constexpr const char *options_with_path[] = {
    "-fplugin=", "-fprofile-use=", "-fprofile-dir=", "-fprofile-generate=", "-fauto-profile="};

string format_option(cl_decoded_option option) {
  // Empty for options that GCC omits from debug information: paths, warnings, dumps and macros.
  char *recorded = gen_command_line_string(&option, 1);
  string text = recorded;
  free(recorded);
  if (text.empty())
    return "";
  const char *name = cl_options[option.opt_index].opt_text;
  for (const char *prefix : options_without_effect)
    if (startswith(name, prefix))
      return "";
  for (const char *prefix : options_with_path)
    if (startswith(name, prefix))
      return format_row({name});
  return format_row({text});
}

// The options of one group set the same state, so only their order within the group matters.
struct OptionGroup {
  string key;
  bool is_last_effective;
};

OptionGroup classify_option(size_t index) {
  const cl_option &option = cl_options[index];
  if (startswith(option.opt_text, "-O"))
    return {"-O", true};
  if (option.flag_var_offset == no_variable || option.var_type == CLVC_BIT_SET ||
      option.var_type == CLVC_BIT_CLEAR)
    return {option.opt_text, false};
  bool is_enum_set = option.var_type == CLVC_ENUM && option.var_value;
  return {std::to_string(option.flag_var_offset), option.var_type != CLVC_DEFER && !is_enum_set};
}

bool is_covered_elsewhere(const cl_option &option) {
  for (const char *prefix : more_options_without_effect)
    if (startswith(option.opt_text, prefix))
      return true;
  return option.flags & CL_OPTIMIZATION && option.flag_var_offset != no_variable;
}

} // namespace

string format_compiler_version() {
  return format_row({gcc_version.basever, gcc_version.datestamp, built_with::machine});
}

string format_command_line() {
  std::map<string, vector<string>> groups;
  for (unsigned i = 0; i < save_decoded_options_count; i++) {
    const cl_decoded_option &option = save_decoded_options[i];
    string text = format_option(option);
    if (text.empty() || is_covered_elsewhere(cl_options[option.opt_index]))
      continue;
    auto [key, is_last_effective] = classify_option(option.opt_index);
    vector<string> &group = groups[key];
    group.erase(is_last_effective ? group.begin() : std::remove(group.begin(), group.end(), text),
                group.end());
    group.push_back(text);
  }
  std::set<string> texts;
  for (const auto &[key, group] : groups)
    texts.insert(join_strings(group, ""));
  return join_strings({texts.begin(), texts.end()}, "");
}

string format_legacy_settings() {
  string settings = format_compiler_version();
  for (unsigned i = 0; i < save_decoded_options_count; i++)
    settings += format_option(save_decoded_options[i]);
  return settings;
}

} // namespace cloneprune
