#include "results.h"
#include "process/python.h"

namespace cloneprune {

namespace {

constexpr char link_time_heading[] = ";; Decided at link time\n";

// The second compile of -fcompare-debug would duplicate all output.
bool is_compare_debug_rerun() {
  return flag_compare_debug;
}

void report_write_error(const string &path) {
  error_at(UNKNOWN_LOCATION, "cloneprune: cannot write %qs: %m", path.c_str());
}

// The name is derived from the output file, so a rebuild replaces only its own report.
string make_report_path(const string &report_directory) {
  string output = dump_base_name ? dump_base_name : "";
  string directory = IS_ABSOLUTE_PATH(output.c_str()) ? "" : getpwd();
  string source = in_lto_p ? "" : main_input_filename;
  string stem = string(lbasename(output.c_str())).substr(0, 100);
  return report_directory + "/" + stem + "-" +
         compute_digest(format_row({directory, output, source})) + ".cloneprune";
}

// Returns the reply for a file that needs no decisions, for which the backend never runs.
string make_empty_reply() {
  string plan = string("cloneprune plan ") + format_version + "\nunit " +
                escape_field(get_unit_name()) + "\n";
  return format_row({"cloneprune", "reply", format_version}) + format_section({"plan"}, plan) +
         format_section({"verdicts"}) + format_section({"end"});
}

void create_directories(const string &path) {
  for (size_t end = 0; end != string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0777);
  }
}

} // namespace

// Link-time compilers run after the file's compile and in parallel, so they append to `path`. The
// first of them discards what an earlier link appended.
void Results::write_named_dump(const string &path) const {
  if (in_lto_p && !options.has_option(Option::automatic) && !options.has_option(Option::plan))
    return;
  string text;
  if (in_lto_p && !flag_ltrans) {
    read_file(path, text);
    text = text.substr(0, text.find(link_time_heading)) + link_time_heading;
  }
  if (!write_file(path, text + dump_text, flag_ltrans ? "a" : "w"))
    report_write_error(path);
}

void Results::write_gcc_dump() const {
  if (in_lto_p && dump_text.empty())
    return;
  if (FILE *file = dump_begin(dump_phase, nullptr)) {
    fputs(dump_text.c_str(), file);
    dump_end(dump_phase, file);
  }
}

// Writes a temporary file and renames it, so that a reader never sees a partial report.
void Results::write_report(const string &directory) {
  string path = make_report_path(directory), temporary_path = path + "." + std::to_string(getpid());
  if (report_text.empty() && in_lto_p) {
    unlink(path.c_str());
    return;
  }
  // Prototypes affect advice even in a file that defines no version.
  if (report_text.empty() || report_text.find(attributes) == string::npos)
    report_text.insert(0, make_empty_reply() + make_record(options, "versions", attributes));
  create_directories(directory);
  if (!write_file(temporary_path, report_text) ||
      rename(temporary_path.c_str(), path.c_str()) != 0) {
    report_write_error(path);
    unlink(temporary_path.c_str());
  }
}

// Parallel compiles share `path`; one short append is atomic. A failure is ignored, as a compile
// may outlive `cloneprune run`, which removes the file.
void Results::append_statistics(const string &path) const {
  bool is_optimized = TREE_OPTIMIZATION(optimization_default_node)->x_optimize;
  const char *file_kind = is_optimized ? "optimized" : "unoptimized";
  write_file(path,
             format_row({in_lto_p ? "link" : file_kind, std::to_string(clone_count),
                         std::to_string(clone_bytes), std::to_string(removed_version_count)}),
             "a");
}

void Results::attach_dump_pass(opt_pass *dump_pass) {
  dump_phase = dump_pass->static_pass_number;
  dump_file_info *dump = g->get_dumps()->get_dump_file_info(dump_phase);
  if (options.has_option(Option::dump) && options.get_value(Option::dump).empty() &&
      !dump->pstate && !is_compare_debug_rerun())
    dump->pstate = -1;
}

bool Results::is_output_requested() const {
  return has_dump_or_report() || (!is_compare_debug_rerun() && options.has_option(Option::warn));
}

bool Results::has_dump_or_report() const {
  return !is_compare_debug_rerun() &&
         (options.has_option(Option::dump) || options.has_option(Option::report) ||
          g->get_dumps()->get_dump_file_info(dump_phase)->pstate);
}

void Results::add_dump_lines(const string &lines) {
  dump_text += lines;
}

void Results::add_reply(const string &reply, const string &record) {
  add_dump_lines(find_section_body(reply, "dump"));
  if (options.has_option(Option::report))
    (report_text += reply) += record;
}

void Results::write_outputs() {
  if (is_compare_debug_rerun())
    return;
  write_gcc_dump();
  if (string path = options.get_value(Option::dump); !path.empty())
    write_named_dump(path);
  if (options.has_option(Option::report))
    write_report(options.get_value(Option::report));
  if (options.has_option(Option::statistics))
    append_statistics(options.get_value(Option::statistics));
}

void emit_warning(location_t location, const string &message) {
  bool were_errors = compat::set_warnings_are_errors(false);
  // Warnings are inhibited while a clone is compiled, but only -w applies to the plugin's warnings.
  bool were_inhibited = std::exchange(compat::get_inhibit_warnings_flag(), inhibit_warnings);
  // GCC would otherwise prefix the warning with the last compiled function.
  tree function = current_function_decl;
  current_function_decl = NULL_TREE;
  warning_at(location, 0, "cloneprune: %s", message.c_str());
  current_function_decl = function;
  compat::get_inhibit_warnings_flag() = were_inhibited;
  compat::set_warnings_are_errors(were_errors);
}

void Results::warn_about_failure(const string &failure) {
  if (!has_warned)
    emit_warning(UNKNOWN_LOCATION, failure);
  has_warned = true;
}

} // namespace cloneprune
