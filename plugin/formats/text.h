// The syntax shared by records, replies and plans (docs/formats.md).
#pragma once
#include "gcc-compat.h"

namespace cloneprune {

constexpr char format_version[] = "2";

// Percent-encodes the separator bytes in `text`, so that any text fits in one field.
string escape_field(const char *text, size_t length);
inline string escape_field(const string &text) {
  return escape_field(text.data(), text.size());
}
string unescape_field(const string &text);

// Splits `text` at any of `separators`, and drops empty parts.
vector<string> split_string(const string &text, const char *separators);
string join_strings(const vector<string> &parts, const char *separator);
void replace_all(string &text, const string &old_text, const string &new_text);
void append_number(string &out, long number);
// Returns an assembler directive for `text` and a terminating null byte.
string format_string_directive(const string &text);
string format_real(double number);
string compute_digest(const string &text);

// A line of tab-separated fields, which are already escaped.
string format_row(const vector<string> &fields);
// A heading row, then `body`, which is empty or ends in a newline.
string format_section(const vector<string> &heading, const string &body = "");
// The body of the first section called `name`.
string find_section_body(const string &document, const string &name);

string get_symbol_name(tree decl);
inline string get_symbol_name(const symtab_node *node) {
  return get_symbol_name(node->decl);
}
string get_source_name(tree decl);
// Returns the name that identifies this translation unit in plans.
string get_unit_name();

// On failure, both functions return false and set errno.
bool read_file(const string &path, string &contents);
bool write_file(const string &path, const string &contents, const char *mode = "w");

} // namespace cloneprune
