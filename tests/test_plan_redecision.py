"""A stale plan entry is decided again, and never changes the program's results."""

import re
import shutil

import pytest

from ci.toolchains import TOOLCHAINS
from cloneprune.formats.plan import Plan
from cloneprune.reporting.files import load_reports
from cloneprune.tune.candidates import TuningBuild
from harness import ROOT, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_cloneprune

SOURCE = """
#include <stdio.h>
LINKAGE void scale(TYPE *restrict out, const TYPE *restrict in, int count, int step) { BODY; }
EXTRA
TYPE in[1024], out[1024];
volatile int length = 1024;
int main(int argc, char **argv) {
  for (volatile int i = 0; i < 1024; i++) in[i] = out[i] = (TYPE)(i * 1.37 + argc);
  scale(out, in, length, STEP);
  unsigned hash = 0;
  for (volatile unsigned i = 0; i < sizeof out; i++) hash = hash * 31 + ((unsigned char *)out)[i];
  printf("%u", hash);
}
"""
LOOP = "for (int i = 0; i < count; i++) out[i] = out[i] * in[i] + step"
MACROS = {
    "LINKAGE": "__attribute__((noinline))",
    "TYPE": "int",
    "BODY": LOOP,
    "STEP": "argc",
    "EXTRA": "",
}
EDITED_LOOP = LOOP + " - 3"
NO_PYTHON = "-fplugin-arg-cloneprune-python=/nonexistent"
HARDENING = ["-fstack-protector-strong", "-fstack-clash-protection", "-D_FORTIFY_SOURCE=2"]


def build_program(project, *arguments, source="a.c", check=True, **macros):
    """Build `SOURCE` with `macros` as "app", and return the compiler's diagnostics."""
    defines = [f"-D{name}={value}" for name, value in (MACROS | macros).items()]
    path = project.write_file(source, SOURCE)
    process = project.run_compiler("-O2", *defines, path, *arguments, "-o", "app", check=False)
    assert (process.returncode == 0) == check, process.stderr
    return process.stderr


def write_plan(project):
    return project.write_file("plan", run_cloneprune("plan", project.directory / "reports").stdout)


def get_report_flags(project, *options):
    return project.get_auto_flags("--report", project.directory / "reports", *options)


def create_plan(project, *arguments, options=(), **macros):
    """Return the flags of a plan whose only clone is that of `scale`."""
    flags = get_report_flags(project, "--drop", "main", *options)
    build_program(project, *flags, *arguments, **macros)
    assert [name.partition(".")[0] for name in list_cloned_functions(project)] == ["scale"]
    return project.get_flags("--plan", write_plan(project))


def edit_plan(project, old, new):
    plan = project.directory / "plan"
    text, count = re.subn(old, new, plan.read_text())
    assert count
    plan.write_text(text)


def list_cloned_functions(project, name="app"):
    suffix = project.wide_suffix
    return sorted(s.removesuffix(suffix) for s in project.read_symbols(name) if s.endswith(suffix))


def check_planned_build(project, plan_flags, *arguments, **macros):
    """Assert that the output is the plain build's. Return the cloned functions and diagnostics."""
    build_program(project, *arguments, **macros)
    expected = project.run_program("app").stdout
    diagnostics = build_program(project, *plan_flags, *arguments, **macros)
    assert project.run_program("app", cpu=project.toolchain.new_cpu).stdout == expected
    return list_cloned_functions(project), diagnostics


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_clone_survives_an_edit_and_new_options(project):
    flags = create_plan(project)
    assert check_planned_build(project, flags, BODY=EDITED_LOOP) == (["scale"], "")
    assert check_planned_build(project, flags, *HARDENING) == (["scale"], "")


@parametrize_toolchains(["x86-14"])
def test_clone_survives_a_new_compiler(project):
    create_plan(project)
    project.toolchain = TOOLCHAINS["x86-15"]
    flags = project.get_flags("--plan", project.directory / "plan")
    assert check_planned_build(project, flags) == (["scale"], "")
    assert "scale (x86-64-v3): the compiler changed" in build_program(project, *flags, NO_PYTHON)


