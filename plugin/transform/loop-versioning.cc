#include "loop-versioning.h"

namespace cloneprune {

namespace {

// A loop that takes two operands and stores one result has three strides.
constexpr size_t max_stride_count = 3;
constexpr int max_evaluation_depth = 6;

struct Assumption {
  tree name, value;
};
using Assumptions = vector<Assumption>;

vector<basic_block> list_loop_blocks(class loop *loop) {
  basic_block *body = get_loop_body_in_dom_order(loop);
  vector<basic_block> blocks(body, body + loop->num_nodes);
  free(body);
  return blocks;
}

vector<gimple *> list_loop_statements(class loop *loop) {
  vector<gimple *> statements;
  for (basic_block block : list_loop_blocks(loop))
    for (gimple_stmt_iterator iterator :
         {gimple_stmt_iterator(gsi_start_phis(block)), gsi_start_bb(block)})
      for (; !gsi_end_p(iterator); gsi_next(&iterator))
        if (!is_gimple_debug(gsi_stmt(iterator)))
          statements.push_back(gsi_stmt(iterator));
  return statements;
}

// Returns the integer constant that `operand` equals under `assumptions`, or null.
tree evaluate_operand(tree operand, const Assumptions &assumptions, int depth = 0) {
  if (TREE_CODE(operand) == INTEGER_CST)
    return operand;
  if (TREE_CODE(operand) != SSA_NAME || !INTEGRAL_TYPE_P(TREE_TYPE(operand)) ||
      SSA_NAME_OCCURS_IN_ABNORMAL_PHI(operand) || depth > max_evaluation_depth)
    return nullptr;
  for (auto [name, value] : assumptions)
    if (name == operand)
      return value;
  auto *definition = dyn_cast<gassign *>(SSA_NAME_DEF_STMT(operand));
  if (!definition || gimple_assign_single_p(definition) || gimple_num_ops(definition) > 3)
    return nullptr;
  tree type = TREE_TYPE(operand);
  tree_code code = gimple_assign_rhs_code(definition);
  tree result = evaluate_operand(gimple_assign_rhs1(definition), assumptions, depth + 1);
  if (result && gimple_num_ops(definition) == 2) {
    result = const_unop(code, type, result);
  } else if (result) {
    tree second = evaluate_operand(gimple_assign_rhs2(definition), assumptions, depth + 1);
    result = second ? const_binop(code, type, result, second) : nullptr;
  }
  return result && TREE_CODE(result) == INTEGER_CST && !TREE_OVERFLOW(result) ? result : nullptr;
}

// Returns each use in `statement` that `assumptions` make constant, with its value.
vector<std::pair<use_operand_p, tree>> find_constant_uses(gimple *statement,
                                                          const Assumptions &assumptions) {
  vector<std::pair<use_operand_p, tree>> constant_uses;
  use_operand_p use;
  ssa_op_iter uses;
  // The constraint of an `asm` operand may not allow a constant.
  if (!is_a<gasm *>(statement))
    FOR_EACH_PHI_OR_STMT_USE(use, statement, uses, SSA_OP_USE)
  if (tree operand = USE_FROM_PTR(use); TREE_CODE(operand) == SSA_NAME)
    if (tree value = evaluate_operand(operand, assumptions))
      constant_uses.push_back({use, value});
  return constant_uses;
}

// `loop` keeps its number and becomes the likely version, for which `assumptions` hold.
void version_loop(class loop *loop, const Assumptions &assumptions) {
  gimple_seq tests = nullptr;
  tree all_hold = boolean_true_node;
  for (auto [name, value] : assumptions)
    all_hold = gimple_build(&tests, BIT_AND_EXPR, boolean_type_node, all_hold,
                            gimple_build(&tests, EQ_EXPR, boolean_type_node, name, value));
  profile_probability likely = profile_probability::likely();
  basic_block test_block;
  initialize_original_copy_tables();
  class loop *fallback =
      loop_version(loop, build2(NE_EXPR, boolean_type_node, all_hold, boolean_false_node),
                   &test_block, likely, likely.invert(), likely, likely.invert(), true);
  free_original_copy_tables();
  if (!fallback)
    return;
  gimple_stmt_iterator branch = gsi_last_bb(test_block);
  gsi_insert_seq_before(&branch, tests, GSI_SAME_STMT);
  update_ssa(TODO_update_ssa);
  for (gimple *statement : list_loop_statements(loop)) {
    auto constant_uses = find_constant_uses(statement, assumptions);
    for (auto [use, value] : constant_uses)
      SET_USE(use, value);
    if (constant_uses.empty() || is_a<gphi *>(statement))
      continue;
    // An address with a constant index may now be invariant, which its flags must say.
    if (gimple_assign_single_p(statement) && gimple_assign_rhs_code(statement) == ADDR_EXPR)
      recompute_tree_invariant_for_addr_expr(gimple_assign_rhs1(statement));
    update_stmt(statement);
  }
  free_numbers_of_iterations_estimates(cfun);
}

bool is_compared_with(tree name, tree value) {
  imm_use_iterator uses;
  use_operand_p use;
  FOR_EACH_IMM_USE_FAST (use, uses, name)
    if (auto *branch = dyn_cast<gcond *>(USE_STMT(use));
        branch && TREE_CODE(gimple_cond_rhs(branch)) == INTEGER_CST &&
        tree_int_cst_equal(gimple_cond_rhs(branch), value))
      return true;
  return false;
}

// Adds the assumption that makes `reference` contiguous, if it needs one. Returns false if no such
// assumption is plausible.
bool assume_contiguous_access(class loop *loop, tree reference, Assumptions &assumptions) {
  tree element = get_base_address(reference);
  affine_iv address;
  if (!element || TREE_CODE(element) != MEM_REF ||
      !simple_iv(loop, loop, TREE_OPERAND(element, 0), &address, true))
    return true;
  tree stride = address.step, size = TYPE_SIZE_UNIT(TREE_TYPE(element));
  if (TREE_CODE(stride) == INTEGER_CST)
    return true;
  while (CONVERT_EXPR_P(stride))
    stride = TREE_OPERAND(stride, 0);
  while (TREE_CODE(stride) == SSA_NAME && gimple_assign_cast_p(SSA_NAME_DEF_STMT(stride)))
    stride = gimple_assign_rhs1(SSA_NAME_DEF_STMT(stride));
  // A variable stride between single bytes is usually the pitch of an image's rows.
  if (TREE_CODE(stride) != SSA_NAME || !INTEGRAL_TYPE_P(TREE_TYPE(stride)) ||
      SSA_NAME_OCCURS_IN_ABNORMAL_PHI(stride) || !integer_zerop(TREE_OPERAND(element, 1)) ||
      !size || TREE_CODE(size) != INTEGER_CST || integer_onep(size) ||
      !int_fits_type_p(size, TREE_TYPE(stride)))
    return false;
  size = fold_convert(TREE_TYPE(stride), size);
  if (tree assumed = evaluate_operand(stride, assumptions))
    return tree_int_cst_equal(assumed, size);
  assumptions.push_back({stride, size});
  // Source that tests for this stride already has its own version.
  return !is_compared_with(stride, size);
}

Assumptions find_byte_strides(class loop *loop) {
  Assumptions assumptions;
  for (gimple *statement : list_loop_statements(loop)) {
    if (is_a<gphi *>(statement) || !gimple_vuse(statement))
      continue;
    if (!gimple_assign_single_p(statement))
      return {};
    tree reference =
        gimple_vdef(statement) ? gimple_assign_lhs(statement) : gimple_assign_rhs1(statement);
    if (!assume_contiguous_access(loop, reference, assumptions))
      return {};
  }
  return assumptions.size() <= max_stride_count ? assumptions : Assumptions();
}

bool depends_on_assumption(const vector<gimple *> &statements, const Assumption &assumption) {
  return std::any_of(statements.begin(), statements.end(), [&](gimple *statement) {
    return !find_constant_uses(statement, {assumption}).empty();
  });
}

} // namespace

void version_loops_for_arguments(const Recipe &recipe) {
  Assumptions assumptions;
  unsigned index = 0;
  for (tree parameter = DECL_ARGUMENTS(cfun->decl); parameter; parameter = DECL_CHAIN(parameter))
    if (auto argument = recipe.constant_arguments.find(index++);
        argument != recipe.constant_arguments.end() && INTEGRAL_TYPE_P(TREE_TYPE(parameter)) &&
        is_gimple_reg(parameter))
      if (tree name = ssa_default_def(cfun, parameter))
        assumptions.push_back({name, build_int_cst(TREE_TYPE(name), argument->second)});
  if (assumptions.empty() || cfun->calls_setjmp)
    return;
  loop_optimizer_init(LOOPS_NORMAL);
  vector<class loop *> outermost_loops;
  for (class loop *loop = current_loops->tree_root->inner; loop; loop = loop->next)
    outermost_loops.push_back(loop);
  for (class loop *loop : outermost_loops) {
    Assumptions used;
    vector<gimple *> statements = list_loop_statements(loop);
    for (const Assumption &assumption : assumptions)
      if (depends_on_assumption(statements, assumption))
        used.push_back(assumption);
    if (!used.empty() && optimize_loop_nest_for_speed_p(loop) && can_duplicate_loop_p(loop))
      version_loop(loop, used);
  }
  loop_optimizer_finalize();
  cleanup_tree_cfg();
}

void version_loops_for_byte_strides() {
  vector<std::pair<class loop *, Assumptions>> candidates;
  for (class loop *loop : loops_list(cfun, LI_ONLY_INNERMOST))
    if (!loop->dont_vectorize && single_exit(loop) && optimize_loop_for_speed_p(loop) &&
        can_duplicate_loop_p(loop))
      if (Assumptions assumptions = find_byte_strides(loop); !assumptions.empty())
        candidates.push_back({loop, assumptions});
  for (const auto &[loop, assumptions] : candidates)
    version_loop(loop, assumptions);
  if (!candidates.empty())
    scev_reset();
}

} // namespace cloneprune
