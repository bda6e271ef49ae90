/* Usage: workload VARIANT REPEATS. Prints a checksum of the library's output. */

#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t state;
static uint64_t digest;

void checksum(const void *data, size_t size) {
  const uint8_t *bytes = data;
  for (size_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    if (size - at >= 8)
      memcpy(&word, bytes + at, 8);
    else
      memcpy(&word, bytes + at, size - at);
    digest = (digest ^ word) * 0x9e3779b97f4a7c15u + 1;
    digest ^= digest >> 29;
  }
}

void require(int ok, const char *what) {
  if (!ok) {
    fprintf(stderr, "workload: %s failed\n", what);
    exit(1);
  }
}

void *allocate(size_t size) {
  void *block = aligned_alloc(64, (size + 63) / 64 * 64);
  require(block != NULL, "allocation");
  return memset(block, 0, size);
}

uint32_t random_bits(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 32;
}

uint8_t *random_bytes(size_t count) {
  uint8_t *values = allocate(count);
  for (size_t i = 0; i < count; i++)
    values[i] = random_bits();
  return values;
}

float *random_floats(size_t count) {
  float *values = allocate(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = (int32_t)random_bits() / 0x1p31f;
  return values;
}

double *random_doubles(size_t count) {
  double *values = allocate(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = (int32_t)random_bits() / 0x1p31;
  return values;
}

uint8_t *random_picture(int width, int height, int channels) {
  uint8_t *pixels = allocate((size_t)width * height * channels), *next = pixels;
  int tile = 40 + random_bits() % 32;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int edge = ((x + y / 3) / tile + y / tile) % 3 * 30;
      for (int c = 0; c < channels; c++) {
        int wave = abs((x * (c + 1) + y * (3 - c) + x * y / 256) / 2 % 320 - 160);
        *next++ = 8 + wave + edge + random_bits() % 12;
      }
    }
  return pixels;
}

int16_t *random_sound(int frames, int channels) {
  int count = frames * channels, period = 200;
  int16_t *sound = allocate(count * sizeof *sound);
  for (int i = 0; i < count; i++) {
    if (i % 16384 == 0)
      period = 120 + random_bits() % 300;
    int frame = i / channels;
    int tone = abs(frame % period * 2 - period) * 12000 / period - 6000;
    int overtone = (frame * (3 + i % channels)) % period * 3000 / period - 1500;
    sound[i] = (tone + overtone) * (16384 - i % 16384) / 16384 + (int)(random_bits() % 400) - 200;
  }
  return sound;
}

int main(int argc, char **argv) {
  require(argc == 3, "reading VARIANT and REPEATS");
  int variant = atoi(argv[1]);
  state = variant;
  prepare(variant);
  for (int repeats = atoi(argv[2]); repeats > 0; repeats--)
    run();
  finish();
  printf("%016llx\n", (unsigned long long)digest);
  return 0;
}
