// The plugin's arguments. Their definitions are generated from analysis/cloneprune/options.py.
#pragma once
#include "formats/text.h"
#include "known-options.h"

namespace cloneprune {

class Options {
public:
  // Reports an error and returns nullopt for an invalid argument.
  static std::optional<Options> parse_command_line(const char *plugin_name);

  bool has_option(Option option) const { return arguments.count(option); }
  vector<string> get_values(Option option) const;
  // Returns the last value of `option`, or `default_value` if it is absent.
  string get_value(Option option, const char *default_value = "") const;
  int get_timeout_seconds() const;
  // Returns the policy options as rows of name and value, for the backend.
  string format_policy() const;

private:
  bool add_argument(const string &argument);

  std::multimap<Option, string> arguments;
};

} // namespace cloneprune
