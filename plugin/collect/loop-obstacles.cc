#include "loop-obstacles.h"
#include "dump-context.h"
#include "gimple-body.h"
#include "process/forked-compile.h"

// From tree-vectorizer.h, which would need most of the vectorizer's headers.
extern dump_user_location_t find_loop_location(class loop *);

namespace cloneprune {

namespace {

constexpr size_t max_vectorizer_messages = 8, max_vectorizer_message_length = 200;

struct LoopFacts {
  // The lowest-ranked statement gives the loop's location.
  std::tuple<bool, int, int> location_rank = {true, INT_MAX, INT_MAX};
  location_t location = UNKNOWN_LOCATION;
  double dynamic_count = 0;
  int exit_count = 0;
  string callee;
  std::set<string> flags;
  vector<string> messages;
};

struct LoopTable {
  // The innermost loops, by number.
  std::map<int, LoopFacts> loops;
  double dynamic_count = 0;
};

int get_inline_depth(const gimple *statement) {
  int depth = 0;
  for (tree block = gimple_block(statement); block && TREE_CODE(block) == BLOCK;
       block = BLOCK_SUPERCONTEXT(block))
    depth += inlined_function_outer_scope_p(block);
  return depth;
}

// The line of `for` or `while` has the first exit test that was not inlined into the loop.
void update_loop_location(LoopFacts &facts, const gimple *statement, bool is_exit_test) {
  location_t location = gimple_location(statement);
  if (LOCATION_LOCUS(location) <= BUILTINS_LOCATION)
    return;
  std::tuple rank = {!is_exit_test, get_inline_depth(statement), expand_location(location).line};
  if (rank < facts.location_rank) {
    facts.location_rank = rank;
    facts.location = location;
  }
}

void record_loop_call(LoopFacts &facts, const gimple *statement) {
  if (!is_gimple_call(statement) || gimple_call_internal_p(statement) || !facts.callee.empty())
    return;
  // The vectorizer handles many built-in functions that access no memory.
  tree decl = gimple_call_fndecl(statement);
  if (!decl)
    facts.callee = "*";
  else if (gimple_vuse(statement) || !fndecl_built_in_p(decl))
    facts.callee = DECL_NAME(decl) ? IDENTIFIER_POINTER(DECL_NAME(decl)) : "*";
  // The name of a constructor, destructor or conversion operator is internal to the front end.
  if (decl && facts.callee.find(' ') != string::npos && DECL_ASSEMBLER_NAME_SET_P(decl))
    facts.callee = get_symbol_name(decl);
}

// If-conversion keeps a copy of each loop with `dont_vectorize`, which would count twice.
LoopTable collect_loop_facts() {
  LoopTable table;
  basic_block block;
  FOR_EACH_BB_FN (block, cfun) {
    class loop *loop = block->loop_father;
    if (loop->dont_vectorize)
      continue;
    LoopFacts *facts = loop_outer(loop) && !loop->inner ? &table.loops[loop->num] : nullptr;
    bool has_exit = false;
    for (edge branch : block->succs)
      if (facts && branch->dest->loop_father != loop && !(branch->flags & EDGE_COMPLEX) &&
          !is_assumption(branch))
        has_exit = ++facts->exit_count;
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator)) {
      gimple *statement = gsi_stmt(iterator);
      if (!affects_code(statement))
        continue;
      table.dynamic_count += get_block_frequency(block, cfun);
      if (!facts)
        continue;
      facts->dynamic_count += get_block_frequency(block, cfun);
      update_loop_location(*facts, statement, has_exit && is_ctrl_stmt(statement));
      record_loop_call(*facts, statement);
    }
  }
  return table;
}

string format_loop_rows(const LoopTable &table) {
  string rows;
  for (const auto &[number, facts] : table.loops) {
    expanded_location location = expand_location(facts.location);
    if (!location.file)
      continue;
    vector<string> fields = {
        escape_field(location.file),
        std::to_string(location.line),
        format_real(table.dynamic_count > 0 ? facts.dynamic_count / table.dynamic_count : 0),
        std::to_string(facts.exit_count),
        escape_field(facts.callee),
        join_strings({facts.flags.begin(), facts.flags.end()}, " ")};
    for (const string &message : facts.messages)
      fields.push_back(escape_field(message));
    rows += format_row(fields);
  }
  return rows;
}

