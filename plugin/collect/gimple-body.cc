#include "gimple-body.h"
#include "details.h"

namespace cloneprune {

namespace {

struct Successor {
  string label;
  edge branch;
};

std::map<basic_block, string> format_case_labels(gswitch *statement, function *fn) {
  std::map<basic_block, string> labels;
  OperandWriter constants(nullptr, nullptr);
  for (unsigned i = 0; i < gimple_switch_num_labels(statement); i++) {
    tree label = gimple_switch_label(statement, i);
    string &text = labels[label_to_block(fn, CASE_LABEL(label))];
    text += i ? "case" : "default";
    for (tree bound : {CASE_LOW(label), CASE_HIGH(label)})
      if (bound)
        constants.append_leaf(text += '=', bound);
  }
  return labels;
}

const char *get_edge_label(edge branch) {
  if (branch->flags & EDGE_TRUE_VALUE)
    return "then";
  if (branch->flags & EDGE_FALSE_VALUE)
    return "else";
  if (branch->flags & EDGE_EH)
    return "unwind";
  return branch->flags & EDGE_ABNORMAL ? "abnormal" : "next";
}

vector<Successor> get_successors(basic_block block, function *fn) {
  std::map<basic_block, string> cases;
  if (auto *switch_statement = safe_dyn_cast<gswitch *>(gsi_stmt(gsi_last_nondebug_bb(block))))
    cases = format_case_labels(switch_statement, fn);
  vector<Successor> successors;
  for (edge branch : block->succs)
    if (branch->dest != EXIT_BLOCK_PTR_FOR_FN(fn))
      successors.push_back({cases.empty() ? get_edge_label(branch) : cases[branch->dest], branch});
  std::stable_sort(successors.begin(), successors.end(),
                   [](const Successor &a, const Successor &b) { return a.label < b.label; });
  return successors;
}

// Unlike GCC's loop_exit_edge_p, this needs no current function.
bool is_loop_exit(edge branch) {
  class loop *source_loop = branch->src->loop_father, *destination_loop = branch->dest->loop_father;
  return source_loop && destination_loop && source_loop != destination_loop &&
         !flow_loop_nested_p(source_loop, destination_loop);
}

class BodyWriter {
public:
  BodyWriter(function *fn, Locations &locations, PersistentNames *names)
      : fn(fn), locations(locations), successors(last_basic_block_for_fn(fn)),
        numbers(last_basic_block_for_fn(fn), -1), operands(fn, &numbers, names) {}

  GimpleBody write_body() {
    for (basic_block block : number_blocks())
      write_block(block);
    write_interface();
    body.globals = std::move(operands.globals);
    body.variables = std::move(operands.variables);
    body.block_numbers = std::move(numbers);
    if (operands.unknown)
      body.unknown = operands.unknown;
    return std::move(body);
  }

private:
  // Reverse postorder, so that a definition comes before its uses outside PHIs.
  vector<basic_block> number_blocks() {
    vector<basic_block> order;
    vector<std::pair<basic_block, size_t>> stack;
    auto visit_block = [&](basic_block block) {
      numbers[block->index] = 0;
      successors[block->index] = get_successors(block, fn);
      stack.emplace_back(block, 0);
    };
    visit_block(ENTRY_BLOCK_PTR_FOR_FN(fn));
    while (!stack.empty()) {
      basic_block block = stack.back().first;
      size_t successor_index = stack.back().second++;
      if (successor_index == successors[block->index].size()) {
        order.push_back(block);
        stack.pop_back();
      } else if (basic_block destination = successors[block->index][successor_index].branch->dest;
                 numbers[destination->index] < 0) {
        visit_block(destination);
      }
    }
    std::reverse(order.begin(), order.end());
    for (size_t i = 0; i < order.size(); i++)
      numbers[order[i]->index] = i;
    return order;
  }

