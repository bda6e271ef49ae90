"""Loops that a clone versions for byte strides or for argument values, and reordered sums."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloneprune.formats.plan import Recipe
from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains

STRIDED = """
#include <stddef.h>
int find_maximum(const char *data, ptrdiff_t stride, ptrdiff_t count) {
    int maximum = -1000;
    for (ptrdiff_t i = 0; i < count; i++) {
        int value = *(const int *)(data + i * stride);
        maximum = value > maximum ? value : maximum;
    }
    return maximum;
}
void multiply_arrays(char **arrays, const long *counts, const long *steps) {
    char *left = arrays[0], *right = arrays[1], *output = arrays[2];
    long left_step = steps[0], right_step = steps[1], output_step = steps[2], count = counts[0];
    for (long i = 0; i < count; i++, left += left_step, right += right_step, output += output_step)
        *(short *)output = *(short *)left * *(short *)right;
}
int find_with_fast_path(const char *data, ptrdiff_t stride, ptrdiff_t count) {
    int maximum = -1000;
    if (stride == sizeof(int)) {
        for (ptrdiff_t i = 0; i < count; i++)
            if (((const int *)data)[i] > maximum) maximum = ((const int *)data)[i];
        return maximum;
    }
    for (ptrdiff_t i = 0; i < count; i++)
        if (*(const int *)(data + i * stride) > maximum) maximum = *(const int *)(data + i * stride);
    return maximum;
}
"""
STRIDED_MAIN = """
#include <stdio.h>
int find_maximum(const void *, long, long), find_with_fast_path(const void *, long, long);
void multiply_arrays(void **, const long *, const long *);
int words[999];
short halves[3][999];
int main(void) {
    unsigned hash = 0;
    for (int i = 0; i < 999; i++) words[i] = i * 7919 % 1009, halves[0][i] = i, halves[1][i] = 5 - i;
    for (long count = 0; count < 99; count += 7)
        for (long step = -2; step < 4; step++) {
            hash = hash * 31 + find_maximum(words + 500, 4 * step, count);
            hash = hash * 31 + find_with_fast_path(words + 500, 4 * step, count);
            void *arrays[] = {halves[0] + 500, halves[1] + 500, halves[count % 2 * 2] + 501};
            multiply_arrays(arrays, &count, (long[]){2, 2 * step, 2});
        }
    for (int i = 0; i < 999; i++) hash = hash * 31 + halves[0][i] + halves[2][i];
    printf("%u", hash);
}
"""


def build_and_compare(project, kernel, main, flags, *options):
    """Assert that the output is the plain build's, and return the verdicts for `kernel`."""
    project.write_file("kernel.c", kernel)
    project.write_file("main.c", main)
    project.run_compiler("-O1", "-c", "main.c")
    project.run_compiler("-O2", *options, "kernel.c", "main.o", "-lm", "-o", "plain")
    verdicts = project.collect_verdicts(
        "-O2", *options, "kernel.c", "main.o", "-lm", "-o", "cloned", flags=flags
    )
    assert project.run_on_all_cpus("cloned") == project.run_program("plain").stdout
    return {symbol.partition(".")[0]: verdict for symbol, verdict in verdicts.items()}


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_byte_strides_get_a_vectorized_version_for_contiguous_elements(project):
    verdicts = build_and_compare(project, STRIDED, STRIDED_MAIN, project.get_auto_flags())
    assert len(verdicts) == 3
    for verdict, reason in verdicts.values():
        assert verdict == "NOPRUNE", reason
        assert "vectors" in reason


SUMS = """
float sum_values(const float *values, int count) {
    float total = 0;
    for (int i = 0; i < count; i++) total += values[i];
    return total;
}
void round_values(float *restrict output, const float *input, int count) {
    for (int i = 0; i < count; i++) output[i] = (input[i] + 0x1.8p23f) - 0x1.8p23f;
}
"""
SUMS_MAIN = """
#include <stdio.h>
float sum_values(const float *, int), input[99], output[99];
void round_values(float *, const float *, int);
int main(void) {
    for (int i = 0; i < 99; i++) input[i] = i * 0.25f;
    round_values(output, input, 99);
    printf("%a %a %a", sum_values(input, 99), output[5], output[50]);
}
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_only_reassociate_fp_reorders_a_sum_and_it_leaves_other_arithmetic_alone(project):
    verdicts = build_and_compare(
        project, SUMS, SUMS_MAIN, project.get_auto_flags("--reassociate-fp")
    )
    assert [verdict for verdict, _ in verdicts.values()] == ["NOPRUNE"] * 2, verdicts
    assembly = project.run_compiler(
        "-O2", "-S", "-o-", "kernel.c", *project.get_auto_flags("--reassociate-fp")
    ).stdout
    relaxed = project.run_compiler(
        "-O2", "-S", "-o-", "kernel.c", *project.get_auto_flags("--relaxed-fp", "--keep-all")
    ).stdout
    lanewise_add = "vaddps" if project.toolchain.arch == "x86-64" else "faddv"
    for text, expected in ((assembly, True), (relaxed, False)):
        clone = text.partition(f"\nsum_values{project.wide_suffix}:")[2].partition(".size")[0]
        assert clone
        assert (lanewise_add in clone) == expected


@given(st.dictionaries(st.integers(0, 9), st.integers(-64, 64)), st.booleans(), st.booleans())
def test_recipe_tokens_round_trip(arguments, versions_strides, reassociates):
    recipe = Recipe()
    recipe.constant_arguments = arguments
    recipe.versions_byte_strides, recipe.reassociates_reductions = versions_strides, reassociates
    assert vars(Recipe.from_tokens(recipe.to_tokens())) == vars(recipe)


@pytest.mark.parametrize("token", ["arg", "arg1", "argx=2", "arg1=", "arg1=2=3"])
def test_malformed_argument_token_is_rejected(token):
    with pytest.raises(ValueError):
        Recipe.from_tokens([token])
