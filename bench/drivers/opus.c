/* Encodes and decodes stereo sound, at a speech and at a music bit rate. */

#include "workload.h"

#include <opus.h>

enum { RATE = 48000, FRAME = 960, CHANNELS = 2 };

static opus_int16 *sound, *decoded[2];
static int frames;

void prepare(int variant) {
  frames = 100 + 10 * variant;
  sound = random_sound(frames * FRAME, CHANNELS);
  for (int i = 0; i < 2; i++)
    decoded[i] = allocate(frames * FRAME * CHANNELS * sizeof *sound);
}

static void round_trip(int application, int bit_rate, opus_int16 *out) {
  OpusEncoder *encoder = opus_encoder_create(RATE, CHANNELS, application, NULL);
  OpusDecoder *decoder = opus_decoder_create(RATE, CHANNELS, NULL);
  require(encoder && decoder, "create");
  opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bit_rate));
  for (int frame = 0; frame < frames; frame++) {
    unsigned char packet[1500];
    int at = frame * FRAME * CHANNELS;
    int size = opus_encode(encoder, sound + at, FRAME, packet, sizeof packet);
    require(size > 0, "encode");
    require(opus_decode(decoder, packet, size, out + at, FRAME, 0) == FRAME, "decode");
  }
  opus_encoder_destroy(encoder);
  opus_decoder_destroy(decoder);
}

void run(void) {
  round_trip(OPUS_APPLICATION_VOIP, 20000, decoded[0]);
  round_trip(OPUS_APPLICATION_AUDIO, 128000, decoded[1]);
}

void finish(void) {
  for (int i = 0; i < 2; i++)
    checksum(decoded[i], frames * FRAME * CHANNELS * sizeof *sound);
}
