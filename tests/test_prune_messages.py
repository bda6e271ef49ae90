"""Pruning warnings and verdict reasons are accurate and not duplicated."""

import pytest

from cloneprune.formats.report import list_report_paths, read_reports
from cloneprune.versions.reevaluation import reevaluate_verdicts
from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains

CLONES_ATTRIBUTE = '__attribute__((target_clones("default,sse3,ssse3,popcnt,avx,arch=x86-64-v3")))'
MIXED_SOURCE = """
ATTRIBUTE int same(int x) { return x + 1; }
ATTRIBUTE int ones(int x) { return __builtin_popcount(x); }
ATTRIBUTE double recoded(double a, double b) { return a / b; }
ATTRIBUTE double fused(double a, double b, double c) { return a * b + c; }
ATTRIBUTE double caller(double a) { return -recoded(a, 3); }
ATTRIBUTE void wide(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] *= b[i]; }
"""


def test_warn_emits_one_warning_per_macro_and_per_function(project):
    standalone_function = f"{CLONES_ATTRIBUTE} int alone(int x) {{ return x - 1; }}"
    project.write_file(
        "a.c", f"#define ATTRIBUTE {CLONES_ATTRIBUTE}\n{MIXED_SOURCE}{standalone_function}"
    )
    diagnostics = project.run_compiler("-O2", "-c", "a.c", *project.get_flags("--warn")).stderr
    macro_warning, function_warning = (
        line for line in diagnostics.splitlines() if "warning:" in line
    )
    assert "of the 30 variants of the macro ATTRIBUTE are redundant" in macro_warning
    assert macro_warning.endswith("in this file it never needs sse3, ssse3")
    assert "5 of the 5 variants of alone are redundant" in function_warning


@parametrize_toolchains(["x86-12", "x86-16"])
def test_report_predicts_the_verdicts_at_each_threshold(project):
    project.write_file("a.c", MIXED_SOURCE.replace("ATTRIBUTE", CLONES_ATTRIBUTE))
    reports = project.directory / "reports"
    project.run_compiler(
        "-O3", "-c", "a.c", *project.get_flags("--report", reports, "--min-gain", "20")
    )
    ((report,),) = map(read_reports, list_report_paths(str(reports)))
    counts = []
    for percent in (0, 5, 99):
        expected = project.collect_verdicts(
            "-O3", "-c", "a.c", flags=project.get_flags("--min-gain", percent)
        )
        predicted = reevaluate_verdicts(report, percent / 100)
        assert {
            verdict.symbol: (verdict.keyword, verdict.reason) for verdict in predicted
        } == expected
        counts.append(sum(verdict.prune for verdict in predicted))
    assert counts[0] < counts[1] < counts[2]


def test_variant_that_differs_only_in_vex_encoding_is_marked(project):
    project.write_file("a.c", MIXED_SOURCE.replace("ATTRIBUTE", CLONES_ATTRIBUTE))
    reports = project.directory / "reports"
    project.run_compiler("-O3", "-c", "a.c", *project.get_flags("--report", reports))
    ((report,),) = map(read_reports, list_report_paths(str(reports)))
    marked = {verdict.symbol for verdict in report.verdicts if verdict.is_vex_reencoding}
    assert marked == {"recoded.avx", "fused.avx", "caller.avx"}
    assert marked == {
        verdict.symbol for verdict in report.verdicts if "only a VEX" in verdict.reason
    }


@parametrize_toolchains(["x86-12", "x86-16"])
def test_reason_for_a_folded_clone_mentions_no_spurious_call(project):
    body = "(unsigned x) { return __builtin_popcount(x) * x + x / 3; }\n"
    project.write_file("a.c", f"IDLE int first{body}IDLE int second{body}")
    verdicts = project.collect_verdicts("-O2", "-c", "a.c")
    assert len(verdicts) == 2
    for verdict, reason in verdicts.values():
        assert verdict == "NOPRUNE"
        assert "uses popcnt" in reason
        assert "calls" not in reason


@pytest.mark.parametrize(
    "loop", ["for", '_Pragma("omp simd reduction(+:sum)") for'], ids=["fast-math", "omp-simd"]
)
def test_min_gain_keeps_a_reassociated_sum(project, loop):
    project.write_file(
        "a.c",
        '__attribute__((target_clones("default", "avx"))) float total(float *a, int n) '
        f"{{ float sum = 0; {loop} (int i = 0; i < n; i++) sum += a[i]; return sum; }}",
    )
    option = "-ffast-math" if loop == "for" else "-fopenmp-simd"
    verdicts = project.collect_verdicts(
        "-O3", option, "-c", "a.c", flags=project.get_flags("--min-gain", "99")
    )
    assert verdicts["total.avx"][1].endswith("which may round differently")


REQUIRED_VARIANT_SOURCE = """
#ifdef __x86_64__
__attribute__((target_clones("default", "popcnt"))) int f(int *x) { return __builtin_popcount(*x); }
#else
__attribute__((target_clones("default", "lse"))) int f(int *x) { return __sync_add_and_fetch(x, 0); }
#endif
int main(int n, char **v) { return f(&n) != 1; }
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize(
    "option", ["-fstack-protector-all", "-fstack-protector-strong", "-fprofile-generate"]
)
def test_prune_warns_only_for_static_programs_that_crash(project, option):
    project.write_file("a.c", REQUIRED_VARIANT_SOURCE)
    arguments = ["-O2", "-Werror", "-static", option, "a.c", "-o", "program"]
    diagnostics = project.run_compiler(*arguments, *project.get_flags("--prune")).stderr
    crashes = project.run_program("program", check=False).returncode != 0
    assert ("use --auto" in diagnostics) == crashes
    assert crashes or option != "-fprofile-generate"


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("output_option", ["-shared", "-c"])
def test_prune_warns_of_a_profiled_shared_library(project, output_option):
    project.write_file("a.c", REQUIRED_VARIANT_SOURCE.partition("int main")[0])
    arguments = [
        "-O2",
        "-Werror",
        output_option,
        "a.c",
        "-o",
        "output",
        *project.get_flags("--prune"),
    ]
    diagnostics = project.run_compiler(*arguments, "-fPIC", "-fprofile-generate").stderr
    assert diagnostics.count("shared library with -fprofile-generate") == 1
    # With --coverage or -fPIE, the resolver does not call __tls_get_addr.
    assert project.run_compiler(*arguments, "-fPIC", "--coverage").stderr == ""
    assert (
        output_option == "-shared"
        or project.run_compiler(*arguments, "-fPIE", "-fprofile-generate").stderr == ""
    )


@pytest.mark.parametrize("option", ["-mmusl", "-specs=./musl-gcc.specs"])
def test_prune_warns_of_musl_only_if_a_variant_is_kept(project, option):
    project.write_file("musl-gcc.specs", "")
    project.write_file("kept.c", REQUIRED_VARIANT_SOURCE)
    project.write_file("gone.c", "IDLE int f(int x) { return x; }")
    kept, pruned = (
        project.run_compiler("-O2", option, "-c", name, *project.get_flags("--prune")).stderr
        for name in ("kept.c", "gone.c")
    )
    assert kept.count("which musl does not support; remove the attributes and use --auto") == 1
    assert pruned == ""
