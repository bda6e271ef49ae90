// Changes the tempo and the pitch of stereo sound.

#include "workload.h"

#include <SoundTouch.h>
#include <vector>

enum { RATE = 44100, CHANNELS = 2, BLOCK = 2048 };

static std::vector<float> sound, output;
static unsigned output_frames;

void prepare(int variant) {
  int frames = BLOCK * (100 + 9 * variant);
  int16_t *samples = random_sound(frames, CHANNELS);
  for (int i = 0; i < frames * CHANNELS; i++)
    sound.push_back(samples[i] / 32768.0f);
  output.resize(2 * sound.size());
}

void run() {
  soundtouch::SoundTouch processor;
  processor.setSampleRate(RATE);
  processor.setChannels(CHANNELS);
  processor.setTempo(1.15);
  processor.setPitchSemiTones(3);
  output_frames = 0;
  for (size_t at = 0; at < sound.size(); at += BLOCK * CHANNELS) {
    processor.putSamples(&sound[at], BLOCK);
    output_frames += processor.receiveSamples(&output[output_frames * CHANNELS], 2 * BLOCK);
  }
  require(output_frames > 0, "processing");
}

void finish() { checksum(output.data(), output_frames * CHANNELS * sizeof(float)); }
