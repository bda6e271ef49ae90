// The runner: a process that calls a clone's machine code and its original's on the same inputs.
//
// It reports the CPU's features, reads a job, confines itself, and searches for an input on which
// the functions differ. It cannot tell whether an input is valid, so the backend confirms each
// difference. toolchain/runner.py builds it for the compiler's target, as one translation unit.
#define _GNU_SOURCE
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

// Each part depends on the earlier ones.
#include "job.h"

#include "registers.h"

#include "memory.h"

#include "call.h"

#include "comparison.h"

#include "search.h"

// Generated from execution/library.py: defines `library_functions`.
#include "library-functions.h"

enum { CPU_SECONDS = 5, WALL_SECONDS = 20, ADDRESS_SPACE_BYTES = 256 << 20 };
enum { WATCHDOG_MICROSECONDS = 250000, SIGNAL_STACK_BYTES = 1 << 18 };

static void check_setup(long result) {
  if (result < 0)
    _exit(EXIT_SETUP_FAILED);
}

static void load_code(void) {
  map_memory(STATE_ADDRESS, sizeof(struct state));
  char *image = map_memory(IMAGE_ADDRESS, job.image.count);
  memcpy(image, job.image.items, job.image.count);
  __builtin___clear_cache(image, image + job.image.count);
  check_setup(mprotect(image, job.image.count, PROT_READ | PROT_EXEC));
  for (word i = 0; i < job.callees.count; i++) {
    const struct callee *callee = &job.callees.items[i];
    bool is_real = callee->kind == LIBRARY_FUNCTION;
    STATE->handlers[i] = is_real ? library_functions[callee->library_index] : (void *)leave_code;
  }
}

static void allocate_memory(void) {
  page_bytes = getauxval(AT_PAGESZ);
  map_memory(STACK_TOP - STACK_BYTES, STACK_BYTES);
  expected_pages = map_memory(0, MAX_PAGE_BYTES);
  pools = map_memory(0, (job.type_sizes.count + 1) * sizeof *pools);
  for (size_t i = 0; i < sizeof garbage / sizeof *garbage; i++)
    garbage[i] = hash_pair(i, 1) * 3;
}

static void install_signal_handlers(void) {
  stack_t stack = {.ss_sp = map_memory(0, SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
  check_setup(sigaltstack(&stack, NULL));
  // The handler may end the run without returning, so no signal is blocked in it.
  struct sigaction action = {.sa_sigaction = handle_signal,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    check_setup(sigaction(numbers[i], &action, NULL));
  // The build may have blocked or ignored signals.
  check_setup(sigprocmask(SIG_SETMASK, &action.sa_mask, NULL));
  signal(SIGALRM, SIG_DFL);
}

static void lower_limit(int resource, rlim_t value) {
  struct rlimit limit;
  check_setup(getrlimit(resource, &limit));
  limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
  check_setup(setrlimit(resource, &limit));
}

static void set_limits(void) {
  lower_limit(RLIMIT_CORE, 0);
  lower_limit(RLIMIT_CPU, CPU_SECONDS);
  lower_limit(RLIMIT_AS, ADDRESS_SPACE_BYTES);
  alarm(WALL_SECONDS);
  struct timeval tick = {0, WATCHDOG_MICROSECONDS};
  check_setup(setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL));
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define IF_EQUAL(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define DENY BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)
#define ALLOW_CALL(name) IF_EQUAL(SYS_##name, 1), ALLOW
#define ALLOW_CALL_WITH(name, argument, value)                                                     \
  IF_EQUAL(SYS_##name, 4), LOAD(args[argument]), IF_EQUAL(value, 1), ALLOW, DENY

// Leaves the runner its two pipes and anonymous memory, and the code under test no system call.
static void restrict_system_calls(void) {
  static struct sock_filter filter[] = {
      LOAD(arch), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_AUDIT_ARCH, 1, 0), DENY,
      // The code under test lies in the first 4 GiB, and the position-independent runner does not.
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, instruction_pointer) + 4),
      IF_EQUAL(0, 1), DENY, LOAD(nr), ALLOW_CALL(rt_sigreturn), ALLOW_CALL(munmap),
      ALLOW_CALL(exit_group),
      ALLOW_CALL_WITH(mmap, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NO_REPLACE),
      ALLOW_CALL_WITH(read, 0, STDIN_FILENO), ALLOW_CALL_WITH(write, 0, STDOUT_FILENO),
#ifdef __aarch64__
      ALLOW_CALL_WITH(prctl, 0, SET_SVE_LENGTH),
#endif
      DENY};
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  check_setup(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  check_setup(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

// An argument says that the runner is emulated. QEMU accepts no filter from it, so the backend has
// confined QEMU's own process.
int main(int argument_count, char **arguments) {
  (void)arguments;
  word message[1 + CPU_WORD_COUNT] = {CPU_MESSAGE};
  install_signal_handlers();
  read_cpu_words(message + 1);
  write_bytes(message, sizeof message);
  read_job();
  load_code();
  allocate_memory();
  set_limits();
  if (argument_count == 1)
    restrict_system_calls();
  search_inputs();
  _exit(0);
}
