#include "attribute-macros.h"

#include "cpplib.h"

// The link-time compiler has no preprocessor.
extern cpp_reader *parse_in __attribute__((weak));
extern cpp_callbacks *cpp_get_callbacks(cpp_reader *) __attribute__((weak));

namespace cloneprune {

namespace {

enum class ArgumentKind { absent, fixed, forwarded };

// Classifies the parenthesized arguments that follow `identifier` in the definition of macro
// `node`.
ArgumentKind classify_arguments(const char *identifier, const cpp_hashnode *node) {
  const cpp_macro *macro = cpp_user_macro_p(node) ? node->value.macro : nullptr;
  if (!macro || macro->kind != cmk_macro)
    return ArgumentKind::absent;
  ArgumentKind result = ArgumentKind::absent;
  const cpp_token *end = macro->exp.tokens + macro->count;
  for (const cpp_token *token = macro->exp.tokens; end - token > 1; token++) {
    if (token->type != CPP_NAME || token[1].type != CPP_OPEN_PAREN ||
        strcmp((const char *)NODE_NAME(token->val.node.node), identifier) != 0)
      continue;
    result = ArgumentKind::fixed;
    int depth = 1;
    for (const cpp_token *inner = token + 2; depth && inner != end; inner++) {
      if (inner->type == CPP_MACRO_ARG)
        return ArgumentKind::forwarded;
      depth += (inner->type == CPP_OPEN_PAREN) - (inner->type == CPP_CLOSE_PAREN);
    }
  }
  return result;
}

// Unwinds the macro expansions at `location` to the macro whose definition holds the target list.
AttributeMacroUse find_defining_macro(location_t location, const cpp_hashnode *node,
                                      ArgumentKind argument_kind) {
  location_t inner = location;
  while (argument_kind == ArgumentKind::forwarded && from_macro_expansion_at(inner)) {
    const line_map_macro *map = linemap_check_macro(linemap_lookup(line_table, inner));
    argument_kind = classify_arguments((const char *)NODE_NAME(node), map->macro);
    node = map->macro;
    const line_map *unwound = map;
    inner = linemap_unwind_toward_expansion(line_table, inner, &unwound);
  }
  if (argument_kind != ArgumentKind::fixed)
    return {location, "", UNKNOWN_LOCATION};
  return {location, (const char *)NODE_NAME(node), node->value.macro->line};
}

} // namespace

void track_attribute_macros(vector<AttributeMacroUse> &uses) {
  // Another plugin may already own the `used` callback.
  if (!&parse_in || !parse_in || cpp_get_callbacks(parse_in)->used)
    return;
  // Preprocessor callbacks have no user-data parameter.
  static vector<AttributeMacroUse> &recorded_uses = uses;
  cpp_get_callbacks(parse_in)->used = [](cpp_reader *, location_t location, cpp_hashnode *node) {
    for (const char *spelling : target_clones_spellings)
      if (ArgumentKind argument_kind = classify_arguments(spelling, node);
          argument_kind != ArgumentKind::absent)
        recorded_uses.push_back(find_defining_macro(location, node, argument_kind));
  };
}

} // namespace cloneprune
