"""Clones give the plain build's floating-point results and exceptions on special values."""

import re

import pytest

from cloneprune.formats.check import SECTION, parse_checks
from cloneprune.formats.report import list_report_paths, read_reports
from cloneprune.ir import snapshots
from cloneprune.validate.checker import check_snapshots
from harness import ALL_TOOLCHAINS, FORTRAN_TOOLCHAINS, parametrize_toolchains

pytestmark = pytest.mark.every_compiler

# For each kernel: the element type, an expression in x, y and z or an assignment to `total`,
# and the architectures on which the clone must pass its first check.
BOTH, X86, AARCH64, NEITHER = ("x86-64", "aarch64"), ("x86-64",), ("aarch64",), ()
KERNELS = {
    "greater": ("double", "isgreater(x, y)", AARCH64),
    "less_or_equal": ("float", "islessequal(x, y) ? z : y", AARCH64),
    "less_or_greater": ("float", "islessgreater(x, y) ? 3 : y", AARCH64),
    "quiet_minimum": ("float", "isless(x, y) ? x : y", AARCH64),
    "quiet_recurrence": ("float", "total = isgreater(x, total) ? y : total", AARCH64),
    "quiet_scalar_mask": ("double", "total = islessequal(total, x) ? 0 : y - total", AARCH64),
    "finite_value": ("float", "isfinite(x) ? y : z", AARCH64),
    "infinite": ("float", "isinf(x) ? y : z", NEITHER),
    "normal": ("double", "isnormal(x) ? y : z", NEITHER),
    "category": ("float", "fpclassify(x)", NEITHER),
    "not_a_number": ("float", "isnan(x) ? y : z", BOTH),
    "sign_value": ("float", "signbit(x)", NEITHER),
    "sign_order": ("float", "signbit(x) > 0 ? y : z", NEITHER),
    "sign_test": ("float", "signbit(x) ? y : z", BOTH),
    "maximum_call": ("double", "fmax(x, y)", BOTH),
    "minimum_of_loads": ("double", "fmin(second[i], first[i])", BOTH),
    "maximum_reduction": ("float", "total = fmaxf(total, x)", X86),
    "minimum": ("float", "x < y ? x : y", AARCH64),
    "three_way_minimum": ("float", "x != y ? (x < y ? x : y) : y", NEITHER),
    "upper_bound": ("float", "x > 1 ? 1 : x", AARCH64),
    "lower_bound": ("float", "x < 0 ? 0 : x", AARCH64),
    "positive_part": ("float", "x > 0 ? x : 0", BOTH),
    "scaled_bound": ("float", "(x < y ? x : y) * z", NEITHER),
    "negated_fma": ("double", "NEGATED_FMA(x, y, z)", NEITHER),
    "negated_fma_float": ("float", "-fmaf(x, y, -z)", NEITHER),
    "negated_sum": ("double", "NEGATED_SUM(x, y, z)", X86),
    "negated_factor": ("double", "fma(-x, y, z)", BOTH),
    "sign_product": ("float", "x * copysignf(1, y)", X86),
    "magnitude": ("double", "copysign(fabs(x), -y)", BOTH),
    "root_and_selection": ("float", "sqrtf(x) + (x < y ? z : 3)", BOTH),
    "root_of_quiet_selection": ("double", "sqrt(islessequal(x, y) ? z : y)", AARCH64),
    "half_precision": ("double", "(_Float16)x", NEITHER),
}
HEADER = """
#include <math.h>
#define NEGATED_FMA(a, b, c) (-fma(a, b, c))
#define NEGATED_SUM(a, b, c) (-(a * b + c))
"""
KERNEL = """
void {name}({type} *restrict results, const {type} *restrict first, const {type} *restrict second,
            const {type} *restrict third, int count) {{
  {type} total = 0;
  for (int i = 0; i < count; i++) {{
    {type} x = first[i], y = second[i], z = third[i];
    {statement};
  }}
  results[count] = total;
}}
"""
# Prints, per kernel and flush-to-zero mode, an exception bit per input and a hash of the results.
DRIVER = r"""
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
enum { LENGTH = 19 };
static void set_flushing(int is_enabled) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(is_enabled ? 0x9fc0 : 0x1f80);
#else
  __builtin_aarch64_set_fpcr(is_enabled << 24);
#endif
}
#define RUN(name, type, denormal) \
  void name(type *, const type *, const type *, const type *, int); \
  for (int is_flushing = 0; is_flushing < 2; is_flushing++) { \
    static const type values[] = {0.0, -0.0, 1, -1, 1.00048828125 + 0x1p-40, denormal, INFINITY, NAN}; \
    type operands[3][LENGTH], results[LENGTH + 1] = {0}; \
    unsigned long hash = 0; \
    printf("%s/%d ", #name, is_flushing); \
    for (int input = 0; input < 512; input++) { \
      for (int i = 0; i < 3 * LENGTH; i++) operands[i % 3][i / 3] = values[input >> i % 3 * 3 & 7]; \
      set_flushing(is_flushing); \
      feclearexcept(FE_ALL_EXCEPT); \
      name(results, operands[0], operands[1], operands[2], LENGTH); \
      putchar(fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO) ? '1' : '0'); \
      set_flushing(0); \
      for (int i = 0; i <= LENGTH; i++) { \
        unsigned long bits = 0; \
        if (results[i] == results[i]) memcpy(&bits, &results[i], sizeof(type)); \
        else bits = 1; \
        hash = (hash ^ hash >> 29 ^ bits) * 0x9e3779b97f4a7c15; \
      } \
    } \
    printf(" %lx\n", hash); \
  }
int main(void) { CALLS }
"""


