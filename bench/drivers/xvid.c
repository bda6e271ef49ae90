/* Encodes a panning video as MPEG-4 Part 2 with B-frames, and decodes it again. */

#include "workload.h"

#include <xvid.h>

enum { FRAME_COUNT = 10, MARGIN = 64, CAPACITY = 1 << 22 };

static int width, height, stride, encoded_size;
static uint8_t *planes[3], *encoded, *decoded;

void prepare(int variant) {
  width = 352 + 32 * variant;
  height = 288 - 16 * variant;
  stride = width + MARGIN;
  for (int plane = 0; plane < 3; plane++)
    planes[plane] = random_picture(stride >> !!plane, (height + MARGIN) >> !!plane, 1);
  encoded = allocate(CAPACITY);
  decoded = allocate(FRAME_COUNT * width * height * 3 / 2);
  xvid_gbl_init_t settings = {.version = XVID_VERSION};
  require(!xvid_global(NULL, XVID_GBL_INIT, &settings, NULL), "XVID_GBL_INIT");
}

/* Returns a window into `planes` that moves with `index`. Past the last frame, it flushes. */
static xvid_image_t get_source_image(int index) {
  if (index >= FRAME_COUNT)
    return (xvid_image_t){.csp = XVID_CSP_NULL};
  xvid_image_t image = {.csp = XVID_CSP_PLANAR};
  for (int plane = 0; plane < 3; plane++) {
    int shift = !!plane;
    image.stride[plane] = stride >> shift;
    image.plane[plane] =
        planes[plane] + (2 * index >> shift) * image.stride[plane] + (5 * index >> shift);
  }
  return image;
}

static void encode_video(void) {
  xvid_enc_create_t encoder = {.version = XVID_VERSION,
                               .width = width,
                               .height = height,
                               .max_bframes = 2,
                               .fincr = 1,
                               .fbase = 25,
                               .max_key_interval = 250,
                               .bquant_ratio = 150,
                               .bquant_offset = 100};
  require(!xvid_encore(NULL, XVID_ENC_CREATE, &encoder, NULL), "XVID_ENC_CREATE");
  encoded_size = 0;
  for (int index = 0;; index++) {
    xvid_enc_frame_t frame = {.version = XVID_VERSION,
                              .vop_flags = XVID_VOP_HALFPEL | XVID_VOP_INTER4V |
                                           XVID_VOP_TRELLISQUANT | XVID_VOP_HQACPRED,
                              .motion = XVID_ME_ADVANCEDDIAMOND16 | XVID_ME_HALFPELREFINE16 |
                                        XVID_ME_ADVANCEDDIAMOND8 | XVID_ME_HALFPELREFINE8 |
                                        XVID_ME_CHROMA_PVOP | XVID_ME_CHROMA_BVOP,
                              .input = get_source_image(index),
                              .quant = 3,
                              .bitstream = encoded + encoded_size,
                              .length = CAPACITY - encoded_size};
    int size = xvid_encore(encoder.handle, XVID_ENC_ENCODE, &frame, NULL);
    if (size == XVID_ERR_END)
      break;
    require(size >= 0, "XVID_ENC_ENCODE");
    encoded_size += size;
  }
  xvid_encore(encoder.handle, XVID_ENC_DESTROY, NULL, NULL);
}

static void decode_video(void) {
  xvid_dec_create_t decoder = {.version = XVID_VERSION, .width = width, .height = height};
  require(!xvid_decore(NULL, XVID_DEC_CREATE, &decoder, NULL), "XVID_DEC_CREATE");
  int decoded_count = 0;
  for (int offset = 0; offset < encoded_size - 1 && decoded_count < FRAME_COUNT;) {
    xvid_dec_stats_t statistics = {.version = XVID_VERSION};
    xvid_dec_frame_t frame = {
        .version = XVID_VERSION,
        .bitstream = encoded + offset,
        .length = encoded_size - offset,
        .output = {.csp = XVID_CSP_I420,
                   .plane = {decoded + decoded_count * width * height * 3 / 2},
                   .stride = {width}}};
    int size = xvid_decore(decoder.handle, XVID_DEC_DECODE, &frame, &statistics);
    require(size > 0, "XVID_DEC_DECODE");
    offset += size;
    decoded_count += statistics.type > 0;
  }
  /* The decoder delays its output by one frame. */
  require(decoded_count >= FRAME_COUNT - 1, "decoding all frames");
  xvid_decore(decoder.handle, XVID_DEC_DESTROY, NULL, NULL);
}

void run(void) {
  encode_video();
  decode_video();
}

void finish(void) {
  checksum(encoded, encoded_size);
  checksum(decoded, FRAME_COUNT * width * height * 3 / 2);
}