def test_one_warning_names_each_lost_entry_and_what_changed(project):
    extra = f"void other(int *restrict out, int *in, int count, int step) {{ {LOOP}; }}"
    extra += " IDLE int bump(int x) { return x + 1; }"
    build_program(project, *get_report_flags(project, "--prune", "--drop", "main"), EXTRA=extra)
    flags = [*project.get_flags("--plan", write_plan(project)), NO_PYTHON, "-Werror"]
    assert build_program(project, *flags, EXTRA=extra) == ""

    diagnostics = build_program(project, *flags, *HARDENING, EXTRA=extra)
    assert diagnostics.count("warning:") == 1 and list_cloned_functions(project) == []
    for entry in ("scale (x86-64-v3)", "other (x86-64-v3)", "bump (popcnt)"):
        assert f"{entry}: the options changed, and the backend failed" in diagnostics

    diagnostics = build_program(project, *flags, EXTRA=extra, BODY=EDITED_LOOP)
    assert re.findall(r"plan for (.*),", diagnostics) == ["scale (x86-64-v3): the code changed"]
    assert list_cloned_functions(project) == ["other"]


def test_strict_makes_only_a_stale_entry_an_error(project):
    create_plan(project)
    flags = project.get_flags("--plan", project.directory / "plan", "--strict")
    assert check_planned_build(project, flags, "-g") == (["scale"], "")
    diagnostics = build_program(project, *flags, "-w", check=False, BODY=EDITED_LOOP)
    assert "error: cloneprune: " in diagnostics
    assert "stale entry for scale (x86-64-v3): the code changed\n" in diagnostics
    assert "--strict needs --plan" in run_cloneprune("flags", "--strict", check=False).stderr


def test_entry_without_a_fingerprint_is_decided_even_with_strict(project):
    create_plan(project)
    edit_plan(project, r"(?m)^(clone scale \S+) \S+", r"\1 -")
    flags = project.get_flags("--plan", project.directory / "plan", "--strict")
    assert check_planned_build(project, flags) == (["scale"], "")


@pytest.mark.parametrize(
    ("arguments", "macros", "reason"),
    [
        ([], {"BODY": "*out = step"}, "code changed, and its clone is now estimated to be"),
        ([], {"BODY": f'{LOOP}; asm("cld")'}, "code changed, and its inline assembly"),
        (["-O0"], {}, "options changed, and it is not optimized"),
        (["-march=x86-64-v3"], {}, "options changed, and the target adds nothing"),
    ],
)
def test_rejected_entry_is_named_with_its_reason(project, arguments, macros, reason):
    diagnostics = build_program(project, *create_plan(project), *arguments, **macros)
    assert f"ignoring the plan for scale (x86-64-v3): the {reason}" in diagnostics
    assert list_cloned_functions(project) == []


def test_clone_that_overruled_its_estimate_survives(project):
    flags = create_plan(project, options=["--keep", "scale"], BODY="*out = step")
    assert " cost=" in (project.directory / "plan").read_text()
    assert check_planned_build(project, flags, BODY="out[1] = step") == (["scale"], "")


def test_entry_that_is_stale_only_after_optimization_is_decided_again(project):
    flags = create_plan(project)
    edit_plan(project, r"\w{16} entry", "0123456789abcdef entry")
    assert "ignoring the plan for scale" in build_program(project, *flags, NO_PYTHON)
    assert check_planned_build(project, flags) == (["scale"], "")


def test_contraction_is_derived_from_the_new_options(project):
    flags = create_plan(project, "-mfma", options=["--keep", "scale"], TYPE="float")
    assert " contract " in (project.directory / "plan").read_text()
    assert check_planned_build(project, flags, TYPE="float") == (["scale"], "")


def test_relaxed_entry_stays_relaxed_unless_it_was_edited(project):
    flags = create_plan(project, options=["--relaxed-fp"], TYPE="float")
    macros = {"TYPE": "float", "BODY": EDITED_LOOP}
    assert build_program(project, *flags, "-S", **macros) == ""
    assert "vfmadd" in (project.directory / "app").read_text()
    edit_plan(project, " rolled", "")
    assert check_planned_build(project, flags, **macros) == (["scale"], "")


@pytest.mark.parametrize(
    "tokens",
    ["contract", "relaxed-fp contract", "-mfma -ffp-contract=fast", "-ffast-math -mavx512f -mfma"],
)
def test_edited_recipe_bypasses_no_rule(project, tokens):
    macros = {"TYPE": "float", "BODY": f"{LOOP}; for (int i = 1; i < count; i++) *out += out[i]"}
    flags = create_plan(project, options=["--keep", "scale"], **macros)
    edit_plan(project, r"(?m) no-fma(.*)$", rf"\1 {tokens}")
    assert check_planned_build(project, flags, **macros) == (["scale"], "")


