/* Grayscale images and the operations on them. */
#ifndef IMAGE_H
#define IMAGE_H

#include <stdint.h>
#include <stdio.h>

/* `pixels` holds `height` rows of `width` bytes. */
struct image {
    int width, height;
    uint8_t *pixels;
};

/* pgm.c. After an error, these print a message and exit with status 1. */
struct image allocate_image(int width, int height);
struct image read_pgm(const char *path);
void write_pgm(struct image image, FILE *stream);

/* filters.c. Both images must have the same size. The border pixels are copied unchanged. */
void remove_noise(struct image source, struct image destination);
void sharpen_edges(struct image source, struct image destination);

/* contrast.c */
void equalize_histogram(struct image image);

#endif
