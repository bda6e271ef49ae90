#include "function-summary.h"
#include "arch/arch.h"
#include "gimple-body.h"
#include "linkage.h"
#include "version-sets.h"

namespace cloneprune {

namespace {

struct Traits {
  std::set<string> flags, attributes, builtins, assembly;
};

// Vectors over 16 bytes are passed in memory or in registers, depending on the target.
bool contains_wide_vector(tree type) {
  while (TREE_CODE(type) == ARRAY_TYPE)
    type = TREE_TYPE(type);
  HOST_WIDE_INT size = int_size_in_bytes(type);
  if (VECTOR_TYPE_P(type))
    return size > 16;
  if (RECORD_OR_UNION_TYPE_P(type) && size > 16 && size <= 256)
    for (tree field = TYPE_FIELDS(type); field; field = DECL_CHAIN(field))
      if (TREE_CODE(field) == FIELD_DECL && contains_wide_vector(TREE_TYPE(field)))
        return true;
  return false;
}

void record_passed_type(Traits &traits, tree type) {
  if (contains_wide_vector(type))
    traits.flags.insert("wide-vector-passed");
}

// At link time, only its attributes identify `node` as a version.
bool is_in_version_set(cgraph_node *node) {
  ipa_ref *alias;
  FOR_EACH_ALIAS (node, alias)
    if (alias->referring->ifunc_resolver && DECL_ARTIFICIAL(node->decl))
      return true;
  tree attributes = DECL_ATTRIBUTES(node->decl);
  return DECL_FUNCTION_VERSIONED(node->decl) || lookup_attribute("target_clones", attributes) ||
         (lookup_attribute(arch::version_attribute, attributes) &&
          get_version_target(node) == "default");
}

void record_declaration_traits(Traits &traits, cgraph_node *node) {
  tree decl = node->decl;
  record_passed_type(traits, TREE_TYPE(TREE_TYPE(decl)));
  for (tree parameter = DECL_ARGUMENTS(decl); parameter; parameter = DECL_CHAIN(parameter))
    record_passed_type(traits, TREE_TYPE(parameter));
  for (tree list : {DECL_ATTRIBUTES(decl), TYPE_ATTRIBUTES(TREE_TYPE(decl))})
    for (; list; list = TREE_CHAIN(list))
      traits.attributes.insert(escape_field(IDENTIFIER_POINTER(get_attribute_name(list))));
  const std::pair<bool, const char *> conditions[] = {
      {!tree_versionable_function_p(decl), "uncopyable"},
      {is_in_version_set(node) || node->simdclone, "versioned"},
      {node->get_comdat_group() != nullptr, "merged"},
      {optimize == 2 && !optimize_size, "plain-O2"},
      {optimize > 2, "O3"},
      {!flag_expensive_optimizations || optimize_size, "no-vzeroupper-pass"},
      {arch::uses_x87(), "x87"},
      {arch::has_fixed_vector_length(), "fixed-vector-length"},
      {node->get_section() && !node->implicit_section, "own-section"},
      {cfun->has_forced_label_in_static || cfun->has_nonlocal_label, "label-address"},
      {!arch::supports_entry_test() || flag_split_stack, "unsupported-abi"},
      {!arch::has_system_call_safe_abi(), "scalable-vector-abi"},
      {!optimize || optimize_debug, "unoptimized"},
      {optimize_function_for_size_p(cfun), "cold"},
      {bool(node->local), "local"},
      {flag_tree_loop_vectorize || flag_tree_slp_vectorize, "vectorizer"},
      {flag_unsafe_math_optimizations || flag_associative_math || flag_reciprocal_math ||
           !flag_signed_zeros || cfun->has_simduid_loops,
       "fp-reorder"},
  };
  for (auto [condition, trait] : conditions)
    if (condition)
      traits.flags.insert(trait);
}

// Returns the names of the optimization options that were set explicitly, by any means.
std::set<string> get_explicit_options() {
  std::set<string> names;
  for (unsigned i = 0; i < cl_options_count; i++)
    if (cl_options[i].flags & CL_OPTIMIZATION)
      if (void *is_set = option_flag_var(i, &global_options_set);
          is_set &&
          (cl_options[i].var_type == CLVC_STRING ? *static_cast<char **>(is_set) != nullptr
                                                 : *static_cast<char *>(is_set) != 0)) {
        string name = cl_options[i].opt_text;
        names.insert(name.substr(0, name.rfind('=')));
      }
  return names;
}

void record_call_traits(Traits &traits, gcall *call) {
  if (gimple_call_internal_p(call)) {
    traits.builtins.insert(internal_fn_name(gimple_call_internal_fn(call)));
    // The second argument is a null pointer to the type that is fetched.
    if (gimple_call_internal_fn(call) == IFN_VA_ARG)
      record_passed_type(traits, TREE_TYPE(TREE_TYPE(gimple_call_arg(call, 1))));
    return;
  }
  if (gimple_call_builtin_p(call, BUILT_IN_MD))
    return;
  if (gimple_call_builtin_p(call, BUILT_IN_NORMAL))
    traits.builtins.insert(escape_field(IDENTIFIER_POINTER(DECL_NAME(gimple_call_fndecl(call)))));
  record_passed_type(traits, gimple_call_return_type(call));
  for (unsigned i = 0; i < gimple_call_num_args(call); i++)
    record_passed_type(traits, TREE_TYPE(gimple_call_arg(call, i)));
}

void record_statement_traits(Traits &traits, gimple *statement) {
  if (auto *call = dyn_cast<gcall *>(statement)) {
    record_call_traits(traits, call);
  } else if (auto *assembly = dyn_cast<gasm *>(statement)) {
    for (const string &line : split_string(gimple_asm_string(assembly), "\n;"))
      if (vector<string> tokens = split_string(line, " \t"); !tokens.empty())
        traits.assembly.insert(escape_field(tokens[0]));
  } else if (auto *label = dyn_cast<glabel *>(statement)) {
    if (FORCED_LABEL(gimple_label_label(label)))
      traits.flags.insert("label-address");
  }
  tree result = gimple_get_lhs(statement);
  if (!result || gimple_assign_single_p(statement))
    return;
  if (is_gimple_assign(statement) && (gimple_assign_rhs_code(statement) == LROTATE_EXPR ||
                                      gimple_assign_rhs_code(statement) == RROTATE_EXPR))
    traits.flags.insert("rotate");
  if (VECTOR_TYPE_P(TREE_TYPE(result)))
    traits.flags.insert("vector");
  if (FLOAT_TYPE_P(TREE_TYPE(result)))
    traits.flags.insert("floats");
}

string format_list_row(const char *name, const std::set<string> &tokens) {
  return tokens.empty() ? ""
                        : format_row({name, join_strings({tokens.begin(), tokens.end()}, "\t")});
}

struct StatementCounts {
  long statements = 0, calls = 0, exits = 0;
  double dynamic_count = 0;

