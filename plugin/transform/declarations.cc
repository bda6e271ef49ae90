#include "declarations.h"
#include "collect/version-sets.h"
#include "symbols.h"

namespace cloneprune {

// GCC validates a target list only while expanding it, so an uncalled copy of the declaration takes
// the attribute. Errors are then the same as in a plain build.
void Declarations::on_before_target_clones() {
  vector<tree> declared;
  cgraph_node *node;
  FOR_EACH_FUNCTION (node)
    if (!node->definition && !DECL_FUNCTION_VERSIONED(node->decl) &&
        !parse_target_clones(node->decl).empty())
      declared.push_back(node->decl);
  for (tree decl : declared) {
    placeholders.push_back(cgraph_node::get_create(copy_node(decl)));
    remove_decl_attribute(decl, "target_clones");
  }
}

void Declarations::on_after_target_clones() {
  for (cgraph_node *placeholder : std::exchange(placeholders, {})) {
    cgraph_node *dispatcher = get_dispatcher(placeholder);
    vector<cgraph_node *> generated = get_versions(placeholder);
    generated.insert(generated.begin(), {dispatcher, get_resolver(dispatcher)});
    for (cgraph_node *node : generated)
      if (node)
        node->remove();
  }
}

void Declarations::add_unversioned_function(tree decl) {
  if (TREE_PUBLIC(decl))
    exported_names.push_back(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(decl)));
}

// A caller compiled without the plugin has its own ifunc and resolver in a COMDAT group, and links
// only because the definition's group of that name replaces it. An empty group also does that, and
// the "e" flag excludes it from the linked file. lld ignores a group that is named by its section.
void Declarations::write_resolver_groups() const {
  for (const string &name : exported_names) {
    symtab_node *node = symtab_node::get_for_asmname(get_identifier(name.c_str()));
    if (node && node->definition && TREE_ASM_WRITTEN(node->decl))
      fprintf(asm_out_file,
              "\t.pushsection\t.cloneprune.group,\"eG\",%%progbits,%s.resolver,comdat\n"
              "\t.popsection\n",
              unescape_field(get_symbol_name(node)).c_str());
  }
}

} // namespace cloneprune
