/* What each benchmark driver provides, and the input generators they share.
   Drivers are always built for the baseline, so only the library differs between builds. */

#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Generates the input. `variant` changes its size, so that training sees other trip counts. */
void prepare(int variant);
/* Does a few tens of milliseconds of work in the library. */
void run(void);
/* Passes the results of the last run to checksum(). */
void finish(void);

void checksum(const void *data, size_t size);
/* Exits with a message unless `ok`: a failed call must not count as a fast one. */
void require(int ok, const char *what);
/* Zeroed and aligned to a cache line, so that the allocator's mood does not change the timing. */
void *allocate(size_t size);
uint32_t random_bits(void);
uint8_t *random_bytes(size_t count);
/* Uniform in [-1, 1). */
float *random_floats(size_t count);
double *random_doubles(size_t count);
/* Gradients, edges and a little noise, which compress about as a photograph does. */
uint8_t *random_picture(int width, int height, int channels);
/* Fading notes with an overtone and a little noise, with the channels interleaved. */
int16_t *random_sound(int frames, int channels);

#ifdef __cplusplus
}
#endif

#endif
