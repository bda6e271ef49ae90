#include <math.h>
int get_count(const float *samples);
__attribute__((pure)) int get_mask(void);
/* The difference must be confirmed across direct, pure, indirect and libm calls. */
void get_signs(int *restrict signs, const float *restrict samples, void (*report)(double)) {
  int count = get_count(samples), mask = get_mask();
  report(cos(samples[0]));
  for (int i = 0; i < count; i++) signs[i] = signbit(samples[i]) ^ mask;
}
