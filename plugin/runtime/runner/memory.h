// An input, and the memory that it defines. A page is mapped on its first access, and its contents
// are a function of the input, so that objects have no fixed size.
#pragma once

struct input {
  // `control_seed` selects the slots' default candidates, and `data_seed` all other values.
  word control_seed, data_seed, length;
  // An object or slot uses the distribution that its bit in `distribution_mask` selects.
  word distributions[2], distribution_mask;
  word flushes_denormals, rounding, vector_bytes;
  // Whether the higher limits on fuel and pages apply.
  word is_large;
  // If `distance` is not 0, the object `moved` starts that many elements from the object `base`.
  struct {
    word moved, base, distance;
  } overlap;
  // If `side` is not 0, `object` starts `distance` bytes from its upper (1) or lower (-1) limit.
  struct {
    word object, side, distance;
  } guard;
  // For each slot, 0 for a default candidate, or 1 plus the index of a candidate.
  uint8_t choices[MAX_SLOTS];
};

enum { MAX_PAGE_BYTES = 4 << 20, ROW_COUNT = 251, LIST_LENGTH = 3 };
// The period of an array's contents. Rows and chunks have other sizes, so they differ.
enum { POOL_BYTES = 16 * 255, CHUNK_BYTES = 4096 };

static struct input input;
// The address of each object's offset 0.
static word origins[MAX_OBJECTS];

static struct page {
  word address, first_object;
} pages[MAX_PAGE_BYTES / CHUNK_BYTES];
static word page_count, page_bytes;
// For each page, its contents after the original's run.
static uint8_t *expected_pages;
static uint8_t (*pools)[MAX_DISTRIBUTIONS][POOL_BYTES + CHUNK_BYTES];

static word get_type_size(word type) {
  return type < 0 ? 1 : job.type_sizes.items[type];
}

static const word *get_values(word type, word distribution) {
  return job.values.items + (type * job.distributions.count + distribution) * POOL_VALUES;
}

static const uint8_t *get_pool(word type, word distribution) {
  static bool is_filled[MAX_TYPES][MAX_DISTRIBUTIONS];
  uint8_t *pool = pools[type][distribution];
  if (!is_filled[type][distribution]) {
    is_filled[type][distribution] = true;
    const word *values = get_values(type, distribution);
    uint64_t random = hash_pair(type, distribution);
    for (word offset = 0, size = get_type_size(type); offset < POOL_BYTES; offset += size) {
      random = random * 6364136223846793005 + 1442695040888963407;
      memcpy(pool + offset, values + (random >> 58), 8);
    }
    memcpy(pool + POOL_BYTES, pool, POOL_BYTES);
    memcpy(pool + 2 * POOL_BYTES, pool, CHUNK_BYTES - POOL_BYTES);
  }
  return pool;
}

static word get_distribution(word index) {
  return input.distributions[input.distribution_mask >> index % 63 & 1];
}

static const struct candidate *get_candidate(word slot_index) {
  const struct slot *slot = &job.slots.items[slot_index];
  word index = input.choices[slot_index] - 1;
  if (index < 0)
    index = hash_pair(input.control_seed, slot_index) % slot->default_count;
  return &job.candidates.items[slot->first_candidate + index];
}

// `instance` distinguishes the elements of an array, and the results of successive calls.
static word get_slot_value(word slot_index, word instance) {
  const struct slot *slot = &job.slots.items[slot_index];
  const struct candidate *candidate = get_candidate(slot_index);
  word value = candidate->base + candidate->scale * input.length;
  if (candidate->base == NULL_POINTER)
    return 0;
  if (slot->pointee >= 0) {
    word row = (instance % ROW_COUNT + ROW_COUNT) % ROW_COUNT;
    return origins[slot->pointee] + row * job.objects.items[slot->pointee].row_bytes + value;
  }
  if (candidate->base == RANDOM_DATA) {
    word hash = hash_pair(input.data_seed + slot_index, instance);
    value = get_values(slot->type, get_distribution(slot_index + 31))[hash % POOL_VALUES];
  }
  value &= slot->mask;
  return value < slot->low ? slot->low : value > slot->high ? slot->high : value;
}

static word divide_down(word dividend, word divisor) {
  return dividend / divisor - (dividend % divisor < 0);
}

// Writes the part of `field` that lies between the addresses `start` and `end`.
static void fill_field(word object_index, const struct field *field, word row, word start,
                       word end) {
  const struct slot *slot = &job.slots.items[field->slot];
  word base = origins[object_index] + row * job.objects.items[object_index].row_bytes;
  base += field->offset;
  word first = divide_down(start - base - slot->size, field->stride) + 1;
  word last = divide_down(end - 1 - base, field->stride);
  if (field->count) {
    first = first < 0 ? 0 : first;
    last = last < field->count ? last : field->count - 1;
  }
  for (word index = first; index <= last; index++) {
    bool is_link = slot->pointee == object_index;
    word value = get_slot_value(field->slot, row * field->count + index + is_link);
    if (is_link && row >= LIST_LENGTH - 1)
      value = 0;
    word address = base + index * field->stride;
    for (word byte = 0; byte < slot->size; byte++)
      if (address + byte >= start && address + byte < end)
        ((uint8_t *)address)[byte] = value >> 8 * byte;
    cost += 12;
  }
}

