/* Compresses and decompresses text. */

#include "workload.h"

#include <string.h>
#include <zlib.h>

static uint8_t *text, *packed, *unpacked;
static uLong size, packed_size;

void prepare(int variant) {
  enum { WORDS = 2048, LONGEST = 12 };
  uint8_t *letters = random_bytes(WORDS * LONGEST);
  size = 600000 + 50000 * variant;
  text = allocate(size + LONGEST);
  packed = allocate(compressBound(size));
  unpacked = allocate(size);
  for (uLong at = 0; at < size; text[at++] = ' ') {
    /* The product makes some words much more common than others. */
    int word = random_bits() % WORDS;
    word = word * (random_bits() % WORDS) / WORDS;
    for (int i = 0; i < 2 + word % 9; i++)
      text[at++] = 'a' + letters[word * LONGEST + i] % 26;
  }
}

void run(void) {
  uLong unpacked_size = size;
  packed_size = compressBound(size);
  require(compress2(packed, &packed_size, text, size, 6) == Z_OK, "compress");
  require(uncompress(unpacked, &unpacked_size, packed, packed_size) == Z_OK, "uncompress");
}

void finish(void) {
  require(memcmp(text, unpacked, size) == 0, "round trip");
  checksum(packed, packed_size);
}