def compile_with_clones(project, source_name, *options):
    """Compile `source_name` to clones.o. Return the checks by function, and the cloned functions."""
    plugin_flags = [*project.get_auto_flags("--keep-all"), "-fplugin-arg-cloneprune-report=reports"]
    project.run_compiler(*options, *plugin_flags, "-c", source_name, "-o", "clones.o")
    report = read_reports(list_report_paths(str(project.directory / "reports"))[0])[-1]
    checks = parse_checks(report.get_rows(SECTION))
    cloned = {
        verdict.symbol.partition(".")[0] for verdict in report.verdicts if verdict.is_in_object
    }
    return {
        symbol.partition(".")[0]: symbol_checks for symbol, symbol_checks in checks.items()
    }, cloned


def run_driver(project, object_name):
    project.run_compiler("driver.o", object_name, "-lm", "-o", "program")
    rows = map(str.split, project.run_program("program").stdout.splitlines())
    return {label: (int(exceptions, 2), result_hash) for label, exceptions, result_hash in rows}


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("level", ["-O2", "-O3"])
def test_special_values_give_the_plain_results(project, level):
    kernels = [
        KERNEL.format(
            name=name, type=element, statement=body if "total" in body else f"results[i] = {body}"
        )
        for name, (element, body, _) in KERNELS.items()
    ]
    calls = [
        f"RUN({name}, {element}, {'1e-40f' if element == 'float' else '1e-310'})"
        for name, (element, _, _) in KERNELS.items()
    ]
    project.write_file("kernels.c", HEADER + "".join(kernels))
    project.write_file("driver.c", DRIVER.replace("CALLS", "\n".join(calls)))
    project.run_compiler("-c", "driver.c")
    project.run_compiler(level, "-c", "kernels.c")
    checks, cloned = compile_with_clones(project, "kernels.c", level)
    expected, actual = run_driver(project, "kernels.o"), run_driver(project, "clones.o")
    assert len(actual) == 2 * len(KERNELS)
    assert [label for label in actual if actual[label][1] != expected[label][1]] == []
    assert [label for label in actual if actual[label][0] & ~expected[label][0]] == []
    safe = {name for name, kernel in KERNELS.items() if project.toolchain.arch in kernel[2]}
    assert {name for name in safe & cloned if checks[name][0].has_passed} == safe


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_each_minimum_is_checked_on_its_own_line(project):
    """The bound is a minimum instruction only in scalar code, and after GCC 12 only in the clone."""
    value = "third[i] > 1 ? 1 : third[i]" if project.toolchain.major == 12 else "third[i] * 3"
    project.write_file(
        "kernels.c",
        f"""void clamp(float *results, float *first, float *second, float *third, int count) {{
               for (int i = 0; i < count; i++) results[i] = first[i] < second[i] ? first[i] : second[i];
               if (third[0] > 0.5f)
                   for (int i = 0; i < count; i++) results[i] = {value};
           }}""",
    )
    project.write_file("driver.c", DRIVER.replace("CALLS", "RUN(clamp, float, 1e-40f)"))
    project.run_compiler("-O2", "-c", "driver.c", "kernels.c")
    checks, cloned = compile_with_clones(project, "kernels.c", "-O2")
    assert cloned == {"clamp"} and checks["clamp"][-1].state == "agreed"
    assert not any("kernels.c:2" in check.reason for check in checks["clamp"])
    assert run_driver(project, "clones.o") == run_driver(project, "kernels.o")


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_only_the_loop_with_the_signbit_value_stays_scalar(project):
    project.write_file(
        "kernel.c",
        """void get_signs(int *signs, float *samples, int count) {
               for (int i = 0; i < count; i++) signs[i] = __builtin_signbit(samples[i]);
               for (int i = 0; i < count; i++) samples[i] *= 3;
           }""",
    )
    project.write_file(
        "main.c",
        """void get_signs(int *, float *, int);
           float samples[64] = {-1};
           int signs[64];
           int main(void) {
               get_signs(signs, samples, 64);
               __builtin_printf("%d %g", signs[0], samples[0]);
           }""",
    )
    # The original stays scalar, as -O2 does not vectorize a loop that needs a test for overlap.
    options = ["-O2", "-fno-strict-aliasing"]
    checks, cloned = compile_with_clones(project, "kernel.c", *options)
    first, retry = checks["get_signs"]
    assert first.reason == "signbit at kernel.c:2 has another nonzero value in vector code"
    assert retry.state == "agreed" and cloned == {"get_signs"}
    project.run_compiler("main.c", "kernel.c", *options, "-o", "plain")
    project.run_compiler("main.c", "clones.o", "-o", "program")
    assert project.run_on_all_cpus("program") == project.run_program("plain").stdout


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_options_that_exclude_the_difference_keep_the_vector_loop(project):
    project.write_file(
        "kernel.c",
        """int count_greater(const double *samples, double threshold, int count) {
               int total = 0;
               for (int i = 0; i < count; i++) total += __builtin_isgreater(samples[i], threshold);
               return total;
           }""",
    )
    checks, cloned = compile_with_clones(project, "kernel.c", "-O2", "-fno-trapping-math")
    assert checks["count_greater"][0].state == "agreed" and cloned == {"count_greater"}


