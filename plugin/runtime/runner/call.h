// Calls one function on the current input, serves its calls, and catches its signals.
#pragma once

enum ending {
  RETURNED,
  // It called a function that does not return, or made MAX_CALLS calls.
  STOPPED,
  SIGNALLED,
  // It ran out of fuel or pages.
  EXCEEDED_LIMIT,
  // It did something that the runner cannot model.
  UNSUPPORTED
};

enum { MAX_CALLS = 200, MAX_RESULTS = 32 };
// Each is for an ordinary and for a large input. A unit of fuel is one loop iteration.
static const word fuel_limits[2] = {12000, 400000}, new_page_limits[2] = {40, 400};

struct outcome {
  word ending, signal, fault_address, float_status;
  // The location of a register that the function failed to preserve, or -1.
  word clobbered_register;
  word results[MAX_RESULTS], call_count;
  struct call {
    word callee, result, arguments[MAX_ARGUMENTS];
  } calls[MAX_CALLS];
};

// Null unless the code under test is running.
static struct outcome *volatile running;
static jmp_buf run_end;
static word run_count, new_pages_left;

static _Noreturn void end_run(enum ending ending) {
  running->ending = ending;
  _longjmp(run_end, 1);
}

static bool is_stack_address(word address) {
  return address >= STACK_TOP - STACK_BYTES && address <= STACK_TOP;
}

static void handle_signal(int number, siginfo_t *info, void *context) {
  (void)context;
  word address = (word)info->si_addr;
  if (number == SIGSYS)
    _exit(EXIT_SYSTEM_CALL);
  if (number == SIGPROF) {
    // Fuel bounds nearly every run; this ends one that lasts from one tick to the next.
    static word last_run_count;
    if (running && last_run_count == run_count)
      end_run(UNSUPPORTED);
    last_run_count = run_count;
    return;
  }
  if (!running)
    _exit(EXIT_CORRUPTED);
  if (number == SIGSEGV && info->si_code == SEGV_MAPERR) {
    if (find_object(address, 1) >= 0 && (new_pages_left-- <= 0 || !can_add_page()))
      end_run(EXCEEDED_LIMIT);
    if (can_add_page() && add_page(address))
      return;
  }
  cost += FAULT_COST / 2;
  if (STATE->fuel <= 0)
    end_run(EXCEEDED_LIMIT);
  bool is_stack_overflow = address < STACK_TOP - STACK_BYTES && address > STACK_TOP - (1L << 32);
  // The baseline may have features that this CPU lacks.
  if (is_stack_overflow || (number == SIGILL && !is_trap_instruction(info->si_addr)))
    end_run(UNSUPPORTED);
  running->signal = number;
  running->fault_address = number == SIGSEGV || number == SIGBUS ? address : 0;
  end_run(SIGNALLED);
}

// `stack_arguments` is the address of the first stack argument.
static void *resolve_location(word location, word stack_arguments) {
  return location < STACK_LOCATION ? (char *)&registers + location
                                   : (char *)(stack_arguments + location - STACK_LOCATION);
}

static word read_scalar(const struct scalar *scalar) {
  word value = 0;
  memcpy(&value, resolve_location(scalar->location, registers.general[STACK_POINTER]),
         scalar->size);
  // The frames of the two functions have different layouts.
  return is_stack_address(value) ? STACK_TOP : value;
}

static bool is_nan(uint64_t bits, word size) {
  int width = 8 * size, fraction_width = size == 2 ? 10 : size == 4 ? 23 : 52;
  uint64_t infinity = ((1UL << (width - 1)) - 1) >> fraction_width << fraction_width;
  return (bits & ((1UL << (width - 1)) - 1)) > infinity;
}

// Maps floating-point values that count as equal to one value.
static word normalize_float(word bits, word size) {
  bool is_zero = (uint64_t)bits << (65 - 8 * size) == 0;
  return is_nan(bits, size) ? -1 : is_zero && SETTINGS.ignores_zero_signs ? 0 : bits;
}

static const struct call_site *find_call_site(word return_address) {
  for (word i = 0; i < job.call_sites.count; i++)
    if (job.call_sites.items[i].return_address == return_address)
      return &job.call_sites.items[i];
  return NULL;
}

// Stands in for the callee: records its arguments, clobbers registers and returns a result.
static void serve_call(const struct callee *callee, word garbage_seed) {
  registers.pc = pop_return_address();
  const struct call_site *site = find_call_site(registers.pc);
  if (callee->kind == UNKNOWN_CALLEE || (!site && registers.pc != IMAGE_ADDRESS))
    end_run(UNSUPPORTED);
  struct call call = {.callee = STATE->callee};
  word argument_hash = 0;
  for (word i = 0; i < callee->argument_count; i++) {
    const struct scalar *argument = &job.arguments.items[callee->first_argument + i];
    word value = call.arguments[i] = read_scalar(argument);
    argument_hash = hash_pair(argument_hash,
                              argument->is_float ? normalize_float(value, argument->size) : value);
  }
  // GCC may move, merge or repeat a pure call, so its result must not depend on earlier calls.
  bool has_float_result = callee->result_location >= (word)offsetof(struct registers, vector);
  word instance = callee->kind == STUB ? running->call_count : has_float_result ? argument_hash : 0;
  if (callee->result_slot >= 0)
    call.result = get_slot_value(callee->result_slot, instance);
  if (callee->kind == STUB)
    running->calls[running->call_count++] = call;
  if ((site && site->is_noreturn) || running->call_count == MAX_CALLS)
    end_run(STOPPED);
  if ((STATE->fuel -= CALL_COST / FUEL_COST) <= 0)
    end_run(EXCEEDED_LIMIT);
  // A sibling call returns straight to the runner.
  clobber_registers(site ? &site->preserved : &SETTINGS.preserved, garbage_seed + STATE->fuel);
  if (callee->result_slot >= 0) {
    word size = job.slots.items[callee->result_slot].size;
    memcpy(resolve_location(callee->result_location, 0), &call.result, size < 4 ? 4 : size);
  }
}

