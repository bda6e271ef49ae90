"""A clone's results equal its original's, although it is unrolled more before its first snapshot."""

import pytest

from differential import assert_same_output, compile_driver, get_cloned_functions
from harness import ALL_TOOLCHAINS, FORTRAN_TOOLCHAINS, MISCOMPILES, parametrize_toolchains

pytestmark = pytest.mark.every_compiler

KERNELS = {
    "unit_factor": "for (int k = 0; k < 4; k++) out[4 * i + k] = in[i] * unit_taps[k];",
    "unit_divisor": "for (int k = 0; k < 6; k++) out[6 * i + k] = in[i] / unit_taps[k];",
    "zero_subtrahend": "for (int k = 0; k < 6; k++) out[6 * i + k] = in[i] - zero_taps[k];",
    "counter_factor": "for (int k = 0; k < 6; k++) out[6 * i + k] = in[i] * k;",
    "local_table": """float taps[6] = {1, 3, 5, 7, 9, -1};
        for (int k = 0; k < 6; k++) out[6 * i + k] = in[i] * taps[k];""",
    "table_pointer": """const float *tap = unit_taps;
        for (int k = 0; k < 6; k++) out[6 * i + k] = in[i] * *tap++;""",
    "product": """float product = 1;
        for (int k = 0; k < 6; k++) product *= in[i + k];
        out[i] = product;""",
    "power": "for (int k = 0; k < 6; k++) out[6 * i + k] = __builtin_powif(in[i], k);",
    "library_call": "for (int k = 0; k < 6; k++) out[6 * i + k] = in[i] + sinhf(k + 0.37f);",
    "library_power": "for (int k = 0; k < 6; k++) out[6 * i + k] = powf(in[i], k * 0.5f);",
    "boolean_factor": """for (int k = 0; k < 3; k++)
        out[3 * i + k] = (float)(in[i + k] < 2e4f) * in[7 * k];""",
    "peeled_counter": """float block[6];
        for (int k = 0; k < 6; k++) block[k] = i * in[6 * (i & 1) + k + 1];
        if (is_selected(i, block)) for (int k = 0; k < 6; k++) out[6 * i + k] = block[k];""",
    # No constant here is an identity, so the loop may be unrolled.
    "filter": """float total = 0;
        for (int k = 0; k < 6; k++) total += in[i + k] * other_taps[k];
        out[i] = total;""",
}
TABLES = """
#include <math.h>
int is_selected(int index, const float *block);
static const float unit_taps[6] = {-1, 0.5f, 1, 0.25f, 3, 5}, zero_taps[6] = {3, 0, 5, 7, 0, 9};
static const float other_taps[6] = {3, 0.5f, 5, 0.25f, 7, 9};
"""
DRIVER = """
typedef void kernel(float *, const float *, int);
kernel NAMES;
kernel *kernels[] = {NAMES};
float input[80], output[6 * 64];
int is_selected(int index, const float *block) { return index % 3; }
int main(void) {
    for (int i = 0; i < 80; i++) input[i] = i % 7 ? 1e5f / (i + 0.3f) : 1e-40f;
    for (int flushes = 0; flushes < 2; flushes++) {
#ifdef __x86_64__
        __builtin_ia32_ldmxcsr(0x1f80 | flushes << 15);
#else
        __builtin_aarch64_set_fpcr(flushes << 24);
#endif
        for (int index = 0; index < sizeof kernels / sizeof *kernels; index++) {
            kernels[index](output, input, 64);
            print_digest(output, sizeof output);
        }
    }
}
"""


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("option", ["-fno-trapping-math", "-funroll-loops"])
def test_unrolling_folds_no_floating_point_operation(project, option):
    functions = [
        f"void {name}(float *restrict out, const float *restrict in, int count) {{\n"
        f"for (int i = 0; i < count; i++) {{ {body} }} }}\n"
        for name, body in KERNELS.items()
    ]
    project.write_file("kernels.c", TABLES + "".join(functions))
    driver = compile_driver(project, DRIVER.replace("NAMES", ", ".join(KERNELS)))
    verdicts = assert_same_output(project, ["kernels.c"], "-O2", option, objects=[driver])
    cloned_functions = get_cloned_functions(project, verdicts)
    assert "filter" in cloned_functions
    assert option == "-funroll-loops" or "library_call" in cloned_functions
    assert "unrolling could fold" not in verdicts["filter" + project.wide_suffix][1]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_conversion_is_not_hoisted_above_its_range_test(project):
    source = """
        double limits[16];
        void count(int *restrict out, const double *restrict in, int n) {
            for (int i = 0; i < n; i++) {
                unsigned total = 0;
                for (int k = 0; k < 16; k++)
                    total += (unsigned)__builtin_isnan(in[i + k])
                        - (unsigned)(int)(limits[k] > -999 && limits[k] < 999 ? limits[k] : 0);
                out[i] = total;
            }
        }
    """
    main = """
        #include <fenv.h>
        extern double limits[16];
        void count(int *, double *, int);
        double input[80];
        int output[64];
        int main(void) {
            limits[3] = 1e30;
            count(output, input, 64);
            printf("%d\\n", fetestexcept(FE_INVALID));
        }
    """
    project.write_file("count.c", source)
    driver = compile_driver(project, main)
    arguments = ["-O2", "count.c", driver, "-lm"]
    project.run_compiler(*arguments, "-o", "plain")
    verdicts = project.collect_verdicts(
        *arguments, "-o", "cloned", flags=project.get_auto_flags("--keep-all")
    )
    # The plain build may itself raise the exception.
    assert int(project.run_program("cloned").stdout) <= int(project.run_program("plain").stdout)
    # Newer GCCs hoist the conversion in every recipe, so that no clone passes.
    verdict, reason = verdicts["count" + project.wide_suffix]
    assert verdict == "NOPRUNE" or "exception" in reason
    assert project.toolchain.major > 12 or "ahead of its range test" in reason


