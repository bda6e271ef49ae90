/* Optimizes a terrain mesh for rendering, simplifies it, and encodes and decodes its buffers. */

#include "workload.h"

#include <meshoptimizer.h>
#include <string.h>

typedef struct {
  float position[3], texture_coordinates[2];
} Vertex;

static Vertex *source_vertices, *vertices, *decoded_vertices;
static unsigned *source_indices, *indices, *simplified_indices, *decoded_indices;
static uint8_t *encoded;
static size_t vertex_count, index_count, simplified_count, capacity, encoded_size;

void prepare(int variant) {
  int width = 130 + 17 * variant, depth = 120 - 9 * variant;
  uint8_t *heights = random_picture(width, depth, 1);
  vertex_count = width * depth;
  source_vertices = allocate(vertex_count * sizeof(Vertex));
  source_indices = allocate(6 * vertex_count * sizeof(unsigned));
  for (int z = 0; z < depth; z++)
    for (int x = 0; x < width; x++) {
      unsigned corner = z * width + x;
      source_vertices[corner] =
          (Vertex){{x, heights[corner] / 16.0f, z}, {(float)x / width, (float)z / depth}};
      if (x + 1 == width || z + 1 == depth)
        continue;
      unsigned triangles[] = {corner,     corner + width, corner + 1,
                              corner + 1, corner + width, corner + width + 1};
      memcpy(source_indices + index_count, triangles, sizeof triangles);
      index_count += 6;
    }
  vertices = allocate(vertex_count * sizeof(Vertex));
  decoded_vertices = allocate(vertex_count * sizeof(Vertex));
  indices = allocate(index_count * sizeof(unsigned));
  simplified_indices = allocate(index_count * sizeof(unsigned));
  decoded_indices = allocate(index_count * sizeof(unsigned));
  capacity = meshopt_encodeVertexBufferBound(vertex_count, sizeof(Vertex)) +
             meshopt_encodeIndexBufferBound(index_count, vertex_count);
  encoded = allocate(capacity);
}

void run(void) {
  meshopt_optimizeVertexCache(indices, source_indices, index_count, vertex_count);
  meshopt_optimizeOverdraw(indices, indices, index_count, source_vertices->position, vertex_count,
                           sizeof(Vertex), 1.05f);
  meshopt_optimizeVertexFetch(vertices, indices, index_count, source_vertices, vertex_count,
                              sizeof(Vertex));
  simplified_count =
      meshopt_simplify(simplified_indices, indices, index_count, vertices->position, vertex_count,
                       sizeof(Vertex), index_count / 4, 0.05f, 0, NULL);
  require(simplified_count < index_count / 2, "meshopt_simplify");

  size_t vertex_bytes =
      meshopt_encodeVertexBuffer(encoded, capacity, vertices, vertex_count, sizeof(Vertex));
  size_t index_bytes = meshopt_encodeIndexBuffer(encoded + vertex_bytes, capacity - vertex_bytes,
                                                 indices, index_count);
  encoded_size = vertex_bytes + index_bytes;
  require(!meshopt_decodeVertexBuffer(decoded_vertices, vertex_count, sizeof(Vertex), encoded,
                                      vertex_bytes),
          "meshopt_decodeVertexBuffer");
  require(!meshopt_decodeIndexBuffer(decoded_indices, index_count, sizeof(unsigned),
                                     encoded + vertex_bytes, index_bytes),
          "meshopt_decodeIndexBuffer");
}

void finish(void) {
  require(memcmp(vertices, decoded_vertices, vertex_count * sizeof(Vertex)) == 0, "round trip");
  checksum(encoded, encoded_size);
  checksum(decoded_indices, index_count * sizeof(unsigned));
  checksum(simplified_indices, simplified_count * sizeof(unsigned));
}
