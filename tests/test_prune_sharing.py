"""Identical variants that are both kept share one body, valid on every CPU that selects either."""

import re

import pytest

from harness import (
    AARCH64_TOOLCHAINS,
    SAMPLE_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
    run_cloneprune,
    run_command,
)

MODELS = '__attribute__((noinline, target_clones("default,arch=haswell,arch=znver2,arch=znver3")))'
X86_CPUS = ("Nehalem", "Haswell", "EPYC-Rome", "EPYC-Milan")
SHIFT = f"""
#include <stdio.h>
{MODELS} static long shift(long word, int count) {{ return word >> count; }}
{MODELS} long twice(long word, int count) {{ return shift(shift(word, count), count); }}
int main(int n, char **v) {{ printf("%ld", twice(64, n)); }}
"""


def group_versions_by_address(project, name, function):
    """Return the version suffixes of `function` in the binary `name`, grouped by symbol address."""
    groups = {}
    for symbol, entry in project.read_symbols(name).items():
        base, _, suffix = symbol.partition(".")
        if base == function and suffix and not suffix.startswith(("resolver", "ifunc")):
            groups.setdefault(entry["st_value"], set()).add(suffix)
    return sorted(map(sorted, groups.values()))


@parametrize_toolchains(X86_TOOLCHAINS)
def test_models_with_the_same_code_share_it_with_their_callees(project):
    project.write_file("a.c", SHIFT)
    arguments = ["-O2", "-g", "-fchecking", "-fno-ipa-cp", "a.c", "-o", "program"]
    verdicts = project.collect_verdicts(*arguments, flags=project.get_flags("--prune"))
    verdict, reason = verdicts["shift.arch_znver3"]
    assert (verdict, reason.rpartition("; ")[2]) == (
        "NOPRUNE",
        "shares the code of shift.arch_haswell",
    )
    for function in ("shift", "twice"):
        shared = ["arch_haswell", "arch_znver2", "arch_znver3"]
        assert group_versions_by_address(project, "program", function) == [shared, ["default"]]
    assert {project.run_program("program", cpu=cpu).stdout for cpu in X86_CPUS} == {"16"}


@parametrize_toolchains(AARCH64_TOOLCHAINS)
def test_unrelated_feature_lists_share_their_vector_code(project):
    project.write_file(
        "a.c",
        """
        __attribute__((target_clones("default", "sve+rng", "sve+fp16", "sve2")))
        void add(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }
        int a[50], b[50] = {[49] = 3};
        int main(void) { add(a, b, 50); return a[49] != 3; }
        """,
    )
    project.run_compiler("-O3", "-fchecking", "a.c", "-o", "program", *project.get_flags("--prune"))
    assert len(group_versions_by_address(project, "program", "add")) == 2
    for cpu in ("cortex-a53", "a64fx", "max"):
        project.run_program("program", cpu=cpu)


@parametrize_toolchains(["x86-12", "x86-16"])
def test_variant_that_equals_the_default_but_not_its_fallback_shares_the_default(project):
    source = "".join(
        f'__attribute__((target("{target}"))) int pick(int x) {{ return x + {value}; }}\n'
        for target, value in (("default", 1), ("sse4.2", 2), ("avx2", 1))
    )
    project.write_file("a.cpp", source + 'int main() { __builtin_printf("%d", pick(1)); }')
    project.run_compiler(
        "-O2", "-fchecking", "a.cpp", "-o", "program", *project.get_flags("--prune")
    )
    symbols = project.read_symbols("program")
    assert symbols["_Z4picki.avx2"]["st_value"] == symbols["_Z4picki"]["st_value"]
    assert [project.run_program("program", cpu=cpu).stdout for cpu in ("Nehalem", "max")] == [
        "3",
        "2",
    ]


@parametrize_toolchains(["x86-12", "x86-16"])
def test_caller_is_not_shared_if_its_callee_requires_more_features(project):
    project.write_file(
        "a.c",
        """
        #define MODELS __attribute__((noinline, target_clones("default,arch=sandybridge,arch=haswell")))
        MODELS long shift(long word, int count) { return word >> count; }
        MODELS long ones(long word, int n) { return __builtin_popcountl(shift(word, n)); }
        int main(int n, char **v) { return ones(7, n) != 2; }
        """,
    )
    project.run_compiler("-O2", "a.c", "-o", "program", *project.get_flags("--prune"))
    assert len(group_versions_by_address(project, "program", "ones")) == 3
    for cpu in ("SandyBridge", "Haswell"):
        project.run_program("program", cpu=cpu)


