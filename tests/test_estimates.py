"""Estimated gains of code from real compilers."""

import pytest

from bench.kernels.generate import SHAPES, generate_kernel
from cloneprune.code.cost import (
    compute_relative_gain,
    estimate_call_frequency,
    estimate_cost,
    estimate_short_loop_cost,
)
from cloneprune.formats.report import list_report_paths, read_reports
from harness import SAMPLE_TOOLCHAINS, parametrize_toolchains

IDENTITY = """
%s void identity(unsigned long n, float r[restrict n][n]) {
    for (unsigned long i = 0; i < n; i++) {
        %s
        for (unsigned long j = 0; j < n; j++) r[i][j] = i == j;
    }
}
"""
LOOPS = """
#define EACH for (int i = 0; i < n; i++)
void use(int);
void scale(int *restrict a, int *b, int n) { EACH a[i] = a[i] * b[i] + 1; }
void overlapping(int *a, int *b, int n) { EACH a[i] = a[i] * b[i] + 1; }
void bytes(char *restrict a, char *b, int n) { EACH a[i] += b[i] ^ 5; }
int integer_product(int *a, int *b, int n) { int s = 0; EACH s += a[i] * b[i]; return s; }
float inner_product(float *a, float *b, int n) { float s = 0; EACH s += a[i] * b[i]; return s; }
void row_products(double *restrict out, double *a, double *b, int n, int m) {
    for (int j = 0; j < m; j++) { double s = 0; EACH s += a[j * n + i] * b[i]; out[j] = s; }
}
void unswitched(int *restrict a, int *b, int n, int k) { EACH if (k) a[i] /= b[i]; else a[i] %= b[i]; }
void split(int *restrict a, int *b, int n, int k) { EACH if (i < k) a[i] /= b[i]; else a[i] %= b[i]; }
void channels(int *restrict a, int *b, int n) { EACH for (int c = 0; c < 3; c++) a[3 * i + c] /= b[c]; }
void jammed(int *restrict a, int *restrict b, int n, int m) {
    for (int j = 0; j < m; j++) EACH a[i] += b[j * n + i] / (j + 1);
}
void commoned(int *restrict a, int *restrict b, int n) { EACH a[i] = b[i] / b[i + 3]; }
void constant(int *restrict a, int *b) { for (int i = 0; i < 12; i++) a[i] /= b[i]; }
void calls(void) { for (int i = 0; i < 50; i++) use(i); }
"""
DIVISION_BOUND_FUNCTIONS = ["unswitched", "split", "channels", "jammed", "commoned", "constant"]


def compile_and_read_functions(project, source, *options):
    project.write_file("a.c", source)
    directory = project.directory / "".join(options).replace("=", "")
    project.run_compiler(
        *options, "-c", "a.c", *project.get_flags("--report", directory, "--record", "*")
    )
    (report,) = read_reports(*list_report_paths(directory))
    return report.read_record().functions


def compute_gains(originals, clones, cost=estimate_cost):
    return {
        name: compute_relative_gain(cost(clones[name]), cost(original))
        for name, original in originals.items()
    }


def get_wide_march_option(project):
    return "-march=x86-64-v3" if project.toolchain.arch == "x86-64" else "-march=armv9-a"


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_vectorization_gains_except_for_in_order_reductions(project):
    originals = compile_and_read_functions(
        project, LOOPS, "-O2", "-fno-tree-vectorize", "-ffp-contract=off"
    )
    clones = compile_and_read_functions(
        project, LOOPS, "-O3", get_wide_march_option(project), "-ffp-contract=off"
    )
    gain = compute_gains(originals, clones)
    for name in ("scale", "overlapping", "bytes", "integer_product"):
        assert 0.65 < gain[name] < 0.97, name
    assert gain["inner_product"] < 0.1
    assert gain["row_products"] < 0.1
    assert compute_gains(originals, clones, estimate_short_loop_cost)["bytes"] < gain["bytes"] - 0.1
    assert estimate_call_frequency(clones["calls"], "use") == pytest.approx(50, rel=0.01)


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("options", [["-O3"], ["-O3", "-funroll-loops"]])
def test_loop_transformations_preserve_the_estimated_cost(project, options):
    """Division throughput bounds these loops, so loop transformations must not change their cost."""
    originals = compile_and_read_functions(project, LOOPS, "-O2", "-fno-tree-vectorize")
    gain = compute_gains(
        originals, compile_and_read_functions(project, LOOPS, *options, "-fno-tree-vectorize")
    )
    assert {name: gain[name] for name in DIVISION_BOUND_FUNCTIONS if abs(gain[name]) > 0.2} == {}


def test_att_and_intel_syntax_give_equal_estimates(project):
    seeds = range(len(SHAPES))
    source = "#include <stdint.h>\n#define VERSION(name) name\n"
    source += "".join(generate_kernel(seed).source for seed in seeds)
    att, intel = (
        compile_and_read_functions(project, source, "-O3", "-march=x86-64-v4", f"-masm={syntax}")
        for syntax in ("att", "intel")
    )
    assert compute_gains(att, intel) == pytest.approx(
        {f"kernel{seed}": 0 for seed in seeds}, abs=0.01
    )


@parametrize_toolchains(["x86-12", "x86-16"])
@pytest.mark.parametrize("pragma", ["", "#pragma GCC unroll 8"])
def test_unrolled_vector_loop_in_a_nest_passes_the_minimum_gain(project, pragma):
    attribute = '__attribute__((target_clones("default", "avx2"), optimize("O3")))'
    project.write_file("a.c", IDENTITY % (attribute, pragma))
    project.run_compiler("-O2", "-c", "a.c", *project.get_flags("--prune", "--min-gain", "20"))
    assert "identity.avx2" in project.read_symbols("a.o")


def test_automatic_mode_keeps_the_loop_nest_and_rejects_the_in_order_sum(project):
    project.write_file("a.c", LOOPS + IDENTITY % ("", ""))
    project.run_compiler("-O2", "-c", "a.c", *project.get_auto_flags())
    symbols = project.read_symbols("a.o")
    assert "identity" + project.wide_suffix in symbols
    assert "inner_product" + project.wide_suffix not in symbols


def test_profile_determines_the_trip_count(project):
    source = """
        __attribute__((noipa)) void sum(int *a, int n) { for (int i = 0; i < n; i++) a[i] /= n; }
        int a[2000];
        int main(int count, char **words) { for (int i = 0; i < 100; i++) sum(a, 1023 + count); }
    """
    estimated = compile_and_read_functions(project, source, "-O2")["sum"]
    project.run_compiler("-O2", "-fprofile-arcs", "-c", "a.c")
    project.run_compiler("-fprofile-arcs", "a.o", "-o", "program")
    project.run_program("program")
    measured = compile_and_read_functions(project, source, "-O2", "-fbranch-probabilities")["sum"]
    assert estimate_cost(measured) / estimate_cost(estimated) == pytest.approx(4.5, rel=0.15)
    assert estimate_short_loop_cost(measured) == estimate_cost(measured)


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_loop_tracking_leaves_the_object_unchanged(project):
    options = [
        "-O3",
        "-g",
        "-funroll-loops",
        get_wide_march_option(project),
        "-gno-record-gcc-switches",
    ]
    compile_and_read_functions(project, LOOPS, *options)
    project.run_compiler(*options, "-c", "a.c", "-o", "plain.o")
    assert (project.directory / "a.o").read_bytes() == (project.directory / "plain.o").read_bytes()
