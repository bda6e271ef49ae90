// Compares the original's run with the clone's, and reports a difference to the backend.
#pragma once

enum difference_kind {
  NO_DIFFERENCE,
  // The runs say nothing about the clone.
  NOT_COMPARABLE,
  SIGNAL_DIFFERS,
  TERMINATION_DIFFERS,
  CALLEE_DIFFERS,
  ARGUMENT_DIFFERS,
  REGISTER_DIFFERS,
  RESULT_DIFFERS,
  MEMORY_DIFFERS,
  EXCEPTION_DIFFERS
};

// `position` is an address, a register's location, or the index of a result or a call.
struct difference {
  word kind, position, argument, expected, actual;
};

enum message { CPU_MESSAGE, DIFFERENCE_MESSAGE, SUMMARY_MESSAGE };

static struct outcome expected_outcome, actual_outcome;

static bool are_equal(word expected, word actual, word float_size) {
  return expected == actual || (float_size && normalize_float(expected, float_size) ==
                                                  normalize_float(actual, float_size));
}

// Whether the `size` bytes at `offset` are floats that count as equal, or addresses of locals.
static bool is_benign(const uint8_t *expected_page, const uint8_t *actual_page, word offset,
                      word size, word float_sizes) {
  word expected = 0, actual = 0;
  memcpy(&expected, expected_page + (offset & -size), size);
  memcpy(&actual, actual_page + (offset & -size), size);
  return (is_stack_address(expected) && is_stack_address(actual)) ||
         (float_sizes & size && are_equal(expected, actual, size));
}

static struct difference compare_page(const uint8_t *expected, const uint8_t *actual) {
  for (word offset = 0; offset < page_bytes; offset++) {
    if (offset % 64 == 0 && !memcmp(expected + offset, actual + offset, 64)) {
      offset += 63;
      continue;
    }
    if (expected[offset] == actual[offset])
      continue;
    word address = (word)actual + offset, index = find_object(address, 1), size = 2;
    if (index >= 0 && !job.objects.items[index].is_compared)
      continue;
    word float_sizes = index < 0 ? 0 : job.objects.items[index].float_sizes;
    while (size <= 8 && !is_benign(expected, actual, offset, size, float_sizes))
      size *= 2;
    cost += 30;
    if (size <= 8) {
      offset |= size - 1;
      continue;
    }
    // The values are those of the aligned word.
    struct difference difference = {MEMORY_DIFFERS, address, 0, 0, 0};
    memcpy(&difference.expected, expected + (offset & -8), 8);
    memcpy(&difference.actual, actual + (offset & -8), 8);
    return difference;
  }
  return (struct difference){0};
}

static struct difference compare_calls(const struct outcome *expected,
                                       const struct outcome *actual) {
  for (word index = 0; index < expected->call_count || index < actual->call_count; index++) {
    word expected_callee = index < expected->call_count ? expected->calls[index].callee : 0;
    word actual_callee = index < actual->call_count ? actual->calls[index].callee : 0;
    if (expected_callee != actual_callee)
      return (struct difference){CALLEE_DIFFERS, index, 0, expected_callee, actual_callee};
    const struct callee *callee = &job.callees.items[expected_callee];
    for (word i = 0; i < callee->argument_count; i++) {
      const struct scalar *argument = &job.arguments.items[callee->first_argument + i];
      word old = expected->calls[index].arguments[i], new = actual->calls[index].arguments[i];
      if (!are_equal(old, new, argument->is_float * argument->size))
        return (struct difference){ARGUMENT_DIFFERS, index, i, old, new};
    }
  }
  return (struct difference){0};
}

