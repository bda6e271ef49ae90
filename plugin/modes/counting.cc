// Counting mode serves a temporary build of `cloneprune optimize`. It counts calls, branches and
// argument values in the GIMPLE from which clones are copied. Instrumented code is slow to compile,
// so only the listed functions are counted, and the callers that could inline one of them.
//
// Each function appends a row to the workspace's counter map, with a "#" for each counter. The
// offset of that character is the counter's index, so parallel compiles need no lock.
// optimize/counts.py reads the map, and runtime/counters.c shares the counters with it.
#include "arch/arch.h"
#include "built-with.h"
#include "collect/branches.h"
#include "collect/gimple-body.h"
#include "compilation.h"
#include "transform/inlining.h"

namespace cloneprune {

namespace {

constexpr char counters_symbol[] = "__cloneprune_counters";
// optimize/counts.py has the same limit.
constexpr long max_counter_count = 1 << 22;
// A histogram has a bucket for each value up to this magnitude, and a last one for all others.
constexpr long max_argument_value = 64, bucket_count = 2 * max_argument_value + 2;

tree declare_counters() {
  tree type = build_array_type_nelts(long_unsigned_type_node, max_counter_count);
  tree decl = build_decl(BUILTINS_LOCATION, VAR_DECL, get_identifier(counters_symbol), type);
  SET_DECL_ASSEMBLER_NAME(decl, DECL_NAME(decl));
  DECL_EXTERNAL(decl) = TREE_PUBLIC(decl) = DECL_ARTIFICIAL(decl) = DECL_IGNORED_P(decl) = true;
  DECL_VISIBILITY(decl) = VISIBILITY_HIDDEN;
  DECL_VISIBILITY_SPECIFIED(decl) = true;
  varpool_node::get_create(decl);
  return decl;
}

// Not atomic: threads that contend for a hot loop's counters would run many times slower, and a
// lost increment only changes a candidate that is checked and timed afterwards.
gimple_seq build_increment(tree counters, tree index) {
  tree type = long_unsigned_type_node;
  tree counter = build4(ARRAY_REF, type, counters, index, NULL_TREE, NULL_TREE);
  tree old_value = make_ssa_name(type), new_value = make_ssa_name(type);
  gimple_seq sequence = nullptr;
  for (gimple *statement :
       {gimple_build_assign(old_value, counter),
        gimple_build_assign(new_value, PLUS_EXPR, old_value, build_one_cst(type)),
        gimple_build_assign(copy_node(counter), new_value)})
    gimple_seq_add_stmt_without_update(&sequence, statement);
  return sequence;
}

gimple_seq build_histogram_increment(tree counters, long first_index, tree value) {
  gimple_seq sequence = nullptr;
  tree index = make_ssa_name(sizetype);
  gimple_seq_add_stmt_without_update(&sequence, gimple_build_assign(index, NOP_EXPR, value));
  for (auto [code, operand] :
       {std::pair(PLUS_EXPR, max_argument_value), std::pair(MIN_EXPR, bucket_count - 1),
        std::pair(PLUS_EXPR, first_index)}) {
    gassign *step = gimple_build_assign(make_ssa_name(sizetype), code, index, size_int(operand));
    gimple_seq_add_stmt_without_update(&sequence, step);
    index = gimple_assign_lhs(step);
  }
  gimple_seq_add_seq_without_update(&sequence, build_increment(counters, index));
  return sequence;
}

// Returns the offset at which `row` was appended, or -1 on an error.
long append_row(const string &path, const string &row) {
  int descriptor = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  bool is_written = write(descriptor, row.data(), row.size()) == long(row.size());
  long end = lseek(descriptor, 0, SEEK_CUR);
  close(descriptor);
  return is_written ? end - long(row.size()) : -1;
}

// The counters of one function, and its row in the counter map.
class FunctionCounters {
public:
  explicit FunctionCounters(const string &heading) : row(heading) {}

  void add_edges(const string &name, const vector<edge> &counted_edges) {
    row += '\t' + name + ' ';
    for (edge counted_edge : counted_edges) {
      edges.emplace_back(counted_edge, row.size());
      row += '#';
    }
  }

  void add_call(const string &callee, gcall *call) {
    row += "\tcall " + callee + " #";
    calls.emplace_back(call, row.size() - 1);
  }

  void add_argument(int parameter_index, tree value) {
    row += "\targument " + std::to_string(parameter_index) + ' ';
    arguments.emplace_back(value, row.size());
    row.append(bucket_count, '#');
  }

