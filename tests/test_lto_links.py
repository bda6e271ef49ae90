"""An -flto link either creates the clones or prints a non-fatal warning that it has none."""

import pytest

from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_cloneprune

NO_CLONES_WARNING = "cloneprune: this link makes no clones"
KERNEL = """
__attribute__((noinline, used)) void scale(int *restrict out, const int *restrict in, int count) {
  for (int i = 0; i < count; i++)
    out[i] = in[i] * 9 / 7;
}
"""
MAIN = """
void scale(int *, const int *, int);
int in[999] = {[998] = 7}, out[999];
int main(int count, char **words) { scale(out, in, 998 + count); return out[998] != 9; }
"""
FATAL_WARNING_OPTIONS = ("-Werror", "-Wl,--fatal-warnings")


def compile_objects(project, *flags):
    sources = project.write_file("kernel.c", KERNEL), project.write_file("main.c", MAIN)
    assert project.run_compiler("-O3", "-fno-ipa-cp", "-flto", *flags, "-c", *sources).stderr == ""


def link_program(project, *flags):
    """Link with `flags`, and return (whether `scale` has a clone, the warning count)."""
    process = project.run_compiler(
        *FATAL_WARNING_OPTIONS, *flags, "main.o", "kernel.o", "-o", "program"
    )
    project.run_on_all_cpus("program")
    has_clone = f"scale{project.wide_suffix}" in project.read_symbols("program")
    return has_clone, process.stderr.count(NO_CLONES_WARNING)


def filter_libtool_flags(flags):
    return [flag for flag in flags if not flag.startswith("-f")]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_link_gets_clones_or_one_warning(project):
    flags = project.get_auto_flags("--keep-all")
    compile_objects(project, *flags)
    assert link_program(project) == (False, 1)
    assert link_program(project, *flags) == (True, 0)
    assert link_program(project, *filter_libtool_flags(flags)) == (True, 0)


@parametrize_toolchains(["x86-12", "x86-16"])
@pytest.mark.parametrize("partition", ["none", "max"])
def test_any_partitioning_and_repeated_flags(project, partition):
    flags = project.get_auto_flags("--keep-all", "--drop", "100% a b")
    compile_objects(project, *flags)
    assert link_program(
        project, f"-flto-partition={partition}", *filter_libtool_flags(flags) * 2
    ) == (True, 0)
    has_clone, warning_count = link_program(project, f"-flto-partition={partition}")
    assert warning_count and not has_clone


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_fat_objects_have_their_clones_without_lto(project):
    compile_objects(project, "-ffat-lto-objects", *project.get_auto_flags("--keep-all"))
    assert link_program(project, "-fno-lto") == (True, 0)
    assert link_program(project) == (False, 1)


def test_plan_warns_only_if_it_has_clones(project):
    flags = project.get_auto_flags("--keep-all", "--report", project.directory / "reports")
    compile_objects(project, *flags)
    link_program(project, *filter_libtool_flags(flags))
    plan = run_cloneprune("plan", project.directory / "reports").stdout
    plan_flags = project.get_flags("--plan", project.write_file("plan", plan))
    compile_objects(project, *plan_flags)
    assert link_program(project, *filter_libtool_flags(plan_flags)) == (True, 0)
    assert link_program(project) == (False, 1)

    empty_plan = project.write_file("empty", plan.partition("\n")[0] + "\n")
    compile_objects(project, *project.get_flags("--plan", empty_plan))
    assert link_program(project) == (False, 0)


def test_fatal_assembler_warnings_do_not_break_the_link(project):
    compile_objects(project, "-Wa,--fatal-warnings", *project.get_auto_flags("--keep-all"))
    assert link_program(project) == (False, 0)


def test_specs_file_alone_loads_no_plugin_into_a_compile(project):
    project.write_file("kernel.c", KERNEL)
    project.run_compiler(
        "-O3", *filter_libtool_flags(project.get_auto_flags("--keep-all")), "-c", "kernel.c"
    )
    assert set(project.read_symbols("kernel.o")) >= {"scale"}
    assert f"scale{project.wide_suffix}" not in project.read_symbols("kernel.o")
