/* A FIR filter for `cloneprune optimize` to speed up. Usage: filter TAP_COUNT */
#include <stdio.h>
#include <stdlib.h>

enum { sample_count = 2048, max_tap_count = 64, block_count = 2000 };

float input[sample_count + max_tap_count], output[sample_count], taps[max_tap_count];

/* Each sum must keep its order. With a known `tap_count`, eight sums fit in one vector. */
__attribute__((noinline)) void convolve(int count, int tap_count)
{
    for (int i = 0; i < count; i++) {
        float total = 0;
        for (int k = 0; k < tap_count; k++)
            total += input[i + k] * taps[k];
        output[i] = total;
    }
}

int main(int argc, char **argv)
{
    int tap_count = argc == 2 ? atoi(argv[1]) : 0;
    if (tap_count < 1 || tap_count > max_tap_count) {
        fprintf(stderr, "usage: filter TAP_COUNT, from 1 to %d\n", max_tap_count);
        return 2;
    }
    for (int i = 0; i < sample_count + max_tap_count; i++)
        input[i] = i / 7.f;
    for (int i = 0; i < tap_count; i++)
        taps[i] = 1.f / (i + 1);

    double checksum = 0;
    for (int block = 0; block < block_count; block++) {
        convolve(sample_count, tap_count);
        checksum += output[block];
    }
    printf("%a\n", checksum);
}
