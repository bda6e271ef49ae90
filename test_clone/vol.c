/* Scales 16-bit audio samples by a volume. TARGET names the one clone of scale_samples. */
#include <stdint.h>
#include <stdio.h>

enum { sample_count = 4096, volume_percent = 75 };

/* The volume is a fixed-point factor, with 32768 for full volume. */
__attribute__((target_clones("default", TARGET)))
void scale_samples(const int16_t *restrict in, int16_t *restrict out, int count, int volume)
{
    for (int i = 0; i < count; i++)
        out[i] = (int16_t)((in[i] * volume) >> 15);
}

int main(void)
{
    static int16_t in[sample_count], out[sample_count];
    const int volume = 32768 * volume_percent / 100;
    for (int i = 0; i < sample_count; i++)
        in[i] = (int16_t)(i * 16 - 32768);

    scale_samples(in, out, sample_count, volume);

    long loudness = 0;
    for (int i = 0; i < sample_count; i++) {
        if (out[i] != in[i] / 4 * 3) {
            printf("sample %d is wrong\n", i);
            return 1;
        }
        loudness += out[i] < 0 ? -out[i] : out[i];
    }
    printf("scaled %d samples to %d%%, mean level %ld\n", sample_count, volume_percent,
           loudness / sample_count);
    return 0;
}
