// The user-visible output for a translation unit: the dump, the report and diagnostics.
#pragma once
#include "options.h"

namespace cloneprune {

// A warning that -Werror does not turn into a failed build.
void emit_warning(location_t location, const string &message);

class Results {
public:
  explicit Results(const Options &options) : options(options) {}

  // `dump_pass` provides the name in -fdump-tree-cloneprune.
  void attach_dump_pass(opt_pass *dump_pass);
  // Whether a dump, warning or report option requires verdicts.
  bool is_output_requested() const;
  bool has_dump_or_report() const;

  void add_dump_lines(const string &lines);
  // Stores `reply` and its `record` for the dump and the report.
  void add_reply(const string &reply, const string &record);
  void write_outputs();

  // Warns about `failure`, at most once per translation unit.
  void warn_about_failure(const string &failure);

  // The record's section with the source locations of target_clones attributes.
  string attributes;
  // The counts for the summary of `cloneprune run`.
  long clone_count = 0, clone_bytes = 0, removed_version_count = 0;

private:
  void write_named_dump(const string &path) const;
  void write_gcc_dump() const;
  void write_report(const string &directory);
  void append_statistics(const string &path) const;

  const Options &options;
  int dump_phase = 0;
  string dump_text, report_text;
  bool has_warned = false;
};

} // namespace cloneprune
