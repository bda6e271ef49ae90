#include "machine-code.h"
#include "arch/arch.h"
#include "executable-code.h"
#include "gimple-body.h"

namespace cloneprune {

namespace {

// Appends the labels, instructions and directives of `text` to `out`, one per row.
void append_statements(string &out, std::string_view text) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = line.substr(0, line.find(arch::comment_start));
    while (!line.empty()) {
      line.remove_prefix(std::min(line.find_first_not_of(" \t;"), line.size()));
      if (line.empty())
        break;
      size_t token_end = line.find_first_of(" \t:");
      bool is_label = token_end != line.npos && line[token_end] == ':';
      std::string_view statement = line.substr(0, is_label         ? token_end + 1
                                                  : line[0] == '.' ? line.npos
                                                                   : line.find(';'));
      line.remove_prefix(statement.size());
      statement = statement.substr(0, statement.find_last_not_of(" \t") + 1);
      // Debug and unwind information is not needed, and "==" would start a section.
      if (statement.substr(0, 4) == ".cfi" || statement.substr(0, 4) == ".loc" ||
          statement.substr(0, 5) == ".file" || statement.substr(0, 1) == "=")
        break;
      (out += statement) += '\n';
    }
  }
}

// Appends the instructions among the rows of `statements` to `out`, and returns their count.
int append_instructions(string &out, std::string_view statements) {
  int count = 0;
  while (!statements.empty()) {
    std::string_view row = statements.substr(0, statements.find('\n') + 1);
    statements.remove_prefix(row.size());
    if ((ISALPHA(row[0]) || row[0] == '{') && row[row.size() - 2] != ':') {
      out += row;
      count++;
    }
  }
  return count;
}

void record_callee(std::set<string> &callees, rtx_insn *insn) {
  subrtx_iterator::array_type stack;
  FOR_EACH_SUBRTX (subrtx, stack, XEXP(get_call_rtx_from(insn), 0), ALL) {
    if (SYMBOL_REF_P(*subrtx) && SYMBOL_REF_FUNCTION_P(*subrtx))
      callees.insert(escape_field(targetm.strip_name_encoding(XSTR(*subrtx, 0))));
  }
}

string format_block_heading(basic_block block) {
  string heading =
      std::to_string(block->index) + '\t' + format_real(get_block_frequency(block, cfun)) + '\t';
  for (edge branch : block->succs)
    if (branch->dest != EXIT_BLOCK_PTR_FOR_FN(cfun)) {
      append_number(heading, branch->dest->index);
      ((heading += ':') += format_real(get_edge_probability(branch))) += ' ';
    }
  return heading + '\t';
}

} // namespace

long estimate_code_bytes() {
  // GCC's length for x86-64 assembly text is an upper bound, 128 bytes for each instruction.
  constexpr int typical_instruction_bytes = 4;
  long bytes = 0;
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
    if (!NONDEBUG_INSN_P(insn))
      continue;
    rtx first = GET_CODE(PATTERN(insn)) == PARALLEL ? XVECEXP(PATTERN(insn), 0, 0) : PATTERN(insn);
    bytes += GET_CODE(first) == ASM_INPUT
                 ? typical_instruction_bytes * asm_str_count(XSTR(first, 0))
                 : get_attr_min_length(insn);
  }
  return bytes;
}

MachineCode AssemblyCapture::build_machine_code(Locations &locations,
                                                const LoopHistory &loops) const {
  MachineCode code;
  code.layout = loops.format_rows() + format_block_heading(ENTRY_BLOCK_PTR_FOR_FN(cfun));
  std::optional<int> loop = 0;
  auto end_block = [&] { code.layout += '\t' + (loop ? std::to_string(*loop) : "") + '\n'; };
  long start = 0;
  auto consume_text = [&](long end, location_t location) {
    size_t first = code.assembly.size();
    append_statements(code.assembly, {captured + start, size_t(end - start)});
    int count =
        append_instructions(code.instructions, std::string_view(code.assembly).substr(first));
    for (start = end; count--; code.layout += ' ')
      locations.append_location(code.layout, location);
  };
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
    if (NOTE_INSN_BASIC_BLOCK_P(insn)) {
      end_block();
      code.layout += format_block_heading(NOTE_BASIC_BLOCK(insn));
      loop = loops.find_insn_loop(insn);
    }
    auto end = end_offsets.find(insn);
    if (end == end_offsets.end() || !INSN_P(insn))
      continue;
    consume_text(end->second, INSN_LOCATION(insn));
    if (!loop)
      loop = loops.find_insn_loop(insn);
    if (CALL_P(insn)) {
      record_callee(code.callees, insn);
      code.assembly += format_call_directive(insn);
    }
  }
  consume_text(captured_size, UNKNOWN_LOCATION);
  end_block();
  return code;
}

void AssemblyCapture::record_text_end(FILE *file, rtx_insn *insn, rtx *operands, int count) {
  if (current->saved_postscan_hook)
    current->saved_postscan_hook(file, insn, operands, count);
  current->end_offsets[insn] = ftell(file);
}

AssemblyCapture::AssemblyCapture() {
  current = this;
  asm_out_file = open_memstream(&captured, &captured_size);
  targetm.asm_out.final_postscan_insn = record_text_end;
}

MachineCode AssemblyCapture::finish_capture(Locations &locations, const LoopHistory &loops) {
  targetm.asm_out.final_postscan_insn = saved_postscan_hook;
  fclose(asm_out_file);
  asm_out_file = saved_output;
  fwrite(captured, 1, captured_size, asm_out_file);
  MachineCode code = build_machine_code(locations, loops);
  free(captured);
  return code;
}

} // namespace cloneprune
