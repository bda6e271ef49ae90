#include "unit-symbols.h"
#include "command-line.h"
#include "details.h"

namespace cloneprune {

namespace {

constexpr size_t max_sample_count = 3;

void add_inlined_functions(tree block, std::set<string> &symbols) {
  for (; block; block = BLOCK_CHAIN(block)) {
    tree origin = inlined_function_outer_scope_p(block) ? block_ultimate_origin(block) : NULL_TREE;
    if (origin && TREE_CODE(origin) == FUNCTION_DECL && DECL_ASSEMBLER_NAME_SET_P(origin))
      symbols.insert(get_base_symbol(get_symbol_name(origin)));
    else if (origin && TREE_CODE(origin) == FUNCTION_DECL && DECL_NAME(origin))
      symbols.insert(get_base_symbol(escape_field(IDENTIFIER_POINTER(DECL_NAME(origin)))));
    add_inlined_functions(BLOCK_SUBBLOCKS(block), symbols);
  }
}

} // namespace

string get_base_symbol(const string &symbol) {
  string base = symbol;
  for (const char *suffix : {".constprop.", ".isra.", ".part.", ".lto_priv."})
    for (size_t start; (start = base.find(suffix)) != string::npos;)
      base.erase(start, base.find_first_not_of("0123456789", start + strlen(suffix)) - start);
  return base;
}

std::set<string> list_absorbed_functions() {
  std::set<string> symbols;
  add_inlined_functions(DECL_INITIAL(current_function_decl), symbols);
  ipa_ref *alias;
  FOR_EACH_ALIAS (cgraph_node::get(current_function_decl), alias)
    symbols.insert(get_base_symbol(get_symbol_name(alias->referring)));
  return symbols;
}

UnitSymbols::UnitSymbols() {
  symtab_node *symbol_node;
  FOR_EACH_SYMBOL(symbol_node)
  is_partial |= symbol_node->in_other_partition || symbol_node->used_from_other_partition;
  cgraph_node *node;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node) {
    if (node->inlined_to || DECL_EXTERNAL(node->decl) || node->in_other_partition)
      continue;
    string symbol = get_symbol_name(node);
    if (symbols.empty() || symbol < *symbols.begin())
      function_options = format_all_options(node->decl);
    symbols.insert(symbol);
    base_symbols.insert(get_base_symbol(symbol));
    // Unrelated files share these functions.
    if (symbol != "main" && !node->get_comdat_group())
      samples.insert(compute_sample(symbol));
  }
}

string UnitSymbols::compute_id() const {
  string id = compute_digest(format_compiler_version() + format_command_line() + function_options +
                             format_row({symbols.begin(), symbols.end()}))
                  .substr(0, 8);
  auto sample = samples.begin();
  for (size_t i = 0; i < std::min(max_sample_count, samples.size()); i++)
    id += "-" + *sample++;
  return id;
}

string UnitSymbols::compute_sample(const string &symbol) {
  return compute_digest(get_base_symbol(symbol)).substr(0, 6);
}

std::set<string> UnitSymbols::parse_samples(const string &id) {
  vector<string> parts = split_string(id, "-");
  return {parts.begin() + !parts.empty(), parts.end()};
}

} // namespace cloneprune