@pytest.mark.parametrize("operator, identity", [("*", "0x0.8p+1"), ("+", "-0x0.0p+0")])
@pytest.mark.parametrize("stages", [(), ("before",), ("after", "final")])
def test_identity_operation_in_only_one_version_differs_on_denormals(
    project, operator, identity, stages
):
    """The constant becomes `identity` in all snapshots, and the operation a move in `stages`."""
    project.write_file(
        "kernel.c",
        f"void f(float *restrict o, float *a, int n) {{ while (n--) *o++ = *a++ {operator} 3; }}",
    )
    compile_with_clones(project, "kernel.c", "-O2")
    record = read_reports(list_report_paths(str(project.directory / "reports"))[0])[
        -1
    ].read_record()
    sections = []
    for heading, rows in record.get_sections(snapshots.SECTION):
        if heading[1] in stages:
            rows = re.sub(r"\w+(\t\w+\t\S*f32)\t_,_(\t\w+) \S*0x0.cp\S+", r"copy\1\t_\2", rows)
        sections.append((heading, rows.replace("0x0.cp+2", identity)))
    check = check_snapshots(record, snapshots.find_snapshots(sections, "f.arch_x86_64_v3"), False)
    assert check.state == ("differs" if stages else "agreed")


FORTRAN_KERNELS = """
subroutine clamp_zero(n, x, y)
  integer, intent(in) :: n
  real, intent(in) :: x(n)
  real, intent(out) :: y(n)
  y = max(x, 0.0)
end subroutine
subroutine select_least(n, x, y)
  integer, intent(in) :: n
  real, intent(in) :: x(n)
  real, intent(inout) :: y(n)
  y(1) = min(x(1), y(1), x(n))
  y(2:) = y(2:) + x(2:)
end subroutine
subroutine scale_clamped(n, x, y)
  integer, intent(in) :: n
  real, intent(in) :: x(n)
  real, intent(inout) :: y(n)
  y(1) = max(0.0, 1 - x(1) * x(3))
  y(2:) = y(2:) * x(2:)
end subroutine
"""
FORTRAN_CALLER = """
void clamp_zero_(int *, float *, float *), select_least_(int *, float *, float *);
void scale_clamped_(int *, float *, float *);
int main(void) {
  int count = 19;
  float x[19], clamped[19], least[19] = {0};
  for (int i = 0; i < count; i++) x[i] = i % 2 ? -0.0f : __builtin_nanf("");
  clamp_zero_(&count, x, clamped);
  select_least_(&count, x, least);
  for (int i = 0; i < count; i++) __builtin_printf("%g %g ", clamped[i], least[i]);
  scale_clamped_(&count, x, least);
  __builtin_printf("%g", __builtin_fabsf(least[0]));
}
"""


