"""Extracts the shell recipes from a documentation page, and runs them with `sh`."""

import os
import re
from pathlib import Path

from harness import CLONEPRUNE, ROOT, run_command

# Container images often set this variable, and pip and Meson then recompile at every start.
CACHE_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
KERNEL = """
void scale(int *restrict out, const int *restrict in, int count, int gain) {
  for (int i = 0; i < count; i++)
    out[i] = in[i] * gain / 7 + out[i];
}
"""
MAIN = """
#include <stdio.h>
void scale(int *, const int *, int, int);
int in[4096], out[4096];
volatile int length = 4096;
int main(int count, char **words) {
  for (int i = 0; i < 4096; i++)
    in[i] = i;
  for (int round = 0; round < 1000; round++)
    scale(out, in, length, 6 + count);
  printf("%d\\n", out[4095]);
}
"""
OUTPUT = "4095000\n"
# The link line has no CFLAGS, as in many hand-written makefiles.
C_MAKEFILE = "CFLAGS = -O2\ndemo: main.o kernel.o\n\t$(CC) $(LDFLAGS) $^ -o $@\n"
C_PROJECT = {"kernel.c": KERNEL, "main.c": MAIN, "Makefile": C_MAKEFILE}
# The kernel in C, C++ and Fortran, and a program that calls all three and prints `OUTPUT`.
MIXED_SOURCES = {
    "kernel.c": KERNEL,
    "kernel_cxx.cpp": KERNEL.replace("restrict", "__restrict").replace(
        "void scale", 'extern "C" void scale_cxx'
    ),
    "kernel_fortran.f90": """
subroutine scale_fortran(out, in, count, gain) bind(c)
  integer, value :: count, gain
  integer :: out(count), in(count)
  out = in * gain / 7 + out
end subroutine
""",
    "main.c": """
#include <stdio.h>
typedef void Kernel(int *, const int *, int, int);
Kernel scale, scale_cxx, scale_fortran, *volatile kernels[] = {scale, scale_cxx, scale_fortran};
int in[4096] = {[4095] = 1365000}, out[4096];
int main(int count, char **arguments) {
  for (int index = 0; index < 3; index++)
    kernels[index](out, in, 4096, 6 + count);
  printf("%d\\n", out[4095]);
}
""",
}


def read_recipes(page):
    """Map each heading of docs/`page` to the fenced code blocks in its section."""
    _, *sections = re.split(r"(?m)^#+ (.*)\n", (ROOT / "docs" / page).read_text())
    blocks = [re.findall(r"(?s)```\w+\n(.*?)```", text) for text in sections[1::2]]
    return {
        heading: code_blocks
        for heading, code_blocks in zip(sections[::2], blocks, strict=True)
        if code_blocks
    }


def write_files(project, files):
    for name, text in files.items():
        project.write_file(name, text)


def run_shell(project, script, **variables):
    return run_script(project, script, **variables).stdout


def run_script(project, script, **variables):
    env = {
        "PATH": f"{project.directory}/bin:{Path(CLONEPRUNE).parent}:{os.environ['PATH']}",
        "CCACHE_DIR": str(project.directory / "ccache"),
        **CACHE_BYTECODE,
        **variables,
    }
    unset = "unset CC CXX CFLAGS CXXFLAGS FC FFLAGS LDFLAGS MAKEFLAGS"
    process = run_command("sh", "-ec", f"{unset}\n{script}", cwd=project.directory, env=env)
    assert "warning: cloneprune" not in (process.stdout + process.stderr).lower()
    return process


def list_clone_symbols(project, name="demo"):
    return {symbol for symbol in project.read_symbols(name) if project.wide_suffix in symbol}