  void write_block(basic_block block) {
    body.code += "block\t";
    body.notes += format_real(get_block_frequency(block, fn)) + '\t';
    // Computing dominators here could affect later passes, so they are recorded only if available.
    if (fn == cfun && dom_info_available_p(CDI_DOMINATORS))
      if (basic_block dominator = get_immediate_dominator(CDI_DOMINATORS, block))
        append_number(body.notes, numbers[dominator->index]);
    body.notes += '\t';
    for (const Successor &successor : successors[block->index]) {
      append_number((body.code += successor.label) += '>', numbers[successor.branch->dest->index]);
      body.code += ' ';
      body.notes += format_real(get_edge_probability(successor.branch));
      if (is_loop_exit(successor.branch))
        append_number(body.notes += "/L", block->loop_father->num);
      body.notes += ' ';
    }
    body.code += '\n';
    body.notes += '\t';
    if (block != ENTRY_BLOCK_PTR_FOR_FN(fn)) {
      for (gphi_iterator iterator = gsi_start_phis(block); !gsi_end_p(iterator);
           gsi_next(&iterator))
        if (!virtual_operand_p(gimple_phi_result(iterator.phi())))
          write_phi(iterator.phi());
      for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
           gsi_next(&iterator))
        if (affects_code(gsi_stmt(iterator)))
          write_statement(gsi_stmt(iterator));
    }
    body.notes += '\n';
  }

  void write_phi(gphi *phi) {
    vector<std::pair<int, tree>> arguments;
    for (unsigned i = 0; i < gimple_phi_num_args(phi); i++)
      if (int predecessor = numbers[gimple_phi_arg_edge(phi, i)->src->index]; predecessor >= 0)
        arguments.emplace_back(predecessor, gimple_phi_arg_def(phi, i));
    std::sort(arguments.begin(), arguments.end());
    operands.start_statement();
    string predecessors;
    for (auto [predecessor, value] : arguments) {
      append_number(predecessors, predecessor);
      predecessors += ' ';
      write_as_one_leaf(value);
    }
    operands.shape = predecessors;
    write_row(phi, '-', "phi", gimple_phi_result(phi));
  }

  // An invariant address such as &table[3] is a single PHI argument.
  void write_as_one_leaf(tree value) {
    size_t shape_start = operands.shape.size(), leaves_start = operands.leaves.size();
    operands.write_tree(value);
    if (operands.shape.size() > shape_start + 1) {
      std::replace(operands.leaves.begin() + leaves_start, operands.leaves.end(), ' ', '|');
      operands.leaves.insert(leaves_start, "&|");
      (operands.leaves += operands.shape.substr(shape_start)) += ' ';
    }
  }

  void write_statement(gimple *statement) {
    operands.start_statement();
    tree result = gimple_get_lhs(statement);
    if (result && TREE_CODE(result) != SSA_NAME) {
      operands.write_tree(result);
      operands.shape += '=';
    }
    string opcode = write_operands(statement);
    if (stmt_could_throw_p(fn, statement))
      write_handlers(statement);
    operands.shape += format_statement_details(statement);
    write_row(statement, classify_effect(statement), opcode, result);
  }

  // Returns the opcode.
  string write_operands(gimple *statement) {
    switch (gimple_code(statement)) {
    case GIMPLE_ASSIGN:
      write_operand_range(statement, 1);
      if (gimple_store_p(statement))
        return gimple_assign_nontemporal_move_p(as_a<gassign *>(statement)) ? "stream" : "store";
      if (gimple_assign_single_p(statement))
        return gimple_assign_load_p(statement) ? "load" : "copy";
      if (gimple_assign_cast_p(statement) && CONVERT_EXPR_CODE_P(gimple_assign_rhs_code(statement)))
        return "convert";
      return get_tree_code_name(gimple_assign_rhs_code(statement));
    case GIMPLE_COND:
      write_operand(gimple_cond_lhs(statement));
      write_operand(gimple_cond_rhs(statement));
      // NaNs prevent inverting a floating-point comparison, so it has a separate opcode.
      return string(FLOAT_TYPE_P(TREE_TYPE(gimple_cond_lhs(statement))) ? "if-float " : "if ") +
             get_tree_code_name(gimple_cond_code(statement));
    case GIMPLE_CALL:
      return write_call(as_a<gcall *>(statement));
    case GIMPLE_SWITCH:
      write_operand(gimple_switch_index(as_a<gswitch *>(statement)));
      return "switch";
    case GIMPLE_RETURN:
      write_operand_range(statement, 0);
      return "return";
    case GIMPLE_GOTO:
      write_operand_range(statement, 0);
      return "goto";
    case GIMPLE_ASM:
      write_asm(as_a<gasm *>(statement));
      return "asm";
    case GIMPLE_RESX:
      write_region_number(gimple_resx_region(as_a<gresx *>(statement)));
      return "resume";
    case GIMPLE_EH_DISPATCH:
      write_region_number(gimple_eh_dispatch_region(as_a<geh_dispatch *>(statement)));
      return "dispatch";
    default:
      return body.unknown = gimple_code_name[gimple_code(statement)];
    }
  }

