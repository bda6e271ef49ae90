"""The recipes and the specializations that tuning tries. No test here runs a timing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloneprune.auto.specialization import LoopParameter, decode_arguments
from cloneprune.formats.plan import CloneEntry, Plan
from cloneprune.reporting.files import load_reports
from cloneprune.tune.candidates import TuningBuild
from cloneprune.tune.hot_functions import FILE_NAME, HotFunction, serialize_hot_functions
from cloneprune.tune.recipes import HOT_RECIPES, combine_recipe_names
from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains
from tuning_programs import run_counting_build

KERNELS = """
#define KERNEL __attribute__((noinline))
KERNEL void blend(short *output, const short *input, double unused, long count, signed char step,
                  int width, int bias) {
    for (long i = 0; i < count; i++) {
        int total = 0;
        for (int k = 0; k < width; k++) total += input[(i + k) * step];
        output[i] = total > 99 ? total >> 1 : output[i];
    }
    output[0] += bias;
}
KERNEL void scale(float *values, int count, int factor) {
    for (int i = 0; i < count; i++) values[i] *= factor;
}
"""
MAIN = """
#include <stdio.h>
void blend(short *, const short *, double, long, signed char, int, int), scale(float *, int, int);
short input[999], output[99];
float values[99];
int main(void) {
    unsigned hash = 0;
    for (int i = 0; i < 999; i++) input[i] = i * 7919 % 61;
    for (int i = 0; i < 100; i++) {
        blend(output, input + 500, 0, i % 99, i % 10 ? -1 : 2, i % 8 ? 3 : i, 7);
        scale(values, 99, 1);
        for (int k = 0; k < 99; k++) hash = hash * 31 + output[k];
    }
    printf("%u", hash);
}
"""


def get_workspace_flag(project):
    return f"-fplugin-arg-cloneprune-workspace={project.directory}"


@pytest.fixture
def kernel_project(project):
    project.write_file("a.c", KERNELS)
    project.run_compiler("-O1", "-c", project.write_file("main.c", MAIN))
    return project


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_counting_build_finds_the_usual_small_arguments(kernel_project):
    counts = run_counting_build(kernel_project, ["blend", "scale"], "-O2", "a.c", "main.o")
    assert counts["blend"].find_usual_arguments() == {4: -1, 5: 3, 6: 7}
    assert counts["scale"].find_usual_arguments() == {2: 1}


def compile_hot_candidates(project, recipe_names, branch_weights=None):
    target, directory = project.wide_target, project.directory / "tuning"
    functions = {"blend": HotFunction(), "scale": HotFunction()}
    functions["blend"].add_target(target, 999, recipe_names)
    functions["blend"].constant_arguments = {4: -1, 5: 3, 6: 7}
    functions["blend"].branch_weights = branch_weights or {}
    functions["scale"].add_target(target, 999, ["specialized"])
    functions["scale"].constant_arguments = {2: 1}
    (project.directory / FILE_NAME).write_bytes(serialize_hot_functions(functions))
    flags = [*project.get_flags("--auto", target, "--tune", directory), get_workspace_flag(project)]
    project.run_compiler("-O2", "-fchecking", "-c", "a.c", *flags)
    build = TuningBuild(str(directory), load_reports(str(directory)))
    return build, {function.symbol: function for function in build.functions.values()}


def get_plan_flags(project, build, entry):
    plan = Plan()
    plan.targets, plan.units["a.c"] = build.targets, [entry]
    return project.get_flags(
        "--plan", project.write_file("plan", "\n".join([*plan.to_lines(), ""]))
    )


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_specialized_clone_keeps_the_results_for_any_argument(kernel_project):
    project = kernel_project
    build, functions = compile_hot_candidates(project, ["specialized"])
    # Folding a multiplication by 1 would no longer flush denormals.
    assert [version.recipe_name for version in functions["scale"].candidates] == ["default"]
    parameters = functions["blend"].loop_parameters
    assert [(p.index, p.register, p.is_inner_bound) for p in parameters] == [
        (3, 2, False),
        (4, 3, False),
        (5, 4, True),
    ]
    entry = functions["blend"].candidates[-1].estimate.entry
    assert entry.recipe.constant_arguments == {4: -1, 5: 3}
    arguments = ["-O2", "a.c", "main.o", "-o"]
    project.run_compiler(*arguments, "plain")
    assert (
        project.run_compiler(*arguments, "app", *get_plan_flags(project, build, entry)).stderr == ""
    )
    assert f"blend{project.wide_suffix}" in project.read_symbols("app")
    assert project.run_on_all_cpus("app") == project.run_program("plain").stdout


def test_estimates_with_and_without_branch_weights_are_comparable(kernel_project):
    weights = run_counting_build(kernel_project, ["blend"], "-O2", "a.c", "main.o")[
        "blend"
    ].encode_weights()
    _, functions = compile_hot_candidates(kernel_project, ["unweighted"], weights)
    weighted, unweighted = (version.estimate for version in functions["blend"].candidates)
    assert weighted.entry.recipe.branch_weights and not unweighted.entry.recipe.branch_weights
    assert unweighted.original_cost == weighted.original_cost
    assert unweighted.gain == pytest.approx(weighted.gain, abs=0.05)


def test_each_recipe_survives_in_a_stale_entry(kernel_project):
    project = kernel_project
    build, functions = compile_hot_candidates(project, HOT_RECIPES)
    entries = [version.estimate.entry for version in functions["blend"].candidates]
    assert {"unrolled", "scheduled", "unrolled_specialized"} <= {e.recipe_name for e in entries}
    for entry in entries:
        stale = CloneEntry.from_tokens(entry.to_line().split()[1:])
        stale.fingerprint = ""
        fresh_code, stale_code = (
            project.run_compiler(
                "-O2", "-S", "-o-", "a.c", *get_plan_flags(project, build, e)
            ).stdout
            for e in (entry, stale)
        )
        assert stale_code == fresh_code, entry.recipe_name


@given(st.integers(-64, 64), st.sampled_from([8, 16, 32, 64]), st.integers(0, 2**32 - 1))
def test_register_is_decoded_without_its_undefined_upper_bits(value, bit_count, upper_bits):
    parameter = LoopParameter(3, 1, bit_count, False)
    register = (upper_bits << bit_count | value % 2**bit_count) % 2**32
    assert decode_arguments([parameter], {0: 1, 1: register}) == {parameter: value}
    assert decode_arguments([parameter], {0: 1, 1: 65}) == {}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["default", "default"], "default"),
        (["default", "O3"], "O3"),
        (["scalar_unrolled", "unrolled_specialized"], "scalar_unrolled_specialized"),
        (["unrolled", "unroll2"], ""),
        (["scalar", "128bit"], ""),
    ],
)
def test_recipes_combine_unless_they_conflict(names, expected):
    assert combine_recipe_names(*names) == expected
