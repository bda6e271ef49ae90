#include "checkpoint.h"
#include "child.h"

namespace cloneprune {

namespace {

int wait_for_exit(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR)
    continue;
  return status;
}

// Returns only if the parent writes a byte to `resume_pipe`.
void suspend_until_restored(int resume_pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  char byte;
  if (TEMP_FAILURE_RETRY(read(resume_pipe, &byte, 1)) != 1)
    _exit(0);
  close(resume_pipe);
}

} // namespace

bool Checkpoint::save_state() {
  [[maybe_unused]] static int registration = atexit(restore_at_exit);
  int descriptors[2];
  if (pipe2(descriptors, O_CLOEXEC) != 0)
    return false;
  fflush(nullptr);
  backup = fork();
  close(descriptors[backup == 0]);
  if (backup == 0)
    suspend_until_restored(descriptors[0]);
  else if (backup < 0)
    close(descriptors[1]);
  if (backup <= 0)
    return false;
  owner = getpid();
  resume_pipe = descriptors[1];
  saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  int buffer = memfd_create("cloneprune-diagnostics", 0);
  dup2(buffer, STDERR_FILENO);
  close(buffer);
  active = this;
  return true;
}

void Checkpoint::commit_or_restore() {
  if (active != this)
    return;
  if (seen_error())
    restore_state();
  active = nullptr;
  close(resume_pipe);
  // Forward the buffered remarks and dumps, such as those of -fopt-info.
  fflush(stderr);
  string diagnostics(std::max<off_t>(lseek(STDERR_FILENO, 0, SEEK_CUR), 0), '\0');
  std::ignore = pread(STDERR_FILENO, diagnostics.data(), diagnostics.size(), 0);
  dup2(saved_stderr, STDERR_FILENO);
  close(saved_stderr);
  write_all(STDERR_FILENO, diagnostics);
  wait_for_exit(backup);
}

void Checkpoint::restore_state() const {
  write_all(resume_pipe, "\n");
  int status = wait_for_exit(backup);
  if (WIFSIGNALED(status)) {
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
  }
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : FATAL_EXIT_CODE);
}

// GCC calls exit after a fatal error, a failed assertion or a caught signal.
void Checkpoint::restore_at_exit() {
  if (active && active->owner == getpid())
    active->restore_state();
}

} // namespace cloneprune
