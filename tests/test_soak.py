"""A smoke test of each soak suite, and checks that the suites detect injected faults."""

from dataclasses import replace

import pytest

from ci.cpu import get_runnable_targets
from harness import parametrize_toolchains
from soak.__main__ import main
from soak.loops.build_options import BuildOptions, SourceLanguage, draw_options
from soak.loops.differential import check_batch, generate_loops
from soak.loops.features import GeneratedLoop
from soak.loops.generate import FLOATS, LoopKernel
from soak.mutation import generate, oracle
from soak.workspace import CaseFailure, InternalError, Workspace

SMOKE_TEST_OPTIONS = {
    "torture": "--count 60",
    "fmv": "",
    "csmith": "--count 2",
    "mutation": "--count 60",
    "corpus": "--count 1 --toolchain x86-12",
    "projects": "--count 1 --toolchain a64-15",
    "fuzz": "--count 10",
}
SLOW_SUITES = ("torture", "fmv", "projects", "fuzz")


@pytest.mark.parametrize(
    "suite",
    [
        pytest.param(suite, marks=[pytest.mark.slow] * (suite in SLOW_SUITES))
        for suite in SMOKE_TEST_OPTIONS
    ],
)
def test_soak_suite_passes_a_smoke_test(suite):
    assert main([suite, "--jobs", "1", *SMOKE_TEST_OPTIONS[suite].split()]) == 0


@parametrize_toolchains(["x86-12", "a64-15"])
@pytest.mark.parametrize("language", SourceLanguage)
def test_loop_soak_passes_a_smoke_test(project, language):
    toolchain = project.toolchain
    first_seed = 50 * list(SourceLanguage).index(language)
    options = replace(draw_options(first_seed, toolchain), language=language, keeps_all=True)
    loops = generate_loops(range(first_seed, first_seed + 12), options, toolchain.arch)
    statistics = check_batch(loops, options, Workspace(toolchain, project.directory))
    assert statistics["whose clone ran"] >= 4


def test_failed_backend_is_a_failure_though_the_compile_succeeds(project):
    workspace = Workspace(project.toolchain, project.directory)
    source = project.write_file("a.c", "int triple(int x) { return 3 * x; }")
    failing_backend_flags = [
        *workspace.get_auto_flags(),
        "-fplugin-arg-cloneprune-python=/bin/false",
    ]
    with pytest.raises(CaseFailure, match="warning: cloneprune"):
        workspace.run_command(project.toolchain.cc, "-O2", *failing_backend_flags, "-c", source)


def test_internal_error_fails_even_a_command_that_may_fail(project):
    workspace = Workspace(project.toolchain, project.directory)
    source = project.write_file("a.c", '#warning "cloneprune: internal error: TypeError"\n')
    with pytest.raises(InternalError, match="TypeError"):
        workspace.try_command(project.toolchain.cc, "-c", source)


def test_loop_soak_reports_a_zero_sign_but_not_a_nan_sign(project):
    def create_loop(name, expression):
        source = f"""
            extern char *getenv(const char *);
            void {name}(float *o, float *p, float *a, float *b, int *x, int n) {{
              int is_baseline = *getenv("CLONEPRUNE_CPU") == 'b';
              for (int i = 0; i < n; i++) o[i] = a[i] * b[i];
              p[0] = is_baseline ? {expression} : -{expression};
            }}
        """
        return GeneratedLoop(LoopKernel(name, source, (FLOATS[0],) * 5, may_overlap=False))

    loops = [create_loop("loop0", "NAN"), create_loop("loop1", "0.0f")]
    target = get_runnable_targets(project.toolchain.arch)[0]
    options = BuildOptions(SourceLanguage.C, ("-O2",), False, target, keeps_all=True)
    with pytest.raises(CaseFailure, match=r"loop1 .* p is -0\.0, expected 0\.0") as failure:
        check_batch(loops, options, Workspace(project.toolchain, project.directory))
    assert failure.value.statistics["that differ"] == 1
    assert failure.value.statistics["whose clone ran"] == 2


def test_oracle_distinguishes_non_equivalent_from_equivalent_mutants(project):
    def generate_atomic_store(order, condition="b"):
        return f"{{ if ({condition}) __atomic_store_n(p, a, __ATOMIC_{order}); return 0; }}"

    equivalent = [
        generate.VersionPair(0, "operand order", "{ return a + b; }", "{ return b + a; }"),
        generate.VersionPair(
            1,
            generate.MEMORY_ORDER,
            generate_atomic_store("RELAXED", "0"),
            generate_atomic_store("SEQ_CST", "0"),
        ),
    ]
    non_equivalent = [
        generate.VersionPair(2, "operator", "{ return a < b; }", "{ return a <= b; }"),
        generate.VersionPair(
            3, "callee", "{ observe(a, b); return 0; }", "{ risk(a, b); return 0; }"
        ),
        generate.VersionPair(
            4,
            generate.MEMORY_ORDER,
            generate_atomic_store("RELAXED"),
            generate_atomic_store("SEQ_CST"),
        ),
    ]
    workspace = Workspace(project.toolchain, project.directory)
    assert (
        oracle.find_differing_pairs(workspace, equivalent + non_equivalent, ["-O2"])
        == non_equivalent
    )
