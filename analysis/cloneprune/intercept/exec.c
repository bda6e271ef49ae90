// Passes the variables of `cloneprune run` on to build programs, even if the build clears or
// overwrites them. The exec functions may run after vfork, so they allocate only on the stack.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { max_variable_count = 16, max_list_size = 8192 };

// The lines of CLONEPRUNE_RUN_VARIABLES, and that variable itself. Each is a separator and then
// NAME=value, as environment.py describes. They are copies, because a process may overwrite its
// own.
static const char *variables[max_variable_count];
static size_t variable_count;

static __typeof__(execve) *next_execve, *next_execvpe;
static __typeof__(posix_spawn) *next_posix_spawn, *next_posix_spawnp;

// Called at start-up, as dlsym is unsafe after vfork. Another library's constructor can run first.
static void resolve_next_functions(void) {
  if (next_posix_spawnp)
    return;
  next_execve = dlsym(RTLD_NEXT, "execve");
  next_execvpe = dlsym(RTLD_NEXT, "execvpe");
  next_posix_spawn = dlsym(RTLD_NEXT, "posix_spawn");
  next_posix_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
}

static void save_variables(const char *list) {
  static char lines[max_list_size], list_variable[max_list_size + 32];
  strcpy(lines, list);
  for (char *rest = lines; rest && variable_count < max_variable_count - 1;)
    variables[variable_count++] = strsep(&rest, "\n");
  strcpy(stpcpy(list_variable, "=CLONEPRUNE_RUN_VARIABLES="), list);
  variables[variable_count++] = list_variable;
}

__attribute__((constructor)) static void initialize(void) {
  resolve_next_functions();
  const char *list = getenv("CLONEPRUNE_RUN_VARIABLES");
  // sccache's server also compiles for other builds, each with its own environment.
  if (list && *list && strlen(list) < max_list_size &&
      strcmp(program_invocation_short_name, "sccache") != 0)
    save_variables(list);
}

// Other programs get the environment that the build gives them, as its tests may depend on that.
static bool is_build_program(const char *path) {
  static const char *const names[] = {
      "sh",       "bash", "dash", "make",   "gmake",   "ninja",     "cmake",
      "meson",    "cc",   "c++",  "ccache", "sccache", "configure", "dpkg-buildpackage",
      "fakeroot", "nice", "pip"};
  static const char *const substrings[] = {"gcc", "g++", "gfortran", "-cc", "-c++", ".sh"};
  const char *name = basename(path);
  for (size_t index = 0; index < sizeof names / sizeof *names; index++)
    if (strcmp(name, names[index]) == 0)
      return true;
  for (size_t index = 0; index < sizeof substrings / sizeof *substrings; index++)
    if (strstr(name, substrings[index]))
      return true;
  return false;
}

// Only a compile with -c runs in sccache's server. A response file may hide that option.
static bool is_sccache_compile(const char *path, char *const *arguments) {
  if (strcmp(basename(path), "sccache") == 0)
    for (; *arguments; arguments++)
      if (strcmp(*arguments, "-c") == 0 || **arguments == '@')
        return true;
  return false;
}

static size_t count_entries(char *const *environment) {
  size_t count = 0;
  while (environment && environment[count])
    count++;
  return count;
}

// Returns the index in `environment` of the entry with the name of `entry`, or the entry count.
static size_t find_entry(char *const *environment, const char *entry) {
  size_t prefix_size = strcspn(entry, "=") + 1, index = 0;
  while (environment && environment[index] && strncmp(environment[index], entry, prefix_size) != 0)
    index++;
  return index;
}

static const char *get_entry(char *const *environment, const char *entry) {
  return environment ? environment[find_entry(environment, entry)] : NULL;
}

static bool needs_variables(const char *path, char *const *environment) {
  if (!variable_count || !is_build_program(path))
    return false;
  // The first variable is the socket. Another value is that of a nested run, or is empty to opt
  // out.
  const char *socket_entry = get_entry(environment, variables[0] + 1);
  return !socket_entry || strcmp(socket_entry, variables[0] + 1) == 0;
}

// Returns the size that `restore_variables` needs for `text`.
static size_t measure_text(char *const *environment) {
  size_t size = 0;
  for (size_t index = 0; index < variable_count; index++) {
    const char *entry = get_entry(environment, variables[index] + 1);
    size += entry ? strlen(entry) + strlen(variables[index]) : 0;
  }
  return size;
}

// Copies `environment` to `entries` and adds `variables`. Joined lists are stored in `text`.
static void restore_variables(char *const *environment, char **entries, char *text) {
  size_t count = count_entries(environment);
  for (size_t index = 0; index < count; index++)
    entries[index] = environment[index];
  entries[count] = NULL;
  for (size_t index = 0; index < variable_count; index++) {
    const char separator = variables[index][0], *entry = variables[index] + 1;
    size_t prefix_size = strcspn(entry, "=") + 1;
    char **slot = &entries[find_entry(entries, entry)];
    if (!*slot)
      slot[1] = NULL;
    if (!*slot || separator == '=' || !(*slot)[prefix_size]) {
      *slot = (char *)entry;
    } else if (!strstr(*slot + prefix_size, entry + prefix_size)) {
      char *end = stpcpy(text, *slot);
      *slot = text;
      *end = separator;
      text = stpcpy(end + 1, entry + prefix_size) + 1;
    }
  }
}

// sccache removes LD_PRELOAD from a compiler's environment, and is often linked statically. So it
// is started with this library in LD_AUDIT too. Other programs are not, because LD_AUDIT limits
// the static TLS of their libraries.
static void add_audit_variable(char **entries) {
  char **slot = &entries[find_entry(entries, "CLONEPRUNE_RUN_LD_AUDIT=")];
  if (*slot)
    *slot += strlen("CLONEPRUNE_RUN_");
}

// Makes the dynamic linker unload the LD_AUDIT copy of this library after its constructors.
unsigned la_version(__attribute__((unused)) unsigned version) {
  return 0;
}

// Prepares the parameter `environment` for starting the program `path`.
#define PREPARE_ENVIRONMENT(path, arguments, environment)                                          \
  resolve_next_functions();                                                                        \
  bool is_needed = needs_variables(path, environment);                                             \
  char *entries[1 + (is_needed ? count_entries(environment) + variable_count : 0)];                \
  char text[1 + (is_needed ? measure_text(environment) : 0)];                                      \
  if (is_needed) {                                                                                 \
    restore_variables(environment, entries, text);                                                 \
    if (is_sccache_compile(path, arguments))                                                       \
      add_audit_variable(entries);                                                                 \
    environment = entries;                                                                         \
  }

int execve(const char *path, char *const *arguments, char *const *environment) {
  PREPARE_ENVIRONMENT(path, arguments, environment);
  return next_execve(path, arguments, environment);
}

int execvpe(const char *path, char *const *arguments, char *const *environment) {
  PREPARE_ENVIRONMENT(path, arguments, environment);
  return next_execvpe(path, arguments, environment);
}

int execv(const char *path, char *const *arguments) {
  return execve(path, arguments, environ);
}

int execvp(const char *path, char *const *arguments) {
  return execvpe(path, arguments, environ);
}

int posix_spawn(pid_t *process, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const *arguments,
                char *const *environment) {
  PREPARE_ENVIRONMENT(path, arguments, environment);
  return next_posix_spawn(process, path, actions, attributes, arguments, environment);
}

int posix_spawnp(pid_t *process, const char *path, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const *arguments,
                 char *const *environment) {
  PREPARE_ENVIRONMENT(path, arguments, environment);
  return next_posix_spawnp(process, path, actions, attributes, arguments, environment);
}