// Compares the run that has just ended with `expected_outcome` and the expected pages.
static struct difference compare_outcomes(void) {
  const struct outcome *expected = &expected_outcome, *actual = &actual_outcome;
  const word exceptions = INVALID | DIVISION_BY_ZERO | OVERFLOW;
  word status = expected->float_status | actual->float_status;
  // The options may let GCC assume that these do not occur, or change how results round.
  if ((SETTINGS.assumes_finite && expected->float_status & exceptions) ||
      (SETTINGS.ignores_zero_signs && expected->float_status & DIVISION_BY_ZERO) ||
      (SETTINGS.needs_exact_results &&
       (status & (exceptions | INEXACT) || expected->ending != RETURNED)) ||
      actual->ending >= EXCEEDED_LIMIT)
    return (struct difference){.kind = NOT_COMPARABLE};
  if (actual->ending == SIGNALLED)
    return (struct difference){SIGNAL_DIFFERS, actual->fault_address, 0, 0, actual->signal};
  struct difference difference = compare_calls(expected, actual);
  if (difference.kind)
    return difference;
  // GCC may delay stores past a call that cannot read them.
  if (expected->ending == STOPPED || actual->ending == STOPPED)
    return (struct difference){.kind = expected->ending == actual->ending ? 0 : NOT_COMPARABLE};
  if (actual->clobbered_register >= 0 && expected->clobbered_register < 0)
    return (struct difference){REGISTER_DIFFERS, actual->clobbered_register, 0, 0, 0};
  for (word i = 0; i < job.results.count; i++)
    if (!are_equal(expected->results[i], actual->results[i],
                   job.results.items[i].is_float * job.results.items[i].size))
      return (struct difference){RESULT_DIFFERS, i, 0, expected->results[i], actual->results[i]};
  for (word i = 0; i < page_count && !difference.kind; i++)
    if (memcmp(expected_pages + i * page_bytes, (void *)pages[i].address, page_bytes))
      difference = compare_page(expected_pages + i * page_bytes, (uint8_t *)pages[i].address);
  word raised = actual->float_status & ~expected->float_status & exceptions;
  if (!difference.kind && raised && SETTINGS.compares_exceptions)
    difference = (struct difference){EXCEPTION_DIFFERS,
                                     raised & INVALID            ? 0
                                     : raised & DIVISION_BY_ZERO ? 1
                                                                 : 2,
                                     0, 0, 0};
  return difference;
}

// Runs the traced clone first, so that only inputs on which it terminates reach the real code.
// `traced_ending` is the result of that run.
static struct difference compare_functions(enum ending traced_ending) {
  const struct difference not_comparable = {.kind = NOT_COMPARABLE};
  enum { LIMIT_FACTOR = 8 };
  if (!has_finished(traced_ending)) {
    if (traced_ending == UNSUPPORTED ||
        !has_finished(call_function(TRACED_ORIGINAL, &expected_outcome, 0, 1)))
      return not_comparable;
    if (traced_ending == EXCEEDED_LIMIT) {
      if (input.is_large)
        return not_comparable;
      if (call_function(TRACED_CLONE, &actual_outcome, 0, LIMIT_FACTOR) == EXCEEDED_LIMIT)
        return (struct difference){.kind = can_add_page() ? TERMINATION_DIFFERS : NOT_COMPARABLE};
    }
  }
  if (!has_finished(call_function(ORIGINAL, &expected_outcome, 0, LIMIT_FACTOR)))
    return not_comparable;
  save_expected_pages();
  call_function(CLONE, &actual_outcome, 0, LIMIT_FACTOR);
  struct difference difference = compare_outcomes();
  if (difference.kind <= NOT_COMPARABLE)
    return difference;
  // The original's own results may depend on uninitialized data or on addresses.
  call_function(ORIGINAL, &actual_outcome, 1, LIMIT_FACTOR);
  return compare_outcomes().kind ? not_comparable : difference;
}

static enum ending trace_clone(void) {
  memset(STATE->unexecuted, 1, job.is_vector_block.count);
  return call_function(TRACED_CLONE, &actual_outcome, 0, 1);
}

// Looks for a shorter input with the same kind of difference, which is quicker to confirm and read.
static struct difference shorten_input(struct difference difference) {
  struct input best = input;
  for (word length = 1; length < best.length; length += 1 + length / 16) {
    input.length = length;
    // A clone that does not terminate would otherwise exhaust the pages.
    remove_pages(0);
    if (compare_functions(trace_clone()).kind == difference.kind)
      best = input;
  }
  input = best;
  remove_pages(0);
  return compare_functions(trace_clone());
}

// Sends the input and `difference`, and returns once the backend has found the input invalid.
static void report_difference(const struct difference *difference) {
  word header[] = {DIFFERENCE_MESSAGE,
                   input.flushes_denormals,
                   input.rounding,
                   SETTINGS.uses_scalable_vectors ? (word)registers.vector_bytes : 0,
                   input.guard.side,
                   expected_outcome.ending == STOPPED,
                   (expected_outcome.float_status & INVALID) != 0,
                   expected_outcome.call_count,
                   page_count,
                   page_bytes};
  static word values[MAX_SLOTS];
  reset_memory();
  for (word i = 0; i < job.slots.count; i++)
    values[i] = get_slot_value(i, 0);
  write_bytes(header, sizeof header);
  write_bytes(difference, sizeof *difference);
  write_bytes(values, job.slots.count * sizeof(word));
  write_bytes(origins, job.objects.count * sizeof(word));
  write_bytes(expected_outcome.calls, expected_outcome.call_count * sizeof(struct call));
  for (word i = 0; i < page_count; i++) {
    write_bytes(&pages[i].address, sizeof(word));
    write_bytes((void *)pages[i].address, page_bytes);
  }
  read_bytes(header, 1);
}
