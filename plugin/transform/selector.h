// Dispatch in a tuning build. A function's single entry test jumps to its selector, which can route
// any call to any version (runtime/tuning.c).
#pragma once
#include "arch/arch.h"

namespace cloneprune {

class Selector {
public:
  // `original` is the function's DECL_UID, and `symbol` its name.
  Selector(unsigned original, const string &symbol) : id(std::to_string(original)), key({symbol}) {}

  // The byte that is set while `cloneprune tune` runs the program.
  static constexpr char flag[] = "__cloneprune_tuning";
  string get_entry_label() const { return format_label("selector"); }
  // Returns the code that follows the entry test at the original's patch point.
  arch::Code format_original_start() const;
  // `start` and `cpu_flag` are labels. Marks the end of the candidate in its `assembly`.
  void add_candidate(const string &fingerprint, const string &start, const string &cpu_flag,
                     string &assembly);
  // Adds the selector to the original's `assembly`. If `preserves_layout`, it goes in a separate
  // section.
  void write_selector(string &assembly, bool preserves_layout, bool with_runtime) const;

private:
  string format_label(const string &name) const { return ".Lcloneprune_tuning_" + name + id; }

  const string id;
  // The function's key in tune/candidates.py: its symbol, and each candidate's fingerprint.
  vector<string> key;
  string candidate_rows;
};

} // namespace cloneprune
