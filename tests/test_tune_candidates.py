"""A tuning build's candidates are safe to select, and a plan can reproduce each of them."""

import pytest

from cloneprune.formats.plan import Plan
from cloneprune.reporting.files import load_reports
from cloneprune.tune.candidates import TuningBuild
from harness import AARCH64_TOOLCHAINS, ALL_TOOLCHAINS, parametrize_toolchains

# Clones in a plan's build call each other and themselves; candidates call the originals.
CALLING_FUNCTIONS = """
#include <stdint.h>
#include <string.h>
struct buffer { const char *bytes; };
static long count_range(const struct buffer *buffer, long begin, long end) {
  const char *bytes = buffer->bytes;
  long bit_count = 0;
  if (end - begin >= 16) {
    long aligned_begin = (begin + 7) & -8, aligned_end = end & -8;
    bit_count += count_range(buffer, begin, aligned_begin);
    for (long i = aligned_begin / 8; i < aligned_end / 8; i++)
      bit_count += __builtin_popcountll(((const uint64_t *)bytes)[i]);
    bit_count += count_range(buffer, aligned_end, end);
  } else if (end - begin > 8) {
    uint64_t word = 0;
    bit_count += count_range(buffer, begin, begin + 4);
    memcpy(&word, bytes + begin + 4, end - begin - 8);
    bit_count += __builtin_popcountll(word) + count_range(buffer, end - 4, end);
  } else {
    for (long i = begin; i < end; i++) bit_count += __builtin_popcount(bytes[i] & 255);
  }
  return bit_count;
}
long count_bits(const struct buffer *b, long begin, long end) { return count_range(b, begin, end); }
long count_zero_bits(const struct buffer *b, long begin, long end) {
  return 8 * (end - begin) - count_range(b, begin, end);
}
__attribute__((noinline)) static int scale_row(int *restrict out, const int *in, int n) {
  for (int i = 0; i < n; i++) out[i] *= in[i];
  return n & 7;
}
int row_count;
int scale_twice(int *restrict out, const int *in, int n) {
  row_count = 1;
  int remainder = scale_row(out, in, n);
  for (int i = 0; i < n; i++) out[i] = out[i] * in[i] + row_count;
  return remainder > 7 ? -1 : remainder;
}
"""


def compile_candidates(project, source, *options):
    reports = project.directory / "tuning"
    project.run_compiler(
        *options,
        "-c",
        project.write_file("a.c", source),
        *project.get_auto_flags("--tune", reports),
    )
    return TuningBuild(str(reports), load_reports(str(reports)))


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_no_candidate_is_stale_in_a_fresh_plan(project):
    options = ["-O2", "-fPIC", "-fno-omit-frame-pointer", "-fno-strict-overflow", "-fchecking"]
    build = compile_candidates(project, CALLING_FUNCTIONS, *options)
    entries = [
        candidate.estimate.entry
        for function in build.functions.values()
        for candidate in function.candidates
    ]
    assert {"count_range", "scale_row", "scale_twice"} <= {
        entry.function.partition(".")[0] for entry in entries
    }
    for recipe_name in sorted({entry.recipe_name for entry in entries}):
        plan = Plan()
        plan.targets = build.targets
        plan.units["a.c"] = [entry for entry in entries if entry.recipe_name == recipe_name]
        path = project.write_file("plan", "\n".join([*plan.to_lines(), ""]))
        assert (
            project.run_compiler(*options, "-c", "a.c", *project.get_flags("--plan", path)).stderr
            == ""
        )
        symbols = project.read_symbols("a.o")
        assert all(entry.function + project.wide_suffix in symbols for entry in plan.units["a.c"])


SVE_FUNCTIONS = """
#include <arm_sve.h>
#define LOOP for (int i = 0; i < n; i++) a[i] = (a[i] + b[i] + 1) >> 1
#define PARAMETERS unsigned char *restrict a, unsigned char *b, int n
TARGET svint32_t pass_vector(PARAMETERS, svint32_t vector) { LOOP; return vector; }
TARGET svbool_t pass_predicate(PARAMETERS, svbool_t predicate) { LOOP; return predicate; }
TARGET svint32_t load_vector(PARAMETERS, svint32_t *pointer) { LOOP; return *pointer; }
TARGET void ignore_tuple(PARAMETERS, svint32x2_t tuple) { LOOP; }
TARGET void take_pointer(PARAMETERS, svint32_t *pointer) { LOOP; }
"""


@parametrize_toolchains(AARCH64_TOOLCHAINS)
@pytest.mark.parametrize(
    "options",
    [["-DTARGET=", "-march=armv8-a+sve"], ['-DTARGET=__attribute__((target("+sve")))']],
    ids=["option", "attribute"],
)
def test_functions_with_the_sve_calling_convention_get_no_selector(project, options):
    build = compile_candidates(project, SVE_FUNCTIONS, "-O2", *options)
    assert [function.symbol for function in build.functions.values()] == ["take_pointer"]


def test_loop_that_becomes_memset_in_the_clone_still_gets_a_candidate(project):
    source = """
        void scale(int *values, int count, int is_muted) {
            for (int i = 0; i < count; i++)
                if (is_muted) values[i] = 0;
                else values[i] *= values[i] + 3;
        }
    """
    (function,) = compile_candidates(project, source, "-O2").functions.values()
    recipe = function.candidates[0].get_estimate().entry.recipe
    assert "-fno-tree-loop-distribute-patterns" in recipe.options