@parametrize_toolchains(["x86-12", "x86-16"])
def test_code_inlined_into_a_shared_body_runs_on_all_its_cpus(project):
    """Once `shift` is pruned and inlined, the Haswell variant could use BMI2, which Tremont lacks."""
    project.write_file(
        "a.c",
        """
        IDLE static long shift(long word, int count) { return word >> count; }
        __attribute__((target_clones("default,arch=haswell,arch=tremont")))
        long ones(long word, int n) { return __builtin_popcountl(shift(word, n)); }
        int main(int n, char **v) { return ones(7, n) != 2; }
        """,
    )
    verdicts = project.collect_verdicts(
        "-O2", "a.c", "-o", "program", flags=project.get_flags("--prune")
    )
    assert verdicts["ones.arch_tremont"][1].endswith("shares the code of ones.arch_haswell")
    code = run_command("objdump", "-d", project.directory / "program").stdout
    assert "popcnt" in code
    assert "sarx" not in code
    for cpu in ("Snowridge", "Haswell"):
        project.run_program("program", cpu=cpu)


@parametrize_toolchains(["x86-16"])
def test_vex_and_evex_forms_of_one_instruction_are_not_shared(project):
    project.write_file(
        "a.c",
        """
        __attribute__((target_clones("default,arch=alderlake,arch=tigerlake")))
        int dot(unsigned char *a, signed char *b) {
            int sum = 0;
            for (int i = 0; i < 64; i++) sum += a[i] * b[i];
            return sum;
        }
        """,
    )
    assembly = project.run_compiler("-O3", "-S", "-o-", "a.c", *project.get_flags("--prune")).stdout
    assert re.search(r"^\t\{vex\} vpdpbusd", assembly, re.M)
    assert re.search(r"^\tvpdpbusd", assembly, re.M)


@pytest.mark.parametrize("option", ["-fPIC", "-flto"])
def test_plan_reproduces_body_sharing(project, option):
    project.write_file("a.c", SHIFT)
    reports, plan = project.directory / "reports", project.directory / "plan"
    project.run_compiler(
        "-O2", option, "a.c", "-o", "tried", *project.get_flags("--prune", "--report", reports)
    )
    plan.write_text(run_cloneprune("plan", reports).stdout)
    assert "\nshare shift arch=znver3 " in plan.read_text()
    project.run_compiler("-O2", option, "a.c", "-o", "planned", *project.get_flags("--plan", plan))
    assert group_versions_by_address(project, "planned", "shift") == group_versions_by_address(
        project, "tried", "shift"
    )
    assert len(group_versions_by_address(project, "planned", "shift")) == 2
    assert {project.run_program("planned", cpu=cpu).stdout for cpu in X86_CPUS} == {"16"}


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_plan_leaves_no_inlining_placeholder_in_the_object(project):
    project.write_file(
        "a.c",
        "double note(double);\n"
        f"static double helper(double x) {{ {'x = note(x);' * 30} return x; }}\n"
        "IDLE double use(double x) { return -helper(x); }",
    )
    reports, plan = project.directory / "reports", project.directory / "plan"
    project.run_compiler(
        "-O2", "-c", "a.c", "-o", "tried.o", *project.get_flags("--prune", "--report", reports)
    )
    plan.write_text(run_cloneprune("plan", reports).stdout)
    project.run_compiler("-O2", "-c", "a.c", "-o", "planned.o", *project.get_flags("--plan", plan))
    assert (project.directory / "tried.o").read_bytes() == (
        project.directory / "planned.o"
    ).read_bytes()
    assert [name for name in project.read_symbols("planned.o") if "understudy" in name] == []


def test_plan_is_stale_after_a_hand_written_version_adds_an_assumption(project):
    source = """
    __attribute__((target("default"))) long f(long x, long y) { HINT; return x / y; }
    __attribute__((target("popcnt"))) long f(long x, long y) { return x / y; }
    """
    project.write_file("a.cpp", source.replace("HINT", ""))
    reports, plan = project.directory / "reports", project.directory / "plan"
    project.run_compiler("-O2", "-c", "a.cpp", *project.get_flags("--report", reports))
    plan.write_text(run_cloneprune("plan", reports).stdout)
    assert (
        project.run_compiler("-O2", "-g", "-c", "a.cpp", *project.get_flags("--plan", plan)).stderr
        == ""
    )
    project.write_file("a.cpp", source.replace("HINT", "if (x < 0) __builtin_unreachable()"))
    diagnostics = project.run_compiler(
        "-O2", "-c", "a.cpp", *project.get_flags("--plan", plan)
    ).stderr
    assert "ignoring the plan for f" in diagnostics
