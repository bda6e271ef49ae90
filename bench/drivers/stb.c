/* Resizes a picture, writes and reads it as JPEG and PNG, and compresses it as a texture. */

#include "workload.h"

#include <stb_dxt.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>
#include <string.h>

static uint8_t *picture, *small, *file, *texture;
static int width, height, file_size;

void prepare(int variant) {
  width = 640 + 64 * variant;
  height = 480 - 32 * variant;
  picture = random_picture(width, height, 4);
  small = allocate(width * height);
  file = allocate(width * height * 4);
  texture = allocate(width * height);
}

static void append(void *unused, void *data, int size) {
  memcpy(file + file_size, data, size);
  file_size += size;
}

static void read_back(void) {
  int columns, rows, channels;
  uint8_t *pixels = stbi_load_from_memory(file, file_size, &columns, &rows, &channels, 4);
  require(pixels != NULL, "load");
  checksum(pixels, columns * rows * 4);
  stbi_image_free(pixels);
  file_size = 0;
}

void run(void) {
  require(stbir_resize_uint8(picture, width, height, 0, small, width / 2, height / 2, 0, 4),
          "resize");
  require(stbi_write_jpg_to_func(append, NULL, width, height, 4, picture, 85), "JPEG");
  read_back();
  require(stbi_write_png_to_func(append, NULL, width / 2, height / 2, 4, small, 0), "PNG");
  read_back();
  for (int block = 0; block < width * height / 16; block++)
    stb_compress_dxt_block(texture + block * 16, picture + block * 64, 1, STB_DXT_NORMAL);
}

void finish(void) { checksum(texture, width * height); }