static void pass_parameters(word stack_arguments) {
  for (word i = 0; i < job.parameters.count; i++) {
    const struct parameter *parameter = &job.parameters.items[i];
    word value = get_slot_value(parameter->slot, 0);
    memcpy(resolve_location(parameter->location, stack_arguments),
           parameter->is_copy ? (char *)value + parameter->offset : (char *)&value,
           parameter->size);
  }
}

// The registers at the entry that a function must preserve.
static uint64_t entry_general[32];
static uint8_t entry_vectors[32][256], entry_predicates[16][32];

// Saves the preserved registers, or returns the location of one that differs from its saved value.
static word visit_preserved_registers(bool saves) {
  word size = registers.vector_bytes;
  for (int i = 0; i < 32; i++) {
    if (saves)
      entry_general[i] = registers.general[i];
    else if (entry_general[i] != registers.general[i] &&
             (i == STACK_POINTER || (i < GENERAL_COUNT && SETTINGS.preserved.general >> i & 1)))
      return 8 * i;
    word bytes = i < get_vector_count() ? get_preserved_bytes(&SETTINGS.preserved, i) : 0;
    if (bytes && saves)
      memcpy(entry_vectors[i], registers.vector[i], bytes);
    else if (bytes && memcmp(entry_vectors[i], registers.vector[i], bytes))
      return registers.vector[i] - (uint8_t *)&registers;
    if (!registers.has_predicates || i >= 16 || !(SETTINGS.preserved.predicate >> i & 1))
      continue;
    if (saves)
      memcpy(entry_predicates[i], registers.predicate[i], size / 8);
    else if (memcmp(entry_predicates[i], registers.predicate[i], size / 8))
      return registers.predicate[i] - (uint8_t *)&registers;
  }
  return -1;
}

static void execute_function(enum function function, word garbage_seed) {
  static const struct preserved nothing;
  // The least alignment that the ABI allows, below room for the stack arguments.
  word alignment = SETTINGS.stack_alignment;
  word stack = STACK_TOP - STACK_BYTES / 8 - (input.data_seed + garbage_seed) % 8 * alignment;
  // An uninitialized variable then has one value, wherever it lies in the frame.
  memset((void *)(stack - SETTINGS.frame_bytes), garbage_seed ? 0x41 : 0, SETTINGS.frame_bytes);
  clobber_registers(&nothing, input.data_seed + garbage_seed);
  pass_parameters(stack);
  registers.general[STACK_POINTER] = stack;
  visit_preserved_registers(true);
  // The first stub is the return address.
  push_return_address(IMAGE_ADDRESS);
  registers.pc = SETTINGS.entries[function];
  set_float_mode(input.flushes_denormals, input.rounding);
  for (enter_code(); STATE->callee; enter_code()) {
    if ((uint64_t)STATE->callee >= (uint64_t)job.callees.count)
      end_run(UNSUPPORTED);
    serve_call(&job.callees.items[STATE->callee], garbage_seed);
  }
  running->float_status = registers.float_status;
  running->clobbered_register = visit_preserved_registers(false);
  for (word i = 0; i < job.results.count; i++)
    running->results[i] = read_scalar(&job.results.items[i]);
}

// A `garbage_seed` other than 0 changes all that the input does not define. `limit_factor` scales
// the limits.
static enum ending call_function(enum function function, struct outcome *outcome, word garbage_seed,
                                 word limit_factor) {
  if (SETTINGS.uses_scalable_vectors)
    set_vector_length(input.vector_bytes);
  reset_memory();
  memset(outcome, 0, offsetof(struct outcome, calls));
  word fuel = STATE->fuel = fuel_limits[input.is_large] * limit_factor;
  new_pages_left = new_page_limits[input.is_large] * limit_factor;
  run_count++;
  running = outcome;
  if (!_setjmp(run_end))
    execute_function(function, garbage_seed);
  running = NULL;
  word used_fuel = STATE->fuel < 0 || STATE->fuel > fuel ? fuel : fuel - STATE->fuel;
  // An untraced run takes about as long as the traced run before it.
  static word traced_fuel;
  traced_fuel = function >= TRACED_ORIGINAL ? used_fuel : traced_fuel;
  cost += RUN_COST + SETTINGS.frame_bytes / 32 + FUEL_COST * traced_fuel;
  return outcome->ending;
}

static bool has_finished(enum ending ending) {
  return ending == RETURNED || ending == STOPPED;
}

// The block operations consume fuel, as their time depends on an argument.
static void consume_fuel(size_t bytes) {
  if (bytes > MAX_PAGE_BYTES || (STATE->fuel -= 1 + bytes / 128) <= 0)
    end_run(EXCEEDED_LIMIT);
}

static void *metered_memmove(void *destination, const void *source, size_t size) {
  consume_fuel(size);
  return memmove(destination, source, size);
}

static void *metered_mempcpy(void *destination, const void *source, size_t size) {
  return (char *)metered_memmove(destination, source, size) + size;
}

static void *metered_memset(void *destination, int byte, size_t size) {
  consume_fuel(size);
  return memset(destination, byte, size);
}
