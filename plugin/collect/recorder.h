// Builds the record that the backend reads: the bodies of requested functions as GCC compiles them.
#pragma once
#include "gimple-body.h"
#include "machine-code.h"

namespace cloneprune {

class Recorder {
public:
  // Requests the GIMPLE and final code of `node`.
  void request_function(cgraph_node *node);
  // Requests the functions whose source name or symbol matches the shell `pattern`.
  void request_matching_functions(const string &pattern);
  // From now on, also records what the backend needs to run each function.
  void enable_executable_code();
  void cancel_request(tree decl);
  bool is_requested(tree decl) const;
  // True once every requested function has been compiled.
  bool is_complete() const;

  // Callbacks for the current function, in pass order.
  void start_function();
  void record_scalar_loops();
  void record_vectorized_loops();
  void record_optimized_gimple();
  void start_capture();
  void finish_capture();

  // Returns the record's index for the current function's target, and adds its section if it is
  // new.
  string intern_current_target();
  void add_sections(const string &sections);
  bool is_empty() const;
  // Returns all buffered sections, followed by the file table.
  string format_sections() const;
  // As format_sections, but clears the buffer, for a record that is sent incrementally.
  string take_sections();
  // Assigns indices to the current function's target and source files, so that a forked child uses
  // the same indices as its parent.
  void prepare_for_child();

  Locations locations;

private:
  void add_artificial_constants(const std::set<tree> &globals);
  void add_function(const MachineCode &code);

  // Keyed by DECL_UID, which unlike a pointer is never reused.
  std::set<unsigned> pending;
  string buffer;
  bool records_executable_code = false;
  std::map<string, int> target_numbers;
  std::set<string> written_constants;

  GimpleBody current_gimple;
  std::optional<LoopHistory> loop_history;
  std::optional<AssemblyCapture> capture;
};

} // namespace cloneprune
