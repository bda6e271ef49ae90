/* Contrast adjustment. */
#include "image.h"

/* Maps the gray levels so that they are about equally frequent. */
void equalize_histogram(struct image image)
{
    size_t pixel_count = (size_t)image.width * image.height, histogram[256] = {0};
    for (size_t i = 0; i < pixel_count; i++)
        histogram[image.pixels[i]]++;

    uint8_t levels[256];
    size_t cumulative_count = 0;
    for (int level = 0; level < 256; level++) {
        cumulative_count += histogram[level];
        levels[level] = cumulative_count * 255 / pixel_count;
    }
    for (size_t i = 0; i < pixel_count; i++)
        image.pixels[i] = levels[image.pixels[i]];
}
