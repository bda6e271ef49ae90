"""The plugin works with any other compiler option, and its forked compiles have no side effects."""

import os
import shutil

import pytest

from harness import SAMPLE_TOOLCHAINS, parametrize_toolchains, parse_dump

SOURCE = """
#include <stdio.h>
static IDLE int bump(int x) { return x + 1; }
__attribute__((noinline)) void add(int *restrict a, int *b, int n) {
    for (int i = 0; i < n; i++) a[i] *= b[i];
}
int a[99] = {[70] = 6}, b[99] = {[70] = 7};
int main(int n, char **v) { add(a, b, 97 + bump(n)); printf("%d", a[70]); }
"""
HARDENING = (
    "-O2 -g -fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=2 -fexceptions "
    "-fasynchronous-unwind-tables -fno-omit-frame-pointer -grecord-gcc-switches -Wformat "
    "-Werror=format-security -ffile-prefix-map=/tmp=. -fPIE -pie -Wl,-z,relro,-z,now "
)
OPTIONS = [
    *("-O0", "-Og", "-O1", "-Os", "-O3 -g3", "-O3 -gsplit-dwarf -g", "-O3 -pipe", "-O3 -fPIC"),
    *("-O3 -save-temps", "-O3 -static", "-O3 -g -fcompare-debug", "-O3 -Wall -Werror -fno-plt"),
    *("-O3 -flto=auto -ffat-lto-objects -g", "-O3 -ffunction-sections -Wl,--gc-sections"),
    *("-O3 -fpatchable-function-entry=4", "-O3 -fno-toplevel-reorder", "-O3 -fipa-pta"),
]
X86_OPTIONS = [
    *("-O3 -masm=intel", "-O3 -fverbose-asm -dA -dp", "-O3 -pg -mfentry"),
    *("-O3 -fsanitize=address,undefined", HARDENING + "-fcf-protection"),
]


def get_prune_and_auto_flags(project):
    return project.get_auto_flags("--prune", "--keep-all")


@pytest.mark.parametrize(
    ("project", "options"),
    [("x86-12", options) for options in OPTIONS + X86_OPTIONS]
    + [("x86-16", options) for options in OPTIONS[4:] + X86_OPTIONS[:2]]
    + [("a64-15", options) for options in [*OPTIONS, HARDENING + "-mbranch-protection=standard"]],
    indirect=["project"],
)
def test_program_is_pruned_and_cloned_and_runs(project, options):
    project.write_file("a.c", SOURCE)
    arguments = [*options.split(), "a.c", "-o", "program"]
    assert project.collect_verdicts(*arguments)["bump" + project.redundant_suffix][0] == "PRUNE"
    assert (
        "cloneprune"
        not in project.run_compiler(*arguments, *get_prune_and_auto_flags(project)).stderr
    )
    assert project.run_program("program").stdout == "42"
    symbols = project.read_symbols("program")
    assert "bump" + project.redundant_suffix not in symbols
    assert any(name.startswith("add") and name.endswith(project.wide_suffix) for name in symbols)


def test_coverage_counts_match_the_plain_build(project):
    project.write_file("a.c", SOURCE.replace("IDLE", ""))
    counts = []
    for flags in ([], get_prune_and_auto_flags(project)):
        project.run_compiler("-O3", "--coverage", "-frandom-seed=1", "a.c", "-o", "program", *flags)
        project.run_program("program")
        gcda_path = project.directory / "program-a.gcda"
        counts.append((gcda_path.read_bytes(), gcda_path.with_suffix(".gcno").read_bytes()))
        gcda_path.unlink()
    assert counts[0] == counts[1]


@pytest.mark.parametrize("option", ["-E", "-fsyntax-only", "-M"])
def test_modes_without_code_generation_are_unchanged(project, option):
    project.write_file("a.c", SOURCE)
    process = project.run_compiler(option, "a.c", *get_prune_and_auto_flags(project))
    assert (process.stdout, process.stderr) == (project.run_compiler(option, "a.c").stdout, "")


