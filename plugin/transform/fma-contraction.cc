#include "fma-contraction.h"

namespace cloneprune {

namespace {

// Returns the internal function that computes both `sum` and its operand `product`, or IFN_LAST.
internal_fn select_fma_function(gimple *sum, tree product) {
  if (!is_gimple_assign(sum) || gimple_bb(sum) != gimple_bb(SSA_NAME_DEF_STMT(product)))
    return IFN_LAST;
  tree_code code = gimple_assign_rhs_code(sum);
  if ((code != PLUS_EXPR && code != MINUS_EXPR) ||
      gimple_assign_rhs1(sum) == gimple_assign_rhs2(sum))
    return IFN_LAST;
  internal_fn fma_function = code == PLUS_EXPR                    ? IFN_FMA
                             : gimple_assign_rhs1(sum) == product ? IFN_FMS
                                                                  : IFN_FNMA;
  bool is_supported =
      direct_internal_fn_supported_p(fma_function, TREE_TYPE(product), OPTIMIZE_FOR_BOTH);
  return is_supported ? fma_function : IFN_LAST;
}

// Returns no statements unless every use of the product can be contracted.
vector<gimple *> find_contractible_uses(gimple *statement) {
  if (!is_gimple_assign(statement) || gimple_assign_rhs_code(statement) != MULT_EXPR)
    return {};
  tree product = gimple_assign_lhs(statement);
  machine_mode mode = TYPE_MODE(TREE_TYPE(product));
  if (TREE_CODE(product) != SSA_NAME || !SCALAR_FLOAT_TYPE_P(TREE_TYPE(product)) ||
      (mode != SFmode && mode != DFmode))
    return {};
  // The live range of an SSA name in an abnormal PHI must not be extended.
  for (tree factor : {gimple_assign_rhs1(statement), gimple_assign_rhs2(statement)})
    if (TREE_CODE(factor) == SSA_NAME && SSA_NAME_OCCURS_IN_ABNORMAL_PHI(factor))
      return {};
  vector<gimple *> sums;
  imm_use_iterator uses;
  use_operand_p use;
  FOR_EACH_IMM_USE_FAST (use, uses, product)
    if (!is_gimple_debug(USE_STMT(use)))
      sums.push_back(USE_STMT(use));
  for (gimple *sum : sums)
    if (select_fma_function(sum, product) == IFN_LAST)
      return {};
  return sums;
}

void contract_to_fma(gimple *multiplication, gimple *sum) {
  tree product = gimple_assign_lhs(multiplication), first = gimple_assign_rhs1(sum);
  gcall *fma_call = gimple_build_call_internal(
      select_fma_function(sum, product), 3, gimple_assign_rhs1(multiplication),
      gimple_assign_rhs2(multiplication), first == product ? gimple_assign_rhs2(sum) : first);
  gimple_call_set_lhs(fma_call, gimple_assign_lhs(sum));
  gimple_call_set_nothrow(fma_call, true);
  gimple_stmt_iterator iterator = gsi_for_stmt(sum);
  gsi_replace(&iterator, fma_call, false);
}

void contract_block(basic_block block) {
  for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);) {
    gimple *statement = gsi_stmt(iterator);
    vector<gimple *> sums = find_contractible_uses(statement);
    for (gimple *sum : sums)
      contract_to_fma(statement, sum);
    if (sums.empty()) {
      gsi_next(&iterator);
    } else {
      gsi_remove(&iterator, true);
      release_defs(statement);
    }
  }
}

bool is_loop_mask(tree mask) {
  if (TREE_CODE(mask) != SSA_NAME)
    return false;
  gimple *definition = SSA_NAME_DEF_STMT(mask);
  if (!is_gimple_assign(definition))
    return is_a<gphi *>(definition) &&
           gimple_bb(definition) == gimple_bb(definition)->loop_father->header;
  tree_code code = gimple_assign_rhs_code(definition);
  return (code == VEC_UNPACK_LO_EXPR || code == VEC_UNPACK_HI_EXPR) &&
         is_loop_mask(gimple_assign_rhs1(definition));
}

// Returns the loop mask under which the vector `value` was loaded or computed, or null if unknown.
tree find_loop_mask(tree value, tree mask_type) {
  gimple *definition = TREE_CODE(value) == SSA_NAME ? SSA_NAME_DEF_STMT(value) : nullptr;
  if (definition && is_gimple_assign(definition) &&
      gimple_assign_rhs_code(definition) == NEGATE_EXPR)
    return find_loop_mask(gimple_assign_rhs1(definition), mask_type);
  // Interleaved vectors are read from an array that one call has filled.
  if (definition && gimple_assign_load_p(definition) && gimple_vuse(definition)) {
    tree array = get_base_address(gimple_assign_rhs1(definition));
    definition = SSA_NAME_DEF_STMT(gimple_vuse(definition));
    if (!gimple_call_internal_p(definition, IFN_MASK_LOAD_LANES) ||
        gimple_call_lhs(definition) != array)
      return nullptr;
  }
  if (!definition || !is_gimple_call(definition) || !gimple_call_internal_p(definition))
    return nullptr;
  int mask_index = internal_fn_mask_index(gimple_call_internal_fn(definition));
  tree mask = mask_index < 0 ? nullptr : gimple_call_arg(definition, mask_index);
  return mask && is_loop_mask(mask) && useless_type_conversion_p(mask_type, TREE_TYPE(mask))
             ? mask
             : nullptr;
}

void mask_fma_call(gimple_stmt_iterator &iterator) {
  gimple *fma_call = gsi_stmt(iterator);
  if (!gimple_call_internal_p(fma_call, IFN_FMA) && !gimple_call_internal_p(fma_call, IFN_FMS) &&
      !gimple_call_internal_p(fma_call, IFN_FNMA))
    return;
  tree result = gimple_call_lhs(fma_call);
  internal_fn fma_function = get_conditional_internal_fn(gimple_call_internal_fn(fma_call));
  if (!result || !VECTOR_TYPE_P(TREE_TYPE(result)) ||
      !direct_internal_fn_supported_p(fma_function, TREE_TYPE(result), OPTIMIZE_FOR_BOTH))
    return;
  tree a = gimple_call_arg(fma_call, 0), b = gimple_call_arg(fma_call, 1),
       c = gimple_call_arg(fma_call, 2);
  for (tree operand : {a, b, c})
    if (tree mask = find_loop_mask(operand, truth_type_for(TREE_TYPE(result)))) {
      gcall *masked = gimple_build_call_internal(fma_function, 5, mask, a, b, c, c);
      gimple_call_set_lhs(masked, result);
      gimple_call_set_nothrow(masked, true);
      gsi_replace(&iterator, masked, false);
      return;
    }
}

} // namespace

void mask_fma_calls() {
  for (class loop *loop : loops_list(cfun, LI_ONLY_INNERMOST))
    for (gimple_stmt_iterator iterator = gsi_start_bb(loop->header); !gsi_end_p(iterator);
         gsi_next(&iterator))
      mask_fma_call(iterator);
}

void contract_innermost_loops() {
  if (flag_fp_contract_mode != FP_CONTRACT_FAST || !flag_expensive_optimizations ||
      cfun->can_throw_non_call_exceptions)
    return;
  // Only the header, which every iteration runs: GCC would execute a conditional FMA speculatively.
  for (class loop *loop : loops_list(cfun, LI_ONLY_INNERMOST))
    if (get_loop_exit_edges(loop).length() == 1)
      contract_block(loop->header);
}

} // namespace cloneprune
