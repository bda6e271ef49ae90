/* Encodes stereo audio as MP3, at a constant and at a variable bit rate. */

#include "workload.h"

#include <lame.h>

enum { CHANNELS = 2, FLUSH_BYTES = 7200 };

static int16_t *samples;
static uint8_t *encoded;
static int frame_count, capacity, encoded_size;

void prepare(int variant) {
  frame_count = 90000 + 11000 * variant;
  samples = random_sound(frame_count, CHANNELS);
  capacity = 2 * (frame_count * 5 / 4 + 2 * FLUSH_BYTES);
  encoded = allocate(capacity);
}

static void encode_audio(vbr_mode mode) {
  lame_t encoder = lame_init();
  lame_set_in_samplerate(encoder, 44100);
  lame_set_num_channels(encoder, CHANNELS);
  lame_set_VBR(encoder, mode);
  require(lame_init_params(encoder) >= 0, "lame_init_params");
  int size = lame_encode_buffer_interleaved(encoder, samples, frame_count, encoded + encoded_size,
                                            capacity - encoded_size);
  require(size > 0, "lame_encode_buffer_interleaved");
  encoded_size += size;
  size = lame_encode_flush(encoder, encoded + encoded_size, capacity - encoded_size);
  require(size >= 0, "lame_encode_flush");
  encoded_size += size;
  lame_close(encoder);
}

void run(void) {
  encoded_size = 0;
  encode_audio(vbr_off);
  encode_audio(vbr_default);
}

void finish(void) {
  checksum(encoded, encoded_size);
}