static void fill_object(word index, word start, word end) {
  const struct object *object = &job.objects.items[index];
  word hash = hash_pair(input.data_seed, ~index), origin = origins[index];
  word distribution = object->distribution;
  if (distribution < 0 || hash % 8 == 0)
    distribution = get_distribution(index);
  for (word address = start; object->type >= 0 && address < end; address += CHUNK_BYTES) {
    word offset = (address - origin + HEAP_OBJECT_BYTES * POOL_BYTES + hash / 8 % 255 * 16);
    memcpy((void *)address, get_pool(object->type, distribution) + offset % POOL_BYTES,
           end - address < CHUNK_BYTES ? end - address : CHUNK_BYTES);
  }
  for (word i = 0; i < object->field_count; i++) {
    const struct field *field = &job.fields.items[object->first_field + i];
    word row = 0, last_row = 0;
    if (object->row_bytes && field->count) {
      word first_byte = origin + field->offset;
      row = divide_down(start - first_byte, object->row_bytes);
      last_row = divide_down(end - 1 - first_byte, object->row_bytes);
    }
    for (; row <= last_row; row++)
      fill_field(index, field, row, start, end);
  }
}

static void fill_page(const struct page *page) {
  word end = page->address + page_bytes;
  const struct object *first = &job.objects.items[page->first_object];
  if (first->is_variable || first->type < 0)
    memset((void *)page->address, 0, page_bytes);
  for (word index = page->first_object; index < job.objects.count; index++) {
    const struct object *object = &job.objects.items[index];
    if (object->address >= end)
      break;
    word object_end = object->address + object->size;
    fill_object(index, object->address > page->address ? object->address : page->address,
                object_end < end ? object_end : end);
  }
  cost += FILL_COST;
}

// Returns the first object that overlaps `size` bytes at `address`, or -1.
static word find_object(word address, word size) {
  for (word index = 0; index < job.objects.count; index++)
    if (job.objects.items[index].address < address + size &&
        job.objects.items[index].address + job.objects.items[index].size > address)
      return index;
  return -1;
}

static bool can_add_page(void) {
  return (page_count + 1) * page_bytes <= MAX_PAGE_BYTES;
}

// Maps the page of `address`, unless it belongs to no object.
static bool add_page(word address) {
  struct page page = {address & -page_bytes, find_object(address & -page_bytes, page_bytes)};
  if (page.first_object < 0)
    return false;
  map_memory(page.address, page_bytes);
  fill_page(&page);
  // If the clone is running, the original left this page as it was.
  memcpy(expected_pages + page_count * page_bytes, (void *)page.address, page_bytes);
  pages[page_count++] = page;
  cost += FAULT_COST;
  return true;
}

static void remove_pages(word remaining_count) {
  for (; page_count > remaining_count; cost += FAULT_COST / 3)
    munmap((void *)pages[--page_count].address, page_bytes);
}

static void compute_origins(void) {
  for (word index = 0; index < job.objects.count; index++) {
    const struct object *object = &job.objects.items[index];
    word hash = hash_pair(input.data_seed + 1, index);
    // Mostly the least alignment that the accesses allow.
    word offset = hash % 4 ? hash / 4 % 64 * object->alignment % 256 : 0;
    origins[index] = object->address;
    if (!object->is_variable)
      origins[index] += object->size / 4 + (object->alignment > 256 ? 0 : 256) + offset;
  }
  if (input.overlap.distance) {
    word size = get_type_size(job.objects.items[input.overlap.base].type);
    word distance = input.overlap.distance - (input.overlap.distance > 0);
    origins[input.overlap.moved] = origins[input.overlap.base] + distance * size;
  }
  if (input.guard.side) {
    const struct object *object = &job.objects.items[input.guard.object];
    word limit = object->address + (input.guard.side > 0 ? object->size : 0);
    origins[input.guard.object] = limit - input.guard.side * input.guard.distance;
  }
}

static void reset_memory(void) {
  compute_origins();
  for (word i = 0; i < page_count; i++)
    fill_page(&pages[i]);
}

static void save_expected_pages(void) {
  for (word i = 0; i < page_count; i++)
    memcpy(expected_pages + i * page_bytes, (void *)pages[i].address, page_bytes);
  cost += page_count * FILL_COST;
}
