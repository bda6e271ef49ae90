/* Removes noise from a scanned grayscale image, sharpens it and improves its contrast. */
#include "image.h"

#include <err.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: retouch INPUT.pgm >OUTPUT.pgm");
    struct image image = read_pgm(argv[1]);
    struct image denoised = allocate_image(image.width, image.height);
    remove_noise(image, denoised);
    sharpen_edges(denoised, image);
    equalize_histogram(image);
    write_pgm(image, stdout);
    free(denoised.pixels);
    free(image.pixels);
}
