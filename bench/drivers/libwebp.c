/* Encodes and decodes a picture with loss, and a corner of it without. */

#include "workload.h"

#include <webp/decode.h>
#include <webp/encode.h>

enum { CORNER = 128 };

static uint8_t *picture, *lossy, *lossless;
static int width, height;

void prepare(int variant) {
  width = 640 + 48 * variant;
  height = 480 - 16 * variant;
  picture = random_picture(width, height, 3);
  lossy = allocate(width * height * 3);
  lossless = allocate(CORNER * CORNER * 3);
}

static void decode(uint8_t *file, size_t size, uint8_t *out, int columns, int rows) {
  require(size > 0, "encode");
  require(WebPDecodeRGBInto(file, size, out, columns * rows * 3, columns * 3) != NULL, "decode");
  checksum(file, size);
  WebPFree(file);
}

void run(void) {
  uint8_t *file;
  size_t size = WebPEncodeRGB(picture, width, height, width * 3, 80, &file);
  decode(file, size, lossy, width, height);
  size = WebPEncodeLosslessRGB(picture, CORNER, CORNER, width * 3, &file);
  decode(file, size, lossless, CORNER, CORNER);
}

void finish(void) {
  checksum(lossy, width * height * 3);
  checksum(lossless, CORNER * CORNER * 3);
}
