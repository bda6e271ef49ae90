/* Encodes and decodes a picture at the default settings. */

#include "workload.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

static uint8_t *picture, *decoded;
static int width, height;

void prepare(int variant) {
  width = 1024 + 96 * variant;
  height = 768 - 40 * variant;
  picture = random_picture(width, height, 3);
  decoded = allocate(width * height * 3);
}

static void encode(unsigned char **file, unsigned long *size) {
  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct job = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&job);
  jpeg_mem_dest(&job, file, size);
  job.image_width = width;
  job.image_height = height;
  job.input_components = 3;
  job.in_color_space = JCS_RGB;
  jpeg_set_defaults(&job);
  jpeg_start_compress(&job, TRUE);
  for (JSAMPROW row = picture; job.next_scanline < job.image_height; row += width * 3)
    jpeg_write_scanlines(&job, &row, 1);
  jpeg_finish_compress(&job);
  jpeg_destroy_compress(&job);
}

static void decode(const unsigned char *file, unsigned long size) {
  struct jpeg_error_mgr errors;
  struct jpeg_decompress_struct job = {.err = jpeg_std_error(&errors)};
  jpeg_create_decompress(&job);
  jpeg_mem_src(&job, file, size);
  jpeg_read_header(&job, TRUE);
  jpeg_start_decompress(&job);
  for (JSAMPROW row = decoded; job.output_scanline < job.output_height; row += width * 3)
    jpeg_read_scanlines(&job, &row, 1);
  jpeg_finish_decompress(&job);
  jpeg_destroy_decompress(&job);
}

void run(void) {
  unsigned char *file = NULL;
  unsigned long size = 0;
  encode(&file, &size);
  decode(file, size);
  free(file);
}

void finish(void) { checksum(decoded, width * height * 3); }
