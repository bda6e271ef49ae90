/* Compresses and decompresses a server log. */

#include "workload.h"

#include <bzlib.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LINE_BYTES = 128, BLOCK_SIZE_100K = 9 };

static char *text, *compressed, *decompressed;
static unsigned text_size, compressed_size;

void prepare(int variant) {
  static const char *const directories[] = {"images", "api/v2/users", "static/js", "docs",
                                            "search"};
  unsigned min_size = 400000 + 45000 * variant, timestamp = 1700000000;
  text = allocate(min_size + MAX_LINE_BYTES);
  while (text_size < min_size) {
    timestamp += random_bits() % 3;
    unsigned client = random_bits() % 900, resource = random_bits() % 4000;
    /* The product makes small resource numbers more frequent. */
    resource = resource * (random_bits() % 4000) / 4000;
    text_size +=
        snprintf(text + text_size, MAX_LINE_BYTES, "10.%u.%u.%u [%u] \"GET /%s/%x\" %u %u\n",
                 client % 7, client % 31, client % 251, timestamp, directories[resource % 5],
                 resource * 40503, resource % 23 ? 200 : 404, resource * 7919 % 65536);
  }
  compressed = allocate(text_size);
  decompressed = allocate(text_size);
}

void run(void) {
  unsigned decompressed_size = compressed_size = text_size;
  require(BZ2_bzBuffToBuffCompress(compressed, &compressed_size, text, text_size, BLOCK_SIZE_100K,
                                   0, 0) == BZ_OK,
          "BZ2_bzBuffToBuffCompress");
  require(BZ2_bzBuffToBuffDecompress(decompressed, &decompressed_size, compressed, compressed_size,
                                     0, 0) == BZ_OK,
          "BZ2_bzBuffToBuffDecompress");
}

void finish(void) {
  require(memcmp(text, decompressed, text_size) == 0, "round trip");
  checksum(compressed, compressed_size);
}
