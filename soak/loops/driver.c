// Reads kernel calls from stdin and writes their results to stdout. calls.py defines the layout.
#include <fenv.h>
#include <stdint.h>
#include <stdio.h>

extern void (*const kernels[])(void);
typedef void Kernel(void *, void *, void *, void *, void *, int, void *);

int main(void) {
  static _Alignas(4096) char arena[1 << 16];
  struct {
    uint32_t kernel, length, size, output_size, offsets[6];
  } call;
  while (fread(&call, sizeof call, 1, stdin) && fread(arena, call.size, 1, stdin)) {
    const uint32_t *offsets = call.offsets;
    feclearexcept(FE_ALL_EXCEPT);
    ((Kernel *)kernels[call.kernel])(arena + offsets[0], arena + offsets[1], arena + offsets[2],
                                     arena + offsets[3], arena + offsets[4], call.length,
                                     arena + offsets[5]);
    putchar(!!fetestexcept(FE_INVALID) | !!fetestexcept(FE_DIVBYZERO) << 1 |
            !!fetestexcept(FE_OVERFLOW) << 2);
    fwrite(arena, call.output_size, 1, stdout);
  }
  return 0;
}
