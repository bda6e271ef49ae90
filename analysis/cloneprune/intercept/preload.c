// Loaded into every process of `cloneprune run`. It asks server.py for a compiler's extra flags.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// The compilers proper get flags. collect2 and Clang only add to the summary.
static const char *const reported_programs[] = {"cc1", "cc1plus", "f951", "lto1", "collect2", NULL};

static bool is_reported_program(void) {
  for (const char *const *name = reported_programs; *name; name++)
    if (strcmp(program_invocation_short_name, *name) == 0)
      return true;
  return strncmp(program_invocation_short_name, "clang", strlen("clang")) == 0;
}

// Sends `text` with its terminator. A null `text` is sent as an empty field.
static void send_field(int server, const char *text) {
  text = text ? text : "";
  for (size_t size = strlen(text) + 1; size;) {
    ssize_t count = TEMP_FAILURE_RETRY(send(server, text, size, MSG_NOSIGNAL));
    if (count <= 0)
      return;
    text += count;
    size -= count;
  }
}

// Returns "", an error message, or two terminated response file arguments, of which the second may
// be empty. A process that outlives `cloneprune run` cannot connect, and gets "".
static char *request_reply(const char *socket_path, char **arguments) {
  const size_t max_size = 8192;
  // Never unmapped: the reply becomes an argument of main, even if this library is unloaded.
  char *reply =
      mmap(NULL, max_size + 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reply == MAP_FAILED)
    return "cloneprune: error: out of memory\n";
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  strncpy(address.sun_path, socket_path, sizeof address.sun_path - 1);
  int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (TEMP_FAILURE_RETRY(connect(server, (struct sockaddr *)&address, sizeof address)) == 0) {
    char directory[PATH_MAX];
    send_field(server, getcwd(directory, sizeof directory));
    send_field(server, getenv("PATH"));
    send_field(server, getenv("COLLECT_GCC"));
    send_field(server, getenv("COLLECT_GCC_OPTIONS"));
    while (*arguments)
      send_field(server, *arguments++);
    shutdown(server, SHUT_WR);
    ssize_t count;
    for (size_t size = 0;
         (count = TEMP_FAILURE_RETRY(read(server, reply + size, max_size - size))) > 0;)
      size += count;
  }
  close(server);
  return reply;
}

// glibc passes main's own `arguments` array to constructors. Its length is fixed, so the first
// argument is replaced by a response file that contains the flags and that argument. Trailing flags
// replace the last argument likewise.
__attribute__((constructor)) static void initialize(int argument_count, char **arguments) {
  int saved_errno = errno;
  char *socket_path = getenv("CLONEPRUNE_RUN_SOCKET");
  if (socket_path && *socket_path && is_reported_program() && argument_count > 1) {
    char *reply = request_reply(socket_path, arguments);
    if (reply[0] == '@') {
      arguments[1] = reply;
      char *trailing_reply = reply + strlen(reply) + 1;
      if (trailing_reply[0])
        arguments[argument_count - 1] = trailing_reply;
      // Disables a second copy of this library, and interception in the plugin's own subprocesses.
      *socket_path = '\0';
    } else if (reply[0]) {
      _exit(write(STDERR_FILENO, reply, strlen(reply)) < 0 ? 2 : 1);
    }
  }
  errno = saved_errno;
}

// AddressSanitizer otherwise aborts a program in which another library is loaded before it.
const char *__asan_default_options(void) {
  return "verify_asan_link_order=0";
}
