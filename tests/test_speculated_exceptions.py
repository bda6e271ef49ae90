"""The interpreter finds new exceptions that need particular scalars, as machine code may not run."""

import pytest

from cloneprune.formats.check import DIFFERS
from harness import parametrize_toolchains
from validation_results import compile_and_read_checks, link_and_run

CONVERSION_SOURCE = """
int is_enabled(int row);
unsigned long sum(const float *restrict values, const float *restrict scales) {
    float scale = scales[0];
    unsigned long total = 0;
    for (int row = 0; row < 3; row++)
        if (is_enabled(row) && CONDITION)
            for (int i = 0; i < 64; i++)
                total += (unsigned long)(int)(values[i] > -999 && values[i] < 999 ? values[i] : 0)
                    & (unsigned long)(int)(scale > -999 && scale < 999 ? scale : 0);
    return total;
}
"""
CONVERSION_MAIN = """
#include <fenv.h>
unsigned long sum(const float *, const float *);
int is_enabled(int row) { return 1; }
float values[64] = {3, 1e20}, scales[4] = {7, 1, 1, 1};
int main(void) {
    unsigned long total = sum(values, scales);
    printf("%lu %d", total, fetestexcept(FE_INVALID));
}
"""


@parametrize_toolchains(["x86-12"])
@pytest.mark.parametrize("condition", ["1", "scales[row + 1] > -9 && scales[row + 1] < 9"])
def test_speculated_conversion_is_rejected_without_running_machine_code(project, condition):
    flags = ("-O3", "-mtune=sandybridge", f"-DCONDITION=({condition})")
    checks, is_kept = compile_and_read_checks(
        project, CONVERSION_SOURCE, flags=flags, target="x86-64-v3"
    )["sum"]
    assert checks[0].state == DIFFERS and "machine code" not in checks[0].reason
    assert is_kept and link_and_run(project, CONVERSION_MAIN, "kernel.o") == "9 0"


COMPARISON_SOURCE = """
#define CONVERT(x) (int)(x > -999 && x < 999 ? x : 0)
#define SELECT(i, j) __builtin_islessequal(values[i], values[i]) \\
    ? (__builtin_isgreater(values[i], -5.0f) ? CONVERT(other[j]) : CONVERT(values[j])) : CONVERT(limit)
void accumulate(unsigned *restrict out, const float *values, const float *other, float limit, int count) {
    for (int i = 0; i < count; i++) {
        out[2 * i] += SELECT(2 * i, 2 * i + 1);
        out[2 * i + 1] += SELECT(2 * i + 1, 2 * i);
    }
}
"""
COMPARISON_MAIN = """
#include <fenv.h>
void accumulate(unsigned *, const float *, const float *, float, int);
unsigned out[64];
float values[64], other[64] = {0, 1};
int main(void) {
    accumulate(out, values, other, __builtin_nanf(""), 32);
    printf("%d %d", out[0], fetestexcept(FE_INVALID));
}
"""


@parametrize_toolchains(["x86-15"])
@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
def test_unswitched_comparison_is_rejected_without_running_machine_code(project, target):
    results = compile_and_read_checks(project, COMPARISON_SOURCE, flags=["-O2"], target=target)
    checks, _ = results["accumulate"]
    assert checks[0].state == DIFFERS and "machine code" not in checks[0].reason
    assert link_and_run(project, COMPARISON_MAIN, "kernel.o") == "1 0"
