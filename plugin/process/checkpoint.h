// A forked, suspended copy of the compiler, taken before a speculative compile. GCC cannot recover
// from an error or an internal compiler error, so after one the copy finishes the file instead, and
// the failed process only passes on its exit status.
#pragma once
#include "formats/text.h"

namespace cloneprune {

class Checkpoint {
public:
  // Returns true in the process that should attempt the compile, whose diagnostics are then
  // buffered. Returns false if fork fails, and in the copy once it has been restored.
  bool save_state();
  // Restores the checkpoint if GCC has reported an error, and otherwise discards it. Does nothing
  // if none is saved.
  void commit_or_restore();

private:
  [[noreturn]] void restore_state() const;
  static void restore_at_exit();

  // atexit handlers take no argument.
  static inline const Checkpoint *active;
  pid_t owner = -1, backup = -1;
  int resume_pipe = -1, saved_stderr = -1;
};

} // namespace cloneprune