  void write_operand(tree operand) {
    if (!operands.shape.empty() && operands.shape.back() != '=')
      operands.shape += ',';
    operands.write_tree(operand);
  }

  void write_operand_range(gimple *statement, unsigned first) {
    for (unsigned i = first; i < gimple_num_ops(statement); i++)
      write_operand(gimple_op(statement, i));
  }

  string write_call(gcall *call) {
    tree callee = gimple_call_fndecl(call);
    bool takes_regions = gimple_call_builtin_p(call, BUILT_IN_EH_POINTER) ||
                         gimple_call_builtin_p(call, BUILT_IN_EH_FILTER) ||
                         gimple_call_builtin_p(call, BUILT_IN_EH_COPY_VALUES);
    if (callee)
      (body.callees += get_symbol_name(callee)) += '\n';
    else if (!gimple_call_internal_p(call))
      write_operand(gimple_call_fn(call));
    for (unsigned i = 0; i < gimple_call_num_args(call); i++) {
      tree argument = gimple_call_arg(call, i);
      if (takes_regions && tree_fits_shwi_p(argument))
        write_region_number(tree_to_shwi(argument));
      else
        write_operand(argument);
    }
    if (gimple_call_internal_p(call))
      return string(".") + internal_fn_name(gimple_call_internal_fn(call));
    if (gimple_call_chain(call)) {
      operands.shape += ";chain";
      write_operand(gimple_call_chain(call));
    }
    if (callee)
      return "call";
    // The pointer's type decides how arguments are passed.
    tree type = gimple_call_fntype(call);
    operands.write_leaf_text((stdarg_p(type) ? "variadic:" : "fixed:") +
                             format_attributes(TYPE_ATTRIBUTES(type)));
    return "call-indirect";
  }

  void write_asm(gasm *statement) {
    operands.write_leaf_text('"' + escape_field(gimple_asm_string(statement)) + '"');
    for (unsigned i = 0; i < gimple_num_ops(statement); i++) {
      tree operand = gimple_op(statement, i);
      if (tree constraint = TREE_PURPOSE(operand); constraint && TREE_CODE(constraint) == TREE_LIST)
        write_operand(TREE_VALUE(constraint));
      write_operand(TREE_VALUE(operand));
    }
    for (unsigned count : {gimple_asm_noutputs(statement), gimple_asm_ninputs(statement),
                           unsigned(gimple_asm_volatile_p(statement))})
      append_number(operands.shape += ';', count);
  }

  void write_region_number(int region) {
    int number = region_numbers.try_emplace(region, region_numbers.size()).first->second;
    operands.shape += ',';
    operands.write_leaf_text("region" + std::to_string(number));
  }

  // Writes the exception table's information for `statement`: its regions and handlers.
  void write_handlers(gimple *statement) {
    operands.shape += ";throws";
    int landing_pad = lookup_stmt_eh_lp_fn(fn, statement);
    for (eh_region region = get_eh_region_from_lp_number_fn(fn, landing_pad); region;
         region = region->outer) {
      append_number(operands.shape += ";kind", region->type);
      write_region_number(region->index);
      if (region->type == ERT_ALLOWED_EXCEPTIONS)
        write_types(region->u.allowed.type_list);
      if (region->type == ERT_TRY)
        for (eh_catch handler = region->u.eh_try.first_catch; handler;
             handler = handler->next_catch) {
          operands.shape += ";catch";
          write_types(handler->type_list);
          for (tree filter = handler->filter_list; filter; filter = TREE_CHAIN(filter))
            write_operand(TREE_VALUE(filter));
        }
    }
  }

  void write_types(tree list) {
    for (; list; list = TREE_CHAIN(list))
      write_operand(lookup_type_for_runtime(TREE_VALUE(list)));
  }

  // "b" is a barrier, "w" writes memory, "r" reads it, "t" may trap and "-" is a plain value.
  char classify_effect(gimple *statement) {
    if (is_ctrl_stmt(statement) || gimple_code(statement) == GIMPLE_ASM ||
        gimple_has_side_effects(statement) || stmt_could_throw_p(fn, statement))
      return 'b';
    if (gimple_vdef(statement))
      return is_gimple_assign(statement) ? 'w' : 'b';
    if (gimple_vuse(statement))
      return 'r';
    return gimple_could_trap_p(statement) ? 't' : '-';
  }

