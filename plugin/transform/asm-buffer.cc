#include "asm-buffer.h"

namespace cloneprune {

void AsmBuffer::open_chunk() {
  asm_out_file = open_memstream(&buffer, &buffer_size);
}

void AsmBuffer::close_chunk() {
  fclose(asm_out_file);
  chunks.emplace_back(buffer, buffer_size);
  free(buffer);
}

void AsmBuffer::start_chunk(tree function) {
  if (saved_output)
    close_chunk();
  else
    saved_output = asm_out_file;
  chunk_indices[DECL_UID(function)] = chunks.size();
  open_chunk();
}

string &AsmBuffer::get_chunk(tree function) {
  size_t chunk_index = chunk_indices.at(DECL_UID(function));
  if (chunk_index == chunks.size()) {
    close_chunk();
    open_chunk();
  }
  return chunks[chunk_index];
}

void AsmBuffer::flush_chunks() {
  if (!saved_output)
    return;
  close_chunk();
  asm_out_file = std::exchange(saved_output, nullptr);
  for (const string &chunk : chunks)
    fwrite(chunk.data(), 1, chunk.size(), asm_out_file);
  chunks.clear();
  chunk_indices.clear();
}

} // namespace cloneprune
