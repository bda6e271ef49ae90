// A forked compile. Versions must be selected before their code exists, so the compiler forks: the
// child continues with its output discarded and sends back its record, while the parent waits.
#pragma once
#include "child.h"
#include "collect/recorder.h"

namespace cloneprune {

class ForkedCompile {
public:
  // Returns true in the child, which should continue compiling. In the parent, returns false once
  // the child has exited, with the child's record sections in `result`.
  bool fork_child(int timeout_seconds, ChildResult &result);
  bool is_running() const { return parent_channel >= 0; }

  // Skips the compilation of every function that `recorder` has not requested.
  void skip_unrequested_functions(const Recorder &recorder) const;
  // In the child, resets the parent's idle timeout, at most once per second.
  void send_heartbeat();
  [[noreturn]] void exit_with_sections(const string &sections) const;

private:
  int parent_channel = -1;
  time_t last_heartbeat = 0;
};

} // namespace cloneprune
