// Buffers the assembly output, so that a function's text can still be edited.
#pragma once
#include "formats/text.h"

namespace cloneprune {

class AsmBuffer {
public:
  // Subsequent output belongs to the chunk of `function`, until the next chunk starts.
  void start_chunk(tree function);
  // Call once GCC has written the function.
  string &get_chunk(tree function);
  // Writes all buffered chunks to the output file.
  void flush_chunks();

private:
  void open_chunk();
  void close_chunk();

  FILE *saved_output = nullptr;
  char *buffer = nullptr;
  size_t buffer_size = 0;
  vector<string> chunks;
  // Indices into `chunks`, keyed by DECL_UID.
  std::map<unsigned, size_t> chunk_indices;
};

} // namespace cloneprune
