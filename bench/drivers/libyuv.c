/* A video pipeline: convert a frame to YUV, scale it, convert it back, blend and measure it. */

#include "workload.h"

#include <libyuv.h>

struct yuv {
  uint8_t *y, *u, *v;
};

static uint8_t *picture, *restored, *blended;
static struct yuv full, half;
static int w, h;
static uint64_t error;

static struct yuv allocate_yuv(int pixels) {
  return (struct yuv){allocate(pixels), allocate(pixels / 4), allocate(pixels / 4)};
}

void prepare(int variant) {
  w = 960 + 64 * variant;
  h = 544 - 32 * variant;
  picture = random_picture(w, h, 4);
  restored = allocate(w * h * 4);
  blended = allocate(w * h * 4);
  full = allocate_yuv(w * h);
  half = allocate_yuv(w * h / 4);
}

void run(void) {
  int failed = ARGBToI420(picture, w * 4, full.y, w, full.u, w / 2, full.v, w / 2, w, h);
  failed |= I420Scale(full.y, w, full.u, w / 2, full.v, w / 2, w, h, half.y, w / 2, half.u, w / 4,
                      half.v, w / 4, w / 2, h / 2, kFilterBox);
  failed |= I420Scale(half.y, w / 2, half.u, w / 4, half.v, w / 4, w / 2, h / 2, full.y, w, full.u,
                      w / 2, full.v, w / 2, w, h, kFilterBilinear);
  failed |= I420ToARGB(full.y, w, full.u, w / 2, full.v, w / 2, restored, w * 4, w, h);
  failed |= ARGBBlend(picture, w * 4, restored, w * 4, blended, w * 4, w, h);
  require(!failed, "conversion");
  error = ComputeSumSquareError(picture, blended, w * h * 4);
}

void finish(void) {
  checksum(blended, w * h * 4);
  checksum(&error, sizeof error);
}
