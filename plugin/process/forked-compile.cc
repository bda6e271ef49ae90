#include "forked-compile.h"

namespace cloneprune {

namespace {

// Redirects the output files to /dev/null: the assembly, diagnostics, and .su, .ci and .gcno files,
// with any buffered data. Input files are reopened, as the parent shares their offsets.
void detach_open_files(int parent_channel) {
  int null_device = open("/dev/null", O_RDWR);
  DIR *directory = opendir("/proc/self/fd");
  if (null_device < 0 || !directory)
    _exit(1);
  vector<int> descriptors;
  while (dirent *entry = readdir(directory))
    if (int descriptor = atoi(entry->d_name);
        ISDIGIT(entry->d_name[0]) && descriptor != parent_channel &&
        descriptor != dirfd(directory) && descriptor != null_device)
      descriptors.push_back(descriptor);
  closedir(directory);
  for (int descriptor : descriptors) {
    off_t offset = lseek(descriptor, 0, SEEK_CUR);
    bool is_read_only = offset >= 0 && (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
    int reopened =
        is_read_only ? open(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), O_RDONLY) : -1;
    lseek(reopened, offset, SEEK_SET);
    dup2(reopened < 0 ? null_device : reopened, descriptor);
    close(reopened);
  }
}

// GCC reopens dump files by name for each function, so redirecting descriptors is not enough.
void disable_dumps() {
  for (int phase = TDI_none + 1; dump_file_info *dump = g->get_dumps()->get_dump_file_info(phase);
       phase++)
    dump->pstate = dump->alt_state = 0;
  flag_dump_final_insns = nullptr;
}

} // namespace

bool ForkedCompile::fork_child(int timeout_seconds, ChildResult &result) {
  ChildProcess child(timeout_seconds);
  if (pid_t process = fork(); process != 0) {
    child.set_up_parent(process);
    result = child.exchange_documents("");
    if (result.failure.empty())
      result.output.resize(result.output.size() - format_section({"end"}).size());
    else
      result.failure = "the trial compile " + result.failure;
    return false;
  }
  parent_channel = child.set_up_child();
  detach_open_files(parent_channel);
  disable_dumps();
  compat::get_inhibit_warnings_flag() = true;
  if (!in_lto_p) {
    // Generate machine code instead of streaming GIMPLE for the link.
    flag_generate_lto = 0;
    flag_fat_lto_objects = 1;
  }
  return true;
}

void ForkedCompile::skip_unrequested_functions(const Recorder &recorder) const {
  if (recorder.is_complete())
    exit_with_sections(recorder.format_sections());
  // -fchecking would report the bodies that are never compiled.
  flag_checking = 0;
  cgraph_node *node;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node)
    if (!node->inlined_to && !recorder.is_requested(node->decl)) {
      // With these flags, GCC treats the function as emitted and accepts that its body remains.
      TREE_ASM_WRITTEN(node->decl) = 1;
      DECL_ARTIFICIAL(node->decl) = 1;
    }
}

void ForkedCompile::send_heartbeat() {
  if (!is_running())
    return;
  if (time_t now = time(nullptr); now != last_heartbeat) {
    last_heartbeat = now;
    write_all(parent_channel, string(1, '\0'));
  }
}

void ForkedCompile::exit_with_sections(const string &sections) const {
  _exit(!seen_error() && write_all(parent_channel, sections + format_section({"end"})) ? 0 : 1);
}

} // namespace cloneprune
