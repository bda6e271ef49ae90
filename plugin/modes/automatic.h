// Automatic mode: the backend runs as a coprocess and makes the decisions. It receives a summary of
// each function, requests clones of the candidates, and keeps or discards each clone just before
// its assembly is written. So every version is compiled once. docs/formats.md specifies the
// protocol.
#pragma once
#include "cloning.h"
#include "collect/snapshots.h"
#include "collect/vector-statistics.h"
#include "process/checkpoint.h"

namespace cloneprune {

class AutomaticMode : public CloningMode {
public:
  explicit AutomaticMode(Compilation &compilation);

  void on_after_inlining() override;
  void start_function() override;
  void on_before_vectorizing() override;
  void on_after_slp_vectorizing() override;
  void on_before_final() override;
  void on_after_final() override;
  void finish_unit() override;

protected:
  void start_original(cgraph_node *node) override;
  void finish_original(const string &symbol) override;
  void finish_originals() override;
  bool should_keep_clone() override;

  // Returns the section that describes the current function, `node`, in a "survey" request.
  string format_candidate(cgraph_node *node, const FunctionSummary &summary);
  // Saves the source of the current function, and records its compilation.
  void record_original(cgraph_node *node, const FunctionSummary &summary);
  // Compiles clones while the backend requests them. Returns the first other action.
  string compile_clones(const char *request_kind);
  // Sends the buffered sections and a request, after starting the backend if necessary. Returns the
  // response's action, or "" once the backend has failed.
  string send_recorded_sections(const char *request_kind, const string &extra_sections = "");
  // Returns the backend's final reply, with verdicts if `needs_verdicts`. Returns "" if the backend
  // has failed or never started.
  string finish_backend(bool needs_verdicts);

  Snapshots snapshots{recorder.locations};
  // Owns the CloneTarget objects that clones point to.
  Plan targets;
  // Whether the current clone is compiled at the backend's request.
  bool is_requested_clone = false;
  size_t kept_clone_count = 0;

private:
  string send_sections(const char *request_kind, const string &extra_sections);

  VectorStatistics vector_statistics;
  // The functions and targets whose loops were analyzed, and the section that is yet to be sent.
  std::set<std::pair<string, string>> analyzed_clones;
  string loop_section;
  Checkpoint checkpoint;
  std::optional<Backend> backend;
  bool has_started = false;
  Response response;
  // Every section sent to the backend, for the report.
  string request_log;
  bool is_recording_original = false;
};

} // namespace cloneprune
