/* A call's sound: cancels the echo, removes noise and resamples. */

#include "workload.h"

#include <speex/speex_echo.h>
#include <speex/speex_preprocess.h>
#include <speex/speex_resampler.h>

enum { RATE = 16000, OUTPUT_RATE = 44100, FRAME = 256, TAIL = 4096, DELAY = 300 };

static int16_t *played, *heard, *cleaned, *output;
static spx_uint32_t count, output_count;

void prepare(int variant) {
  count = FRAME * (250 + 20 * variant);
  played = random_sound(count, 1);
  heard = random_sound(count, 1);
  for (spx_uint32_t i = DELAY; i < count; i++)
    heard[i] = heard[i] / 8 + played[i - DELAY] / 2;
  cleaned = allocate(count * sizeof *cleaned);
  output = allocate(3 * count * sizeof *output);
}

void run(void) {
  SpeexEchoState *echo = speex_echo_state_init(FRAME, TAIL);
  SpeexPreprocessState *denoiser = speex_preprocess_state_init(FRAME, RATE);
  SpeexResamplerState *resampler = speex_resampler_init(1, RATE, OUTPUT_RATE, 5, NULL);
  require(echo && denoiser && resampler, "create");
  speex_preprocess_ctl(denoiser, SPEEX_PREPROCESS_SET_ECHO_STATE, echo);
  for (spx_uint32_t at = 0; at < count; at += FRAME) {
    speex_echo_cancellation(echo, heard + at, played + at, cleaned + at);
    speex_preprocess_run(denoiser, cleaned + at);
  }
  spx_uint32_t used = count;
  output_count = 3 * count;
  require(!speex_resampler_process_int(resampler, 0, cleaned, &used, output, &output_count),
          "resampling");
  speex_resampler_destroy(resampler);
  speex_preprocess_state_destroy(denoiser);
  speex_echo_state_destroy(echo);
}

void finish(void) { checksum(output, output_count * sizeof *output); }