  // Returns whether the counter map had room.
  bool insert_increments(const string &map_path) const {
    long offset = append_row(map_path, row + '\n');
    if (offset < 0 || offset + long(row.size()) > max_counter_count)
      return false;
    tree counters = declare_counters();
    for (auto [call, index] : calls) {
      gimple_stmt_iterator iterator = gsi_for_stmt(call);
      gsi_insert_seq_before(&iterator, build_increment(counters, size_int(offset + index)),
                            GSI_SAME_STMT);
    }
    for (auto [counted_edge, index] : edges)
      gsi_insert_seq_on_edge(counted_edge, build_increment(counters, size_int(offset + index)));
    for (auto [value, index] : arguments)
      gsi_insert_seq_on_edge(single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun)),
                             build_histogram_increment(counters, offset + index, value));
    gsi_commit_edge_inserts();
    mark_virtual_operands_for_renaming(cfun);
    update_ssa(TODO_update_ssa_only_virtuals);
    free_dominance_info(CDI_DOMINATORS);
    return true;
  }

private:
  string row;
  // Each is paired with its counter's offset in `row`.
  vector<std::pair<edge, long>> edges;
  vector<std::pair<gcall *, long>> calls;
  vector<std::pair<tree, long>> arguments;
};

class CountingMode : public Mode {
public:
  explicit CountingMode(Compilation &compilation) : Mode(compilation) {
    string text;
    read_file(get_workspace() + "/counted-functions", text);
    for (const string &symbol : split_string(text, "\n"))
      listed_functions.insert(symbol);
  }

  void start_function() override {
    if (!is_countable())
      return;
    cgraph_node *node = cgraph_node::get(current_function_decl);
    string symbol = get_symbol_name(node);
    vector<std::pair<string, gcall *>> calls = list_inlinable_calls(node);
    bool is_listed = listed_functions.count(symbol);
    if (!is_listed && calls.empty())
      return;
    FunctionCounters counters(symbol + '\t' + std::to_string(count_statements(cfun)));
    counters.add_edges("entry", {single_succ_edge(ENTRY_BLOCK_PTR_FOR_FN(cfun))});
    for (const Branch &branch : list_branches(cfun, symbol))
      counters.add_edges("branch " + branch.key, branch.edges);
    add_integer_arguments(counters);
    for (const auto &[callee, call] : calls)
      counters.add_call(callee, call);
    if (is_listed && is_inlinable_function())
      inlinable_functions.insert(symbol);
    has_counters |= counters.insert_increments(get_workspace() + "/counter-map");
  }

  // The counters are aligned for the largest page size.
  void finish_unit() override {
    if (!has_counters)
      return;
    string text = string("\t.hidden\t") + counters_symbol + "\n\t.comm\t" + counters_symbol + ", " +
                  std::to_string(8 * max_counter_count) + ", 65536\n";
    text += built_with::counters_assembly + format_string_directive(get_workspace() + "/counters");
    fputs(arch::wrap_default_syntax(text + "\t.balign 4\n\t.popsection\n").c_str(), asm_out_file);
  }

private:
  string get_workspace() const { return compilation.options.get_value(Option::workspace); }

  static bool is_countable() {
    return optimize && symtab->state == EXPANSION && !seen_error() && arch::supports_entry_test() &&
           !cfun->calls_setjmp && !cfun->has_nonlocal_label &&
           !lookup_attribute("naked", DECL_ATTRIBUTES(current_function_decl));
  }

  // Only loops are specialized for an argument's value.
  static void add_integer_arguments(FunctionCounters &counters) {
    if (number_of_loops(cfun) <= 1)
      return;
    int index = 0;
    for (tree parameter = DECL_ARGUMENTS(cfun->decl); parameter;
         parameter = DECL_CHAIN(parameter), index++)
      if (INTEGRAL_TYPE_P(TREE_TYPE(parameter)) && is_gimple_reg(parameter) &&
          TYPE_PRECISION(TREE_TYPE(parameter)) <= 64)
        if (tree value = ssa_default_def(cfun, parameter); value && !has_zero_uses(value))
          counters.add_argument(index, value);
  }

  vector<std::pair<string, gcall *>> list_inlinable_calls(cgraph_node *node) const {
    vector<std::pair<string, gcall *>> calls;
    basic_block block;
    FOR_EACH_BB_FN (block, cfun)
      for (auto iterator = gsi_start_bb(block); !gsi_end_p(iterator); gsi_next(&iterator))
        if (auto *call = dyn_cast<gcall *>(gsi_stmt(iterator)))
          if (string callee = get_inlinable_callee(node, call); inlinable_functions.count(callee))
            calls.emplace_back(callee, call);
    return calls;
  }

  std::set<string> listed_functions, inlinable_functions;
  bool has_counters = false;
};

} // namespace

std::unique_ptr<Mode> make_counting_mode(Compilation &compilation) {
  return std::make_unique<CountingMode>(compilation);
}

} // namespace cloneprune
