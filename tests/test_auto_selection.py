"""Clone selection by --auto, and the options that control it."""

import pytest

from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_cloneprune

SOURCE = """
#include <stdio.h>
#define SEPARATE __attribute__((noinline))
SEPARATE void scale(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] *= b[i]; }
SEPARATE void unused(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i] * b[i]; }
SEPARATE long chase(long *p, int n) { long at = 0; while (n--) at = p[at]; return at; }
SEPARATE int tiny(int x) { return x + 1; }
SEPARATE int ones(unsigned long word) { return __builtin_popcountl(word); }
SEPARATE int all_ones(long *p, int n) { int sum = 0; for (int i = 0; i < n; i++) sum += ones(p[i]); return sum; }
int a[999], b[999];
long p[9];
int main(int n, char **v) {
    for (volatile int i = 0; i < 999; i++) scale(a, b, 998 + n);
    printf("%ld", chase(p, n) + tiny(n) + all_ones(p, n));
}
"""


def collect_decisions(project, *options, compiler_options=()):
    """Build SOURCE, and return two maps from function to reason: for kept and for rejected clones."""
    project.write_file("a.c", SOURCE)
    verdicts = project.collect_verdicts(
        "-O3", *compiler_options, "a.c", "-o", "program", flags=project.get_auto_flags(*options)
    )
    kept, rejected = (
        {
            symbol.removesuffix(project.wide_suffix): reason
            for symbol, (verdict, reason) in verdicts.items()
            if verdict == expected_verdict
        }
        for expected_verdict in ("NOPRUNE", "PRUNE")
    )
    clone_symbols = {
        name for name in project.read_symbols("program") if name.endswith(project.wide_suffix)
    }
    assert clone_symbols == {name + project.wide_suffix for name in kept}
    assert project.run_on_all_cpus("program") == "2"
    return kept, rejected


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_vector_loops_are_cloned_and_other_functions_get_a_rejection_reason(project):
    kept, rejected = collect_decisions(project)
    assert "vectors in the loop at a.c:4" in kept["scale"]
    assert "only 0.0% of its work is vectorized" in rejected["chase"]
    assert "it has no loop" in rejected["tiny"]


def test_short_callee_is_cloned_with_its_caller_and_has_no_entry_test(project):
    kept, _ = collect_decisions(project)
    assert "calls ones.arch_x86_64_v3 directly" in kept["all_ones"]
    assembly = project.run_compiler("-O3", "-S", "-o-", "a.c", *project.get_auto_flags()).stdout
    assert "call\tones.arch_x86_64_v3" in assembly
    assert "cmpb" not in assembly.partition("\nones:")[2].partition(".size")[0]
    assert "cmpb" in assembly.partition("\nall_ones:")[2].partition(".size")[0]


def test_higher_target_is_kept_only_if_faster_than_the_lower(project):
    project.write_file("a.c", SOURCE)
    verdicts = project.collect_verdicts(
        "-O3", "-c", "a.c", flags=project.get_flags("--auto", "x86-64-v3,x86-64-v4")
    )
    assert verdicts["scale.arch_x86_64_v4"][0] == "NOPRUNE"
    assert verdicts["all_ones.arch_x86_64_v3"][0] == "NOPRUNE"
    assert "no cheaper than the clone for x86-64-v3" in verdicts["all_ones.arch_x86_64_v4"][1]


@parametrize_toolchains(["a64-14", "a64-15"])
def test_atomics_in_a_loop_are_cloned_for_lse(project):
    project.write_file(
        "a.c", "void count(long *p, int n) { while (n--) __atomic_fetch_add(p + n, 1, 0); }"
    )
    verdicts = project.collect_verdicts(
        "-O2", "-c", "a.c", flags=project.get_flags("--auto", "lse,sve2+dotprod")
    )
    assert {symbol: verdict for symbol, (verdict, _) in verdicts.items()} == {
        "count._Mlse": "NOPRUNE",
        "count._MdotprodMsve2": "PRUNE",
    }


def test_budget_and_name_patterns_override_selection(project):
    kept, rejected = collect_decisions(project, "--budget", "0", "--keep", "tin?")
    assert set(kept) == {"tiny"}
    assert "over the budget" in rejected["scale"]
    kept, rejected = collect_decisions(project, "--drop", "sc*")
    assert "unused" in kept
    assert "dropped by name" in rejected["scale"]


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_profile_keeps_only_hot_functions(project):
    project.write_file("a.c", SOURCE)
    project.run_compiler(
        "-O3", "-fprofile-generate", "a.c", "-o", "program", *project.get_auto_flags()
    )
    project.run_program("program")
    kept, rejected = collect_decisions(project, compiler_options=["-fprofile-use", "-Werror"])
    assert set(kept) == {"scale"}
    assert "profile finds it cold" in rejected["unused"]


@pytest.fixture
def plan_path(project):
    collect_decisions(project, "--report", project.directory / "reports")
    return project.write_file("plan", run_cloneprune("plan", project.directory / "reports").stdout)


def build_with_plan(project, plan_path):
    flags = [*project.get_flags("--plan", plan_path), "-fplugin-arg-cloneprune-python=/nonexistent"]
    return project.run_compiler("-O3", "a.c", "-o", "planned", *flags).stderr


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_plan_gives_the_same_program_without_python(project, plan_path):
    assert build_with_plan(project, plan_path) == ""
    assert project.read_symbols("planned").keys() == project.read_symbols("program").keys()
    assert project.run_on_all_cpus("planned") == "2"


def test_changed_function_is_not_cloned_from_a_plan(project, plan_path):
    project.write_file("a.c", SOURCE.replace("a[i] *= b[i]", "a[i] -= b[i]"))
    assert "ignoring the plan for scale" in build_with_plan(project, plan_path)
    symbols = project.read_symbols("planned")
    assert "scale.arch_x86_64_v3" not in symbols
    assert "unused.arch_x86_64_v3" in symbols


@pytest.mark.parametrize(("old", "new"), [(",128,", ",0,"), (" no-fma", ""), ("avx2", "avx512f")])
def test_unsafe_plan_edits_invalidate_the_entry(project, plan_path, old, new):
    assert old in plan_path.read_text()
    plan_path.write_text(plan_path.read_text().replace(old, new))
    assert "ignoring the plan" in build_with_plan(project, plan_path)
    assert not any(".arch_" in name for name in project.read_symbols("planned"))
