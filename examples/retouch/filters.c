/* Filters that compute each pixel from its 3 x 3 neighborhood. */
#include "image.h"

#include <string.h>

enum { sharpen_percent = 150 };

/* `row` points into the source image, which has a row above it and a row below it. */
typedef void row_filter(const uint8_t *restrict row, uint8_t *restrict output, int width);

static inline uint8_t get_min(uint8_t a, uint8_t b) { return a < b ? a : b; }
static inline uint8_t get_max(uint8_t a, uint8_t b) { return a > b ? a : b; }

static inline uint8_t get_median(uint8_t a, uint8_t b, uint8_t c)
{
    return get_max(get_min(a, b), get_min(get_max(a, b), c));
}

/* Replaces each pixel by the median of three horizontal medians. */
static void denoise_row(const uint8_t *restrict row, uint8_t *restrict output, int width)
{
    const uint8_t *above = row - width, *below = row + width;
    for (int x = 1; x < width - 1; x++)
        output[x] = get_median(get_median(above[x - 1], above[x], above[x + 1]),
                               get_median(row[x - 1], row[x], row[x + 1]),
                               get_median(below[x - 1], below[x], below[x + 1]));
}

/* An unsharp mask: amplifies each pixel's difference from a Gaussian blur. */
static void sharpen_row(const uint8_t *restrict row, uint8_t *restrict output, int width)
{
    const uint8_t *above = row - width, *below = row + width;
    for (int x = 1; x < width - 1; x++) {
        int corners = above[x - 1] + above[x + 1] + below[x - 1] + below[x + 1];
        int sides = above[x] + below[x] + row[x - 1] + row[x + 1];
        int blurred = (corners + 2 * sides + 4 * row[x]) / 16;
        int value = row[x] + (row[x] - blurred) * sharpen_percent / 100;
        output[x] = value < 0 ? 0 : value > 255 ? 255 : value;
    }
}

static void apply_filter(row_filter *filter, struct image source, struct image destination)
{
    size_t width = source.width;
    memcpy(destination.pixels, source.pixels, width * source.height);
    for (int y = 1; y < source.height - 1; y++)
        filter(source.pixels + y * width, destination.pixels + y * width, source.width);
}

void remove_noise(struct image source, struct image destination)
{
    apply_filter(denoise_row, source, destination);
}

void sharpen_edges(struct image source, struct image destination)
{
    apply_filter(sharpen_row, source, destination);
}
