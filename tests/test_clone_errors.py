"""An error while compiling or validating a clone rejects that clone, and never fails the build."""

import subprocess
import sys

import pytest

from differential import assert_same_output, compile_driver, get_cloned_functions
from harness import (
    AARCH64_TOOLCHAINS,
    ALL_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
    run_command,
)

pytestmark = pytest.mark.every_compiler

FUNCTIONS = """
void before(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] *= b[i]; }
void faulty(int *restrict a, int *b, int n) { BODY for (int i = 0; i < n; i++) a[i] += b[i] * 3; }
void after(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] ^= b[i] * b[i]; }
"""
MAIN = """
void before(int *, int *, int), faulty(int *, int *, int), after(int *, int *, int);
int a[99], b[99];
int main(void) {
    for (int i = 0; i < 99; i++) a[i] = b[i] = i;
    before(a, b, 99), faulty(a, b, 99), after(a, b, 99);
    print_digest(a, sizeof a);
}
"""
# A plugin that crashes GCC at pass number PASS_COUNT of any clone of `faulty`.
CRASHING_PLUGIN = """
#include <string.h>
#define DEFEVENT(name) name,
enum {
#include "plugin.def"
};
extern "C" void register_callback(const char *, int, void (*)(void *, void *), void *);
extern void *cfun;
const char *current_function_name();
int plugin_is_GPL_compatible, pass_count;
static void count_pass(void *, void *) {
    if (cfun && strstr(current_function_name(), "faulty.") && ++pass_count == PASS_COUNT)
        *(volatile int *)0 = 0;
}
extern "C" int plugin_init(void *, void *) {
    register_callback("crash", PLUGIN_PASS_EXECUTION, count_pass, 0);
    return 0;
}
"""


def assert_only_faulty_clone_is_rejected(project, *options, body=""):
    project.write_file("kernel.c", FUNCTIONS.replace("BODY", body))
    driver = compile_driver(project, MAIN)
    verdicts = assert_same_output(project, ["kernel.c"], "-O2", "-g", *options, objects=[driver])
    assert get_cloned_functions(project, verdicts) == {"before", "after"}
    assert "GCC could not compile it" in verdicts["faulty" + project.wide_suffix][1]
    assert (
        project.run_compiler(
            "-O2", "-c", "kernel.c", *options, *project.get_auto_flags("--keep-all")
        ).stderr
        == ""
    )


@parametrize_toolchains(X86_TOOLCHAINS)
@pytest.mark.parametrize("option", ["-Wall", "-Wfatal-errors", "-pipe"])
def test_error_from_gcc_drops_the_clone(project, option):
    # Only the clone realigns its stack for this array, and so needs the frame pointer.
    body = """int copy[64];
        for (int i = 0; i < 64; i++) copy[i] = b[i] * n;
        __asm__ volatile("" : : "r"(copy) : "rbp", "memory");"""
    assert_only_faulty_clone_is_rejected(project, option, "-fomit-frame-pointer", body=body)


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("pass_count", [5, 150], ids=["in GIMPLE", "in RTL"])
def test_internal_compiler_error_drops_the_clone(project, pass_count):
    project.write_file("crash.cc", CRASHING_PLUGIN)
    headers = project.run_compiler("-print-file-name=plugin").stdout.strip() + "/include"
    arguments = ["-shared", "-fPIC", f"-DPASS_COUNT={pass_count}", f"-iquote{headers}"]
    run_command("g++", *arguments, "crash.cc", "-o", "crash.so", cwd=project.directory)
    assert_only_faulty_clone_is_rejected(project, "-fplugin=./crash.so")


@parametrize_toolchains(AARCH64_TOOLCHAINS)
def test_instruction_that_the_assembler_rejects_drops_the_clone(project):
    source = """
        struct node { int payload[16]; _Bool is_wide; int version; };
        void emit_row(int row, long slot_count), emit_cell(int column, int version);
        void emit(struct node **nodes, unsigned count, long *restrict weights, const long *restrict factors) {
            for (unsigned row = 1; row < count; row++) {
                long slot_count = 0;
                for (unsigned i = 0; i <= row; i++) slot_count += nodes[i]->is_wide ? 2 : 1;
                for (unsigned i = 0; i < count; i++) weights[i] = weights[i] * factors[i] >> 3;
                for (unsigned column = 0; column < row; column++) {
                    int version = nodes[column]->version;
                    emit_row(row + 1, slot_count);
                    emit_cell(column, version);
                }
            }
        }
    """
    project.write_file("kernel.c", source)
    verdicts = project.collect_verdicts(
        "-O3", "-c", "kernel.c", flags=project.get_auto_flags("--keep-all")
    )
    verdict, reason = verdicts["emit._Msve2"]
    assert (verdict == "NOPRUNE") == ("emit._Msve2" in project.read_symbols("kernel.o"))
    assert verdict == "NOPRUNE" or "the assembler rejects" in reason


@parametrize_toolchains(X86_TOOLCHAINS)
def test_users_assembler_options_apply(project):
    project.write_file("kernel.c", FUNCTIONS.replace("BODY", ""))
    verdicts = project.collect_verdicts(
        "-O2", "-Wa,-march=corei7", "-c", "kernel.c", flags=project.get_auto_flags()
    )
    assert ["the assembler rejects" in reason for _, reason in verdicts.values()] == [True] * 3


@pytest.mark.parametrize("option", [("--keep", "*"), ("--keep-all",), ("--tune", "tuning")])
def test_internal_error_of_the_checker_drops_the_clone_and_warns(project, option):
    backend = project.write_file(
        "backend",
        f"""#!{sys.executable}
import sys
from cloneprune import backend
from cloneprune.interpreter import integers
integers._PLAIN["bit_xor"] = "not callable"
backend.main(sys.argv[-1])
""",
    )
    backend.chmod(0o755)
    project.write_file("kernel.c", FUNCTIONS.replace("BODY", ""))
    flags = [flag for flag in project.get_auto_flags(*option) if "-report=" not in flag]
    command = [
        "-O2",
        "-Werror",
        "-c",
        "kernel.c",
        *flags,
        f"-fplugin-arg-cloneprune-python={backend}",
    ]
    process = subprocess.run(
        [project.toolchain.cc, *command], cwd=project.directory, capture_output=True, text=True
    )
    assert process.returncode == 0
    assert "warning: cloneprune: internal error while checking after." in process.stderr
    assert "TypeError" in process.stderr
    cloned = {
        name.partition(".")[0] for name in project.read_symbols("kernel.o") if ".arch" in name
    }
    assert cloned == {"before", "faulty"}
    with pytest.raises(AssertionError, match="internal error"):
        project.run_compiler(*command)
