/* The constructor that decides which clones may run, once for each program or shared library.

   toolchain/probe.py compiles this file to assembly when the plugin is built, and adds its data.
   The plugin copies that into each object with clones, and the linker keeps one copy. The probe
   must be a single function with no static data and no library dependency, so that programs link as
   in a plain build.

   A CPU bit list has one byte per bit, which is the bit's index plus one, and ends with a zero. */

#define HIDDEN __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))

enum { cpu_word_count = 5, standard_error = 2, end_of_flags = 2 };

/* Two entries of .init_array. Between them is each object's marker, whose first entry returns the
   object's flags (transform/cpu-flags.h). Each flag is a byte followed by its required bit list. */
typedef char *(*constructor)(void);
enum { marker_length = 3 };
extern HIDDEN const constructor PROBE_first_slot[], PROBE_last_slot[];

/* "CLONEPRUNE_CPU=", and the error message for an invalid value. */
extern HIDDEN const char PROBE_variable[], PROBE_complaint[];
/* Each valid name in CLONEPRUNE_CPU, followed by the bit list that it allows. "" ends the table. */
extern HIDDEN const char PROBE_names[];
extern __attribute__((weak)) char **PROBE_environ;

#ifdef __x86_64__
#include <cpuid.h>

typedef unsigned cpu_word;
enum { sys_write = 1 };

INLINE long invoke_syscall(long number, long arg1, long arg2, long arg3) {
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(arg1), "S"(arg2), "d"(arg3)
                   : "rcx", "r11", "memory");
  return number;
}

INLINE void read_cpu_features(cpu_word *features) {
  unsigned a, b, c, d;
  if (__get_cpuid(1, &a, &b, &c, &d))
    features[0] = c;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
    features[1] = b;
    features[2] = c;
  }
  if (__get_cpuid(0x80000001, &a, &b, &c, &d))
    features[3] = c;
  /* XCR0 tells which registers the operating system saves. */
  if (features[0] & bit_OSXSAVE) {
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    features[4] = a;
  }
}

/* With AVX-512, GCC also emits the VEX forms of the FMA and F16C instructions. */
INLINE void clear_incomplete_features(cpu_word *features) {
  if (~features[0] & (bit_FMA | bit_F16C))
    features[1] &= ~bit_AVX512F;
}

#else
typedef unsigned long cpu_word;
enum { at_hwcap = 16, at_hwcap2 = 26 };
enum { sys_openat = 56, sys_close = 57, sys_read = 63, sys_write = 64 };

extern __attribute__((weak)) unsigned long PROBE_getauxval(unsigned long);

INLINE long invoke_syscall(long number, long arg1, long arg2, long arg3) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = arg1;
  register long x1 __asm__("x1") = arg2, x2 __asm__("x2") = arg3;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}

INLINE void read_cpu_features(cpu_word *features) {
  if (PROBE_getauxval) {
    features[0] = PROBE_getauxval(at_hwcap);
    features[1] = PROBE_getauxval(at_hwcap2);
    return;
  }
  /* A static executable may lack getauxval. These numbers spell "/proc/self/auxv". */
  volatile unsigned long path[] = {0x65732f636f72702f, 0x767875612f666c};
  unsigned long entry[2];
  long descriptor = invoke_syscall(sys_openat, 0, (long)path, 0);
  while (invoke_syscall(sys_read, descriptor, (long)entry, sizeof entry) == sizeof entry)
    if (entry[0] == at_hwcap || entry[0] == at_hwcap2)
      features[entry[0] == at_hwcap2] = entry[1];
  invoke_syscall(sys_close, descriptor, 0, 0);
}

/* With SVE and I8MM or BF16, GCC also emits their SVE forms, which have bits of their own. Either
   feature may come from the baseline, so a target's bits cannot express this. */
INLINE void clear_incomplete_features(cpu_word *features) {
  enum { sve = 1 << 22, sve_i8mm = 1 << 9, sve_bf16 = 1 << 12, i8mm = 1 << 13, bf16 = 1 << 14 };
  cpu_word incomplete =
      features[1] & ((features[1] & sve_i8mm ? 0 : i8mm) | (features[1] & sve_bf16 ? 0 : bf16));
  if (features[0] & sve && incomplete) {
    features[0] &= ~(cpu_word)sve;
    features[1] &= ~incomplete;
  }
}
#endif

enum { cpu_word_bits = 8 * sizeof(cpu_word) };

INLINE unsigned get_word_index(unsigned char encoded_bit) {
  return (encoded_bit - 1u) / cpu_word_bits;
}

INLINE cpu_word get_bit_mask(unsigned char encoded_bit) {
  return (cpu_word)1 << (encoded_bit - 1u) % cpu_word_bits;
}

/* Returns the rest of `text` after `prefix`, or null if `text` does not start with `prefix`. */
INLINE const char *skip_prefix(const char *text, const char *prefix) {
  while (*prefix)
    if (*text++ != *prefix++)
      return 0;
  return text;
}

/* Returns the address after the terminating zero of the string or bit list `text`. */
INLINE const char *skip_string(const char *text) {
  while (*text++)
    continue;
  return text;
}

INLINE const char *read_cpu_variable(void) {
  const char *value = 0;
  char **variable = &PROBE_environ ? PROBE_environ : 0;
  while (variable && *variable && !value)
    value = skip_prefix(*variable++, PROBE_variable);
  return value;
}

/* Adds to `allowed` the bits of the name that `setting` starts with. Returns the end of that name,
   or null if it is unknown. */
INLINE const char *add_allowed_bits(cpu_word *allowed, const char *setting) {
  for (const char *name = PROBE_names; *name; name = skip_string(skip_string(name))) {
    const char *end = skip_prefix(setting, name);
    if (end && (!*end || *end == '+')) {
      for (const char *bit = skip_string(name); *bit; bit++)
        allowed[get_word_index(*bit)] |= get_bit_mask(*bit);
      return end;
    }
  }
  return 0;
}

/* Masks `features` by the names in `setting`. Returns 0 unless those are valid and joined by
   "+". */
INLINE int restrict_features(cpu_word *features, const char *setting) {
  cpu_word allowed[cpu_word_count] = {0};
  do
    setting = add_allowed_bits(allowed, setting);
  while (setting && *setting++);
  for (int i = 0; i < cpu_word_count; i++)
    features[i] &= allowed[i];
  return setting != 0;
}

/* Other constructors may have the same priority, but only a marker has the pattern A, B, A. */
INLINE int is_marker(const constructor *slot) {
  return slot[0] == slot[2] && slot[0] != slot[1];
}

INLINE void set_flags(char *cursor, const cpu_word *features) {
  for (; *cursor != end_of_flags; cursor++) {
    char *flag = cursor++;
    cpu_word missing_bits = 0;
    for (; *cursor; cursor++)
      missing_bits |= get_bit_mask(*cursor) & ~features[get_word_index(*cursor)];
    *flag = !missing_bits;
  }
}

__attribute__((used)) static void PROBE_init(void) {
  cpu_word features[cpu_word_count] = {0};
  read_cpu_features(features);
  clear_incomplete_features(features);
  const char *setting = read_cpu_variable();
  if (setting && *setting && !restrict_features(features, setting)) {
    long length = skip_string(PROBE_complaint) - 1 - PROBE_complaint;
    invoke_syscall(sys_write, standard_error, (long)PROBE_complaint, length);
    return;
  }
  for (const constructor *slot = PROBE_first_slot; slot + marker_length <= PROBE_last_slot; slot++)
    if (is_marker(slot))
      set_flags((*slot)(), features);
}
