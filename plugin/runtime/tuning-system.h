/* The Linux and architecture support for tuning.c and profiler.c, without the C library. */

#define HIDDEN __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))

enum { signal_urgent = 23, signal_ignored = 1, error_interrupted = -4 };
enum { clock_monotonic = 1, clock_thread_cpu = 3 };

#ifdef __x86_64__
enum {
  sys_write = 1,
  sys_close = 3,
  sys_lseek = 8,
  sys_mmap = 9,
  sys_sigaction = 13,
  sys_sigprocmask = 14
};
enum { sys_getpid = 39, sys_gettid = 186, sys_timer_create = 222, sys_timer_settime = 223 };
enum { sys_timer_gettime = 224, sys_timer_delete = 226, sys_clock_gettime = 228, sys_openat = 257 };
/* Indices into a ucontext_t, viewed as an array of long. */
enum { result_index = 18, stack_pointer_index = 20, program_counter_index = 21 };

/* Unwinders recognize a signal frame by exactly these instructions. */
__asm__("  nop\n"
        "TUNING_restore:\n"
        "  movq $15, %rax\n"
        "  syscall\n");
extern HIDDEN char TUNING_restore[];
#define RESTORER TUNING_restore
enum { restorer_flag = 0x04000000 };

INLINE long invoke_syscall5(long number, long arg1, long arg2, long arg3, long arg4, long arg5) {
  register long r10 __asm__("r10") = arg4, r8 __asm__("r8") = arg5, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(arg1), "S"(arg2), "d"(arg3), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

enum { system_call_bytes = 2 };

INLINE int is_system_call(const volatile char *code) {
  return code[0] == 0x0f && code[1] == 0x05;
}

INLINE long get_return_address(const long *context) {
  return *(const long *)context[stack_pointer_index];
}

#else
enum { sys_openat = 56, sys_close = 57, sys_lseek = 62, sys_write = 64, sys_timer_create = 107 };
enum { sys_timer_gettime = 108, sys_timer_settime = 110, sys_timer_delete = 111 };
enum { sys_clock_gettime = 113, sys_sigaction = 134, sys_sigprocmask = 135, sys_getpid = 172 };
enum { sys_gettid = 178, sys_mmap = 222 };
enum { result_index = 23, link_register_index = 53, program_counter_index = 55 };

#define RESTORER 0
enum { restorer_flag = 0 };

INLINE long invoke_syscall5(long number, long arg1, long arg2, long arg3, long arg4, long arg5) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = arg1, x1 __asm__("x1") = arg2;
  register long x2 __asm__("x2") = arg3, x3 __asm__("x3") = arg4, x4 __asm__("x4") = arg5;
  register long x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}

enum { system_call_bytes = 4 };

INLINE int is_system_call(const char *code) {
  return *(const unsigned *)code == 0xd4000001;
}

INLINE long get_return_address(const long *context) {
  return context[link_register_index];
}
#endif

#define invoke_syscall(number, arg1, arg2, arg3, arg4)                                             \
  invoke_syscall5(number, (long)(arg1), (long)(arg2), (long)(arg3), (long)(arg4), 0)

INLINE long get_program_counter(const long *context) {
  return context[program_counter_index];
}

/* True when the kernel is about to restart a blocked system call. */
INLINE int is_at_system_call(const long *context) {
  return is_system_call((const char *)get_program_counter(context));
}

INLINE int was_syscall_interrupted(const long *context) {
  return context[result_index] == error_interrupted &&
         is_system_call((const char *)get_program_counter(context) - system_call_bytes);
}

INLINE int is_from_timer(const int *signal_info) {
  enum { code_index = 2, timer_code = -2 };
  return signal_info[code_index] == timer_code;
}

struct action {
  void *handler;
  unsigned long flags;
  void *restorer;
  unsigned long mask;
};

INLINE struct action get_signal_action(void) {
  struct action action = {0};
  invoke_syscall(sys_sigaction, signal_urgent, 0, &action, sizeof action.mask);
  return action;
}

INLINE void set_signal_action(void *handler, unsigned long mask) {
  enum { siginfo_flag = 4, on_signal_stack = 0x08000000, restart_calls = 0x10000000 };
  struct action action = {handler, siginfo_flag | on_signal_stack | restart_calls | restorer_flag,
                          RESTORER, mask};
  invoke_syscall(sys_sigaction, signal_urgent, &action, 0, sizeof action.mask);
}

/* Thread pools often block every signal. */
INLINE void unblock_signal(void) {
  enum { unblock = 1 };
  unsigned long signals = 1ul << (signal_urgent - 1);
  invoke_syscall(sys_sigprocmask, unblock, &signals, 0, sizeof signals);
}

struct duration {
  long seconds, nanoseconds;
};

struct timer_setting {
  struct duration period, initial;
};

INLINE long get_thread_cpu_time(void) {
  struct duration time = {0};
  invoke_syscall(sys_clock_gettime, clock_thread_cpu, &time, 0, 0);
  return time.seconds * 1000000000 + time.nanoseconds;
}

/* Returns -1 on failure, which arm_timer and is_timer_armed tolerate. */
INLINE int create_timer(int clock, int thread) {
  enum { to_thread = 4 };
  int event[16], timer = -1;
  event[0] = event[1] = 0, event[2] = signal_urgent, event[3] = to_thread, event[4] = thread;
  invoke_syscall(sys_timer_create, clock, event, &timer, 0);
  return timer;
}

/* `nanoseconds` must be less than one second. */
INLINE void arm_timer(int timer, long nanoseconds) {
  struct timer_setting setting = {{0, 0}, {0, nanoseconds}};
  invoke_syscall(sys_timer_settime, timer, 0, &setting, 0);
}

INLINE int is_timer_armed(int timer) {
  struct timer_setting setting = {0};
  invoke_syscall(sys_timer_gettime, timer, &setting, 0, 0);
  return setting.initial.nanoseconds != 0;
}

/* Maps `path` shared and writable, at `address` unless that is null. Returns null on failure. */
INLINE void *map_file(const char *path, void *address) {
  enum {
    read_write = 2,
    close_on_exec = 02000000,
    from_end = 2,
    readable_writable = 3,
    shared = 1,
    fixed = 0x10
  };
  long descriptor = invoke_syscall(sys_openat, 0, path, read_write | close_on_exec, 0);
  long size = invoke_syscall(sys_lseek, descriptor, 0, from_end, 0);
  long start = invoke_syscall5(sys_mmap, (long)address, size, readable_writable,
                               address ? shared | fixed : shared, descriptor);
  invoke_syscall(sys_close, descriptor, 0, 0, 0);
  return start < 0 ? 0 : (void *)start;
}