// Returns "fp-sum" or "fp-extremum" if `phi` only accumulates such a result in `loop`, or else "".
string classify_float_reduction(class loop *loop, gphi *phi) {
  bool has_sum = false, has_comparison = false;
  vector<tree> worklist = {gimple_phi_result(phi)};
  std::set<gimple *> visited = {phi};
  while (!worklist.empty()) {
    tree value = worklist.back();
    worklist.pop_back();
    imm_use_iterator iterator;
    use_operand_p use;
    FOR_EACH_IMM_USE_FAST (use, iterator, value) {
      gimple *user = USE_STMT(use);
      if (is_gimple_debug(user) || !flow_bb_inside_loop_p(loop, gimple_bb(user)) ||
          !visited.insert(user).second)
        continue;
      tree_code code = is_gimple_assign(user) ? gimple_assign_rhs_code(user) : ERROR_MARK;
      if (gimple_code(user) == GIMPLE_COND || TREE_CODE_CLASS(code) == tcc_comparison) {
        has_comparison = true;
        continue;
      }
      if (code == PLUS_EXPR || code == MINUS_EXPR || gimple_call_internal_p(user, IFN_COND_ADD) ||
          gimple_call_internal_p(user, IFN_COND_SUB) ||
          (gimple_call_internal_p(user, IFN_FMA) && gimple_call_arg(user, 2) == value))
        has_sum = true;
      else if (code != COND_EXPR && gimple_code(user) != GIMPLE_PHI)
        return "";
      // Before GCC 13, a COND_EXPR contains its comparison.
      has_comparison |= code == COND_EXPR && COMPARISON_CLASS_P(gimple_assign_rhs1(user)) &&
                        (TREE_OPERAND(gimple_assign_rhs1(user), 0) == value ||
                         TREE_OPERAND(gimple_assign_rhs1(user), 1) == value);
      tree result = is_a<gphi *>(user) ? gimple_phi_result(user) : gimple_get_lhs(user);
      if (result && TREE_CODE(result) == SSA_NAME)
        worklist.push_back(result);
    }
  }
  if (has_sum == has_comparison)
    return "";
  if (has_sum)
    return flag_associative_math ? "" : "fp-sum";
  return flag_finite_math_only && !flag_signed_zeros ? "" : "fp-extremum";
}

bool is_trapping_float_operation(gimple *statement) {
  return is_gimple_assign(statement) && !gimple_assign_single_p(statement) &&
         (FLOAT_TYPE_P(TREE_TYPE(gimple_assign_rhs1(statement))) ||
          FLOAT_TYPE_P(TREE_TYPE(gimple_assign_lhs(statement)))) &&
         gimple_could_trap_p(statement);
}

// The vectorizer's messages name neither of these causes.
void record_floating_point_flags(LoopTable &table) {
  calculate_dominance_info(CDI_DOMINATORS);
  basic_block block;
  FOR_EACH_BB_FN (block, cfun) {
    class loop *loop = block->loop_father;
    if (!table.loops.count(loop->num))
      continue;
    std::set<string> &flags = table.loops[loop->num].flags;
    if (flag_trapping_math)
      flags.insert("trapping-math");
    if (block == loop->header)
      for (gphi_iterator iterator = gsi_start_phis(block); !gsi_end_p(iterator);
           gsi_next(&iterator))
        if (SCALAR_FLOAT_TYPE_P(TREE_TYPE(gimple_phi_result(iterator.phi()))))
          if (string kind = classify_float_reduction(loop, iterator.phi()); !kind.empty())
            flags.insert(kind);
    if (loop->latch && !dominated_by_p(CDI_DOMINATORS, loop->latch, block))
      for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
           gsi_next(&iterator))
        if (is_trapping_float_operation(gsi_stmt(iterator)))
          flags.insert("conditional-trap");
  }
}

