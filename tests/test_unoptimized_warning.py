"""--auto warns of a file that is compiled without optimization, and of nothing else."""

import pytest

from dispatch_tracing import KERNEL
from harness import ALL_TOOLCHAINS, FORTRAN_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains

WARNING = "compiled without optimization"
MAIN = "int main(void) { do {} while (0); return 0; }\n"


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_single_non_fatal_warning_names_the_cause_and_the_fix(project):
    project.write_file("a.c", KERNEL + KERNEL.replace("add", "multiply"))
    diagnostics = project.run_compiler(
        "-Wall", "-Werror", "-c", "a.c", *project.get_auto_flags()
    ).stderr
    assert diagnostics.count("warning:") == 1
    assert "a.c:1:" in diagnostics and WARNING in diagnostics and "add -O2 to CFLAGS" in diagnostics


def test_tuning_build_warns(project):
    flags = project.get_auto_flags("--tune", project.directory / "tuning")
    assert (
        project.run_compiler(
            "-O0", "-c", project.write_file("a.cpp", KERNEL), "-Drestrict=", *flags
        ).stderr.count(WARNING)
        == 1
    )


@parametrize_toolchains([name for name in SAMPLE_TOOLCHAINS if name in FORTRAN_TOOLCHAINS])
def test_fortran_array_operation_counts_as_a_loop(project):
    project.write_file("a.f90", "subroutine twice(a, n)\nreal :: a(n)\na = 2 * a\nend subroutine\n")
    assert (
        project.run_compiler("-Werror", "-c", "a.f90", *project.get_auto_flags()).stderr.count(
            WARNING
        )
        == 1
    )


@pytest.mark.parametrize(
    ("path", "source", "level"),
    [
        ("a.c", KERNEL, "-Og"),
        ("a.c", MAIN, "-O0"),
        ("a.c", '#pragma GCC optimize("O0")\n' + KERNEL, "-O2"),
        ("a.c", KERNEL + '__attribute__((optimize("O2"))) ' + MAIN, "-O0"),
        ("conftest.c", KERNEL, "-O0"),
        ("CMakeFiles/CMakeScratch/TryCompile-1/src.c", KERNEL, "-O0"),
        ("CMakeFiles/CMakeTmp/src.c", KERNEL, "-O0"),
    ],
    ids=["Og", "no-loop", "pragma", "attribute", "autoconf", "cmake", "old-cmake"],
)
def test_no_warning_for_a_chosen_level_or_a_configure_test(project, path, source, level):
    file = project.write_file(path, source)
    assert (
        project.run_compiler(
            level, "-c", file.name, *project.get_auto_flags(), cwd=file.parent
        ).stderr
        == ""
    )


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize(("level", "warning_count"), [("-O2", 0), ("-O0", 1)])
def test_lto_warns_in_the_compile_and_never_in_the_link(project, level, warning_count):
    project.write_file("a.c", KERNEL)
    diagnostics = project.run_compiler(
        level, "-flto", "-fPIC", "-c", "a.c", *project.get_auto_flags()
    ).stderr
    assert diagnostics.count(WARNING) == warning_count
    assert (
        project.run_compiler(
            "-flto", "-shared", "a.o", "-o", "lib.so", *project.get_auto_flags()
        ).stderr
        == ""
    )
    assert ("add" + project.wide_suffix in project.read_symbols("lib.so")) == (level == "-O2")
