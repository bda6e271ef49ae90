/* Compresses a picture to JPEG 2000 and back, with the reversible and the irreversible wavelet. */

#include "workload.h"

#include <openjpeg.h>
#include <string.h>

enum { CHANNELS = 3 };

static uint8_t *picture, *encoded;
static opj_image_t *decoded[2];
static size_t size, position;
static int width, height;

void prepare(int variant) {
  width = 384 + 40 * variant;
  height = 256;
  picture = random_picture(width, height, CHANNELS);
  encoded = allocate(2 * width * height * CHANNELS);
}

static OPJ_SIZE_T put(void *bytes, OPJ_SIZE_T count, void *context) {
  memcpy(encoded + size, bytes, count);
  size += count;
  return count;
}

static OPJ_SIZE_T get(void *bytes, OPJ_SIZE_T count, void *context) {
  count = count < size - position ? count : size - position;
  memcpy(bytes, encoded + position, count);
  position += count;
  return count ? count : (OPJ_SIZE_T)-1;
}

static opj_image_t *make_image(void) {
  opj_image_cmptparm_t plane = {.dx = 1, .dy = 1, .w = width, .h = height, .prec = 8};
  opj_image_cmptparm_t planes[CHANNELS] = {plane, plane, plane};
  opj_image_t *image = opj_image_create(CHANNELS, planes, OPJ_CLRSPC_SRGB);
  image->x1 = width, image->y1 = height;
  for (int i = 0; i < width * height * CHANNELS; i++)
    image->comps[i % CHANNELS].data[i / CHANNELS] = picture[i];
  return image;
}

static void encode(int is_irreversible) {
  opj_cparameters_t settings;
  opj_set_default_encoder_parameters(&settings);
  settings.irreversible = is_irreversible;
  settings.tcp_mct = settings.tcp_numlayers = settings.cp_disto_alloc = 1;
  settings.tcp_rates[0] = 20;
  opj_image_t *image = make_image();
  opj_codec_t *codec = opj_create_compress(OPJ_CODEC_J2K);
  opj_stream_t *stream = opj_stream_default_create(OPJ_FALSE);
  opj_stream_set_write_function(stream, put);
  size = 0;
  require(opj_setup_encoder(codec, &settings, image) && opj_start_compress(codec, image, stream) &&
              opj_encode(codec, stream) && opj_end_compress(codec, stream),
          "encode");
  opj_stream_destroy(stream);
  opj_destroy_codec(codec);
  opj_image_destroy(image);
}

static void decode(opj_image_t **image) {
  opj_dparameters_t settings;
  opj_set_default_decoder_parameters(&settings);
  opj_codec_t *codec = opj_create_decompress(OPJ_CODEC_J2K);
  opj_stream_t *stream = opj_stream_default_create(OPJ_TRUE);
  opj_stream_set_read_function(stream, get);
  opj_stream_set_user_data_length(stream, size);
  opj_image_destroy(*image);
  position = 0;
  require(opj_setup_decoder(codec, &settings) && opj_read_header(stream, codec, image) &&
              opj_decode(codec, stream, *image),
          "decode");
  opj_stream_destroy(stream);
  opj_destroy_codec(codec);
}

void run(void) {
  for (int is_irreversible = 0; is_irreversible < 2; is_irreversible++) {
    encode(is_irreversible);
    decode(&decoded[is_irreversible]);
  }
}

void finish(void) {
  for (int i = 0; i < 2 * CHANNELS; i++)
    checksum(decoded[i % 2]->comps[i / 2].data, width * height * sizeof(OPJ_INT32));
}
