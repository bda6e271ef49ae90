#include "options.h"

namespace cloneprune {

bool Options::add_argument(const string &argument) {
  size_t equals_offset = argument.find('=');
  bool is_bare = equals_offset == string::npos;
  string value = is_bare ? "" : unescape_field(argument.substr(equals_offset + 1));
  for (const KnownOption &definition : known_options)
    if (argument.substr(0, equals_offset) == definition.name) {
      arguments.emplace(definition.option, value);
      return (is_bare ? definition.may_be_bare : definition.takes_value && !value.empty()) &&
             get_timeout_seconds() > 0;
    }
  return false;
}

// Reads the command line directly, as GCC's parser drops a character from a value that contains
// "=". The plugin's options are then marked as ignored, so that debug information records the same
// switches as a plain build.
std::optional<Options> Options::parse_command_line(const char *plugin_name) {
  Options options;
  string prefix = string(plugin_name) + "-";
  for (unsigned i = 0; i < save_decoded_options_count; i++) {
    cl_decoded_option &option = save_decoded_options[i];
    if (option.opt_index == OPT_fplugin_arg_ && startswith(option.arg, prefix.c_str())) {
      if (!options.add_argument(option.arg + prefix.size())) {
        error("cloneprune: unknown or incomplete argument %qs; "
              "%<cloneprune flags --help%> lists what can be set",
              option.arg + prefix.size());
        return std::nullopt;
      }
      option.opt_index = OPT_SPECIAL_ignore;
    } else if (option.opt_index == OPT_fplugin_ && startswith(lbasename(option.arg), plugin_name)) {
      option.opt_index = OPT_SPECIAL_ignore;
    }
  }
  for (const KnownOption &definition : known_options)
    if (definition.is_policy && options.has_option(definition.option) &&
        options.has_option(Option::plan)) {
      error("cloneprune: a plan takes the place of all decisions, so %qs would do nothing",
            definition.name);
      return std::nullopt;
    }
  return options;
}

vector<string> Options::get_values(Option option) const {
  vector<string> option_values;
  for (auto [iterator, end] = arguments.equal_range(option); iterator != end; ++iterator)
    option_values.push_back(iterator->second);
  return option_values;
}

string Options::get_value(Option option, const char *default_value) const {
  return has_option(option) ? get_values(option).back() : default_value;
}

int Options::get_timeout_seconds() const {
  return atoi(get_value(Option::timeout, default_timeout).c_str());
}

string Options::format_policy() const {
  string rows;
  for (const KnownOption &definition : known_options)
    if (definition.is_policy)
      // The report directory's path would make the record differ between builds.
      for (const string &value : get_values(definition.option))
        rows += format_row(
            {definition.name, definition.option == Option::report ? "" : escape_field(value)});
  return rows;
}

} // namespace cloneprune
