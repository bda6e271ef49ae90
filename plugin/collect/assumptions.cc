// Each fact is keyed by a hash of its value's computation, so the digest is independent of GCC's
// numbering and of the order of statements and operands.
#include "details.h"

namespace cloneprune {

namespace {

uint64_t hash_wide_int(uint64_t digest, const wide_int &value) {
  for (unsigned i = 0; i < value.get_len(); i++)
    digest = hash_combine(digest, value.elt(i));
  return digest;
}

// Hashes the range, alignment and points-to information of `name`. Returns 0 if it has none.
uint64_t hash_ssa_info(tree name) {
  uint64_t digest = 0;
  if (INTEGRAL_TYPE_P(TREE_TYPE(name)) && SSA_NAME_RANGE_INFO(name)) {
    int_range_max range;
    get_global_range_query()->range_of_expr(range, name);
    for (unsigned i = 0; !range.varying_p() && i < range.num_pairs(); i++)
      digest = hash_wide_int(hash_wide_int(digest, range.lower_bound(i)), range.upper_bound(i));
    if (wide_int bits = get_nonzero_bits(name); bits != -1)
      digest = hash_wide_int(digest, bits);
  } else if (POINTER_TYPE_P(TREE_TYPE(name)) && SSA_NAME_PTR_INFO(name)) {
    const ptr_info_def &info = *SSA_NAME_PTR_INFO(name);
    const pt_solution &points_to = info.pt;
    digest = hash_combine(hash_combine(info.align, info.misalign),
                          points_to.anything << 3 | points_to.nonlocal << 2 |
                              points_to.escaped << 1 | points_to.null);
    digest = hash_combine(digest, points_to.vars ? bitmap_count_bits(points_to.vars) : 0);
  }
  return digest;
}

// Hashes the alias sets and the "restrict" dependence information of `access`.
uint64_t hash_alias_info(tree access) {
  tree base = get_base_address(access);
  uint64_t digest = 1;
  if (base && (TREE_CODE(base) == MEM_REF || TREE_CODE(base) == TARGET_MEM_REF))
    digest = hash_combine(MR_DEPENDENCE_CLIQUE(base), MR_DEPENDENCE_BASE(base));
  // Alias sets are numbered in order of first use, which is too unstable for a fingerprint.
  if (base && symtab->state == EXPANSION)
    digest = hash_combine(hash_combine(digest, get_alias_set(access)), get_alias_set(base));
  return digest;
}

class AssumptionHasher {
public:
  explicit AssumptionHasher(function *fn) : value_hashes(vec_safe_length(SSANAMES(fn))) {
    uint64_t parameter_number = 0;
    for (tree parameter = DECL_ARGUMENTS(fn->decl); parameter; parameter = DECL_CHAIN(parameter)) {
      parameter_number++;
      if (tree name = ssa_default_def(fn, parameter))
        add_definition(name, parameter_number);
    }
    vector<int> order(n_basic_blocks_for_fn(fn));
    order.resize(pre_and_rev_post_order_compute_fn(fn, nullptr, order.data(), false));
    for (int index : order)
      add_block(BASIC_BLOCK_FOR_FN(fn, index));
  }

  uint64_t compute_hash() const {
    uint64_t digest = 0;
    for (uint64_t fact_hash : fact_hashes)
      digest = hash_combine(digest, fact_hash);
    return digest;
  }

private:
  void add_block(basic_block block) {
    for (gphi_iterator iterator = gsi_start_phis(block); !gsi_end_p(iterator); gsi_next(&iterator))
      add_definition(gimple_phi_result(iterator.phi()), 0);
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      if (!is_gimple_debug(gsi_stmt(iterator)) && !gimple_clobber_p(gsi_stmt(iterator)))
        add_statement(gsi_stmt(iterator));
  }

  void add_statement(gimple *statement) {
    uint64_t input_hash = 0;
    ssa_op_iter iterator;
    tree name;
    FOR_EACH_SSA_TREE_OPERAND(name, statement, iterator, SSA_OP_USE)
    input_hash += value_hashes[SSA_NAME_VERSION(name)];
    FOR_EACH_SSA_TREE_OPERAND(name, statement, iterator, SSA_OP_DEF)
    add_definition(name, input_hash);
    for (unsigned i = 0; i < gimple_num_ops(statement); i++)
      if (tree operand = gimple_op(statement, i); operand && REFERENCE_CLASS_P(operand))
        fact_hashes.insert(hash_combine(input_hash, hash_alias_info(operand)));
  }

  void add_definition(tree name, uint64_t input_hash) {
    uint64_t info_hash = hash_ssa_info(name);
    value_hashes[SSA_NAME_VERSION(name)] = hash_combine(input_hash, info_hash);
    if (info_hash)
      fact_hashes.insert(hash_combine(input_hash, info_hash));
  }

  vector<uint64_t> value_hashes;
  std::set<uint64_t> fact_hashes;
};

} // namespace

string hash_assumptions(function *fn) {
  return gimple_in_ssa_p(fn) ? std::to_string(AssumptionHasher(fn).compute_hash()) : "";
}

} // namespace cloneprune