@parametrize_toolchains(FORTRAN_TOOLCHAINS)
def test_fortran_extrema_are_cloned_only_if_operand_order_is_irrelevant_or_equal(project):
    project.write_file("kernels.f90", FORTRAN_KERNELS)
    project.write_file("main.c", FORTRAN_CALLER)
    checks, cloned = compile_with_clones(project, "kernels.f90", "-O2")
    assert set(checks) == {"clamp_zero_", "select_least_", "scale_clamped_"}
    if project.toolchain.arch == "aarch64":
        assert cloned == set(checks)
    else:
        assert "depends on operand order" in checks["clamp_zero_"][0].reason
        assert "select_least_" not in cloned
        assert "scale_clamped_" in cloned
    project.run_compiler("-O2", "-c", "kernels.f90")
    project.run_compiler("main.c", "kernels.o", "-o", "plain")
    project.run_compiler("main.c", "clones.o", "-o", "program")
    assert project.run_on_all_cpus("program") == project.run_program("plain").stdout


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_alternating_sums_raise_no_exception_in_discarded_lanes(project):
    source = """
        void rotate(double *out, const double *a, const float *restrict b, int count) {
            for (int i = 0; i < count; i++) {
                out[2 * i] += a[2 * i] + b[2 * i + 1];
                out[2 * i + 1] += a[2 * i + 1] - b[2 * i];
            }
        }
    """
    main = """
        #include <fenv.h>
        void rotate(double *, double *, float *, int);
        double out[128], a[128] = {1 / 0.};
        float b[128] = {0, 1 / 0.};
        int main(void) {
            rotate(out, a, b, 64);
            __builtin_printf("%d", fetestexcept(FE_INVALID));
        }
    """
    project.write_file("kernel.c", source)
    project.write_file("main.c", main)
    checks, _ = compile_with_clones(project, "kernel.c", "-O2")
    assert checks["rotate"]
    project.run_compiler("main.c", "clones.o", "-lm", "-o", "program")
    assert project.run_on_all_cpus("program") == "0"
