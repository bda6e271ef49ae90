#include "snapshots.h"
#include "gimple-body.h"

#include "value-query.h"

namespace cloneprune {

namespace {

constexpr char snapshots_callback_name[] = "cloneprune-snapshots";
// The interpreter generates the contents of a larger table, as for any other memory.
constexpr long max_table_bytes = 1 << 16;

// Whether the function ends the lifetime of an object that it has a pointer to.
bool has_indirect_clobber() {
  basic_block block;
  FOR_EACH_BB_FN (block, cfun)
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      if (gimple *statement = gsi_stmt(iterator);
          gimple_clobber_p(statement) &&
          !auto_var_in_fn_p(get_base_address(gimple_assign_lhs(statement)), cfun->decl))
        return true;
  return false;
}

// Whether a pragma or an inlined `restrict` lets GCC assume that some accesses are independent.
bool assumes_independence() {
  for (class loop *loop : loops_list(cfun, 0))
    if (loop->safelen)
      return true;
  return cfun->last_clique > 1;
}

// Returns the flags that define the semantics of overflow, floating point and memory.
string format_rules_row() {
  string rules;
  for (auto [condition, rule] : {std::pair<bool, const char *>{flag_wrapv, "wrapv "},
                                 {flag_trapping_math, "trapping-math "},
                                 {flag_finite_math_only, "finite-math "},
                                 {flag_signed_zeros, "signed-zeros "},
                                 {flag_rounding_math, "rounding-math "},
                                 {flag_store_data_races, "store-races "},
                                 {assumes_independence(), "independence "},
                                 {has_indirect_clobber(), "indirect-clobbers "}})
    if (condition)
      rules += rule;
  return format_row({rules});
}

string format_comparison_rows() {
  string rows;
  for (int code = 0; code < LAST_AND_UNUSED_TREE_CODE; code++)
    if (TREE_CODE_CLASS(code) == tcc_comparison)
      rows += format_row({std::to_string(code), get_tree_code_name(tree_code(code))});
  return rows;
}

// Returns the initializer of `variable` in hexadecimal, or "?" if it is constant but exceeds
// `max_table_bytes` or contains addresses.
string format_table_contents(tree variable) {
  tree size = DECL_SIZE_UNIT(variable);
  if (!VAR_P(variable) || !is_global_var(variable))
    return "";
  tree initial = ctor_for_folding(variable);
  if (initial == error_mark_node)
    return "";
  if (!size || !tree_fits_shwi_p(size) || tree_to_shwi(size) > max_table_bytes)
    return "?";
  vector<unsigned char> bytes(tree_to_shwi(size));
  if (initial && !native_encode_initializer(initial, bytes.data(), bytes.size()))
    return "?";
  string text;
  for (unsigned char byte : bytes)
    (text += "0123456789abcdef"[byte / 16]) += "0123456789abcdef"[byte % 16];
  return text;
}

string format_variable_rows(const GimpleBody &body, bool with_contents) {
  string rows;
  for (const auto &[name, variable] : body.variables) {
    if (TREE_CODE(variable) == FUNCTION_DECL)
      continue;
    string size;
    append_size(size, DECL_SIZE_UNIT(variable));
    rows += format_row({name, format_type(TREE_TYPE(variable)), size,
                        std::to_string(DECL_ALIGN_UNIT(variable)),
                        with_contents ? format_table_contents(variable) : ""});
  }
  return rows;
}

// Each row has a loop's number, parent, header, maximum iteration count and directly contained
// blocks.
string format_loop_rows(const GimpleBody &body) {
  std::map<int, string> blocks;
  basic_block block;
  FOR_EACH_BB_FN (block, cfun)
    if (int number = body.block_numbers[block->index]; number >= 0)
      append_number(blocks[block->loop_father->num] += ' ', number);
  string rows;
  for (class loop *loop : loops_list(cfun, 0))
    if (loop->header && body.block_numbers[loop->header->index] >= 0)
      rows +=
          format_row({std::to_string(loop->num), std::to_string(loop_outer(loop)->num),
                      std::to_string(body.block_numbers[loop->header->index]),
                      std::to_string(get_max_loop_iterations_int(loop) + 1ul), blocks[loop->num]});
  return rows;
}

// Returns the nonzero-bits mask of `name`, then the bounds of each interval of its value range.
string format_range(tree name) {
  string text;
  unsigned alignment, offset;
  if (POINTER_TYPE_P(TREE_TYPE(name))) {
    if (SSA_NAME_PTR_INFO(name) &&
        get_ptr_info_alignment(SSA_NAME_PTR_INFO(name), &alignment, &offset) && !offset)
      append_number(text, -long(alignment));
    return text;
  }
  int_range<3> range;
  if (!INTEGRAL_TYPE_P(TREE_TYPE(name)) || TYPE_PRECISION(TREE_TYPE(name)) > 64 ||
      !SSA_NAME_RANGE_INFO(name) || !get_global_range_query()->range_of_expr(range, name) ||
      range.undefined_p())
    return text;
  append_number(text, get_nonzero_bits(name).to_shwi());
  for (unsigned i = 0; i < range.num_pairs(); i++) {
    append_number(text += ' ', range.lower_bound(i).to_shwi());
    append_number(text += ' ', range.upper_bound(i).to_shwi());
  }
  return text;
}

string format_range_rows(PersistentNames &names) {
  OperandWriter operands(cfun, nullptr, &names);
  string rows;
  unsigned version;
  tree name;
  FOR_EACH_SSA_NAME(version, name, cfun)
  if (string range = format_range(name); !range.empty()) {
    operands.append_leaf(rows, name);
    rows += '\t' + range + '\n';
  }
  return rows;
}

} // namespace

Snapshots::Snapshots(Locations &locations) : locations(locations) {
  register_callback(snapshots_callback_name, PLUGIN_PASS_EXECUTION, on_pass_execution, this);
}

Snapshots::~Snapshots() {
  unregister_callback(snapshots_callback_name, PLUGIN_PASS_EXECUTION);
}

void Snapshots::track_function(tree decl) {
  state = {};
  state.function = DECL_UID(decl);
}

void Snapshots::on_pass_execution(void *pass, void *snapshots) {
  auto *self = static_cast<Snapshots *>(snapshots);
  if (cfun && DECL_UID(cfun->decl) == self->state.function)
    self->handle_pass(static_cast<opt_pass *>(pass)->name);
}

void Snapshots::handle_pass(const string &name) {
  if (state.snapshot_count == 1 || state.snapshot_count == 2)
    state.names.clear_released_names(cfun);
  // Loops are in canonical form, and none has been transformed.
  if (state.snapshot_count == 0 && (state.last_pass == "loopinit" || name == "no_loop"))
    take_snapshot("before");
  // Both vectorizers have run. Later passes rewrite all code, so few statements would correspond.
  else if (state.snapshot_count == 1 &&
           (name == "ivopts" || name == "loopdone" || name == "veclower2"))
    take_snapshot("after");
  else if (state.snapshot_count == 2 && name == "expand")
    take_snapshot("final");
  state.last_pass = name;
}

void Snapshots::take_snapshot(const char *stage) {
  bool is_first = state.snapshot_count++ == 0;
  GimpleBody body = serialize_gimple(cfun, locations, &state.names);
  add_section(stage, "gimple", body.code);
  add_section(stage, "callees", body.callees);
  add_section(stage, "notes", body.notes);
  add_section(stage, "loops", format_loop_rows(body));
  add_section(stage, "variables", format_variable_rows(body, is_first));
  if (is_first) {
    add_section(stage, "ranges", format_range_rows(state.names));
    add_section(stage, "rules", format_rules_row());
    add_section(stage, "comparisons", format_comparison_rows());
  }
}

void Snapshots::add_section(const char *stage, const char *part, const string &rows) {
  state.sections += format_section({"snapshot", get_symbol_name(cfun->decl), stage, part}, rows);
}

string Snapshots::take_sections() {
  return std::exchange(state.sections, "");
}

} // namespace cloneprune
