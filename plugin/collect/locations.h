// Source locations, written as "file:line:column" with the file as an index into one table.
#pragma once
#include "formats/text.h"

namespace cloneprune {

class Locations {
public:
  void append_location(string &out, location_t location);
  string format_location(location_t location);
  // Returns the `files` section, which ends a record.
  string format_files_section() const { return format_section({"files"}, file_rows); }
  void clear_file_rows() { file_rows.clear(); }

private:
  // GCC keeps one copy of each file name, so its address identifies it.
  std::unordered_map<const char *, int> file_numbers;
  string file_rows;
};

} // namespace cloneprune
