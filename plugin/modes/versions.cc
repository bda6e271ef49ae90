#include "versions.h"
#include "collect/settings.h"

namespace cloneprune {

bool VersionsMode::collect_version_sets() {
  version_sets = find_version_sets();
  if (compilation.options.has_option(Option::report))
    fingerprint_version_sets(version_sets);
  return !version_sets.empty() || compilation.options.has_option(Option::record);
}

Plan VersionsMode::request_verdicts(const string &sections) {
  std::optional<Response> response = compilation.send_request("versions", sections);
  if (!response)
    return {};
  publish_verdicts(*response);
  return response->plan;
}

void VersionsMode::publish_verdicts(const Response &response) {
  compilation.results.add_reply(response.reply, response.record);
  std::map<string, location_t> locations;
  for (const VersionSet &version_set : version_sets)
    locations[version_set.symbol] = version_set.location;
  for (const string &line : split_string(find_section_body(response.reply, "warnings"), "\n"))
    if (vector<string> fields = split_string(line, "\t"); fields.size() == 2)
      emit_warning(locations[fields[0]], unescape_field(fields[1]));
}

Plan VersionsMode::analyze_in_forked_compile() {
  std::optional<string> child_sections;
  is_recording = compilation.fork_compile(*this, child_sections);
  // GCC would specialize a static explicit version for its callers' arguments, and two different
  // versions could then compare equal. GCC does not specialize target clones.
  for (const VersionSet &version_set : version_sets)
    if (is_recording && !version_set.is_cloned)
      for (cgraph_node *version : get_versions(version_set.node))
        version->force_output |= version->definition && !DECL_EXTERNAL(version->decl);
  return child_sections ? request_verdicts(*child_sections) : Plan();
}

void VersionsMode::on_after_target_clones() {
  if (is_recording)
    record_version_sets(recorder, version_sets);
}

void VersionsMode::on_after_inlining() {
  if (!is_recording)
    return;
  request_version_bodies(recorder);
  for (const string &pattern : compilation.options.get_values(Option::record))
    recorder.request_matching_functions(pattern);
  if (compilation.forked_compile.is_running())
    compilation.forked_compile.skip_unrequested_functions(recorder);
}

void VersionsMode::on_after_gimple() {
  if (recorder.is_requested(current_function_decl))
    recorder.add_sections(format_settings_section(cfun));
  RecordingMode::on_after_gimple();
}

void VersionsMode::on_after_final() {
  RecordingMode::on_after_final();
  if (compilation.forked_compile.is_running() && recorder.is_complete())
    compilation.forked_compile.exit_with_sections(recorder.format_sections());
}

void VersionsMode::finish_unit() {
  if (compilation.forked_compile.is_running())
    compilation.forked_compile.exit_with_sections(recorder.format_sections());
  if (is_recording && !recorder.is_empty())
    request_verdicts(recorder.format_sections());
}

} // namespace cloneprune
