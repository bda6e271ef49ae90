// Support functions and the test runner of the generated programs. Define NUMBER before inclusion.

extern "C" int printf(const char *, ...);

#define OPAQUE __attribute__((noipa)) static

static unsigned long trace;
static void *volatile first_return;

OPAQUE void note(unsigned long value) {
  trace = trace * 1000003 + value;
}

// Called through function pointer casts, to record which registers pass a struct argument.
OPAQUE void record_argument_registers(long a, long b, double x, double y) {
  unsigned long bits[2];
  __builtin_memcpy(&bits[0], &x, 8);
  __builtin_memcpy(&bits[1], &y, 8);
  note(a + 3 * b + 5 * bits[0] + 7 * bits[1]);
}
static void (*volatile registers)(long, long, double, double) = record_argument_registers;
alignas(16) static unsigned char bytes[16] = {1, 2,  3,  4,  5,  6,  7,  8,
                                              9, 10, 11, 12, 13, 14, 15, 16};

// Records whether the return address equals `first_return`, as it does after only tail calls.
OPAQUE NUMBER note_return(unsigned, NUMBER x) {
  if (!first_return)
    first_return = __builtin_return_address(0);
  note(first_return == __builtin_return_address(0));
  return x;
}

OPAQUE void run(const char *name, NUMBER (*function)(unsigned, NUMBER)) {
  trace = 0;
  for (unsigned a = 0; a < 70; a += 3) {
    NUMBER result = function(a, NUMBER(a + 1) / 7);
    unsigned long bits = 0;
    __builtin_memcpy(&bits, &result, sizeof result);
    note(bits);
  }
  printf("%s %lx\n", name, trace);
}
