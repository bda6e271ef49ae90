"""`cloneprune plan` merges a build's reports into a file that `--plan` applies."""

import os

from harness import ROOT, parametrize_toolchains, run_cloneprune

SQUARE = "void {}(int *a) {{ for (int i = 0; i < 4096; i++) a[i] *= a[i]; }}\n"


def compile_with_report(project, source, *options, output="out.o"):
    flags = project.get_flags("--report", project.directory / "reports", *options)
    project.run_compiler("-O3", "-c", source, "-o", output, *flags)


def run_plan(project, *options, **run_options):
    return run_cloneprune("plan", "reports", *options, cwd=project.directory, **run_options)


def read_plan_entries(project):
    return [line for line in run_plan(project).stdout.splitlines()[1:] if line and line[0] != "#"]


@parametrize_toolchains(["x86-12", "a64-15"])
def test_plan_reproduces_the_symbols_of_the_reporting_build(project):
    source = (ROOT / "test_clone" / "mixer.c").read_text() + SQUARE.format("square")
    project.write_file("my mixer #1.c", source)
    compile_with_report(
        project, "my mixer #1.c", "--prune", "--auto", project.wide_target, "--keep", "square"
    )
    assert run_plan(project, "-o", "saved.plan").stdout == ""
    flags = project.get_flags("--plan", project.directory / "saved.plan")
    assert (
        project.run_compiler("-O3", "-c", "my mixer #1.c", "-o", "planned.o", *flags).stderr == ""
    )
    symbols = project.read_symbols("planned.o").keys()
    assert symbols == project.read_symbols("out.o").keys()
    assert "square" + project.wide_suffix in symbols and "clip.default" not in symbols


def test_lines_are_grouped_sorted_and_not_repeated(project):
    project.write_file(
        "b.cpp", "IDLE int zulu(int x) { return x; } IDLE int alfa(int x) { return -x; }"
    )
    project.write_file("a.c", "IDLE int plain(int x) { return x; }")
    for source, output in (("b.cpp", "1.o"), ("b.cpp", "2.o"), ("a.c", "3.o")):
        compile_with_report(project, source, output=output)
    lines = read_plan_entries(project)
    assert [" ".join(line.split()[:2]) for line in lines] == [
        *("unit a.c", "prune plain"),
        *("unit b.cpp", "prune _Z4alfai", "prune _Z4zului"),
    ]
    assert [line.partition("  # ")[2] for line in lines] == ["", "", "", "alfa(int)", "zulu(int)"]


def test_used_targets_are_listed_once_in_priority_order(project):
    for name, targets in (("a", "sse4.2"), ("b", "x86-64-v3,sse4.2"), ("c", "x86-64-v4")):
        source = project.write_file(f"{name}.c", SQUARE.format(name))
        compile_with_report(project, source, "--auto", targets, "--keep-all", output=f"{name}.o")
    compile_with_report(
        project, project.write_file("d.c", "int one(void) { return 1; }"), "--auto", "avx"
    )
    targets = [line.split()[1] for line in read_plan_entries(project) if line.startswith("target ")]
    assert targets == ["x86-64-v4", "x86-64-v3", "sse4.2"]


def test_conflicting_target_definitions_are_an_error_and_preserve_the_old_plan(project):
    compile_with_report(
        project, project.write_file("a.c", SQUARE.format("a")), "--auto", "avx2", "--keep-all"
    )
    (report,) = (project.directory / "reports").iterdir()
    changed = report.read_text().replace("target avx2 avx2 ", "target avx2 avx2 f")
    project.write_file("reports/other.cloneprune", changed)
    old_plan = project.write_file("saved.plan", "as it was")
    process = run_plan(project, "-o", old_plan, check=False)
    assert process.returncode == 2 and "define the target avx2 differently" in process.stderr
    assert report.name in process.stderr and old_plan.read_text() == "as it was"


def test_output_follows_a_symlink_and_leaves_no_temporary_file(project):
    compile_with_report(project, project.write_file("a.c", "IDLE int f(int x) { return x; }"))
    link_target = project.write_file("kept/real.plan", "old")
    link_target.chmod(0o640)
    (project.directory / "link.plan").symlink_to(link_target)
    run_plan(project, "-o", "link.plan")
    assert (
        link_target.read_text() == run_plan(project).stdout
        and link_target.stat().st_mode & 0o777 == 0o640
    )
    assert os.listdir(link_target.parent) == ["real.plan"]
