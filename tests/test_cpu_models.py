"""Two `arch=` models count as exclusive only if GCC's resolver tests them differently."""

import itertools
import re

import pytest

from ci.toolchains import TOOLCHAINS
from cloneprune.versions.dispatch import is_satisfiable
from harness import X86_TOOLCHAINS, parametrize_toolchains

pytestmark = pytest.mark.every_compiler

# Operands of a resolver's comparison: __cpu_model.__cpu_type and __cpu_model.__cpu_subtype.
TYPE_OFFSET, SUBTYPE_OFFSET = 4, 8


def read_resolver_tests(project):
    """Map each model that the compiler can dispatch on to its field's offset and value."""
    project.write_file("a.c", "")
    diagnostics = project.run_compiler("-march=invalid", "-c", "a.c", check=False).stderr
    tests = {}
    for name in re.search(r"switch are: ([^;\n]*)", diagnostics)[1].split():
        source = f'__attribute__((target_clones("default", "arch={name}"))) void f(void) {{}}'
        process = project.run_compiler(
            "-O1", "-fno-pie", "-S", "-o-", "-xc", "-", input=source, check=False
        )
        if match := re.search(r"cmpl\t\$(\d+), __cpu_model\+(\d+)", process.stdout):
            tests[name] = int(match[2]), int(match[1])
    return tests


@parametrize_toolchains(X86_TOOLCHAINS)
def test_exclusive_models_have_resolver_tests_that_no_cpu_passes_together(project):
    tests = read_resolver_tests(project)
    assert tests["corei7"] == (TYPE_OFFSET, 3) and tests["haswell"][0] == SUBTYPE_OFFSET
    exclusive_pairs = [
        pair
        for pair in itertools.permutations(tests, 2)
        if not is_satisfiable((frozenset(f"model:{name}" for name in pair), frozenset()))
    ]
    assert ("haswell", "znver3") in exclusive_pairs
    for first, second in exclusive_pairs:
        assert tests[first] != tests[second], (first, second)
        # Of the CPU types that can be named, only corei7 has subtypes that can be named too.
        assert tests[first] != tests["corei7"], (first, second)


# The caller's model, the callee's, the first GCC that knows both, and the caller's verdict.
CALLS = [
    ("alderlake", "raptorlake", 13, "NOPRUNE"),
    ("sapphirerapids", "emeraldrapids", 13, "NOPRUNE"),
    ("haswell", "core-avx2", 12, "NOPRUNE"),
    ("corei7", "haswell", 12, "NOPRUNE"),
    ("znver3", "haswell", 12, "PRUNE"),
]


@pytest.mark.parametrize(
    ("project", "caller_model", "callee_model", "expected"),
    [
        (name, caller, callee, expected)
        for caller, callee, first_major, expected in CALLS
        for name in X86_TOOLCHAINS
        if TOOLCHAINS[name].major >= first_major
    ],
    indirect=["project"],
)
def test_variant_is_kept_if_it_is_the_only_path_to_an_overlapping_model(
    project, caller_model, callee_model, expected
):
    project.write_file(
        "a.c",
        f"""
        __attribute__((noinline, target_clones("default", "arch={callee_model}")))
        void add_offset(int *samples, int count, int offset) {{
            for (int i = 0; i < count; i++) samples[i] += offset;
        }}
        __attribute__((target_clones("default", "arch={caller_model}")))
        void increment(int *samples, int count) {{ add_offset(samples, count, 1); }}
        """,
    )
    if project.toolchain.major >= 16:
        # The default version calls the dispatcher too, so the variant is no longer the only path.
        expected = "PRUNE"
    assert (
        project.collect_verdicts("-O3", "-c", "a.c")[f"increment.arch_{caller_model}"][0]
        == expected
    )