// Returns the line that starts the messages about `loop` in the vectorizer's dump.
string format_dump_heading(class loop *loop) {
  expanded_location location = expand_location(find_loop_location(loop).get_location_t());
  return string("Analyzing loop at ") + (location.file ? location.file : "") + ':' +
         std::to_string(location.line);
}

string run_pass_with_dump(opt_pass *pass) {
  char *text = nullptr;
  size_t length = 0;
  FILE *stream = open_memstream(&text, &length);
  debug_dump_context context(stream);
  current_pass = pass;
  pass->execute(cfun);
  fflush(stream);
  return {text, length};
}

struct VectorizerResult {
  bool is_vectorized = false;
  // The last missed-optimization messages for the preferred vector size. Smaller sizes also fail
  // for reasons of their own.
  vector<string> messages;
};

// Loops on one source line share a heading. The innermost comes last, and so supplies the messages.
std::map<string, VectorizerResult> parse_vectorizer_dump(const string &dump) {
  std::map<string, VectorizerResult> results;
  VectorizerResult *result = nullptr;
  bool is_first_attempt = false;
  const string missed_prefix = ": missed: ";
  for (const string &line : split_string(dump, "\n")) {
    if (startswith(line.c_str(), "Analyzing loop at ")) {
      result = &results[line];
      result->messages.clear();
      is_first_attempt = true;
    } else if (result && line.find(": optimized: ") != string::npos) {
      result->is_vectorized |= line.find("loop vectorized") != string::npos;
    } else if (line.find("***** ") != string::npos) {
      is_first_attempt &= line.find("Analysis") == string::npos;
    } else if (size_t index = line.find(missed_prefix); is_first_attempt && index != string::npos) {
      vector<string> &messages = result->messages;
      messages.push_back(line.substr(index + missed_prefix.size(), max_vectorizer_message_length));
      if (messages.size() > max_vectorizer_messages)
        messages.erase(messages.begin());
    }
  }
  return results;
}

void record_vectorizer_results(LoopTable &table, opt_pass *vectorizer) {
  // The headings of each innermost loop and of the loops around it, from the inside out.
  std::map<int, vector<string>> headings;
  for (const auto &[number, facts] : table.loops)
    for (class loop *loop = get_loop(cfun, number); loop_outer(loop); loop = loop_outer(loop))
      headings[number].push_back(format_dump_heading(loop));
  auto results = parse_vectorizer_dump(run_pass_with_dump(vectorizer));
  for (auto &[number, facts] : table.loops) {
    for (const string &heading : headings[number])
      if (results[heading].is_vectorized)
        facts.flags.insert("vectorized");
    if (!facts.flags.count("vectorized"))
      facts.messages = results[headings[number].front()].messages;
  }
}

} // namespace

string describe_source_loops(const string &symbol) {
  string rows = format_loop_rows(collect_loop_facts());
  return rows.empty() ? "" : format_section({"loops", symbol, ""}, rows);
}

// The vectorizer explains itself only with dumps enabled, and GCC's dump code has had crashes and
// side effects. A forked compile runs it, so that asking for a report cannot change the code.
string analyze_loop_vectorization(const string &symbol, const string &target, int timeout_seconds) {
  opt_pass *vectorizer = current_pass;
  while (vectorizer && !(vectorizer->name && strcmp(vectorizer->name, "vect") == 0))
    vectorizer = vectorizer->next;
  ForkedCompile analysis;
  if (ChildResult result; !vectorizer || !analysis.fork_child(timeout_seconds, result))
    return result.failure.empty() ? result.output : "";
  LoopTable table = collect_loop_facts();
  record_floating_point_flags(table);
  if (vectorizer->gate(cfun))
    record_vectorizer_results(table, vectorizer);
  else
    for (auto &[number, facts] : table.loops)
      facts.flags.insert("vectorizer-off");
  analysis.exit_with_sections(format_section({"loops", symbol, target}, format_loop_rows(table)));
}

} // namespace cloneprune
