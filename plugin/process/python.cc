#include "python.h"
#include "arch/arch.h"
#include "built-with.h"

// toolchain/runner.py defines these around the executable of runtime/runner/.
extern "C" __attribute__((visibility("hidden"))) const char cloneprune_runner_start[],
    cloneprune_runner_end[];

namespace cloneprune {

namespace {

// Leaves the runner's executable open as descriptor 3, where execution/process.py expects it.
// Without it the backend runs no machine code.
void open_runner() {
  constexpr int runner_descriptor = 3;
  size_t size = cloneprune_runner_end - cloneprune_runner_start;
  close(runner_descriptor);
  // A write beyond this limit would kill the process.
  if (rlimit limit; !size || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size)
    return;
  int descriptor = memfd_create("cloneprune-runner", 0);
  if (descriptor != runner_descriptor ||
      write(descriptor, cloneprune_runner_start, size) != ssize_t(size))
    close(descriptor);
}

} // namespace

string make_record_continuation(const string &sections) {
  return format_row({"cloneprune", "record", format_version}) + sections + format_section({"end"});
}

string make_record(const Options &options, const char *stage, const string &sections) {
  string source =
      escape_field(in_lto_p || !*main_input_filename ? get_unit_name() : main_input_filename);
  return make_record_continuation(
      format_section({"unit", stage, source, arch::name, gcc_version.basever},
                     options.format_policy()) +
      sections);
}

Backend::Backend(const Options &options) : child(options.get_timeout_seconds()) {
  const string python = options.get_value(Option::python, built_with::python);
  const string package_parent =
      options.get_value(Option::package_parent, built_with::package_parent);
  const string assembler = options.get_value(Option::assembler, built_with::assembler);
  const string error_message = "cannot run " + python;
  // vfork avoids copying the compiler's page tables. The child may only make system calls.
  pid_t process = vfork();
  if (process == 0) {
    int channel = child.set_up_child();
    for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      dup2(channel, stream);
    open_runner();
    // -I ignores PYTHONPATH and the build directory; -S skips site-packages, which is not needed.
    execl(python.c_str(), python.c_str(), "-I", "-S", "-c",
          "import sys; sys.path.append(sys.argv[1]); "
          "from cloneprune.backend import main; main(sys.argv[2])",
          package_parent.c_str(), assembler.c_str(), nullptr);
    write_all(STDOUT_FILENO, error_message);
    _exit(127);
  }
  child.set_up_parent(process);
}

ChildResult Backend::send_request(const string &record) {
  ChildResult result = child.exchange_documents(record);
  if (result.failure.empty() &&
      !startswith(result.output.c_str(),
                  format_row({"cloneprune", "reply", format_version}).c_str()))
    result.failure = "gave a reply that could not be read";
  if (!result.failure.empty())
    result.failure = "the backend " + result.failure;
  return result;
}

} // namespace cloneprune
