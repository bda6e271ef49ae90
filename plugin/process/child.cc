#include "child.h"

namespace cloneprune {

namespace {

constexpr size_t max_output_bytes = 1 << 30;

// GCC closes standard input after reading a source from it, so a new descriptor may be 0.
int move_above_standard_streams(int descriptor) {
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

// Returns the time for which `process` has been runnable but without a CPU.
double read_run_queue_seconds(pid_t process) {
  string text;
  double nanoseconds = 0;
  if (read_file("/proc/" + std::to_string(process) + "/schedstat", text))
    sscanf(text.c_str(), "%*f %lf", &nanoseconds);
  return nanoseconds / 1e9;
}

} // namespace

// Uses a socket, as a pipe cannot be written without the risk of SIGPIPE.
ChildProcess::ChildProcess(int timeout_seconds) : timeout_seconds(timeout_seconds) {
  if (int descriptors[2]; socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, descriptors) == 0) {
    parent_socket = move_above_standard_streams(descriptors[0]);
    child_socket = move_above_standard_streams(descriptors[1]);
  }
}

int ChildProcess::set_up_child() const {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent || close(parent_socket) != 0)
    _exit(1);
  // A separate process group lets the parent kill the child's descendants too.
  setpgid(0, 0);
  return child_socket;
}

void ChildProcess::set_up_parent(pid_t child) {
  start_error = errno;
  process = child;
  close(child_socket);
}

// Counts poll timeouts rather than reading a clock, so a suspended build does not time out. The
// child's waits for a CPU do not count either, so the object does not depend on the machine's load.
bool ChildProcess::transfer_data(const string &input, string &output) const {
  char buffer[1 << 16];
  size_t sent = 0;
  int idle_seconds = 0;
  double initial_wait = 0, wait_seconds = 0;
  while (idle_seconds - wait_seconds < timeout_seconds && parent_socket >= 0) {
    if (sent < input.size()) {
      ssize_t count = send(parent_socket, input.data() + sent, input.size() - sent,
                           MSG_NOSIGNAL | MSG_DONTWAIT);
      sent = count < 0 && errno == EPIPE ? input.size() : sent + std::max<ssize_t>(count, 0);
    }
    pollfd request = {parent_socket, short(POLLIN | (sent < input.size() ? POLLOUT : 0)), 0};
    int ready = poll(&request, 1, 1000);
    idle_seconds = ready > 0 ? 0 : idle_seconds + (ready == 0);
    if (ready == 0 && idle_seconds == 1)
      initial_wait = read_run_queue_seconds(process);
    wait_seconds = idle_seconds > 1 ? read_run_queue_seconds(process) - initial_wait : 0;
    if (ready <= 0 || request.revents == POLLOUT)
      continue;
    ssize_t count = read(parent_socket, buffer, sizeof buffer);
    if (count == 0 || (count < 0 && errno != EINTR))
      return true;
    output.append(buffer, std::remove(buffer, buffer + std::max<ssize_t>(count, 0), '\0'));
    if (is_complete_document(output) || output.size() > max_output_bytes)
      return is_complete_document(output);
  }
  return parent_socket < 0;
}

// A child whose socket has closed is about to exit, or has hung.
bool ChildProcess::stop_child() {
  if (getpid() != parent)
    return true;
  close(std::exchange(parent_socket, -1));
  pid_t child = std::exchange(process, -1);
  if (child < 0)
    return true;
  for (long waited_microseconds = 0, delay_microseconds = 25;
       waited_microseconds < timeout_seconds * 1000000L;
       waited_microseconds += delay_microseconds) {
    if (waitpid(child, &status, WNOHANG) != 0)
      return true;
    usleep(delay_microseconds = std::min(delay_microseconds * 2, 10000L));
  }
  kill(-child, SIGKILL);
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  return false;
}

ChildResult ChildProcess::exchange_documents(const string &input) {
  ChildResult result;
  if (process < 0)
    return {"", string("could not start: ") + xstrerror(start_error)};
  bool has_responded = transfer_data(input, result.output);
  if (is_complete_document(result.output))
    return result;
  if (!has_responded) {
    kill(-process, SIGKILL);
    kill(process, SIGKILL);
  }
  if (!stop_child() || !has_responded) {
    result.failure = "did not answer within " + std::to_string(timeout_seconds) + " s";
  } else if (WIFSIGNALED(status)) {
    result.failure = "was killed by signal " + std::to_string(WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    vector<string> lines = split_string(result.output, "\n");
    result.failure = "failed with status " + std::to_string(WEXITSTATUS(status));
    if (!lines.empty())
      result.failure += " (" + lines.back().substr(0, 300) + ")";
  } else {
    result.failure = "gave a reply that could not be read";
  }
  return result;
}

bool is_complete_document(const string &text) {
  std::string_view end = "\n== end\n";
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}

bool write_all(int descriptor, const string &text) {
  for (size_t written_bytes = 0; written_bytes < text.size();) {
    ssize_t count = write(descriptor, text.data() + written_bytes, text.size() - written_bytes);
    if (count < 0 && errno != EINTR)
      return false;
    written_bytes += std::max<ssize_t>(count, 0);
  }
  return true;
}

} // namespace cloneprune
