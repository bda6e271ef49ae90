/* The runtime of a tuning build: distributes each function's calls among its versions, and samples
   the program counter. A session file that `cloneprune tune` also maps controls both
   (tune/session.py has the same layout). Without that file, only the originals run.

   toolchain/tuning.py compiles this to assembly, which the plugin copies into each object with
   candidates. Like the CPU probe, it has no static data and no library dependency.

   Samples are delivered by SIGURG, which is ignored by default, so no exec, dlclose or handler
   reset can make it fatal. Each thread has two one-shot timers. The CPU-time timer never interrupts
   a system call, but fires only on the kernel's tick. The wall-clock timer gives many more samples.
   It is not rearmed while the thread blocks, and the tuner disables it if it interrupts a system
   call. */

#include "tuning-system.h"

#include "tuning-selector.h"

enum { max_versions = 32, thread_slots = 4096, argument_registers = 6 };
enum { sample_record = 1, runnable_record, unrunnable_record };

struct thread {
  int id, process, cpu_timer, wall_timer;
  long sampled_until;
};

/* The state of the Boyer-Moore majority vote on the low 32 bits of an argument register. */
struct vote {
  unsigned long value, lead;
};

struct schedule {
  unsigned long key, blocks;
  /* `sequence` is the round-robin order of the versions. The length of a block of calls is the call
     count so far, shifted right by `block_shift`. */
  unsigned char sequence_length, block_shift, unused[6], sequence[max_versions];
  unsigned long calls[max_versions];
  struct vote votes[argument_registers];
};

/* A sample has an address, its nanoseconds, and the return address if that is still available. A
   version has its address, its size, and its function's key. */
struct record {
  int process;
  short kind, version;
  unsigned long address, value, extra;
};

struct session {
  unsigned long signature, is_sampling, wall_interval, seed, rotation;
  unsigned long schedule_count, record_capacity;
  unsigned long record_count, interruptions, foreign_handlers;
  struct thread threads[thread_slots];
  /* Sorted by key. The records follow the schedules. */
  struct schedule schedules[];
};

/* The state of one program or shared library. Entry tests read `is_enabled`. */
extern HIDDEN struct {
  char is_enabled;
  struct session *session;
  void *installed_handler;
} __cloneprune_tuning;
#define MODULE __cloneprune_tuning

/* The descriptor that transform/selector.cc emits. Version 0 is the original, and has no CPU
   flag. */
struct function {
  unsigned long key;
  int version_count;
  struct {
    int start_offset, size, flag_offset;
  } versions[];
};

/* A function's state for a subset of the threads, so that threads seldom share a cache line. */
struct shard {
  int remaining_calls, offset_from_original;
  unsigned long calls;
  int registered_process;
};

extern HIDDEN const char TUNING_variable[];
extern __attribute__((weak)) char **TUNING_environ;

/* "CLPTUNE2" */
#define SIGNATURE 0x32454e5554504c43ul
/* This signal mask identifies the handler of any module's copy of the runtime. */
#define HANDLER_MASK 0x5a3c000000000000ul
#define ADD(counter, value) __atomic_fetch_add(&(counter), value, __ATOMIC_RELAXED)

