/* Reduces an image to 256 colors, encodes it as a GIF and decodes that. */

#include "workload.h"

#include <gif_lib.h>
#include <string.h>

enum { COLOR_COUNT = 256 };

static int width, height;
static uint8_t *planes[3], *indices, *file, *decoded;
static size_t file_size, read_offset;

static int write_bytes(GifFileType *gif, const GifByteType *bytes, int count) {
  (void)gif;
  memcpy(file + file_size, bytes, count);
  file_size += count;
  return count;
}

static int read_bytes(GifFileType *gif, GifByteType *bytes, int count) {
  (void)gif;
  memcpy(bytes, file + read_offset, count);
  read_offset += count;
  return count;
}

void prepare(int variant) {
  width = 900 + 70 * variant;
  height = 700 - 30 * variant;
  uint8_t *pixels = random_picture(width, height, 3);
  for (int channel = 0; channel < 3; channel++) {
    planes[channel] = allocate(width * height);
    for (int index = 0; index < width * height; index++)
      planes[channel][index] = pixels[3 * index + channel];
  }
  indices = allocate(width * height);
  decoded = allocate(width * height);
  file = allocate(2 * width * height);
}

static void encode_image(void) {
  int color_count = COLOR_COUNT, error;
  ColorMapObject *map = GifMakeMapObject(COLOR_COUNT, NULL);
  require(GifQuantizeBuffer(width, height, &color_count, planes[0], planes[1], planes[2], indices,
                            map->Colors),
          "GifQuantizeBuffer");
  file_size = 0;
  GifFileType *gif = EGifOpen(NULL, write_bytes, &error);
  require(gif && EGifPutScreenDesc(gif, width, height, 8, 0, map) &&
              EGifPutImageDesc(gif, 0, 0, width, height, false, NULL),
          "EGifOpen");
  for (int row = 0; row < height; row++)
    require(EGifPutLine(gif, indices + row * width, width), "EGifPutLine");
  require(EGifCloseFile(gif, &error), "EGifCloseFile");
  GifFreeMapObject(map);
}

void run(void) {
  encode_image();
  int error;
  read_offset = 0;
  GifFileType *gif = DGifOpen(NULL, read_bytes, &error);
  require(gif && DGifSlurp(gif), "DGifSlurp");
  memcpy(decoded, gif->SavedImages[0].RasterBits, width * height);
  require(DGifCloseFile(gif, &error), "DGifCloseFile");
}

void finish(void) {
  require(memcmp(indices, decoded, width * height) == 0, "round trip");
  checksum(file, file_size);
}
