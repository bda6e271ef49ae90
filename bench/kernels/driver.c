// Times both versions of each kernel in "kernels.h". Prints the kernel's name and the nanoseconds
// per call of the original and of the clone: first for `length` elements, then for 5 to 12.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xmmintrin.h>

typedef void KernelFunction(void *out, const void *a, const void *b, const int *indices, int n,
                            int m, int stride);
enum Data { BITS, FLOATS, DOUBLES };

#define KERNEL(name, data, length) KernelFunction original_##name, clone_##name;
#include "kernels.h"
#undef KERNEL

static struct Kernel {
  const char *name;
  KernelFunction *versions[2];
  enum Data data;
  int length;
  long calls[2];
  double min_time[2][2];
} kernels[] = {
#define KERNEL(name, data, length) {#name, {original_##name, clone_##name}, data, length},
#include "kernels.h"
};

enum { WORDS = 1 << 14, INDICES = 1024, ROWS = 12, STRIDE = 3, LENGTHS = 8, BATCH_NS = 40000 };
// SECOND_INPUT and OUTPUT give each array a different page offset, which avoids 4K aliasing.
enum { SECOND_INPUT = WORDS / 2 + 168, OUTPUT = 328 };

static _Alignas(4096) union {
  uint64_t words[WORDS];
  float floats[2 * WORDS];
  double doubles[WORDS];
} inputs[3], output;
static int indices[INDICES];

static void initialize_inputs(void) {
  for (int i = 0; i < WORDS; i++) {
    inputs[BITS].words[i] = (uint64_t)mrand48() << 32 | (uint32_t)mrand48();
    inputs[DOUBLES].doubles[i] = 0.5 + drand48();
  }
  for (int i = 0; i < 2 * WORDS; i++)
    inputs[FLOATS].floats[i] = 0.5 + drand48();
  for (int i = 0; i < INDICES; i++)
    indices[i] = lrand48() % INDICES;
}

static double get_cpu_time_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double time_calls(const struct Kernel *kernel, int version, int is_short, long calls) {
  const uint64_t *input = inputs[kernel->data].words;
  int min_length = is_short ? 5 : kernel->length;
  double start = get_cpu_time_ns();
  for (long call = 0; call < calls; call++)
    kernel->versions[version](output.words + OUTPUT, input, input + SECOND_INPUT, indices,
                              min_length + call % LENGTHS, ROWS, STRIDE);
  return (get_cpu_time_ns() - start) / calls;
}

static void time_round(struct Kernel *kernel, int is_short) {
  long *calls = &kernel->calls[is_short];
  memcpy(&output, &inputs[kernel->data], sizeof output);
  if (!*calls)
    for (*calls = LENGTHS; time_calls(kernel, 0, is_short, *calls) * *calls < BATCH_NS;)
      *calls *= 2;
  for (int version = 0; version < 2; version++) {
    time_calls(kernel, version, is_short, LENGTHS);
    double time = time_calls(kernel, version, is_short, *calls);
    double *min_time = &kernel->min_time[is_short][version];
    if (!*min_time || time < *min_time)
      *min_time = time;
  }
}

int main(int argc, char **argv) {
  const struct Kernel *end = kernels + sizeof kernels / sizeof *kernels;
  // Set FTZ and DAZ: repeated calls can produce subnormals, which would distort the timings.
  _mm_setcsr(_mm_getcsr() | 0x8040);
  initialize_inputs();
  for (int rounds = atoi(argv[argc - 1]); rounds--;)
    for (struct Kernel *kernel = kernels; kernel < end; kernel++)
      for (int is_short = 0; is_short < 2; is_short++)
        time_round(kernel, is_short);
  for (const struct Kernel *kernel = kernels; kernel < end; kernel++)
    printf("%s %f %f %f %f\n", kernel->name, kernel->min_time[0][0], kernel->min_time[0][1],
           kernel->min_time[1][0], kernel->min_time[1][1]);
}
