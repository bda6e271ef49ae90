/* Encodes stereo sound at the default and the best level, and decodes it again to verify it. */

#include "workload.h"

#include <FLAC/stream_encoder.h>
#include <string.h>

enum { CHANNELS = 2 };

static FLAC__int32 *samples;
static uint8_t *encoded;
static size_t frames, size;

void prepare(int variant) {
  frames = 200000 + 17000 * variant;
  int16_t *sound = random_sound(frames, CHANNELS);
  samples = allocate(frames * CHANNELS * sizeof *samples);
  for (size_t i = 0; i < frames * CHANNELS; i++)
    samples[i] = sound[i];
  encoded = allocate(2 * frames * CHANNELS * sizeof *samples);
}

static FLAC__StreamEncoderWriteStatus append(const FLAC__StreamEncoder *encoder,
                                             const FLAC__byte *bytes, size_t count,
                                             uint32_t sample_count, uint32_t frame, void *context) {
  memcpy(encoded + size, bytes, count);
  size += count;
  return FLAC__STREAM_ENCODER_WRITE_STATUS_OK;
}

static void encode(int level) {
  FLAC__StreamEncoder *encoder = FLAC__stream_encoder_new();
  FLAC__stream_encoder_set_compression_level(encoder, level);
  FLAC__stream_encoder_set_verify(encoder, true);
  require(!FLAC__stream_encoder_init_stream(encoder, append, NULL, NULL, NULL, NULL), "create");
  require(FLAC__stream_encoder_process_interleaved(encoder, samples, frames), "encode");
  require(FLAC__stream_encoder_finish(encoder), "finish");
  FLAC__stream_encoder_delete(encoder);
}

void run(void) {
  size = 0;
  encode(5);
  encode(8);
}

void finish(void) { checksum(encoded, size); }
