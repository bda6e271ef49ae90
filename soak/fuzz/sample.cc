// Produces every kind of record and plan entry. All versions of a function are equivalent.

#ifdef __x86_64__
#define CLONED __attribute__((target_clones("default", "popcnt", "arch=x86-64-v3")))
#define DEFAULT __attribute__((target("default")))
#define VARIANT __attribute__((target("sse4.2")))
#else
#define CLONED __attribute__((target_clones("default", "rng", "sve2")))
#define DEFAULT __attribute__((target_version("default")))
#define VARIANT __attribute__((target_version("rng")))
#endif

extern "C" int printf(const char *, ...);

unsigned values[64];

CLONED unsigned count_bits(unsigned x) {
  return x < 2 ? x : count_bits(x / 2) + 1;
}

CLONED unsigned scale_value(unsigned x, unsigned amount) {
  return (x << (amount & 7)) * 0.5 + count_bits(amount);
}

DEFAULT unsigned fold_values(unsigned x, unsigned y) {
  for (unsigned i = 0; i < y; i++)
    x = values[i & 63] < x ? x ^ i : x + y;
  return x;
}

VARIANT unsigned fold_values(unsigned x, unsigned y) {
  for (unsigned i = 0; y > i; i++)
    x = x > values[i & 63] ? i ^ x : y + x;
  return x;
}

__attribute__((noinline)) unsigned shift_right(unsigned x, unsigned amount) {
  if (amount > 31)
    throw amount;
  return x >> amount;
}

__attribute__((noinline)) void fill_values(unsigned count, unsigned seed) {
  for (unsigned i = 0; i < count; i++)
    values[i] = values[i] * seed + i * i;
  values[0] += shift_right(seed, count & 7);
}

int main(int count, char **) {
  fill_values(63 + count, 12345);
  try {
    shift_right(1, 40 * count);
  } catch (unsigned amount) {
    printf("%u %u\n", scale_value(values[9], amount), fold_values(values[40], amount));
  }
}
