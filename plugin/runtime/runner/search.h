// A coverage-guided search for an input on which the clone differs.
#pragma once

enum { MAX_CORPUS = 256, MAX_REPORTS = 8, GUARD_INTERVAL = 48, MAX_GUARD_DISTANCE = 1 << 14 };

// The inputs that reached a new block, even if they did not finish.
static struct input corpus[MAX_CORPUS];
static word corpus_count, comparison_count, report_count, last_discovery;

static struct block {
  bool is_reached, is_compared;
  // The index in `corpus` of a comparable input that executes the block.
  int parent;
} blocks[MAX_BLOCKS];
static word vector_block_count, compared_vector_count, compared_block_count;

// A distribution is disabled when it gives a difference on an invalid input.
static bool is_disabled[MAX_DISTRIBUTIONS];

static word draw_number(word limit) {
  static word counter;
  return hash_pair(++counter, 0) % limit;
}

static word draw_length(void) {
  static const word limits[] = {8, 20, 40, 72, 72, 72, 140, 300};
  word length = 1 + draw_number(limits[draw_number(8)]);
  // A long vector needs more than one iteration too.
  return input.vector_bytes > 64 && draw_number(2) ? length * 3 : length;
}

static word draw_distribution(void) {
  for (;;) {
    word index = draw_number(job.distributions.count);
    if (!is_disabled[index] && draw_number(8) < job.distributions.items[index].weight)
      return index;
  }
}

static void draw_data(void) {
  static const word vector_lengths[] = {48, 16, 48, 256};
  input.data_seed = draw_number(1L << 40);
  input.distributions[0] = draw_distribution();
  // The first distribution has small values, which raise no exception and overflow nothing.
  input.distributions[1] = draw_number(2) ? draw_distribution() : 0;
  input.distribution_mask = draw_number(2) ? draw_number(INT64_MAX) : 0;
  bool has_denormals = job.distributions.items[input.distributions[0]].has_denormals;
  input.flushes_denormals = has_denormals && draw_number(4);
  input.rounding = SETTINGS.changes_rounding ? draw_number(ROUNDING_COUNT) : TO_NEAREST;
  input.vector_bytes = SETTINGS.uses_scalable_vectors ? vector_lengths[draw_number(4)] : 0;
}

static void draw_overlap(void) {
  const struct object *objects = job.objects.items;
  for (int attempt = 0; attempt < 32; attempt++) {
    word moved = draw_number(job.objects.count), base = draw_number(job.objects.count);
    if (moved != base && objects[moved].alias_key &&
        objects[moved].alias_key == objects[base].alias_key) {
      word limit = draw_number(2) ? 4 : input.length + 2;
      input.overlap.moved = moved;
      input.overlap.base = base;
      input.overlap.distance = draw_number(2 * limit + 1) - limit;
      return;
    }
  }
}

static void mutate_slot(void) {
  // Slots that control nothing have a single candidate.
  for (int attempt = 0; attempt < 8 && job.slots.count; attempt++) {
    word index = draw_number(job.slots.count);
    const struct slot *slot = &job.slots.items[index];
    if (slot->candidate_count > 1 && (slot->pointee < 0 || !draw_number(3))) {
      input.choices[index] = 1 + draw_number(slot->candidate_count);
      return;
    }
  }
}

// Returns whether the traced clone executed a block that no earlier run did. Sets `has_uncompared`
// if it executed one that no compared run did.
static bool record_reached_blocks(bool *has_uncompared) {
  bool is_new = false;
  for (word i = 0; i < job.is_vector_block.count; i++)
    if (!STATE->unexecuted[i]) {
      is_new |= !blocks[i].is_reached;
      *has_uncompared |= !blocks[i].is_compared;
      blocks[i].is_reached = true;
    }
  cost += job.is_vector_block.count;
  return is_new;
}

// Returns whether any of the executed blocks is new. `parent` is the input's index in `corpus`.
static bool record_compared_blocks(word parent) {
  word old_count = compared_block_count;
  for (word i = 0; i < job.is_vector_block.count; i++)
    if (!STATE->unexecuted[i] && !blocks[i].is_compared) {
      blocks[i] = (struct block){true, true, parent};
      compared_block_count++;
      compared_vector_count += job.is_vector_block.items[i];
    }
  return compared_block_count > old_count;
}

// Returns whether the functions agreed on the input.
static bool check_input(enum ending traced_ending) {
  struct difference difference = compare_functions(traced_ending);
  if (difference.kind <= NOT_COMPARABLE) {
    comparison_count += !difference.kind;
    return !difference.kind;
  }
  word saved_cost = cost;
  if ((difference = shorten_input(difference)).kind > NOT_COMPARABLE) {
    report_difference(&difference);
    report_count++;
  }
  cost = saved_cost + (cost - saved_cost) / 4;
  is_disabled[input.distributions[0]] = input.distributions[0] != 0;
  return false;
}

