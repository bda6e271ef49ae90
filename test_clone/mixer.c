/* A small mixer whose functions all have the same three variants, and need different ones. */
#include <stdint.h>
#include <stdio.h>

#ifdef __aarch64__
#define CLONED __attribute__((target_clones("default", "rng", "lse", "sve2")))
#else
#define CLONED __attribute__((target_clones("default", "popcnt", "avx2", "arch=x86-64-v3")))
#endif

enum { frame_count = 1000 };

static long frames_mixed;

/* Gains from wider vectors. */
CLONED void mix_into(int32_t *restrict bus, const int16_t *restrict voice, int count)
{
    for (int i = 0; i < count; i++)
        bus[i] += voice[i];
}

/* Gains from popcnt. */
CLONED int count_voices(uint64_t playing)
{
    return __builtin_popcountll(playing);
}

/* Gains from AArch64's atomic instructions. */
CLONED long note_frames(int count)
{
    return __atomic_add_fetch(&frames_mixed, count, __ATOMIC_RELAXED);
}

/* Gains from nothing. */
CLONED int16_t clip(int32_t sample)
{
    return (int16_t)(sample > INT16_MAX ? INT16_MAX : sample < INT16_MIN ? INT16_MIN : sample);
}

int main(void)
{
    static int16_t voice[frame_count];
    static int32_t bus[frame_count];
    volatile uint64_t playing = 0x8421;
    for (int i = 0; i < frame_count; i++)
        voice[i] = (int16_t)(i * 10);

    int voices = count_voices(playing);
    for (int i = 0; i < voices; i++)
        mix_into(bus, voice, frame_count);

    int peak = clip(bus[frame_count - 1]);
    printf("mixed %ld frames of %d voices, peak %d\n", note_frames(frame_count), voices, peak);
    return voices != 4 || bus[1] != 40 || peak != INT16_MAX;
}
