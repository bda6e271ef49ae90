// The types, variables and callees that the generated functions use.

struct State {
  unsigned words[8];
  unsigned char bytes[8];
  short halves[8];
  double reals[4];
  unsigned shared[2];
  volatile unsigned port;
  unsigned low : 5, high : 7, rest : 20;
};

struct Minor {};
struct Major {};

// `p` may point into `s`.
#define PARAMETERS State *s, unsigned *p, unsigned a, unsigned b, unsigned long c, double x

// Defined in oracle.cc. Each call updates the trace hash; `risk` and `risk_too` may throw.
unsigned observe(unsigned, unsigned) noexcept;
unsigned observe_too(unsigned, unsigned) noexcept;
unsigned observe_text(const char *) noexcept;
unsigned risk(unsigned, unsigned);
unsigned risk_too(unsigned, unsigned);
extern unsigned counter, counter_too;

struct Guard {
  unsigned value;
  ~Guard() { observe(value, 0); }
};

__attribute__((noinline)) static unsigned mix(unsigned a, unsigned b) { return a * 31 + b; }
__attribute__((noinline)) static unsigned mix_too(unsigned a, unsigned b) { return a * 33 + b; }

static const unsigned table[4] = {2, 3, 5, 7}, table_too[4] = {2, 3, 5, 8};
