"""The options that control pruning: --min-gain, name patterns and plans."""

import pytest

from harness import SAMPLE_TOOLCHAINS, parametrize_toolchains, run_cloneprune

SOURCE = """
#define CLONED __attribute__((target_clones("default", "arch=x86-64-v3")))
CLONED int same(int x) { return x + 1; }
CLONED double recoded(double a, double b) { return a / b; }
CLONED double fused(double a, double b, double c) { return a * b + c; }
CLONED long rarely(long x, int n) {
    for (int i = 0; i < 50; i++) x = x * x + i;
    return __builtin_expect_with_probability(n, 0, 0.9999) ? x << n : x;
}
int a[512], b[512];
CLONED void wide(void) { for (int i = 0; i < 512; i++) a[i] *= b[i]; }
"""
PLAN_SOURCE = """
static int helper(int x) { return x * 3; }
IDLE int first(int x) { return helper(x) + 1; }
IDLE int second(int x) { return x - 1; }
int main(int n, char **v) { return first(n) != 4 || second(n); }
"""


def list_kept_functions(project, *options):
    project.write_file("a.c", SOURCE)
    project.run_compiler("-O2", "-c", "a.c", *project.get_flags("--prune", *options))
    suffix = ".arch_x86_64_v3"
    return {
        name.removesuffix(suffix) for name in project.read_symbols("a.o") if name.endswith(suffix)
    }


def test_any_new_instruction_keeps_a_clone_by_default(project):
    assert list_kept_functions(project) == {"recoded", "fused", "rarely", "wide"}


def test_min_gain_drops_reencoded_variants_and_gains_in_infrequent_blocks(project):
    assert list_kept_functions(project, "--min-gain", "5") == {"fused", "wide"}


@parametrize_toolchains(["x86-12", "x86-16"])
def test_min_gain_keeps_wider_vectors_in_a_loop_with_unknown_trip_count(project):
    project.write_file(
        "a.c",
        '__attribute__((target_clones("default", "avx2")))\n'
        "void add(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += b[i]; }",
    )
    verdicts = project.collect_verdicts(
        "-O3", "-c", "a.c", flags=project.get_flags("--min-gain", "30")
    )
    assert verdicts["add.avx2"][0] == "NOPRUNE"


def test_min_gain_never_drops_a_clone_that_rounds_differently(project):
    assert list_kept_functions(project, "--min-gain", "99") == {"fused"}


def test_keep_and_drop_patterns_override_verdicts(project):
    assert list_kept_functions(project, "--keep", "sa?e", "--drop", "r*", "--drop", "wide") == {
        "same",
        "fused",
    }


def test_warn_reports_the_source_line_and_does_not_fail_werror(project):
    project.write_file("a.c", SOURCE)
    warnings = project.run_compiler(
        "-O2", "-Werror", "-c", "a.c", *project.get_flags("--warn")
    ).stderr
    assert warnings.count("warning:") == 1
    assert "a.c:3:12: warning: cloneprune: same.arch_x86_64_v3 is redundant" in warnings


@pytest.fixture
def plan_path(project):
    project.write_file("a.c", PLAN_SOURCE)
    reports = project.directory / "reports"
    project.run_compiler("-O2", "-c", "a.c", *project.get_flags("--report", reports))
    return project.write_file("plan", run_cloneprune("plan", reports).stdout)


def build_with_plan(project, plan_path, *arguments):
    """Build with `plan_path` and no backend. Return (functions that still have clones, stderr)."""
    flags = [*project.get_flags("--plan", plan_path), "-fplugin-arg-cloneprune-python=/nonexistent"]
    process = project.run_compiler("-O2", "-Werror", "a.c", "-o", "program", *arguments, *flags)
    project.run_program("program")
    symbols = project.read_symbols("program")
    return {
        name for name in ("first", "second") if name + project.redundant_suffix in symbols
    }, process.stderr


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_plan_reproduces_the_pruned_object_without_python(project, plan_path):
    project.run_compiler("-O2", "-c", "a.c", "-o", "tried.o", *project.get_flags("--prune"))
    project.run_compiler(
        "-O2", "-c", "a.c", "-o", "planned.o", *project.get_flags("--plan", plan_path)
    )
    assert (project.directory / "tried.o").read_bytes() == (
        project.directory / "planned.o"
    ).read_bytes()
    assert build_with_plan(project, plan_path) == (set(), "")


def test_plan_stays_valid_with_moved_lines_debug_info_and_warning_options(project, plan_path):
    project.write_file("a.c", "\n\n/* moved */\n" + PLAN_SOURCE)
    assert build_with_plan(project, plan_path, "-g3", "-Wall") == (set(), "")


def test_changed_callee_makes_only_its_callers_entry_stale(project, plan_path):
    project.write_file("a.c", PLAN_SOURCE.replace("x * 3", "__builtin_popcount(x) + 2"))
    cloned, diagnostics = build_with_plan(project, plan_path)
    assert cloned == {"first"}
    assert diagnostics.count("warning") == 1
    assert "ignoring the plan for first" in diagnostics


@pytest.mark.parametrize("option", ["-O3", "-mtune=skylake", "-ffast-math", "-fprofile-generate"])
def test_changed_options_make_entries_stale(project, plan_path, option):
    assert build_with_plan(project, plan_path, option)[0] == {"first", "second"}


@parametrize_toolchains(["x86-15"])
def test_plan_of_another_compiler_is_stale(project, plan_path):
    project.toolchain = type(project.toolchain)("x86-12", "x86-64", 12)
    assert build_with_plan(project, plan_path)[0] == {"first", "second"}


@pytest.mark.parametrize(
    "reformat_text",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: "# ours\n\n" + text.replace(" ", " \t").replace("\n", "  # why\n\n  "),
    ],
    ids=["windows", "old-mac", "by-hand"],
)
def test_plan_parser_accepts_bom_line_endings_and_comments(project, plan_path, reformat_text):
    plan_path.write_bytes(reformat_text(plan_path.read_text()).encode())
    assert build_with_plan(project, plan_path) == (set(), "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a plan"),
        ("cloneprune plan 4\n", "upgrade cloneprune"),
        ("cloneprune plan 1\n\nprune first\n", "line 3: expected prune FUNCTION"),
        ("cloneprune plan 1\nclone f avx2 0\n", "line 2: expected a target that an earlier line"),
        ("cloneprune plan 1\nremove first\n", "line 2: expected a unit, target, prune, share"),
    ],
)
def test_malformed_plan_is_an_error_that_names_the_line(project, plan_path, text, message):
    plan_path.write_text(text)
    process = project.run_compiler(
        "-O2", "-c", "a.c", *project.get_flags("--plan", plan_path), check=False
    )
    assert process.returncode == 1
    assert message in process.stderr