def test_edited_target_is_not_used(project):
    flags = create_plan(project)
    edit_plan(project, ",128,", ",0,")
    cloned, diagnostics = check_planned_build(project, flags)
    assert cloned == [] and "definition of its target is not cloneprune's" in diagnostics


@pytest.mark.parametrize("option", ["-mno-avx2", "-fno-tree-vectorize"])
def test_new_explicit_option_overrides_the_recipe(project, option):
    build_program(project, *create_plan(project), option, "-S")
    assembly = (project.directory / "app").read_text()
    assert "scale.arch_x86_64_v3:" in assembly and not re.search("vpmulld.*ymm", assembly)


@parametrize_toolchains(["x86-12", "a64-15"])
def test_every_tuning_recipe_gives_the_same_code_when_decided_again(project):
    directory = project.directory / "tuning"
    build_program(project, *project.get_auto_flags("--tune", directory, "--drop", "main"))
    build = TuningBuild(str(directory), load_reports(str(directory)))
    (function,) = build.functions.values()
    assert len(function.candidates) > 2
    flags = project.get_flags("--plan", project.write_file("plan", ""))
    for candidate in function.candidates:
        plan, assemblies = Plan(), set()
        plan.targets, plan.units["a.c"] = build.targets, [entry := candidate.estimate.entry]
        for fingerprint in (entry.fingerprint, ""):
            entry.fingerprint = fingerprint
            project.write_file("plan", "\n".join(plan.to_lines()))
            assert build_program(project, *flags, "-S") == ""
            assemblies.add((project.directory / "app").read_text())
        assert len(assemblies) == 1, entry.recipe_name
        assert f"scale{project.wide_suffix}:" in assemblies.pop()


@parametrize_toolchains(["x86-12", "a64-15"])
def test_entry_follows_its_function_to_a_new_symbol_or_into_a_caller(project):
    static = "static __attribute__((noinline))"
    flags = create_plan(project, LINKAGE=static, STEP="5")
    assert "clone scale.constprop.0" in (project.directory / "plan").read_text()
    assert check_planned_build(project, flags, LINKAGE=static, STEP="argc")[1] == ""
    assert [name.partition(".")[0] for name in list_cloned_functions(project)] == ["scale"]
    assert check_planned_build(project, flags, LINKAGE="static") == (["main"], "")


def test_entry_follows_a_public_function_to_another_file(project):
    flags = create_plan(project)
    assert check_planned_build(project, flags, source="b.c", BODY=EDITED_LOOP) == (["scale"], "")


def test_entry_of_a_removed_function_is_reported(project):
    flags = create_plan(project)
    diagnostics = build_program(project, *flags, "-Dscale=renamed")
    assert "scale (x86-64-v3): the file no longer has this function" in diagnostics


def test_fresh_plan_is_strict_for_namesakes_and_files_compiled_twice(project):
    kernel = "void {}(int *restrict out, int *in, int count, int step) {{ {}; }}\n"
    project.write_file("one/util.c", kernel.format("first", LOOP) + "int one(void) { return 1; }")
    project.write_file("two/util.c", kernel.format("second", LOOP))
    project.write_file("three/util.c", "int three(void) { return 3; }")
    compiles = [["one/util.c"], ["one/util.c", "-fPIC"], ["one/util.c", "-Os"]]
    compiles += [["two/util.c"], ["three/util.c"]]

    def compile_files(*flags):
        clones = []
        for index, arguments in enumerate(compiles):
            process = project.run_compiler("-O2", "-c", *arguments, "-o", f"{index}.o", *flags)
            assert process.stderr == ""
            clones.append(list_cloned_functions(project, f"{index}.o"))
        return clones

    expected = [["first"], ["first"], [], ["second"], []]
    assert compile_files(*get_report_flags(project)) == expected
    plan = write_plan(project)
    assert compile_files(*project.get_flags("--plan", plan, "--strict"), NO_PYTHON) == expected
    del compiles[2], expected[2]
    assert compile_files(*project.get_flags("--plan", plan), *HARDENING) == expected


