#include "source-text.h"

namespace cloneprune {

namespace {

// Returns the offset of the first unescaped `delimiter` from `start`, or else the end of the line.
size_t find_unescaped(const string &text, size_t start, char delimiter) {
  while (start < text.size() && text[start] != delimiter && text[start] != '\n')
    start += text[start] != '\\' ? 1 : text.compare(start + 1, 2, "\r\n") == 0 ? 3 : 2;
  return std::min(start, text.size());
}

// Returns the end offset of the comment or literal at `start`, or `start` if there is none.
size_t skip_comment_or_literal(const string &text, size_t start) {
  if (text.compare(start, 2, "/*") == 0)
    return std::min(text.find("*/", start + 2), text.size() - 2) + 2;
  if (text.compare(start, 2, "//") == 0)
    return find_unescaped(text, start, '\n');
  bool is_digit_separator = start && ISXDIGIT(text[start - 1]);
  if (text[start] == '"' || (text[start] == '\'' && !is_digit_separator))
    return std::min(find_unescaped(text, start + 1, text[start]) + 1, text.size());
  return start;
}

size_t count_offsets_up_to(const vector<size_t> &offsets, size_t offset) {
  return std::upper_bound(offsets.begin(), offsets.end(), offset) - offsets.begin();
}

} // namespace

SourceText::SourceText(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !read_file(path, code))
    return;
  for (size_t start = 0; start < code.size();
       start = std::min(code.find('\n', start), code.size()) + 1)
    line_starts.push_back(start);
  auto blank_range = [&](size_t start, size_t end) {
    std::replace_if(&code[start], &code[end], [](char c) { return c != '\n'; }, ' ');
  };
  for (size_t start = 0; start < code.size();) {
    size_t end = skip_comment_or_literal(code, start);
    blank_range(start, end);
    start = std::max(end, start + 1);
  }
  for (size_t start = 0; (start = code.find_first_of("#;{}", start)) != string::npos; start++) {
    if (code[start] != '#') {
      segment_starts.push_back(start + 1);
      continue;
    }
    directive_lines.insert(count_offsets_up_to(line_starts, start));
    blank_range(start, find_unescaped(code, start, '\n'));
  }
}

size_t SourceText::find_segment(const expanded_location &location) const {
  if (location.line < 1 || size_t(location.line) > line_starts.size())
    return 0;
  size_t start = line_starts[location.line - 1];
  size_t offset = std::min(start + std::max(location.column - 1, 0), code.find('\n', start));
  return count_offsets_up_to(segment_starts, offset) - 1;
}

bool SourceText::has_identifier(size_t segment, const string &identifier) const {
  size_t start = segment_starts[segment];
  size_t end = segment + 1 < segment_starts.size() ? segment_starts[segment + 1] : code.size();
  string text = " " + code.substr(start, end - start) + " ";
  for (size_t offset = 0; (offset = text.find(identifier, offset + 1)) != string::npos;)
    if (!ISIDNUM(text[offset - 1]) && !ISIDNUM(text[offset + identifier.size()]))
      return true;
  return false;
}

bool SourceText::is_in_directive(const expanded_location &location) const {
  return directive_lines.count(location.line);
}

} // namespace cloneprune
