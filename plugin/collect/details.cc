#include "details.h"
#include "operands.h"

namespace cloneprune {

namespace {

uint64_t hash_size(tree size) {
  return size && poly_int_tree_p(size) ? constant_lower_bound(wi::to_poly_widest(size)).to_uhwi()
                                       : -1;
}

// Hashes the properties of `type` that determine its calling convention and aliasing.
uint64_t hash_layout(tree type) {
  uint64_t digest = hash_combine(TREE_CODE(type), hash_size(TYPE_SIZE(type)));
  digest = hash_combine(digest, TYPE_ALIGN(type) << 3 | TREE_ADDRESSABLE(type) << 2 |
                                    TYPE_USER_ALIGN(type) << 1 | TYPE_EMPTY_P(type));
  digest = hash_combine(digest, TYPE_MODE_RAW(type));
  if (TREE_CODE(type) == ARRAY_TYPE || VECTOR_TYPE_P(type) || TREE_CODE(type) == COMPLEX_TYPE)
    return hash_combine(digest, hash_layout(TREE_TYPE(type)));
  if (!RECORD_OR_UNION_TYPE_P(type))
    return digest;
  digest =
      hash_combine(digest, TYPE_TRANSPARENT_AGGR(type) << 2 |
                               TYPE_REVERSE_STORAGE_ORDER(type) << 1 | TYPE_TYPELESS_STORAGE(type));
  for (tree field = TYPE_FIELDS(type); field; field = DECL_CHAIN(field))
    if (TREE_CODE(field) == FIELD_DECL) {
      for (tree size : {DECL_FIELD_OFFSET(field), DECL_FIELD_BIT_OFFSET(field), DECL_SIZE(field)})
        digest = hash_combine(digest, hash_size(size));
      digest = hash_combine(digest, DECL_ALIGN(field) << 2 | DECL_BIT_FIELD(field) << 1 |
                                        DECL_FIELD_ABI_IGNORED(field));
      digest = hash_combine(digest, hash_layout(TREE_TYPE(field)));
    }
  return digest;
}

string format_calling_convention(tree function_type) {
  return format_attributes(TYPE_ATTRIBUTES(function_type)) +
         (stdarg_p(function_type) || !prototype_p(function_type) ? "..." : "");
}

string format_call_details(gcall *call) {
  // The record encodes these flags elsewhere: as handlers, edges and the opcode.
  unsigned flags = call->subcode & ~(GF_CALL_NOTHROW | GF_CALL_CTRL_ALTERING | GF_CALL_INTERNAL);
  string details;
  for (auto [flag, name] : {std::pair{GF_CALL_RETURN_SLOT_OPT, ";slot"},
                            {GF_CALL_TAILCALL, ";tail"},
                            {GF_CALL_FROM_THUNK, ";thunk"}})
    if (flags & flag) {
      details += name;
      flags -= flag;
    }
  if (flags)
    append_number(details += ";flags", flags);
  // A call through a cast follows the cast's convention.
  tree callee = gimple_call_fndecl(call), type = gimple_call_fntype(call);
  if (callee && type != TREE_TYPE(callee) &&
      format_calling_convention(type) != format_calling_convention(TREE_TYPE(callee)))
    details += ";cast" + compute_digest(format_calling_convention(type));
  return details;
}

} // namespace

string format_function_details(function *fn) {
  string details = format_attributes(DECL_ATTRIBUTES(fn->decl));
  if (string convention = format_calling_convention(TREE_TYPE(fn->decl)); !convention.empty())
    details += ';' + convention;
  return details;
}

string format_statement_details(gimple *statement) {
  if (auto *call = dyn_cast<gcall *>(statement))
    return format_call_details(call);
  // The subcode of any other statement is its opcode.
  if (gimple_code(statement) == GIMPLE_ASM && statement->subcode)
    return ";flags" + std::to_string(statement->subcode);
  return "";
}

void append_layout(string &out, tree type) {
  append_size(out, TYPE_SIZE_UNIT(type));
  append_number(out += '/', hash_layout(type) >> 24);
}

} // namespace cloneprune
