#include "text.h"

namespace cloneprune {

string escape_field(const char *text, size_t length) {
  static const char hex[] = "0123456789ABCDEF";
  string out;
  out.reserve(length);
  for (size_t i = 0; i < length; i++) {
    unsigned char byte = text[i];
    if (byte <= ' ' || byte == '%' || byte == '#' || byte == '|' || byte == 0x7f)
      out += {'%', hex[byte >> 4], hex[byte & 15]};
    else
      out += byte;
  }
  return out;
}

string unescape_field(const string &text) {
  string out;
  for (size_t i = 0; i < text.size(); i++) {
    if (text[i] == '%' && i + 2 < text.size() && ISXDIGIT(text[i + 1]) && ISXDIGIT(text[i + 2])) {
      out += char(strtol(text.substr(i + 1, 2).c_str(), nullptr, 16));
      i += 2;
    } else {
      out += text[i];
    }
  }
  return out;
}

vector<string> split_string(const string &text, const char *separators) {
  vector<string> parts;
  size_t start = text.find_first_not_of(separators);
  while (start != string::npos) {
    size_t end = text.find_first_of(separators, start);
    parts.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

string join_strings(const vector<string> &parts, const char *separator) {
  string out;
  for (const string &part : parts) {
    if (&part != &parts.front())
      out += separator;
    out += part;
  }
  return out;
}

void replace_all(string &text, const string &old_text, const string &new_text) {
  for (size_t offset = text.find(old_text); offset != string::npos;
       offset = text.find(old_text, offset + new_text.size()))
    text.replace(offset, old_text.size(), new_text);
}

void append_number(string &out, long number) {
  char digits[24];
  out.append(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

string format_string_directive(const string &text) {
  string directive = "\t.asciz\t\"";
  for (unsigned char byte : text)
    if (ISALNUM(byte) || byte == '_')
      directive += byte;
    else
      directive +=
          {'\\', char('0' + (byte >> 6)), char('0' + (byte >> 3 & 7)), char('0' + byte % 8)};
  return directive + "\"\n";
}

string format_real(double number) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), float(number)).ptr};
}

string compute_digest(const string &text) {
  unsigned long sum[2];
  md5_buffer(text.data(), text.size(), sum);
  char hex[17];
  snprintf(hex, sizeof hex, "%016lx", sum[0]);
  return hex;
}

string format_row(const vector<string> &fields) {
  return join_strings(fields, "\t") + '\n';
}

string format_section(const vector<string> &heading, const string &body) {
  return "== " + format_row(heading) + body;
}

string find_section_body(const string &document, const string &name) {
  string heading = "\n== " + name + "\n";
  size_t start = document.find(heading);
  if (start == string::npos)
    return "";
  start += heading.size();
  return document.substr(start, document.find("\n== ", start - 1) + 1 - start);
}

string get_symbol_name(tree decl) {
  const char *name = targetm.strip_name_encoding(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(decl)));
  return escape_field(name, strlen(name));
}

string get_source_name(tree decl) {
  return DECL_NAME(decl) ? escape_field(lang_hooks.decl_printable_name(decl, 1))
                         : get_symbol_name(decl);
}

string get_unit_name() {
  if (in_lto_p)
    return "<link>";
  return *main_input_filename ? lbasename(main_input_filename) : "<stdin>";
}

bool read_file(const string &path, string &contents) {
  FILE *file = fopen(path.c_str(), "r");
  if (!file)
    return false;
  char buffer[1 << 16];
  while (size_t count = fread(buffer, 1, sizeof buffer, file))
    contents.append(buffer, count);
  bool failed = ferror(file);
  return fclose(file) == 0 && !failed;
}

bool write_file(const string &path, const string &contents, const char *mode) {
  FILE *file = fopen(path.c_str(), mode);
  if (!file)
    return false;
  bool written = fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  return fclose(file) == 0 && written;
}

} // namespace cloneprune
