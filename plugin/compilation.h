// One compiler invocation: all plugin state, and the modes that the options enable.
#pragma once
#include "formats/plan.h"
#include "modes/mode.h"
#include "options.h"
#include "process/forked-compile.h"
#include "process/python.h"
#include "results.h"

namespace cloneprune {

// A record, the backend's reply to it, and the plan parsed from that reply.
struct Response {
  string record, reply;
  Plan plan;
};

struct Compilation {
  explicit Compilation(Options parsed_options) : options(std::move(parsed_options)) {}

  // Returns false after reporting an error.
  bool create_modes();
  void call_modes(void (Mode::*callback)());

  // Both overloads warn and return nullopt on failure. The first starts a backend for one request.
  std::optional<Response> send_request(const char *stage, const string &sections);
  std::optional<Response> send_request(Backend &backend, string record);
  // Forks the compiler. Returns true in the child, where `owner` becomes the only active mode. In
  // the parent, fills `child_sections`, or warns and leaves it empty if the child fails.
  bool fork_compile(Mode &owner, std::optional<string> &child_sections);

  const Options options;
  Results results{options};
  ForkedCompile forked_compile;
  // Set to abort the current function's compilation without emitting code.
  bool discard_function = false;
  // Whether the current pass will run, which `Mode::override_gate` may change.
  bool gate_status = false;
  // Why the backend or a forked compile last failed.
  string last_failure;

private:
  void warn_about_fallback(const string &failure);

  vector<std::unique_ptr<Mode>> modes;
  Mode *forked_compile_owner = nullptr;
};

} // namespace cloneprune
