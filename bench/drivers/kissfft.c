/* Real transforms of sound frames and back, and a two-dimensional complex one of mixed radix. */

#include "workload.h"

#include <kiss_fftnd.h>
#include <kiss_fftr.h>

enum { FRAMES = 400 };

static kiss_fftr_cfg forward, inverse;
static kiss_fftnd_cfg planar;
static kiss_fft_cpx *spectrum, *plane, *transformed;
static float *sound, *restored;
static int frame, sides[2];

void prepare(int variant) {
  frame = variant ? 1920 : 2048;
  sides[0] = 480, sides[1] = 360 + 40 * variant;
  forward = kiss_fftr_alloc(frame, 0, NULL, NULL);
  inverse = kiss_fftr_alloc(frame, 1, NULL, NULL);
  planar = kiss_fftnd_alloc(sides, 2, 0, NULL, NULL);
  require(forward && inverse && planar, "planning");
  sound = random_floats(FRAMES * frame);
  restored = allocate(FRAMES * frame * sizeof *restored);
  spectrum = allocate(frame * sizeof *spectrum);
  plane = (kiss_fft_cpx *)random_floats(2 * sides[0] * sides[1]);
  transformed = allocate(sides[0] * sides[1] * sizeof *transformed);
}

void run(void) {
  for (int i = 0; i < FRAMES; i++) {
    kiss_fftr(forward, sound + i * frame, spectrum);
    kiss_fftri(inverse, spectrum, restored + i * frame);
  }
  kiss_fftnd(planar, plane, transformed);
}

void finish(void) {
  checksum(restored, FRAMES * frame * sizeof *restored);
  checksum(transformed, sides[0] * sides[1] * sizeof *transformed);
}
