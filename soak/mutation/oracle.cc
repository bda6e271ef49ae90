// Runs each pair of functions on 2000 inputs, and prints the seed of each pair with a mismatch.

#include "prelude.h"

#include <cstdio>
#include <cstring>
#include <random>

unsigned counter, counter_too;
static unsigned long trace;

static unsigned record_call(unsigned callee, unsigned a, unsigned b) {
  trace = (((trace + callee) * 1000003 + a) * 1000003 + b) * 1000003 + counter * 3 + counter_too;
  counter++;
  return trace >> 20;
}

static unsigned throw_for_value(unsigned value) {
  if (value % 16 == 0)
    throw Minor();
  if (value % 16 == 1)
    throw Major();
  return value;
}

unsigned observe(unsigned a, unsigned b) noexcept {
  return record_call(1, a, b);
}
unsigned observe_too(unsigned a, unsigned b) noexcept {
  return record_call(2, a, b);
}
unsigned observe_text(const char *text) noexcept {
  return record_call(3, text[0], text[1]);
}
unsigned risk(unsigned a, unsigned b) {
  return throw_for_value(record_call(4, a, b));
}
unsigned risk_too(unsigned a, unsigned b) {
  return throw_for_value(record_call(5, a, b));
}

using TestFunction = unsigned long(PARAMETERS);

struct Pair {
  int seed;
  TestFunction *original, *mutant;
};

// Defines `pairs`.
#include "suspects.h"

struct ObservedState {
  State state;
  unsigned long result, thrown, trace, counters;
};

// Small values exercise equality in comparisons; values near a power of two exercise conversions.
static unsigned long draw_value(std::minstd_rand &random) {
  switch (random() % 3) {
  case 0:
    return random() % 9;
  case 1:
    return (1ul << random() % 34) + random() % 3 - 1;
  default:
    return random() * random();
  }
}

static ObservedState run_function(TestFunction *function, int seed) {
  std::minstd_rand random(seed);
  ObservedState observed = {};
  State &s = observed.state;
  for (int i = 0; i < 8; i++) {
    s.words[i] = draw_value(random);
    s.bytes[i] = draw_value(random);
    s.halves[i] = draw_value(random);
    s.reals[i % 4] = (int)draw_value(random) / 3.0;
    s.shared[i % 2] = draw_value(random);
  }
  trace = 0;
  counter = draw_value(random);
  counter_too = draw_value(random);
  try {
    observed.result = function(&s, &s.words[random() % 7], draw_value(random), draw_value(random),
                               draw_value(random), (int)draw_value(random) / 7.0);
  } catch (Minor) {
    observed.thrown = 1;
  } catch (Major) {
    observed.thrown = 2;
  }
  observed.trace = trace;
  observed.counters = (unsigned long)counter << 32 | counter_too;
  return observed;
}

int main() {
  for (const Pair &pair : pairs)
    for (int seed = 1; seed <= 2000; seed++) {
      ObservedState original = run_function(pair.original, seed),
                    mutant = run_function(pair.mutant, seed);
      if (memcmp(&original, &mutant, sizeof original) != 0) {
        printf("%d\n", pair.seed);
        break;
      }
    }
}