def test_standard_input_several_sources_and_a_precompiled_header(project):
    flags = ["-O3", *project.get_auto_flags("--prune", "--dump")]
    project.run_compiler(*flags, "-xc", "-", "-o", "program", input=SOURCE)
    assert project.run_program("program").stdout == "42"
    project.write_file("all.h", "static IDLE int twice(int x) { return 2 * x; }")
    project.run_compiler(*flags, "all.h")
    project.write_file("all.h", "#error the precompiled header was not used")
    project.write_file("a.c", '#include "all.h"\n' + SOURCE)
    project.write_file("b.c", '#include "all.h"\nint b_twice(int x) { return twice(x); }')
    project.run_compiler(*flags, "-Winvalid-pch", "-c", "a.c", "b.c")
    (dump,) = project.directory.glob("b.c.*.cloneprune")
    assert parse_dump(dump.read_text())["twice.popcnt"][0] == "PRUNE"
    assert "add.arch_x86_64_v3" in project.read_symbols("a.o")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_forked_compiles_have_no_side_effects(project):
    """If no version is removed or added, all output files and warnings equal the plain compile's."""
    source = "IDLE int f(int x) { int unset; int big[2]; return big[x + 5 - x] + unset; }"
    verbose_options = (
        "-O2 -g -gsplit-dwarf -Wall -MD -fstack-usage -fcallgraph-info -fopt-info-all=notes "
    )
    verbose_options += "-fdump-tree-optimized -fdump-rtl-expand -fdump-noaddr -save-temps -c a.c"
    results = []
    for flags in ([], project.get_flags("--prune", "--keep", "*")):
        project.write_file("build/a.c", source)
        build_directory = project.directory / "build"
        diagnostics = project.run_compiler(
            *verbose_options.split(), *flags, cwd=build_directory
        ).stderr
        results.append(
            (diagnostics, {path.name: path.read_bytes() for path in build_directory.iterdir()})
        )
        shutil.rmtree(build_directory)
    assert "warning" in results[0][0]
    assert results[0] == results[1]


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_object_is_reproducible_across_runs_and_directories(project):
    objects = set()
    for name in ("one", "another folder"):
        directory = project.write_file(f"{name}/a.c", SOURCE).parent
        flags = project.get_auto_flags("--prune", "--report", directory / "reports")
        project.run_compiler(
            "-O3", "-g", f"-ffile-prefix-map={directory}=.", "-c", "a.c", *flags, cwd=directory
        )
        objects.add((directory / "a.o").read_bytes())
    assert len(objects) == 1


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_debug_info_never_changes_the_dump(project):
    project.write_file("a.c", SOURCE)
    flags = project.get_auto_flags("--prune")
    plain, debug = (
        project.collect_verdicts("-O3", debug_option, "-c", "a.c", flags=flags)
        for debug_option in ("-g0", "-g3")
    )
    assert plain == debug


@pytest.mark.parametrize(
    ("project", "option", "pattern"),
    [
        ("x86-12", "-fplugin-arg-cloneprune-dump", "a.c.*t.cloneprune"),
        ("x86-12", "-fplugin-arg-cloneprune-dump=x=y.txt", "x=y.txt"),
        ("x86-12", "-fdump-tree-all", "a.c.*t.cloneprune"),
        ("x86-16", "-fdump-tree-all", "a.c.*t.cloneprune"),
        ("x86-14", "-fdump-tree-cloneprune", "a.c.*t.cloneprune"),
        ("x86-15", "-fdump-tree-cloneprune=named", "named"),
    ],
    indirect=["project"],
)
def test_each_dump_option_writes_only_the_verdicts(project, option, pattern):
    project.write_file("a.c", SOURCE)
    for _ in range(2):
        project.run_compiler("-O2", "-c", "a.c", project.get_flags()[0], option)
    (dump,) = project.directory.glob(pattern)
    assert dump.read_text() == (
        "PRUNE: bump\n  PRUNE bump.popcnt: same as bump.default (1 block, 2 statements)\n"
    )


def test_reports_of_equal_file_names_coexist_and_a_rebuild_replaces_its_own(project):
    reports = project.directory / "reports"
    flags = project.get_flags("--report", reports)
    for directory in ("x", "y", "x"):
        project.run_compiler(
            "-O2", "-c", "a.c", *flags, cwd=project.write_file(f"{directory}/a.c", SOURCE).parent
        )
    assert len(os.listdir(reports)) == 2
    project.run_compiler(
        "-O2", "-c", "a.c", *flags, cwd=project.write_file("x/a.c", "int plain;").parent
    )
    assert sorted("bump" in path.read_text() for path in reports.iterdir()) == [False, True]
