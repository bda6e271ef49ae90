/* Prints a test image: concentric rings with low contrast and impulse noise. */
#include "image.h"

#include <stdlib.h>

int main(void)
{
    struct image image = allocate_image(2400, 1800);
    uint32_t random_state = 1;
    for (int y = 0; y < image.height; y++)
        for (int x = 0; x < image.width; x++) {
            int dx = x - image.width / 2, dy = y - image.height / 2;
            int level = 96 + abs((dx * dx + dy * dy) / 2000 % 128 - 64);
            random_state = random_state * 1664525 + 1013904223;
            int is_noise = random_state >> 27 == 0;
            image.pixels[y * image.width + x] = is_noise ? 255 : level;
        }
    write_pgm(image, stdout);
    free(image.pixels);
}
