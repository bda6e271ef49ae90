"""The programs that the tests of `tune` and `optimize` share.

The kernels get their iteration counts from `by_version`, which distinguishes a clone from an
original by its return address. So each clone is faster, slower or incorrect by a large margin,
independent of the host and its load.
"""

import re
import time
from pathlib import Path

import pytest

from cloneprune.optimize.counts import CounterFiles

# Linked last, so that the address of `by_version` is between the originals and the clones.
VERSION_DETECTOR_SOURCE = """
__attribute__((visibility("hidden"))) long by_version(long original, long clone) {
  return __builtin_return_address(0) > (void *)by_version ? clone : original;
}
"""
# The `optimize` attribute limits each kernel to one candidate per target, which shortens tuning.
KERNELS = """
long by_version(long original, long clone);
int pause(void);
volatile long sink;
#define KERNEL(name, steps, clone_steps, clone_result) \\
  __attribute__((optimize("O2"), noinline)) long name(long n) { \\
    long sum = 0; \\
    for (long i = by_version(steps, clone_steps); i > 0; i--) sum += __builtin_popcountl(i * n); \\
    sink = sum; \\
    return clone_result; \\
  }
KERNEL(faster, 20000, 1, n)
KERNEL(also_faster, 10000, 1, n + 1)
KERNEL(slower, 5000, 100000, n)
KERNEL(unused, 20000, 1, n + 2)
KERNEL(wrong, 10000, 1, n + by_version(0, 1))
KERNEL(crashing, 10000, 1, *(volatile long *)by_version((long)&sink, 0) * 0)
KERNEL(hanging, 10000, 1, by_version(0, 1) ? pause() : n)
"""
NAMES = re.findall(r"^KERNEL\((\w+)", KERNELS, re.M)
DECLARATIONS = "".join(f"long {name}(long);\n" for name in NAMES)
MAIN = f"""
#include <stdio.h>
#include <string.h>
{DECLARATIONS}
int main(int argc, char **argv) {{
  long sum = 0;
  for (int n = 0; n < 1200; n++)
    for (int i = 1; i < argc; i++) {{
      {"".join(f'if (!strcmp(argv[i], "{name}")) sum += {name}(n);' for name in NAMES)}
      if (!strcmp(argv[i], "once")) return faster(0);
    }}
  printf("%ld\\n", sum);
}}
"""
OLD_PLAN = "the plan from before\n"


THREADS_AND_CHILDREN = f"""
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
{DECLARATIONS}
static void *work(void *kernel) {{
  for (int n = 0; n < 600; n++) ((long (*)(long))kernel)(n);
  return 0;
}}
int main(int argc, char **argv) {{
  pthread_t threads[2];
  sigset_t all;
  if (argc > 1) return !!work(unused);
  faster(1);
  if (poll(0, 0, 5) != 0) return 1;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, 0);
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, faster);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
  if (!fork()) work(also_faster), execl(argv[0], argv[0], "again", NULL);
  int status;
  return wait(&status) < 0 || status;
}}
"""


EXTENSION = f"""
#include <Python.h>
{DECLARATIONS}
static PyObject *call(PyObject *self, PyObject *n) {{
  return PyLong_FromLong(faster(PyLong_AsLong(n)));
}}
static PyMethodDef methods[] = {{{{"call", call, METH_O}}, {{0}}}};
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "extension", 0, -1, methods}};
PyObject *PyInit_extension(void) {{ return PyModule_Create(&module); }}
"""
VECTOR_SOURCE = """
#include <stdio.h>
long by_version(long original, long clone) __attribute__((leaf));
int a[1024], b[1024];
__attribute__((noinline)) void scale(int *restrict to, const int *restrict from, int n) {
  for (long pass = by_version(PASSES, 1); pass > 0; pass--)
    for (int i = by_version(0, 0); i < n; i++) to[i] = from[i] * from[i] + 3;
}
int main(void) {
  for (int i = 0; i < 1024; i++) b[i] = i;
  for (int i = 0; i < 40; i++) scale(a, b, 1000 + i % 20);
  printf("%d %d\\n", a[5], a[1018]);
}
"""


def run_counting_build(project, symbols, *options):
    files = CounterFiles(project.directory, symbols)
    workspace = f"-fplugin-arg-cloneprune-workspace={project.directory}"
    flags = [*project.get_flags(), workspace, "-fplugin-arg-cloneprune-count", "-fchecking"]
    project.run_compiler(*options, *flags, "-o", "counting")
    files.reset_counters()
    project.run_program("counting")
    return files.read_counts()


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("the condition was not met within the 60 s timeout")


def has_process_exited(pid_file):
    status = Path("/proc", pid_file.read_text().strip(), "stat")
    try:
        return ") Z " in status.read_text()
    except OSError:
        return True


HANGING_COMMAND = ["sh", "-c", "sleep 200 & echo $! > $TMPDIR/../pid; wait"]