@parametrize_toolchains(["x86-12", "a64-15"])
def test_clone_survives_with_and_into_link_time_optimization(project):
    flags = create_plan(project)
    cloned, diagnostics = check_planned_build(project, flags, "-flto")
    assert [name.partition(".")[0] for name in cloned] == ["scale"] and diagnostics == ""
    shutil.rmtree(project.directory / "reports")
    flags = create_plan(project, "-flto")
    for arguments in (["-flto"], []):
        cloned, diagnostics = check_planned_build(project, flags, *arguments, BODY=EDITED_LOOP)
        assert [name.partition(".")[0] for name in cloned] == ["scale"] and diagnostics == ""


def test_caller_and_its_callee_clone_are_decided_independently(project):
    extra = (
        "static __attribute__((noinline)) int bits(unsigned x) "
        "{{ return __builtin_popcount(x) + {}; }} "
        "int total(unsigned *a, int n) {{ int s = {}; while (n--) s += bits(a[n]); return s; }}"
    )
    build_program(project, *get_report_flags(project, "--drop", "main"), EXTRA=extra.format(1, 0))
    assert list_cloned_functions(project) == ["bits", "scale", "total"]
    flags = project.get_flags("--plan", write_plan(project))
    for constants in ((2, 0), (1, 7), (2, 7)):
        assert build_program(project, *flags, "-S", EXTRA=extra.format(*constants)) == ""
        assert "call\tbits.arch_x86_64_v3" in (project.directory / "app").read_text()


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_stale_removal_is_judged_again_and_no_other_version_is_removed(project):
    extra = "IDLE int bump(int x) {{ return {}; }} IDLE int idle(int x) {{ return x; }}"
    reports = project.directory / "reports"
    flags = project.get_flags("--report", reports, "--keep", "idle")
    build_program(project, *flags, EXTRA=extra.format("x + 1"))
    flags = project.get_flags("--plan", write_plan(project))
    assert check_planned_build(project, flags, EXTRA=extra.format("x + 2")) == ([], "")
    variants = [name for name in project.read_symbols("app") if project.redundant_suffix in name]
    assert variants == ["idle" + project.redundant_suffix]
    if project.toolchain.arch == "x86-64":
        diagnostics = build_program(project, *flags, EXTRA=extra.format("__builtin_popcount(x)"))
        assert "bump (popcnt): the code changed, and the version is now kept: " in diagnostics
        assert "bump.popcnt" in project.read_symbols("app")


def test_stale_sharing_is_judged_again(project):
    source = """
    __attribute__((target_clones("default", "arch=znver3", "arch=haswell")))
    long shift(long x, int n) { return (x << n) + CONSTANT; }
    """
    arguments = ["-O2", "-c", project.write_file("a.c", source)]
    reports = project.directory / "reports"
    project.run_compiler(*arguments, "-DCONSTANT=1", *project.get_flags("--report", reports))
    plan = write_plan(project)
    assert "\nshare shift " in plan.read_text()
    process = project.run_compiler(*arguments, "-DCONSTANT=2", *project.get_flags("--plan", plan))
    symbols = project.read_symbols("a.o")
    assert process.stderr == ""
    assert symbols["shift.arch_znver3"].st_value == symbols["shift.arch_haswell"].st_value


@pytest.mark.parametrize("version", [1, 2, 3])
def test_stored_plan_keeps_its_entries(project, version):
    stored = ROOT / f"tests/stored/format-{version}"
    flags = project.get_flags("--plan", stored / "sample.plan")
    assert project.run_compiler("-O3", "-c", stored / "sample.c", *flags).stderr == ""
    symbols = project.read_symbols("sample.o")
    assert "square.arch_x86_64_v3" in symbols and "decay.popcnt" not in symbols


@parametrize_toolchains(["x86-12", "x86-16"])
@pytest.mark.parametrize(
    ("source", "options"),
    [("a.c", ["-c", "-MD"]), ("a.cpp", ["-MM", "-MF", "a.d"]), ("a.f90", ["-c", "-cpp", "-MMD"])],
)
def test_plan_is_a_prerequisite_in_the_dependency_file(project, source, options):
    plan = project.write_file("my plan", "cloneprune plan 3\n")
    project.write_file(source, "end\n" if source == "a.f90" else "int x;\n")
    project.run_compiler(source, *options, "-MP", *project.get_flags("--plan", plan))
    rule, *phony_rules = (project.directory / "a.d").read_text().replace("\\\n", "").splitlines()
    escaped_path = str(plan).replace(" ", "\\ ")
    assert rule.split()[1] == source and rule.count(escaped_path) == 1
    assert f"{escaped_path}:" in phony_rules
