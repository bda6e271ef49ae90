#include "locations.h"

namespace cloneprune {

void Locations::append_location(string &out, location_t location) {
  expanded_location expanded = expand_location(location);
  if (!expanded.file) {
    out += '-';
    return;
  }
  auto [entry, is_new] = file_numbers.try_emplace(expanded.file, file_numbers.size());
  if (is_new)
    file_rows += format_row({escape_field(expanded.file)});
  append_number(out, entry->second);
  append_number(out += ':', expanded.line);
  append_number(out += ':', expanded.column);
}

string Locations::format_location(location_t location) {
  string text;
  append_location(text, location);
  return text;
}

} // namespace cloneprune
