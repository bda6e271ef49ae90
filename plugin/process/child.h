// Communication with a child process that may crash or hang.
#pragma once
#include "formats/text.h"

namespace cloneprune {

struct ChildResult {
  string output;
  // The reason why `output` is unusable; empty on success.
  string failure;
};

class ChildProcess {
public:
  // Creates the socket pair for a child that is about to be forked. A child that is idle for
  // `timeout_seconds` is killed. NUL bytes are heartbeats, and are discarded.
  explicit ChildProcess(int timeout_seconds);
  ChildProcess(const ChildProcess &) = delete;
  ~ChildProcess() { stop_child(); }

  // Call in the child, which is then killed when the compiler exits. Returns the child's socket.
  int set_up_child() const;
  // Call in the parent, with the return value of fork as `child`.
  void set_up_parent(pid_t child);

  // Sends `input`, and reads until the output is a complete document or the child exits.
  ChildResult exchange_documents(const string &input);

private:
  bool transfer_data(const string &input, string &output) const;
  // Returns false if the child had to be killed.
  bool stop_child();

  const int timeout_seconds;
  const pid_t parent = getpid();
  pid_t process = -1;
  int parent_socket = -1, child_socket = -1;
  int start_error = 0, status = 0;
};

bool is_complete_document(const string &text);
bool write_all(int descriptor, const string &text);

} // namespace cloneprune
