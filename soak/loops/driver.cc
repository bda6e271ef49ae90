// driver CALLS RESULTS [LIBRARY] makes each call in the file CALLS. execution.py has both layouts.
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef void Kernel(void *, void *, void *, void *, void *, int, void *);
// Undefined if the kernels are in LIBRARY.
extern "C" Kernel *kernels[] __attribute__((weak));

static struct {
  uint32_t kernel_index, length, memory_size, output_size, offsets[6];
  uint32_t denormal_mode, stack_offset, calls_until_throw, uses_new_thread;
} call;
static struct {
  uint32_t signal_number, fp_exceptions, error_number, event_digest;
} result;
alignas(4096) static char arena[1 << 16];
static sigjmp_buf signal_return;

static void record_event(uint64_t value) {
  result.event_digest = (result.event_digest ^ value ^ value >> 32) * 16777619 + 1;
}

// Overwrites the call-clobbered part of every vector register.
static void clobber_vector_registers() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx"))
    asm volatile("vzeroall");
#else
  asm volatile(".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
               "movi v\\n\\().16b, 0\n.endr\n"
               ".irp n,8,9,10,11,12,13,14,15\nfmov d\\n, d\\n\n.endr");
#endif
}

extern "C" int record_call(int index, double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  bool is_nan = bits << 1 > 0x7ffull << 53;
  record_event(index);
  record_event(is_nan ? 1 : bits);
  clobber_vector_registers();
  if (call.calls_until_throw && --call.calls_until_throw == 0)
    throw index;
  return (index + call.length) % 4 != 3;
}

extern "C" void record_cleanup(int *value) {
  record_event(~*value);
  clobber_vector_registers();
}

// Bit 0 of `mode` is flush-to-zero and bit 1 is denormals-are-zero. AArch64 has one bit for both.
static void set_denormal_mode(uint32_t mode) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(0x1f80 | (mode & 1 ? 0x8000 : 0) | (mode & 2 ? 0x40 : 0));
#else
  __builtin_aarch64_set_fpcr(mode ? 1 << 24 : 0);
#endif
}

static void handle_signal(int signal_number) {
  result.signal_number = signal_number;
  siglongjmp(signal_return, 1);
}

static void *call_kernel(void *kernel) {
  // `stack_offset` varies the kernel's stack alignment over all values that the ABI allows.
  *(volatile char *)alloca(call.stack_offset + 1) = 0;
  const uint32_t *offsets = call.offsets;
  if (sigsetjmp(signal_return, 0))
    return nullptr;
  set_denormal_mode(call.denormal_mode);
  feclearexcept(FE_ALL_EXCEPT);
  errno = 0;
  try {
    ((Kernel *)kernel)(arena + offsets[0], arena + offsets[1], arena + offsets[2],
                       arena + offsets[3], arena + offsets[4], call.length, arena + offsets[5]);
  } catch (int error) {
    record_event(error);
  }
  result.error_number = errno;
  result.fp_exceptions = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  return nullptr;
}

int main(int argc, char **argv) {
  Kernel *const *table = kernels;
  if (argc > 3) {
    void *library = dlopen(argv[3], RTLD_LAZY);
    if (!library)
      return fprintf(stderr, "%s\n", dlerror()), 1;
    table = (Kernel *const *)dlsym(library, "kernels");
  }
  struct sigaction action = {};
  action.sa_handler = handle_signal;
  action.sa_flags = SA_NODEFER;
  const int signal_numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  for (int signal_number : signal_numbers)
    sigaction(signal_number, &action, nullptr);

  FILE *input = fopen(argv[1], "rb"), *output = fopen(argv[2], "wb");
  while (fread(&call, sizeof call, 1, input) && fread(arena, call.memory_size, 1, input)) {
    result = {};
    void *kernel = (void *)table[call.kernel_index];
    pthread_t thread;
    if (!call.uses_new_thread)
      call_kernel(kernel);
    else if (pthread_create(&thread, nullptr, call_kernel, kernel) || pthread_join(thread, nullptr))
      return fprintf(stderr, "cannot run kernel %u in a thread\n", call.kernel_index), 1;
    fwrite(&result, sizeof result, 1, output);
    fwrite(arena, call.output_size, 1, output);
  }
  return fclose(output) != 0;
}