  // Writes the base object and bit range of a load or store, or nothing if the base is unknown.
  void write_memory_range(gimple *statement) {
    if (!is_gimple_assign(statement) ||
        gimple_store_p(statement) == gimple_assign_load_p(statement))
      return;
    tree access = gimple_op(statement, gimple_store_p(statement) ? 0 : 1);
    poly_int64 offset, size, extent;
    bool reversed;
    tree base = get_ref_base_and_extent(access, &offset, &size, &extent, &reversed);
    if (TREE_CODE(base) == MEM_REF && TREE_CODE(TREE_OPERAND(base, 0)) == SSA_NAME) {
      offset += mem_ref_offset(base).force_shwi() * BITS_PER_UNIT;
      base = TREE_OPERAND(base, 0);
    } else if (!DECL_P(base) || TREE_CODE(base) == CONST_DECL) {
      return;
    }
    operands.append_leaf(body.code, base);
    if (known_size_p(extent) && offset.is_constant() && extent.is_constant()) {
      append_number(body.code += ' ', offset.to_constant());
      append_number(body.code += ' ', extent.to_constant());
    }
  }

  void write_row(gimple *statement, char effect, const string &opcode, tree result) {
    string &out = body.code;
    (((out += effect) += '\t') += opcode) += '\t';
    if (result && TREE_CODE(result) == SSA_NAME)
      operands.append_leaf(out, result);
    if (auto *assembly = dyn_cast<gasm *>(statement))
      for (unsigned i = 0; i < gimple_asm_noutputs(assembly); i++)
        if (tree output = TREE_VALUE(gimple_asm_output_op(assembly, i));
            TREE_CODE(output) == SSA_NAME) {
          operands.append_leaf(out, output);
          out += ' ';
        }
    out += '\t';
    if (result)
      append_type(out, TREE_TYPE(result));
    ((((out += '\t') += operands.shape) += '\t') += operands.leaves) += '\t';
    if (effect == 'r' || effect == 'w')
      write_memory_range(statement);
    out += '\n';
    locations.append_location(body.notes, gimple_location(statement));
    body.notes += ' ';
  }

  void write_interface() {
    tree decl = fn->decl;
    string parameters;
    for (tree parameter = DECL_ARGUMENTS(decl); parameter; parameter = DECL_CHAIN(parameter))
      parameters += format_type(TREE_TYPE(parameter)) +
                    (TYPE_RESTRICT(TREE_TYPE(parameter)) ? "/restrict " : " ");
    string interface = format_row({"signature", format_type(TREE_TYPE(TREE_TYPE(decl))), parameters,
                                   format_function_details(fn)});
    interface += "locals\t";
    vector<unsigned> sorted_uids;
    for (tree local : operands.locals) {
      interface +=
          format_type(TREE_TYPE(local)) + '/' + std::to_string(DECL_ALIGN_UNIT(local)) + ' ';
      sorted_uids.push_back(DECL_UID(local));
    }
    body.code.insert(0, interface + '\n');
    std::sort(sorted_uids.begin(), sorted_uids.end());
    for (tree local : operands.locals) {
      auto sorted_entry = std::lower_bound(sorted_uids.begin(), sorted_uids.end(), DECL_UID(local));
      body.local_order += std::to_string(sorted_entry - sorted_uids.begin()) + ' ';
    }
  }

  function *fn;
  Locations &locations;
  vector<vector<Successor>> successors;
  vector<int> numbers;
  std::map<int, int> region_numbers;
  OperandWriter operands;
  GimpleBody body;
};

} // namespace

GimpleBody serialize_gimple(function *fn, Locations &locations, PersistentNames *names) {
  return BodyWriter(fn, locations, names).write_body();
}

bool affects_code(const gimple *statement) {
  enum gimple_code code = gimple_code(statement);
  return code != GIMPLE_DEBUG && code != GIMPLE_LABEL && code != GIMPLE_NOP &&
         code != GIMPLE_PREDICT && !gimple_clobber_p(statement);
}

long count_statements(function *fn) {
  long count = 0;
  basic_block block;
  FOR_EACH_BB_FN (block, fn)
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      count += affects_code(gsi_stmt(iterator));
  return count;
}

bool is_assumption(edge branch) {
  return gimple_seq_unreachable_p(bb_seq(branch->dest));
}

double get_block_frequency(basic_block block, function *fn) {
  profile_count entry = ENTRY_BLOCK_PTR_FOR_FN(fn)->count;
  if (!block->count.initialized_p() || !entry.initialized_p())
    return 1;
  return block->count.to_sreal_scale(entry).to_double();
}

double get_edge_probability(edge branch) {
  if (!branch->probability.initialized_p())
    return -1;
  return branch->probability.to_sreal().to_double();
}

} // namespace cloneprune
