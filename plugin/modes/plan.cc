#include "plan.h"
#include "process/dependency-file.h"

namespace cloneprune {

PlanSession::PlanSession(Compilation &compilation, Plan plan)
    : plan(std::move(plan)), compilation(compilation),
      is_strict(compilation.options.has_option(Option::strict)) {}

// Each input can change those after it, so only the first difference is certain.
string PlanSession::describe_change(const Entry &entry, const Provenance &current) const {
  if (!entry.has_fingerprint())
    return "the entry has no fingerprint";
  if (plan.version == 1)
    return "the plan has format 1, whose fingerprints miss some changes";
  if (!entry.provenance)
    return "the code, the options or the compiler changed";
  if (entry.provenance->entry != current.entry)
    return "the entry was edited";
  if (entry.provenance->compiler != current.compiler)
    return "the compiler changed";
  return entry.provenance->options != current.options ? "the options changed" : "the code changed";
}

bool PlanSession::may_decide_again(const Entry &entry) const {
  return !is_strict || !entry.has_fingerprint();
}

void PlanSession::mark_lost(const Entry &entry, const string &function_name, const string &change,
                            const string &reason) {
  losses.try_emplace(entry.line_number, unescape_field(function_name) + " (" +
                                            unescape_field(entry.target) + "): " + change +
                                            (reason.empty() ? "" : ", and " + reason));
}

void PlanSession::report_lost_entries() const {
  string lines;
  for (const auto &[line_number, description] : losses)
    if (!applied_lines.count(line_number)) {
      compilation.results.add_dump_lines(";; stale entry for " + description + "\n");
      lines += (is_strict ? "\n  stale entry for " : "\n  ignoring the plan for ") + description;
    }
  if (lines.empty())
    return;
  string message = "the plan " + compilation.options.get_value(Option::plan) +
                   " is out of date for " + get_unit_name() +
                   "; make it again with `cloneprune optimize` or `cloneprune plan DIR`" + lines;
  if (!is_strict)
    return compilation.results.warn_about_failure(message);
  // GCC would otherwise prefix the error with the last compiled function.
  current_function_decl = NULL_TREE;
  error_at(UNKNOWN_LOCATION, "cloneprune: %s", message.c_str());
}

string find_reason(const string &reply, const string &function, const string &target,
                   const string &default_reason) {
  for (const string &row : split_string(find_section_body(reply, "reasons"), "\n"))
    if (vector<string> fields = split_string(row, "\t");
        fields.size() == 3 && fields[0] == function && fields[1] == target)
      return unescape_field(fields[2]);
  return default_reason;
}

bool add_plan_modes(Compilation &compilation, vector<std::unique_ptr<Mode>> &modes) {
  string path = compilation.options.get_value(Option::plan), text;
  Plan plan;
  string error_message = read_file(path, text) ? parse_plan(text, plan) : string(xstrerror(errno));
  if (!error_message.empty()) {
    error("cloneprune: cannot use the plan %qs: %s", path.c_str(), error_message.c_str());
    return false;
  }
  add_to_dependency_file(path);
  auto session = std::make_shared<PlanSession>(compilation, std::move(plan));
  modes.push_back(make_planned_removals_mode(compilation, session));
  // This mode finishes last, and reports the lost entries of both.
  modes.push_back(make_planned_clones_mode(compilation, session));
  return true;
}

} // namespace cloneprune
