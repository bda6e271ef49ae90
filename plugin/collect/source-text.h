// A source file's text, split into segments at each ";", "{" and "}". GCC stores no location for an
// attribute, but an attribute is in the same segment as the name that it applies to.
#pragma once
#include "formats/text.h"

namespace cloneprune {

class SourceText {
public:
  // A file that cannot be read again, such as standard input, is one empty segment.
  explicit SourceText(const char *path);

  // Returns the index of the segment that contains `location`.
  size_t find_segment(const expanded_location &location) const;
  bool has_identifier(size_t segment, const string &identifier) const;
  bool is_in_directive(const expanded_location &location) const;

private:
  // The source text, with comments, literals and directives replaced by spaces.
  string code;
  vector<size_t> line_starts, segment_starts = {0};
  std::set<int> directive_lines;
};

} // namespace cloneprune