  void add_statement(gimple *statement) {
    statements++;
    dynamic_count += get_block_frequency(gimple_bb(statement), cfun);
    calls += is_gimple_call(statement) && gimple_vdef(statement);
  }
};

string format_call_rows(cgraph_node *node) {
  std::map<string, double> frequencies;
  basic_block block;
  FOR_EACH_BB_FN (block, cfun)
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      if (tree decl = is_gimple_call(gsi_stmt(iterator)) ? gimple_call_fndecl(gsi_stmt(iterator))
                                                         : NULL_TREE)
        if (cgraph_node *callee = cgraph_node::get(decl); callee && can_call_clone(node, callee))
          frequencies[get_symbol_name(callee->ultimate_alias_target())] +=
              get_block_frequency(block, cfun);
  string rows;
  for (const auto &[callee, frequency] : frequencies)
    rows += format_row({"call", callee, format_real(frequency)});
  return rows;
}

} // namespace

FunctionSummary summarize_function(RecursionKind recursion_kind) {
  cgraph_node *node = cgraph_node::get(current_function_decl);
  Traits traits;
  record_declaration_traits(traits, node);
  bool may_recurse = recursion_kind != RecursionKind::never;
  if (may_recurse)
    traits.flags.insert(recursion_kind == RecursionKind::in_this_file ? "may-recur"
                                                                      : "calls-unknown-code");
  StatementCounts totals, outside_loops;
  std::map<int, StatementCounts> loops;
  basic_block block;
  FOR_EACH_BB_FN (block, cfun) {
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator)) {
      record_statement_traits(traits, gsi_stmt(iterator));
      if (!affects_code(gsi_stmt(iterator)))
        continue;
      totals.add_statement(gsi_stmt(iterator));
      if (!loop_outer(block->loop_father))
        outside_loops.add_statement(gsi_stmt(iterator));
      else if (!block->loop_father->inner)
        loops[block->loop_father->num].add_statement(gsi_stmt(iterator));
    }
    for (edge branch : block->succs)
      if (branch->dest->loop_father != block->loop_father && !is_assumption(branch) &&
          loops.count(block->loop_father->num))
        loops[block->loop_father->num].exits++;
  }
  string rows =
      format_list_row("traits", traits.flags) + format_list_row("attributes", traits.attributes) +
      format_list_row("builtins", traits.builtins) + format_list_row("assembly", traits.assembly) +
      format_list_row("explicit", get_explicit_options()) + format_call_rows(node) +
      format_row({"setup", format_real(outside_loops.dynamic_count)});
  for (const auto &[number, counts] : loops)
    if (class loop *loop = get_loop(cfun, number); loop && loop->header)
      rows += format_row({"loop", std::to_string(counts.calls), std::to_string(counts.exits),
                          std::to_string(counts.statements), format_real(counts.dynamic_count)});
  profile_count calls = ENTRY_BLOCK_PTR_FOR_FN(cfun)->count.ipa();
  bool is_measured = profile_info && calls.initialized_p();
  return {{std::to_string(totals.statements), std::to_string(totals.calls),
           format_real(totals.dynamic_count),
           is_measured ? std::to_string(calls.to_gcov_type()) : ""},
          rows,
          may_recurse};
}

} // namespace cloneprune