POLYNOMIAL_MAIN = """
program main
  real(8) :: x(1000), c(0:7), y(1000)
  integer :: i
  x = [(0.5d0 + i / 777d0, i = 1, 1000)]
  c = [(1d0 / (i + 1), i = 0, 7)]
  call evaluate_polynomial(1000, x, c, y)
  print *, sum(iand(transfer(y, [0_8]), 65535_8))
end program
"""


@parametrize_toolchains(FORTRAN_TOOLCHAINS)
def test_fortran_powers_round_as_in_the_original(project):
    project.write_file("polynomial.f90", (MISCOMPILES / "fortran-power.f90").read_text())
    project.write_file("main.f90", POLYNOMIAL_MAIN)
    project.run_compiler("-O0", "-c", "main.f90")
    verdicts = assert_same_output(project, ["polynomial.f90"], "-O2", objects=["main.o"])
    assert "--relaxed-fp allows that" in verdicts["evaluate_polynomial_" + project.wide_suffix][1]


@parametrize_toolchains(["x86-15"])
def test_no_scalar_retry_if_vectorization_changed_the_original(project):
    """GCC vectorizes x**0.5 as a square root, which differs from powf for a flushed denormal."""
    source = """
        subroutine invert_roots(o, a, n) bind(c)
          integer(4), value :: n
          real(4) :: o(n), a(n)
          o = (abs(a)**0.5)**(-1)
        end subroutine
    """
    main = """
        void invert_roots(float *, float *, int);
        float input[32] = {1e-40f}, output[32];
        int main(void) {
            __builtin_ia32_ldmxcsr(0x9fc0);
            invert_roots(output, input, 32);
            print_digest(output, sizeof output);
        }
    """
    project.write_file("roots.f90", source)
    options = ["-O2", "-fno-math-errno"]
    driver = compile_driver(project, main)
    verdicts = assert_same_output(project, ["roots.f90"], *options, objects=[driver])
    assert "a stored value differs" in verdicts["invert_roots" + project.wide_suffix][1]


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("if_constant", ["reject_zero_shift()", "total++"])
def test_builtin_constant_p_is_true_only_where_it_is_in_the_original(project, if_constant):
    source = """
        void reject_zero_shift(void) __attribute__((error("shift is zero")));
        void filter(int *restrict out, const int *restrict in, int count) {
            for (int i = 0; i < count; i++) {
                int total = 0;
                for (int k = 0; k < 6; k++) {
                    if (__builtin_constant_p(k) && k == 0) ACTION;
                    total += in[i + k] * in[i] >> k;
                }
                out[i] = total;
            }
        }
    """
    main = """
        void filter(int *, int *, int);
        int input[80], output[64];
        int main(void) {
            for (int i = 0; i < 80; i++) input[i] = i;
            filter(output, input, 64);
            print_digest(output, sizeof output);
        }
    """
    project.write_file("filter.c", source.replace("ACTION", if_constant))
    driver = compile_driver(project, main)
    verdicts = assert_same_output(project, ["filter.c"], "-O2", objects=[driver])
    assert get_cloned_functions(project, verdicts) == {"filter"}
