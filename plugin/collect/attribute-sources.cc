#include "attribute-sources.h"

namespace cloneprune {

namespace {

// Returns the expansion point of the outermost macro around `location`.
location_t get_expansion_point(location_t location) {
  return get_pure_location(expansion_point_location(location));
}

} // namespace

AttributeSources::AttributeSources() {
  track_attribute_macros(macro_uses);
  auto on_finish_decl = [](void *decl, void *self) {
    static_cast<AttributeSources *>(self)->record_declaration(static_cast<tree>(decl), false);
  };
  auto on_finish_function = [](void *decl, void *self) {
    static_cast<AttributeSources *>(self)->record_declaration(static_cast<tree>(decl), true);
  };
  register_callback("cloneprune", PLUGIN_FINISH_DECL, on_finish_decl, this);
  register_callback("cloneprune", PLUGIN_FINISH_PARSE_FUNCTION, on_finish_function, this);
}

void AttributeSources::record_declaration(tree decl, bool is_definition) {
  if (!decl || TREE_CODE(decl) != FUNCTION_DECL || !DECL_NAME(decl) ||
      !lookup_attribute("target_clones", DECL_ATTRIBUTES(decl)))
    return;
  declarations.push_back({DECL_UID(decl), IDENTIFIER_POINTER(DECL_NAME(decl)),
                          get_expansion_point(DECL_SOURCE_LOCATION(decl))});
  if (is_definition)
    defined_functions.insert(DECL_UID(decl));
}

SourceText &AttributeSources::get_source_text(const string &file) {
  return texts.try_emplace(file, file.c_str()).first->second;
}

AttributeSources::Segment AttributeSources::locate_segment(location_t location) {
  expanded_location expanded = expand_location(location);
  string file = expanded.file ? expanded.file : "";
  return {file, get_source_text(file).find_segment(expanded)};
}

vector<AttributeSources::Declaration *>
AttributeSources::find_owners(const AttributeMacroUse &use) {
  location_t expansion_point = get_expansion_point(use.location);
  Segment segment = locate_segment(expansion_point);
  // A macro that generates whole functions needs no semicolon, so it shares a segment with the next
  // declaration.
  vector<Declaration *> generated, adjacent, name_matches;
  for (auto [entry, end] = declarations_by_segment.equal_range(segment); entry != end; ++entry)
    if (entry->second->location == expansion_point)
      generated.push_back(entry->second);
    else if (!expansion_points.count(entry->second->location))
      adjacent.push_back(entry->second);
  if (!generated.empty() || !adjacent.empty())
    return generated.empty() ? adjacent : generated;
  // The parser raises no PLUGIN_FINISH_DECL event for a template's prototype.
  for (Declaration &declaration : declarations)
    if (get_source_text(segment.first).has_identifier(segment.second, declaration.name))
      name_matches.push_back(&declaration);
  return name_matches;
}

// The canonical path identifies a file across translation units.
string AttributeSources::format_location_fields(location_t location) {
  expanded_location expanded = expand_location(location);
  string file = expanded.file ? expanded.file : "";
  auto [entry, is_new] = real_paths.try_emplace(file);
  if (is_new)
    entry->second = std::unique_ptr<char, void (*)(void *)>(lrealpath(file.c_str()), free).get();
  return join_strings(
      {escape_field(file), std::to_string(expanded.line), escape_field(entry->second)}, "\t");
}

void AttributeSources::add_row(const Declaration *owner, location_t location,
                               const AttributeMacroUse *use) {
  cgraph_node *node = owner && nodes.count(owner->function) ? nodes[owner->function] : nullptr;
  // An unused inline function, or a template itself, has no code.
  if (owner && !node && defined_functions.count(owner->function))
    return;
  string name = owner ? escape_field(owner->name) : "";
  bool is_macro = use && !use->name.empty();
  rows += format_row({node ? get_symbol_name(node) : name, name,
                      node && node->definition ? "defined" : "declared",
                      format_location_fields(location), is_macro ? escape_field(use->name) : "",
                      format_location_fields(is_macro ? use->definition : location)});
}

string AttributeSources::build_section() {
  if (declarations.empty() && macro_uses.empty())
    return "";
  cgraph_node *node;
  FOR_EACH_FUNCTION (node)
    nodes[DECL_UID(node->decl)] = node;
  for (Declaration &declaration : declarations)
    declarations_by_segment.emplace(locate_segment(declaration.location), &declaration);
  for (const AttributeMacroUse &use : macro_uses)
    expansion_points.insert(get_expansion_point(use.location));

  for (const AttributeMacroUse &use : macro_uses) {
    location_t expansion_point = get_expansion_point(use.location);
    Segment segment = locate_segment(expansion_point);
    if (get_source_text(segment.first).is_in_directive(expand_location(expansion_point)))
      continue;
    vector<Declaration *> owners = find_owners(use);
    if (owners.empty())
      add_row(nullptr, expansion_point, &use);
    for (Declaration *owner : owners) {
      bool is_same_segment = locate_segment(owner->location) == segment;
      owner->has_macro |= is_same_segment;
      add_row(owner, is_same_segment ? owner->location : expansion_point, &use);
    }
  }
  for (const auto &[segment, declaration] : declarations_by_segment)
    for (const char *spelling : target_clones_spellings)
      if (!declaration->has_macro &&
          get_source_text(segment.first).has_identifier(segment.second, spelling))
        add_row(declaration, declaration->location, nullptr);
  return rows.empty() ? "" : format_section({"attributes"}, rows);
}

} // namespace cloneprune
