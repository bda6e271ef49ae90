#include "compilation.h"

namespace cloneprune {

bool Compilation::create_modes() {
  if (options.has_option(Option::workspace)) {
    modes.push_back(make_profile_mode(*this));
    if (options.has_option(Option::count))
      modes.push_back(make_counting_mode(*this));
    if (!options.has_option(Option::automatic))
      return true;
  }
  if (options.has_option(Option::automatic) || options.has_option(Option::plan))
    modes.push_back(make_link_warning_mode(*this));
  // --keep-all is for testing, and creates clones at any optimization level.
  if (options.has_option(Option::automatic) && !options.has_option(Option::keep_all))
    modes.push_back(make_unoptimized_warning_mode(*this));
  // Must precede the modes that edit attributes or send requests to the backend.
  if (options.has_option(Option::report) || options.has_option(Option::warn))
    modes.push_back(make_attributes_mode(*this));
  if (options.has_option(Option::plan))
    return add_plan_modes(*this, modes);
  modes.push_back(options.has_option(Option::prune) ? make_prune_mode(*this)
                                                    : make_report_mode(*this));
  if (options.has_option(Option::automatic))
    modes.push_back(make_automatic_mode(*this));
  return true;
}

void Compilation::call_modes(void (Mode::*callback)()) {
  for (const auto &mode : modes)
    if (!forked_compile_owner || mode.get() == forked_compile_owner)
      (*mode.*callback)();
}

void Compilation::warn_about_fallback(const string &failure) {
  last_failure = failure;
  // A plan's own warning gives the failure, with the entries that were lost by it.
  if (!options.has_option(Option::plan))
    results.warn_about_failure(failure + "; compiling as if without the plugin");
}

std::optional<Response> Compilation::send_request(const char *stage, const string &sections) {
  Backend backend(options);
  return send_request(backend, make_record(options, stage, results.attributes + sections));
}

std::optional<Response> Compilation::send_request(Backend &backend, string record) {
  Response response;
  response.record = std::move(record);
  ChildResult result = backend.send_request(response.record);
  response.reply = std::move(result.output);
  string plan = find_section_body(response.reply, "plan");
  if (result.failure.empty() &&
      (find_section_body(response.reply, "action").empty() || !plan.empty()) &&
      !parse_plan(plan, response.plan).empty())
    result.failure = "the backend gave decisions that could not be read";
  if (result.failure.empty())
    return response;
  warn_about_fallback(result.failure);
  return std::nullopt;
}

bool Compilation::fork_compile(Mode &owner, std::optional<string> &child_sections) {
  ChildResult result;
  if (forked_compile.fork_child(options.get_timeout_seconds(), result))
    forked_compile_owner = &owner;
  else if (result.failure.empty())
    child_sections = std::move(result.output);
  else
    warn_about_fallback(result.failure);
  return forked_compile.is_running();
}

} // namespace cloneprune
