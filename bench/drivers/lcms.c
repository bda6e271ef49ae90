/* Converts an image from sRGB to a wide-gamut RGB space, and to 16-bit and floating-point Lab. */

#include "workload.h"

#include <lcms2.h>

enum { CHANNELS = 3, TRANSFORM_COUNT = 3 };

static int width, height;
static uint8_t *pixels;

static struct {
  cmsHTRANSFORM transform;
  /* The floating-point pipeline is much slower, so it converts fewer rows. */
  int row_count, row_bytes;
  uint8_t *output;
} conversions[TRANSFORM_COUNT];

static void create_conversion(int index, cmsHPROFILE profile, int format, int row_count) {
  cmsHTRANSFORM transform = cmsCreateTransform(cmsCreate_sRGBProfile(), TYPE_RGB_8, profile, format,
                                               INTENT_RELATIVE_COLORIMETRIC, 0);
  require(transform != NULL, "cmsCreateTransform");
  conversions[index].transform = transform;
  conversions[index].row_count = row_count;
  conversions[index].row_bytes = width * CHANNELS * T_BYTES(format);
  conversions[index].output = allocate(row_count * conversions[index].row_bytes);
}

void prepare(int variant) {
  width = 800 + 70 * variant;
  height = 600 - 30 * variant;
  pixels = random_picture(width, height, CHANNELS);
  cmsCIExyY white_point = {0.3127, 0.3290, 1};
  cmsCIExyYTRIPLE primaries = {{0.64, 0.33, 1}, {0.21, 0.71, 1}, {0.15, 0.06, 1}};
  cmsToneCurve *gamma = cmsBuildGamma(NULL, 2.2), *curves[] = {gamma, gamma, gamma};
  create_conversion(0, cmsCreateRGBProfile(&white_point, &primaries, curves), TYPE_RGB_8, height);
  create_conversion(1, cmsCreateLab4Profile(NULL), TYPE_Lab_16, height);
  create_conversion(2, cmsCreateLab4Profile(NULL), TYPE_Lab_FLT, height / 16);
}

void run(void) {
  for (int index = 0; index < TRANSFORM_COUNT; index++)
    for (int row = 0; row < conversions[index].row_count; row++)
      cmsDoTransform(conversions[index].transform, pixels + row * width * CHANNELS,
                     conversions[index].output + row * conversions[index].row_bytes, width);
}

void finish(void) {
  for (int index = 0; index < TRANSFORM_COUNT; index++)
    checksum(conversions[index].output,
             conversions[index].row_count * conversions[index].row_bytes);
}
