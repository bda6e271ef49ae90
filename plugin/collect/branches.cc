#include "branches.h"

namespace cloneprune {

namespace {

constexpr size_t key_length = 5;

// Describes `value` by its constants and by `depth` levels of its definition.
string describe_value(tree value, int depth) {
  if (TREE_CODE(value) == INTEGER_CST)
    return std::to_string(TREE_INT_CST_LOW(value));
  if (TREE_CODE(value) == COMPONENT_REF)
    return "." + describe_value(DECL_FIELD_BIT_OFFSET(TREE_OPERAND(value, 1)), 0);
  auto *definition =
      TREE_CODE(value) == SSA_NAME ? dyn_cast<gassign *>(SSA_NAME_DEF_STMT(value)) : nullptr;
  if (!definition || !depth)
    return "_";
  string text = get_tree_code_name(gimple_assign_rhs_code(definition));
  for (unsigned i = 1; i < gimple_num_ops(definition); i++)
    text += " " + describe_value(gimple_op(definition, i), depth - 1);
  return text;
}

Branch describe_condition(gcond *condition) {
  edge true_edge, false_edge;
  extract_true_false_edges_from_block(gimple_bb(condition), &true_edge, &false_edge);
  tree_code code = gimple_cond_code(condition);
  if (code == NE_EXPR || code == GE_EXPR || code == GT_EXPR) {
    code = invert_tree_comparison(code, /*honor_nans=*/false);
    std::swap(true_edge, false_edge);
  }
  return {format_row({get_tree_code_name(code), describe_value(gimple_cond_lhs(condition), 1),
                      describe_value(gimple_cond_rhs(condition), 1)}),
          {true_edge, false_edge}};
}

Branch describe_switch(function *fn, gswitch *statement) {
  Branch branch = {"switch", {}};
  std::set<edge> seen_edges;
  for (unsigned i = 0; i < gimple_switch_num_labels(statement); i++)
    if (edge case_edge = gimple_switch_edge(fn, statement, i); seen_edges.insert(case_edge).second)
      branch.edges.push_back(case_edge);
  append_number(branch.key, branch.edges.size());
  return branch;
}

} // namespace

vector<Branch> list_branches(function *fn, const string &symbol) {
  vector<Branch> branches;
  std::map<string, int> occurrence_counts;
  basic_block block;
  FOR_EACH_BB_FN (block, fn) {
    gimple *last = gsi_stmt(gsi_last_nondebug_bb(block));
    if (auto *condition = safe_dyn_cast<gcond *>(last))
      branches.push_back(describe_condition(condition));
    else if (auto *statement = safe_dyn_cast<gswitch *>(last))
      branches.push_back(describe_switch(fn, statement));
    else
      continue;
    string &key = branches.back().key;
    key += ' ' + std::to_string(loop_depth(block->loop_father));
    key += ' ' + std::to_string(occurrence_counts[key]++);
    // GCC's suffixes, such as ".isra.0", vary between builds.
    key = compute_digest(key + ' ' + symbol.substr(0, symbol.find('.'))).substr(0, key_length);
  }
  return branches;
}

} // namespace cloneprune
