// Locates each function's target_clones attribute in the source: its macros and its declarations. A
// macro use that matches several functions is attributed to all of them, and one that matches none
// is still listed, so that advice on the macro is conservative.
#pragma once
#include "attribute-macros.h"
#include "source-text.h"

namespace cloneprune {

class AttributeSources {
public:
  // Registers the parser and preprocessor callbacks.
  AttributeSources();
  AttributeSources(const AttributeSources &) = delete;

  // Returns the record's `attributes` section, or "" if it has no rows. Call before targetclone.
  string build_section();

private:
  // A file name and a segment index in that file (collect/source-text.h).
  using Segment = std::pair<string, size_t>;

  // Holds no tree, as this is not a garbage collector root.
  struct Declaration {
    unsigned function;
    string name;
    location_t location;
    bool has_macro = false;
  };

  void record_declaration(tree decl, bool is_definition);
  SourceText &get_source_text(const string &file);
  Segment locate_segment(location_t location);
  vector<Declaration *> find_owners(const AttributeMacroUse &use);
  void add_row(const Declaration *owner, location_t location, const AttributeMacroUse *use);
  string format_location_fields(location_t location);

  vector<AttributeMacroUse> macro_uses;
  vector<Declaration> declarations;
  std::set<unsigned> defined_functions;

  std::map<string, SourceText> texts;
  std::map<string, string> real_paths;
  std::multimap<Segment, Declaration *> declarations_by_segment;
  std::set<location_t> expansion_points;
  std::map<unsigned, cgraph_node *> nodes;
  string rows;
};

} // namespace cloneprune
