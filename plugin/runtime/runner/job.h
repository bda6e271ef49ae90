// The job that the backend sends: the linked code and a description of its inputs. It is a series
// of tables, each preceded by its size in bytes. execution/job.py writes the same layouts.
#pragma once

typedef int64_t word;

// The fixed addresses of execution/addresses.py.
#define STATE_ADDRESS 0x6d000000L
#define IMAGE_ADDRESS 0x6d010000L
#define VARIABLES_ADDRESS 0x6e000000L
#define STACK_TOP 0xf00000000L
#define STACK_BYTES (1L << 20)
// The address range of each object that a generated pointer points into.
#define HEAP_OBJECT_BYTES (1L << 28)

enum { MAX_OBJECTS = 512, MAX_SLOTS = 512, MAX_CALLEES = 500, MAX_BLOCKS = 4096 };
enum { MAX_TYPES = 16, MAX_DISTRIBUTIONS = 32, POOL_VALUES = 64, MAX_ARGUMENTS = 12 };
// A location below this is an offset in `struct registers`, and any other is a stack argument's.
enum { STACK_LOCATION = 1 << 20 };
// A traced copy of a function also marks the blocks that it executes, and consumes fuel.
enum function { ORIGINAL, CLONE, TRACED_ORIGINAL, TRACED_CLONE };

// The memory that the generated code accesses, at STATE_ADDRESS.
struct state {
  word fuel, scratch, callee;
  void *handlers[509];
  // A traced clone zeroes the byte of each block that it executes.
  uint8_t unexecuted[MAX_BLOCKS];
};
#define STATE ((struct state *)STATE_ADDRESS)

// Bit masks of registers. `vector` is for those preserved entirely, in 16 bytes and in 8 bytes.
struct preserved {
  word general, predicate, vector[3];
};

struct settings {
  word entries[4];
  // In estimated nanoseconds, so that the inputs do not depend on the machine's speed.
  word max_cost;
  word comparison_goal, stack_alignment, frame_bytes;
  word compares_exceptions, assumes_finite, ignores_zero_signs, needs_exact_results;
  word changes_rounding, uses_guard_pages, uses_scalable_vectors;
  struct preserved preserved;
};

// A variable, or the memory that a generated pointer points into. It is an array of `type`, with
// its fields on top.
struct object {
  word address, size, is_variable, alignment;
  // If nonzero, several pointers point to rows of the object that are this far apart.
  word row_bytes;
  // A negative `type` gives zeros, and a negative `distribution` that of the input.
  word type, distribution;
  // The sum of the sizes of the floating-point types that are stored in it.
  word float_sizes;
  word is_compared;
  // Objects with equal nonzero keys may overlap.
  word alias_key;
  word first_field, field_count;
};

// `count` values of a slot, `stride` bytes apart. A `count` of 0 is unbounded.
struct field {
  word offset, stride, count, slot;
};

// A scalar input that the search controls: a parameter, a field or a callee's result.
struct slot {
  word size, type;
  // A new input uses one of the first `default_count` candidates, and mutations use any.
  word first_candidate, default_count, candidate_count;
  // The object that the value is an offset into, or a negative number.
  word pointee;
  // The range and the possibly nonzero bits of an integer.
  word low, high, mask;
};

// The value `base + scale * length`, unless `base` is one of these.
enum { NULL_POINTER = -0x7fffffff, RANDOM_DATA };
struct candidate {
  word base, scale;
};

// Passes the value of `slot`, or if `is_copy` is set, bytes of the object that it points to.
struct parameter {
  word slot, is_copy, offset, size, location;
};

// A scalar that is compared: part of the result, or an argument of a call.
struct scalar {
  word location, size, is_float;
};

enum callee_kind { RETURN_ADDRESS, LIBRARY_FUNCTION, STUB, PURE_STUB, UNKNOWN_CALLEE };
struct callee {
  word kind, library_index, first_argument, argument_count;
  // `result_slot` is negative if the result is not used.
  word result_slot, result_location;
};

struct call_site {
  word return_address, is_noreturn;
  struct preserved preserved;
};

struct distribution {
  // The frequency with which it is drawn, and whether it needs flush-to-zero to be of interest.
  word weight, has_denormals;
};

#define TABLE(type)                                                                                \
  struct {                                                                                         \
    const type *items;                                                                             \
    word count;                                                                                    \
  }

static struct {
  TABLE(struct settings) settings;
  TABLE(uint8_t) image, is_vector_block;
  TABLE(struct object) objects;
  TABLE(struct field) fields;
  TABLE(struct slot) slots;
  TABLE(struct candidate) candidates;
  TABLE(struct parameter) parameters;
  TABLE(struct scalar) results, arguments;
  TABLE(struct callee) callees;
  TABLE(struct call_site) call_sites;
  TABLE(struct distribution) distributions;
  // The size of each type, and POOL_VALUES values for each type and distribution.
  TABLE(word) type_sizes, values;
} job;
#define SETTINGS (*job.settings.items)

enum exit_status { EXIT_SETUP_FAILED = 10, EXIT_SYSTEM_CALL, EXIT_CORRUPTED };

static void read_bytes(void *buffer, size_t size) {
  for (ssize_t count; size; size -= count, buffer = (char *)buffer + count)
    if ((count = read(STDIN_FILENO, buffer, size)) <= 0)
      _exit(0);
}

static void write_bytes(const void *buffer, size_t size) {
  for (ssize_t count; size; size -= count, buffer = (const char *)buffer + count)
    if ((count = write(STDOUT_FILENO, buffer, size)) <= 0)
      _exit(0);
}

// MAP_FIXED_NOREPLACE, which older headers lack.
enum { MAP_NO_REPLACE = 0x100000 };

// Returns zeroed memory at `address`, or at any address if that is 0.
static void *map_memory(word address, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_NO_REPLACE : 0);
  void *memory = mmap((void *)address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (memory == MAP_FAILED || (address && memory != (void *)address))
    _exit(EXIT_SETUP_FAILED);
  return memory;
}

static const void *take_table(const word **cursor, word *count, size_t item_size) {
  const word *table = *cursor;
  *count = table[0] / item_size;
  *cursor += 1 + (table[0] + 7) / 8;
  return table + 1;
}

static void read_job(void) {
  word size;
  read_bytes(&size, sizeof size);
  void *buffer = map_memory(0, size);
  read_bytes(buffer, size);
  const word *cursor = buffer;
#define TAKE(name) job.name.items = take_table(&cursor, &job.name.count, sizeof *job.name.items)
  TAKE(settings), TAKE(image), TAKE(is_vector_block), TAKE(objects), TAKE(fields), TAKE(slots);
  TAKE(candidates), TAKE(parameters), TAKE(results), TAKE(arguments), TAKE(callees);
  TAKE(call_sites), TAKE(distributions), TAKE(type_sizes), TAKE(values);
}

static uint64_t hash_pair(uint64_t first, uint64_t second) {
  uint64_t hash = (first ^ first >> 29) * 0x9e3779b97f4a7c15 + second;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return (hash ^ hash >> 32) >> 1;
}

// The estimated time spent so far.
static word cost;
enum { RUN_COST = 600, CALL_COST = 300, FUEL_COST = 6, FILL_COST = 250, FAULT_COST = 6000 };
