/* Encodes a camera pan at the default preset, on one thread. */

#include "workload.h"

#include <x264.h>

enum { FRAMES = 10, MARGIN = 64 };

static uint8_t *planes[3];
static int width, height, stride;

void prepare(int variant) {
  width = 352 + 32 * variant;
  height = 288 - 16 * variant;
  stride = width + MARGIN;
  for (int i = 0; i < 3; i++)
    planes[i] = random_picture(stride, height + MARGIN, 1);
}

static void encode(x264_t *encoder, x264_picture_t *frame) {
  x264_nal_t *units;
  x264_picture_t out;
  int count, size = x264_encoder_encode(encoder, &units, &count, frame, &out);
  require(size >= 0, "encode");
  if (size > 0)
    checksum(units->p_payload, size);
}

void run(void) {
  x264_param_t settings;
  x264_param_default_preset(&settings, "medium", NULL);
  settings.i_width = width;
  settings.i_height = height;
  settings.i_threads = 1;
  settings.i_log_level = X264_LOG_ERROR;
  x264_t *encoder = x264_encoder_open(&settings);
  require(encoder != NULL, "open");
  for (int i = 0; i < FRAMES; i++) {
    x264_picture_t frame;
    x264_picture_init(&frame);
    frame.i_pts = i;
    frame.img.i_csp = X264_CSP_I420;
    frame.img.i_plane = 3;
    for (int plane = 0; plane < 3; plane++) {
      frame.img.plane[plane] = planes[plane] + i * stride + i * i / 2;
      frame.img.i_stride[plane] = stride;
    }
    encode(encoder, &frame);
  }
  while (x264_encoder_delayed_frames(encoder))
    encode(encoder, NULL);
  x264_encoder_close(encoder);
}

/* The stream was summed as it came. */
void finish(void) {}