// Returns whether the functions agreed. Unless `always_compares` is set, they are compared only on
// new coverage.
static bool try_input(bool always_compares) {
  static word typical_page_count = 16;
  // Each run refills every page, so those that only earlier inputs needed are removed.
  bool starts_empty = page_count > 2 * typical_page_count + 8;
  remove_pages(starts_empty ? 0 : page_count);
  word old_page_count = page_count;
  enum ending ending = trace_clone();
  bool has_uncompared = false, is_interesting = record_reached_blocks(&has_uncompared);
  struct input tried = input;
  // A clone that never finishes must be compared too.
  always_compares |= is_interesting || (has_uncompared && ending == RETURNED) ||
                     (!has_finished(ending) && !draw_number(4));
  bool has_agreed = always_compares && check_input(ending);
  word index = corpus_count < MAX_CORPUS ? corpus_count : MAX_CORPUS - 1;
  if (has_agreed && ending == RETURNED)
    is_interesting |= record_compared_blocks(index);
  if (is_interesting) {
    corpus[index] = tried;
    corpus_count = index + 1;
    last_discovery = cost;
  }
  if (!has_finished(ending))
    remove_pages(old_page_count);
  else if (starts_empty)
    typical_page_count = page_count;
  return has_agreed && ending == RETURNED;
}

// Moves an object as close to an unmapped page as the original allows, and compares the functions.
static void check_guard_page(word object, word side) {
  word alignment = job.objects.items[object].alignment;
  word low = 0, high = MAX_GUARD_DISTANCE / alignment, old_page_count = page_count;
  input.guard.object = object;
  input.guard.side = side;
  for (word middle = 0; low < high; middle = (low + high) / 2) {
    input.guard.distance = middle * alignment;
    if (has_finished(call_function(TRACED_ORIGINAL, &expected_outcome, 0, 1)))
      high = middle;
    else
      low = middle + 1;
  }
  input.guard.distance = low * alignment;
  struct input saved = input;
  // An object that the original does not access may have any size.
  if ((low || side < 0) && low < MAX_GUARD_DISTANCE / alignment)
    check_input(trace_clone());
  input = saved;
  input.guard.side = 0;
  remove_pages(old_page_count);
}

static void check_guard_pages(void) {
  word end_cost = cost + SETTINGS.max_cost / 12, first = draw_number(job.objects.count);
  for (word i = 0; i < job.objects.count && cost < end_cost; i++) {
    word index = (first + i) % job.objects.count;
    const struct object *object = &job.objects.items[index];
    for (word side = 1; side >= -1 && !object->is_variable && !object->row_bytes; side -= 2)
      check_guard_page(index, side);
  }
}

// Looks for new blocks, from a new input or one of the corpus.
static void explore_paths(void) {
  static word attempt_count;
  bool is_fresh = !corpus_count || !draw_number(compared_block_count ? 6 : 3);
  if (is_fresh) {
    input = (struct input){.control_seed = draw_number(1L << 40)};
  } else {
    word first = draw_number(corpus_count), second = draw_number(corpus_count);
    input = corpus[first > second ? first : second];
  }
  if (is_fresh || !draw_number(3)) {
    draw_data();
    input.distributions[0] = draw_number(2) ? input.distributions[0] : 0;
    input.flushes_denormals = false;
  }
  if (is_fresh || !draw_number(3))
    input.length = attempt_count ? draw_length() : 71;
  for (word count = is_fresh ? 0 : 1 + draw_number(2 + job.slots.count / 12); count; count--)
    mutate_slot();
  // Loops with large constant trip counts need the higher limits.
  if (++attempt_count % 32 == 3 && !compared_vector_count)
    input.is_large = true;
  try_input(false);
}

// Compares the functions on new data for a path that is known to finish.
static void vary_data(void) {
  static word attempt_count, guard_count;
  word index = draw_number(job.is_vector_block.count);
  bool needs_vectors = compared_vector_count && draw_number(4);
  while (!blocks[index].is_compared || (needs_vectors && !job.is_vector_block.items[index]))
    index = (index + 1) % job.is_vector_block.count;
  input = corpus[blocks[index].parent];
  draw_data();
  bool checks_guards = SETTINGS.uses_guard_pages && job.objects.count && !input.is_large &&
                       !input.overlap.distance &&
                       ++attempt_count > guard_count * GUARD_INTERVAL + 4;
  // A vector loop reads furthest if it leaves no remainder.
  if (checks_guards && guard_count % 2 == 0)
    input.length = 32 << draw_number(2);
  else if (draw_number(4))
    input.length = draw_length();
  if (!draw_number(8))
    mutate_slot();
  if (!checks_guards && job.objects.count && !draw_number(3))
    draw_overlap();
  if (try_input(true) && checks_guards) {
    guard_count++;
    check_guard_pages();
  }
}

static void search_inputs(void) {
  for (word i = 0; i < job.is_vector_block.count; i++)
    vector_block_count += job.is_vector_block.items[i];
  word variation_cost = 0;
  while (report_count < MAX_REPORTS) {
    // The search may take longer until it finds vector code.
    bool needs_vectors = vector_block_count && !compared_vector_count;
    if (cost > SETTINGS.max_cost * (needs_vectors ? 2 : 1) &&
        (variation_cost || needs_vectors || !compared_block_count))
      break;
    bool has_all_vectors = compared_vector_count == vector_block_count;
    bool can_explore = !compared_block_count || needs_vectors ||
                       cost - last_discovery < SETTINGS.max_cost / (has_all_vectors ? 64 : 4);
    bool can_vary =
        compared_block_count && !needs_vectors && comparison_count < SETTINGS.comparison_goal;
    word start_cost = cost;
    if (can_vary && (!can_explore || 2 * variation_cost < cost)) {
      vary_data();
      variation_cost += cost - start_cost;
    } else if (can_explore) {
      explore_paths();
    } else {
      break;
    }
  }
  word summary[] = {SUMMARY_MESSAGE, comparison_count, compared_vector_count, cost};
  write_bytes(summary, sizeof summary);
}
