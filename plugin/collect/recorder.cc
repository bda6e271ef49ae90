#include "recorder.h"
#include "arch/arch.h"
#include "executable-code.h"
#include "operands.h"

namespace cloneprune {

namespace {

// Above either limit, a function is recorded without its body (docs/verdicts.md).
constexpr long max_statements = 100000;
constexpr size_t max_record_bytes = 256 << 20;

} // namespace

// Compiler-generated tables have different names in each function, so their contents identify them.
void Recorder::add_artificial_constants(const std::set<tree> &globals) {
  std::map<string, string> constants;
  for (tree global : globals)
    if (VAR_P(global) && DECL_ARTIFICIAL(global) && !TREE_PUBLIC(global) &&
        written_constants.insert(get_symbol_name(global)).second)
      constants[get_symbol_name(global)] = format_constant_initializer(global);
  for (const auto &[symbol, contents] : constants)
    if (!contents.empty())
      add_sections(format_section({"constant", symbol, contents}));
}

void Recorder::add_function(const MachineCode &code) {
  tree decl = current_function_decl;
  string location = locations.format_location(DECL_SOURCE_LOCATION(decl));
  add_sections(format_section(
      {"function", get_symbol_name(decl), get_source_name(DECL_ORIGIN(decl)), location,
       intern_current_target(), std::to_string(code.layout.empty() ? 0 : estimate_code_bytes()),
       current_gimple.unknown ? current_gimple.unknown : "",
       join_strings({code.callees.begin(), code.callees.end()}, " "), current_gimple.local_order}));
  add_sections(format_section({"gimple"}, current_gimple.code));
  add_sections(format_section({"callees"}, current_gimple.callees));
  add_sections(format_section({"notes"}, current_gimple.notes));
  add_sections(format_section({"instructions"}, code.instructions));
  add_sections(format_section({"layout"}, code.layout));
  if (records_executable_code && !code.assembly.empty()) {
    add_sections(format_section({"executable", get_symbol_name(decl), "assembly"}, code.assembly));
    add_sections(format_section({"executable", get_symbol_name(decl), "interface"},
                                format_interface_rows(current_gimple.globals)));
  }
  cancel_request(decl);
}

void Recorder::enable_executable_code() {
  records_executable_code = true;
}

void Recorder::request_function(cgraph_node *node) {
  pending.insert(DECL_UID(node->decl));
}

void Recorder::request_matching_functions(const string &pattern) {
  cgraph_node *node;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node)
    for (const string &name : {get_symbol_name(node), get_source_name(DECL_ORIGIN(node->decl))})
      if (!node->inlined_to && fnmatch(pattern.c_str(), unescape_field(name).c_str(), 0) == 0)
        request_function(node);
}

void Recorder::cancel_request(tree decl) {
  pending.erase(DECL_UID(decl));
}

bool Recorder::is_requested(tree decl) const {
  return pending.count(DECL_UID(decl));
}

bool Recorder::is_complete() const {
  return pending.empty();
}

void Recorder::start_function() {
  loop_history.reset();
  if (is_requested(current_function_decl))
    loop_history.emplace();
}

void Recorder::record_scalar_loops() {
  if (loop_history)
    loop_history->record_scalar_loops();
}

void Recorder::record_vectorized_loops() {
  if (loop_history)
    loop_history->record_vectorized_loops();
}

void Recorder::record_optimized_gimple() {
  if (!is_requested(current_function_decl))
    return;
  if (buffer.size() > max_record_bytes || count_statements(cfun) > max_statements) {
    current_gimple = {};
    current_gimple.unknown = buffer.size() > max_record_bytes ? "record-limit" : "function-limit";
    return add_function({});
  }
  current_gimple = serialize_gimple(cfun, locations);
  add_artificial_constants(current_gimple.globals);
}

void Recorder::start_capture() {
  if (loop_history && is_requested(current_function_decl))
    capture.emplace();
}

void Recorder::finish_capture() {
  if (capture)
    add_function(capture->finish_capture(locations, *loop_history));
  capture.reset();
  loop_history.reset();
}

string Recorder::intern_current_target() {
  string description = join_strings({arch::get_assembler_architecture(),
                                     join_strings(arch::get_enabled_features(), " "),
                                     join_strings(arch::get_disabled_features(), " ")},
                                    "\t");
  auto [entry, is_new] = target_numbers.try_emplace(description, target_numbers.size());
  string number = std::to_string(entry->second);
  if (is_new)
    add_sections(format_section({"target", number, description}));
  return number;
}

void Recorder::add_sections(const string &sections) {
  buffer += sections;
}

bool Recorder::is_empty() const {
  return buffer.empty();
}

string Recorder::take_sections() {
  string text = format_sections();
  buffer.clear();
  locations.clear_file_rows();
  return text;
}

void Recorder::prepare_for_child() {
  intern_current_target();
  locations.format_location(DECL_SOURCE_LOCATION(current_function_decl));
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
    if (NONDEBUG_INSN_P(insn))
      locations.format_location(INSN_LOCATION(insn));
}

string Recorder::format_sections() const {
  return buffer + locations.format_files_section();
}

} // namespace cloneprune
