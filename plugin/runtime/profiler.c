/* The runtime of a profiled build: a SIGURG handler that appends the program counter to a file.
   optimize/sampler.py sends the signal to each running thread, so no timer has to follow forks and
   new threads, and an emulator reports the guest's address. Without the file, no handler is
   installed.

   toolchain/tuning.py compiles this to assembly, and modes/profile.cc defines the file's path. */

#include "tuning-system.h"

extern HIDDEN const char TUNING_path[];

INLINE long open_sample_file(void) {
  enum { write_only = 1, append = 02000, close_on_exec = 02000000 };
  return invoke_syscall(sys_openat, 0, TUNING_path, write_only | append | close_on_exec, 0);
}

__attribute__((used)) static void TUNING_sample(int signal, const int *signal_info,
                                                const long *context) {
  long sample[] = {invoke_syscall(sys_getpid, 0, 0, 0, 0), get_program_counter(context)};
  long descriptor = open_sample_file();
  invoke_syscall(sys_write, descriptor, sample, sizeof sample, 0);
  invoke_syscall(sys_close, descriptor, 0, 0, 0);
}

__attribute__((used)) static void TUNING_start(void) {
  long descriptor = open_sample_file();
  if (descriptor < 0)
    return;
  invoke_syscall(sys_close, descriptor, 0, 0, 0);
  if ((unsigned long)get_signal_action().handler <= signal_ignored)
    set_signal_action(TUNING_sample, 0);
}

/* The handler must not outlive a library that is unloaded. */
__attribute__((used)) static void TUNING_stop(void) {
  if (get_signal_action().handler == TUNING_sample)
    set_signal_action(0, 0);
}