INLINE unsigned long hash_bits(unsigned long bits) {
  bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
  return (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9 >> 32;
}

INLINE char *resolve_offset(const int *offset) {
  return (char *)offset + *offset;
}

INLINE void write_record(struct session *session, struct record record) {
  unsigned long index = ADD(session->record_count, 1);
  if (index < session->record_capacity)
    ((struct record *)(session->schedules + session->schedule_count))[index] = record;
}

/* Randomized intervals keep the samples from synchronizing with periodic behaviour in the
   program. */
INLINE void arm_timers(const struct session *session, const struct thread *thread, int is_waiting) {
  unsigned long interval = session->wall_interval;
  arm_timer(thread->cpu_timer, 1000000 + 2 * interval);
  if (interval && !is_waiting)
    arm_timer(thread->wall_timer, interval / 2 + hash_bits(thread->sampled_until) % interval);
}

__attribute__((used)) static void TUNING_sample(int signal, const int *signal_info,
                                                const long *context) {
  struct session *session = MODULE.session;
  int id = invoke_syscall(sys_gettid, 0, 0, 0, 0);
  struct thread *thread = &session->threads[id % thread_slots];
  if (signal != signal_urgent || !is_from_timer(signal_info) || thread->id != id)
    return;
  long now = get_thread_cpu_time();
  int was_interrupted = was_syscall_interrupted(context);
  if (was_interrupted)
    ADD(session->interruptions, 1);
  write_record(session,
               (struct record){thread->process, sample_record, 0, get_program_counter(context),
                               now - thread->sampled_until, get_return_address(context)});
  thread->sampled_until = now;
  arm_timers(session, thread, was_interrupted || is_at_system_call(context));
}

/* Detects new threads and processes, as timers survive neither a fork nor an exec. */
INLINE void ensure_sampling(struct session *session, int process) {
  struct action action = get_signal_action();
  int needs_handler = (unsigned long)action.handler <= signal_ignored;
  if (needs_handler) {
    set_signal_action(MODULE.installed_handler = TUNING_sample, HANDLER_MASK);
  } else if (action.mask != HANDLER_MASK) {
    session->foreign_handlers = 1;
    return;
  }
  int id = invoke_syscall(sys_gettid, 0, 0, 0, 0);
  struct thread *thread = &session->threads[id % thread_slots];
  if (!needs_handler && thread->id == id && thread->process == process) {
    if (is_timer_armed(thread->cpu_timer))
      return;
  } else {
    /* Delete the timers of the exited thread that used this slot. */
    if (!needs_handler && thread->process == process) {
      invoke_syscall(sys_timer_delete, thread->cpu_timer, 0, 0, 0);
      invoke_syscall(sys_timer_delete, thread->wall_timer, 0, 0, 0);
    }
    *thread = (struct thread){id, process, create_timer(clock_thread_cpu, id),
                              create_timer(clock_monotonic, id), get_thread_cpu_time()};
  }
  unblock_signal();
  arm_timers(session, thread, 0);
}

INLINE int can_run_version(const struct function *function, int version) {
  return version < function->version_count &&
         (!version || *resolve_offset(&function->versions[version].flag_offset));
}

INLINE void record_versions(struct session *session, const struct function *function, int process) {
  for (int i = 0; i < function->version_count; i++)
    write_record(
        session,
        (struct record){process, can_run_version(function, i) ? runnable_record : unrunnable_record,
                        i, (unsigned long)resolve_offset(&function->versions[i].start_offset),
                        function->versions[i].size, function->key});
}

INLINE struct schedule *find_schedule(struct session *session, unsigned long key) {
  unsigned long low = 0, high = session->schedule_count;
  while (low < high) {
    unsigned long middle = (low + high) / 2;
    if (session->schedules[middle].key == key)
      return &session->schedules[middle];
    if (session->schedules[middle].key < key)
      low = middle + 1;
    else
      high = middle;
  }
  return 0;
}

/* The first call of a block votes for all its `length` calls. Threads may lose each other's
   votes. */
INLINE void cast_vote(struct vote *vote, unsigned value, unsigned long length) {
  unsigned long lead = vote->lead;
  if (vote->value == value)
    vote->lead = lead + length;
  else if (lead >= length)
    vote->lead = lead - length;
  else
    vote->value = value, vote->lead = length - lead;
}

/* Selects the version for the next block of calls in `shard`. Each round starts at a random index
   of the sequence, so that no call pattern favours a version. Runs that differ only in `rotation`
   assign every block to every index. */
__attribute__((used)) static void
TUNING_switch(struct shard *shard, const struct function *function, const long *saved_registers) {
  struct session *session = MODULE.session;
  int process = invoke_syscall(sys_getpid, 0, 0, 0, 0);
  if (shard->registered_process != process)
    record_versions(session, function, shard->registered_process = process);
  if (session->is_sampling)
    ensure_sampling(session, process);
  struct schedule *schedule = find_schedule(session, function->key);
  int version = 0, max_length = 1 << 30;
  unsigned long length = max_length;
  if (schedule) {
    unsigned long block = ADD(schedule->blocks, 1), count = schedule->sequence_length;
    unsigned long start = hash_bits(function->key + session->seed + block / count);
    version = schedule->sequence[(start + block + session->rotation) % count];
    version = can_run_version(function, version) ? version : 0;
    length = 1 + (shard->calls >> schedule->block_shift) % max_length;
    ADD(schedule->calls[version], length);
    for (int i = 0; i < argument_registers; i++)
      cast_vote(&schedule->votes[i], get_argument_register(saved_registers, i), length);
  }
  shard->calls += length;
  shard->offset_from_original = resolve_offset(&function->versions[version].start_offset) -
                                resolve_offset(&function->versions[0].start_offset);
  shard->remaining_calls = length - 1;
}

INLINE const char *get_session_path(void) {
  for (char **variable = &TUNING_environ ? TUNING_environ : 0; variable && *variable; variable++) {
    const char *text = *variable, *prefix = TUNING_variable;
    while (*prefix && *text == *prefix)
      text++, prefix++;
    if (!*prefix)
      return text;
  }
  return 0;
}

__attribute__((used)) static void TUNING_start(void) {
  const char *path = MODULE.is_enabled ? 0 : get_session_path();
  struct session *session = path ? map_file(path, 0) : 0;
  if (session && session->signature == SIGNATURE) {
    MODULE.session = session;
    MODULE.is_enabled = 1;
  }
}

/* The handler must not outlive a library that is unloaded. */
__attribute__((used)) static void TUNING_stop(void) {
  if (MODULE.installed_handler && get_signal_action().handler == MODULE.installed_handler)
    set_signal_action(0, 0);
}
