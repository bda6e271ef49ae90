/* Reads and writes binary PGM files with 8 bits per pixel. */
#include "image.h"

#include <ctype.h>
#include <err.h>
#include <stdlib.h>

enum { max_dimension = 30000 };

struct image allocate_image(int width, int height)
{
    struct image image = {width, height, malloc((size_t)width * height)};
    if (!image.pixels)
        err(1, "cannot allocate %d x %d pixels", width, height);
    return image;
}

/* Returns the next number of the header, or -1. Consumes the character after it. */
static int read_header_field(FILE *stream)
{
    int character = getc(stream), value = 0;
    while (isspace(character) || character == '#') {
        if (character == '#')
            while (character != '\n' && character != EOF)
                character = getc(stream);
        character = getc(stream);
    }
    for (; isdigit(character) && value <= max_dimension; character = getc(stream))
        value = value * 10 + character - '0';
    return isspace(character) && value <= max_dimension ? value : -1;
}

struct image read_pgm(const char *path)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        err(1, "%s", path);
    if (getc(stream) != 'P' || getc(stream) != '5')
        errx(1, "%s is not a binary PGM file", path);
    int width = read_header_field(stream);
    int height = read_header_field(stream);
    if (width < 1 || height < 1 || read_header_field(stream) != 255)
        errx(1, "%s must have 1 to %d rows and columns, and the maximum value 255", path,
             max_dimension);
    struct image image = allocate_image(width, height);
    if (fread(image.pixels, width, height, stream) != (size_t)height)
        errx(1, "%s is truncated", path);
    fclose(stream);
    return image;
}

void write_pgm(struct image image, FILE *stream)
{
    fprintf(stream, "P5\n%d %d\n255\n", image.width, image.height);
    fwrite(image.pixels, image.width, image.height, stream);
    if (fflush(stream) || ferror(stream))
        err(1, "cannot write the image");
}
