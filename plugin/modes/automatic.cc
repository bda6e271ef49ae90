#include "automatic.h"
#include "collect/loop-obstacles.h"
#include "collect/rtl-summary.h"
#include "collect/unit-symbols.h"

namespace cloneprune {

AutomaticMode::AutomaticMode(Compilation &compilation) : CloningMode(compilation) {
  recorder.enable_executable_code();
  // A strict budget covers the whole link, so it needs a single LTO partition.
  if (flag_wpa && compilation.options.has_option(Option::budget))
    flag_lto_partition = LTO_PARTITION_ONE;
  if (compilation.options.has_option(Option::tune))
    cloner.enable_tuning();
  if (compilation.options.has_option(Option::workspace))
    cloner.enable_inlining();
}

void AutomaticMode::on_after_inlining() {
  CloningMode::on_after_inlining();
  if (compilation.options.has_option(Option::report))
    recorder.add_sections(format_section({"unit-id", UnitSymbols().compute_id()}));
  if (profile_info)
    recorder.add_sections(format_section({"profile", std::to_string(profile_info->sum_max)}));
}

void AutomaticMode::start_function() {
  if (is_requested_clone) {
    recorder.request_function(cgraph_node::get(current_function_decl));
    snapshots.track_function(current_function_decl);
    vector_statistics.start_function();
  }
  CloningMode::start_function();
}

void AutomaticMode::on_before_vectorizing() {
  CloningMode::on_before_vectorizing();
  const CloneEntry *entry = cloner.get_current_entry();
  if (is_requested_clone && !entry->is_reference() && compilation.results.has_dump_or_report() &&
      analyzed_clones.emplace(entry->function, entry->target).second)
    loop_section = analyze_loop_vectorization(entry->function, escape_field(entry->target),
                                              compilation.options.get_timeout_seconds());
}

void AutomaticMode::on_after_slp_vectorizing() {
  // The recorder's sections stay buffered, as a restored checkpoint could not know that they were
  // sent.
  if (is_requested_clone &&
      send_sections("vectors", vector_statistics.build_section() +
                                   std::exchange(loop_section, "")) != "continue") {
    recorder.cancel_request(current_function_decl);
    cloner.discard_current_clone();
    compilation.discard_function = true;
  }
}

void AutomaticMode::on_before_final() {
  recorder.add_sections(format_section({"size", get_symbol_name(current_function_decl),
                                        std::to_string(estimate_code_bytes()),
                                        std::to_string(compute_frame_bytes())}));
  CloningMode::on_before_final();
}

void AutomaticMode::on_after_final() {
  CloningMode::on_after_final();
  if (compilation.forked_compile.is_running())
    compilation.forked_compile.exit_with_sections(recorder.format_sections());
}

void AutomaticMode::finish_unit() {
  CloningMode::finish_unit();
  if (string reply = finish_backend(compilation.results.is_output_requested()); !reply.empty())
    compilation.results.add_reply(reply, make_record(compilation.options, "clones", request_log));
}

string AutomaticMode::finish_backend(bool needs_verdicts) {
  if (backend)
    send_recorded_sections("end", needs_verdicts ? format_section({"explain"}) : "");
  if (!backend)
    return "";
  backend.reset();
  for (const string &line : split_string(find_section_body(response.reply, "warnings"), "\n"))
    emit_warning(UNKNOWN_LOCATION, unescape_field(split_string(line, "\t").back()));
  return response.reply;
}

string AutomaticMode::format_candidate(cgraph_node *node, const FunctionSummary &summary) {
  return format_section({"candidate", get_symbol_name(node), get_source_name(node->decl),
                         recorder.locations.format_location(DECL_SOURCE_LOCATION(node->decl)),
                         recorder.intern_current_target(), join_strings(summary.counts, "\t")},
                        summary.rows);
}

void AutomaticMode::start_original(cgraph_node *node) {
  if (has_started && !backend)
    return;
  FunctionSummary summary = summarize_original(node);
  recorder.add_sections(format_candidate(node, summary));
  if (compilation.results.has_dump_or_report())
    recorder.add_sections(describe_source_loops(get_symbol_name(node)));
  is_recording_original = send_recorded_sections("survey") == "record";
  if (is_recording_original)
    record_original(node, summary);
}

void AutomaticMode::record_original(cgraph_node *node, const FunctionSummary &summary) {
  fingerprints.start_original(summary);
  recorder.request_function(node);
  snapshots.track_function(node->decl);
  cloner.save_source();
}

void AutomaticMode::finish_original(const string &symbol) {
  if (!std::exchange(is_recording_original, false))
    return;
  recorder.add_sections(snapshots.take_sections());
  string action = compile_clones("original");
  if (action == "clone later")
    cloner.prepare_for_late_clones(symbol);
  else if (action != "hold")
    cloner.release_source(symbol);
}

void AutomaticMode::finish_originals() {
  compile_clones("last");
}

string AutomaticMode::compile_clones(const char *request_kind) {
  string action = send_recorded_sections(request_kind);
  while (action == "clone" && !response.plan.clones.empty()) {
    CloneEntry entry = response.plan.clones.begin()->second;
    is_requested_clone = true;
    if (checkpoint.save_state())
      kept_clone_count += cloner.compile_clone(*targets.find_target(entry.target), entry);
    is_requested_clone = false;
    checkpoint.commit_or_restore();
    action = send_recorded_sections("next");
  }
  return action;
}

// The last passes irreversibly modify the debug information, unwind information and constant
// pool, so a forked compile runs them first.
bool AutomaticMode::should_keep_clone() {
  checkpoint.commit_or_restore();
  recorder.add_sections(summarize_rtl(rtl_restrictions.get_executed_passes()));
  const CloneEntry &entry = *cloner.get_current_entry();
  string fingerprint = fingerprints.format_fingerprint(*targets.find_target(entry.target), entry);
  cloner.set_fingerprint(fingerprint);
  recorder.add_sections(format_section({"fingerprint", fingerprint}));
  recorder.prepare_for_child();
  std::optional<string> child_sections;
  if (compilation.fork_compile(*this, child_sections)) {
    cloner.skip_variable_tracking();
    return true;
  }
  recorder.cancel_request(current_function_decl);
  if (!child_sections)
    return false;
  // `child_sections` already begins with the buffered sections.
  recorder.take_sections();
  return send_recorded_sections("clone", *child_sections + snapshots.take_sections()) == "keep";
}

string AutomaticMode::send_recorded_sections(const char *request_kind,
                                             const string &extra_sections) {
  return send_sections(request_kind, recorder.take_sections() + extra_sections);
}

string AutomaticMode::send_sections(const char *request_kind, const string &extra_sections) {
  if (!has_started)
    backend.emplace(compilation.options);
  if (!backend)
    return "";
  string sections = extra_sections + format_section({"ask", request_kind});
  if (compilation.options.has_option(Option::report))
    request_log += sections;
  std::optional<Response> received = compilation.send_request(
      *backend, std::exchange(has_started, true)
                    ? make_record_continuation(sections)
                    : make_record(compilation.options, "clones", sections));
  if (!received) {
    backend.reset();
    return "";
  }
  response = std::move(*received);
  if (targets.targets.empty())
    targets.targets = response.plan.targets;
  string action = find_section_body(response.reply, "action");
  return action.substr(0, action.find('\n'));
}

std::unique_ptr<Mode> make_automatic_mode(Compilation &compilation) {
  return std::make_unique<AutomaticMode>(compilation);
}

} // namespace cloneprune
