"""Automatic clones preserve program behaviour. --keep-all creates every legal clone."""

import re

import pytest

from ci import debian
from dispatch_tracing import KERNEL, TRACING_PROGRAM, get_keep_all_flags
from harness import (
    AARCH64_TOOLCHAINS,
    ALL_TOOLCHAINS,
    SAMPLE_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
    run_command,
    skip_unless_runnable,
)


def assert_output_matches_plain_build(project, *arguments):
    """Assert that the --keep-all build prints the plain build's output, and return its verdicts."""
    project.run_compiler(*arguments, "-o", "plain")
    verdicts = project.collect_verdicts(
        *arguments, "-o", "program", flags=get_keep_all_flags(project)
    )
    assert project.run_on_all_cpus("program") == project.run_program("plain").stdout
    return verdicts


@parametrize_toolchains(["x86-12", "a64-14", "a64-15"])
def test_recursive_clone_preserves_live_registers(project):
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        double product(const double *at) { return *at == 1 ? *at : *at * product(at + 1); }
        int main(void) {
            double factors[] = {3, 5, 7, 11, 13, 17, 19, 23, 1};
            printf("%g", product(factors));
        }
        """,
    )
    assert_output_matches_plain_build(project, "-O2", "a.c")


def get_cloned_functions(project, verdicts):
    return {
        symbol.removesuffix(project.wide_suffix)
        for symbol, (verdict, _) in verdicts.items()
        if verdict == "NOPRUNE"
    }


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_clone_runs_only_after_constructors_on_a_supporting_cpu(project, link):
    project.write_file("a.c", TRACING_PROGRAM)
    project.run_compiler("-O2", "-fPIE", link, "a.c", "-o", "program", *get_keep_all_flags(project))
    old, new = project.toolchain.old_cpu, project.toolchain.new_cpu

    def is_clone_executed(cpu, cpu_override=""):
        return (
            project.run_program("program", cpu=cpu, env={"CLONEPRUNE_CPU": cpu_override}).stdout
            != "0 "
        )

    assert is_clone_executed(new)
    assert is_clone_executed(new, project.wide_target)
    assert not is_clone_executed(new, "baseline")
    assert not is_clone_executed(old)
    assert not is_clone_executed(old, project.wide_target)


def test_environment_variable_selects_each_lower_level(project):
    project.write_file("a.c", TRACING_PROGRAM)
    flags = project.get_flags("--auto", "x86-64-v2,x86-64-v3,x86-64-v4", "--keep-all")
    project.run_compiler("-O2", "a.c", "-o", "program", *flags)
    symbols = project.read_symbols("program")

    def get_executed_symbol(cpu, cpu_override):
        offset = int(
            project.run_program("program", cpu=cpu, env={"CLONEPRUNE_CPU": cpu_override}).stdout
        )
        probes = [name for name in symbols if name.startswith("probe")]
        target = symbols["probe"]["st_value"] + offset
        return min(probes, key=lambda name: abs(symbols[name]["st_value"] - target))

    assert (
        get_executed_symbol("max", "x86-64-v4")
        == get_executed_symbol("max", "")
        == "probe.arch_x86_64_v3"
    )
    assert (
        get_executed_symbol("max", "x86-64-v2")
        == get_executed_symbol("Nehalem", "")
        == "probe.arch_x86_64_v2"
    )
    assert (
        get_executed_symbol("max", "x86-64")
        == get_executed_symbol("core2duo", "x86-64-v4")
        == "probe"
    )
    # The CPU has AVX2, but the operating system could not save its registers.
    assert get_executed_symbol("max,-xsave", "") == "probe.arch_x86_64_v2"


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_overrides_of_weak_and_interposable_callees_are_honoured(project):
    project.write_file(
        "library.c",
        """
        __attribute__((weak)) int weak(int x) { return 0; }
        int exported(int x) { return 0; }
        int both(int x) { return weak(x) + exported(x); }
        """,
    )
    project.write_file("weak.c", "int weak(int x) { return 10; }")
    project.write_file(
        "main.c",
        "int both(int);\nint exported(int x) { return 1; }\n"
        "int main(void) { return both(0) != 11; }",
    )
    project.run_compiler(
        "-O2",
        "-fPIC",
        "-shared",
        "library.c",
        "weak.c",
        "-o",
        "lib.so",
        *get_keep_all_flags(project),
    )
    assert "both" + project.wide_suffix in project.read_symbols("lib.so")
    project.run_compiler("main.c", "./lib.so", "-o", "program")
    project.run_on_all_cpus("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_exports_and_addresses_match_the_plain_build(project):
    project.write_file("a.c", KERNEL + "void *own_address(void) { return own_address; }")
    project.run_compiler("-O3", "-fPIC", "-shared", "a.c", "-o", "plain.so")
    project.run_compiler(
        "-O3",
        "-fPIC",
        "-shared",
        "a.c",
        "-o",
        "auto.so",
        "-Wl,-z,defs",
        *get_keep_all_flags(project),
    )
    clones = {name + project.wide_suffix for name in ("add", "own_address")}
    assert clones <= project.read_symbols("auto.so").keys()
    plain, auto = (project.read_symbols(name, ".dynsym") for name in ("plain.so", "auto.so"))
    assert {name: entry["st_info"] for name, entry in auto.items()} == {
        name: entry["st_info"] for name, entry in plain.items()
    }
    project.write_file(
        "main.c", "void *own_address(void);\nint main() { return own_address() != own_address; }"
    )
    project.run_compiler("main.c", "./auto.so", "-o", "program")
    project.run_on_all_cpus("program")


@parametrize_toolchains(["x86-12", "x86-16"])
def test_wide_vectors_in_a_signature_or_a_call_prevent_cloning(project):
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        typedef int lanes __attribute__((vector_size(32)));
        struct boxed { lanes inside; };
        #define SEPARATE __attribute__((noinline))
        SEPARATE lanes sum(lanes a, lanes b) { return a + b; }
        SEPARATE int unbox(struct boxed box) { return box.inside[7]; }
        SEPARATE int caller(int x) { lanes v = {x, x, x, x, x, x, x, x}; return sum(v, v)[7]; }
        SEPARATE int boxer(int x) { return unbox((struct boxed){{0, 0, 0, 0, 0, 0, 0, x}}); }
        SEPARATE void by_pointer(lanes *v) { *v *= *v; }
        int main(int n, char **) {
            lanes v = {0, 0, 0, 0, 0, 0, 0, n + 2};
            by_pointer(&v);
            printf("%d %d %d", caller(n), boxer(n), v[7]);
        }
        """,
    )
    verdicts = assert_output_matches_plain_build(project, "-O2", "-Wno-psabi", "a.c")
    assert get_cloned_functions(project, verdicts) == {"by_pointer", "main"}
    assert "AVX passes differently" in verdicts["boxer.arch_x86_64_v3"][1]


FLOAT_SOURCE = """
#include <complex.h>
#include <stdio.h>
#define SEPARATE __attribute__((noinline))
enum { count = 999 };
SEPARATE void axpy(float *restrict y, float *x, float a, int n) { for (int i = 0; i < n; i++) y[i] += a * x[i]; }
SEPARATE float dot(float *x, float *y, int n) { float s = 0; for (int i = 0; i < n; i++) s += x[i] * y[i]; return s; }
SEPARATE void rotate(float *restrict y, float *x, int n) {
    for (int i = 0; i + 1 < n; i += 2) {
        float re = y[i] * x[i] - y[i + 1] * x[i + 1], im = y[i + 1] * x[i] + y[i] * x[i + 1];
        y[i] = re, y[i + 1] = im;
    }
}
float x[count], y[count];
int main(void) {
    for (int i = 0; i < count; i++) x[i] = 1.0f / (i + 3), y[i] = 1.0f / (i + 7);
    axpy(y, x, 0.7f, count);
    rotate(y, x, count);
    printf("%a", dot(x, y, count));
    for (int i = 0; i < count; i++) printf(" %a", y[i]);
}
""".replace(") { for", ") {\n for")


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_floating_point_results_are_the_same_on_every_cpu(project):
    project.write_file("a.c", FLOAT_SOURCE)
    assert "axpy" in get_cloned_functions(
        project, assert_output_matches_plain_build(project, "-O3", "a.c")
    )


def parse_float_operations(disassembly, function):
    """Return the single-precision operation names in `function`, and whether it uses zmm registers."""
    code = disassembly.partition(f"<{function}>:")[2].partition("\n\n")[0]
    return set(re.findall(r"\tv?(add|sub|mul|fn?m(?:add|sub))\w*[ps]s ", code)), "zmm" in code


@parametrize_toolchains(X86_TOOLCHAINS)
def test_floating_point_results_are_the_same_with_avx512(project):
    """AVX-512 has its own FMA instructions. The host may lack it, so check the disassembly too."""
    project.write_file("a.c", FLOAT_SOURCE)
    project.run_compiler("-O3", "a.c", "-o", "plain")
    disassemblies = {}
    for name, options in {"program": [], "relaxed": ["--relaxed-fp"]}.items():
        flags = project.get_flags("--auto", "x86-64-v4", "--keep-all", *options)
        project.run_compiler("-O3", "a.c", "-o", name, *flags)
        disassemblies[name] = run_command("objdump", "-d", project.directory / name).stdout
    assert parse_float_operations(disassemblies["program"], "axpy.arch_x86_64_v4") == (
        {"add", "mul"},
        True,
    )
    assert "fmadd" in parse_float_operations(disassemblies["relaxed"], "axpy.arch_x86_64_v4")[0]
    assert not re.search(r"\tvfn?m", disassemblies["program"])
    plain = project.run_program("plain").stdout
    assert project.run_program("program").stdout == plain
    skip_unless_runnable("x86-64-v4")
    # FMA contraction changes the output, which proves that the x86-64-v4 clones ran.
    assert project.run_program("relaxed").stdout != plain


def test_fast_math_requires_relaxed_fp_which_enables_contraction(project):
    project.write_file("a.c", FLOAT_SOURCE)
    verdicts = project.collect_verdicts("-Ofast", "-c", "a.c", flags=get_keep_all_flags(project))
    assert "--relaxed-fp" in verdicts["dot.arch_x86_64_v3"][1]
    assert (
        "vfmadd"
        in project.run_compiler(
            "-O3", "-S", "-o-", "a.c", *project.get_auto_flags("--relaxed-fp")
        ).stdout
    )


def test_clone_keeps_the_users_features(project):
    project.write_file(
        "a.c",
        "#include <wmmintrin.h>\n"
        "__m128i round(__m128i a, __m128i key) { return _mm_aesenc_si128(a, key); }",
    )
    assert (
        "vaesenc"
        in project.run_compiler(
            "-O2", "-w", "-maes", "-S", "-o-", "a.c", *get_keep_all_flags(project)
        ).stdout
    )


@pytest.mark.parametrize(
    ("project", "option"),
    [
        ("x86-12", "-march=x86-64-v4"),
        ("a64-15", "-march=armv9-a"),
        ("a64-14", "-march=armv8-a+nosimd"),
        ("a64-15", "-march=armv8-a+nosve"),
        ("a64-15", "-mgeneral-regs-only"),
    ],
    indirect=["project"],
)
def test_target_without_new_features_is_skipped(project, option):
    project.write_file("a.c", KERNEL)
    ((verdict, reason),) = project.collect_verdicts(
        "-O3", option, "-c", "a.c", flags=get_keep_all_flags(project)
    ).values()
    assert verdict == "PRUNE"
    assert "adds nothing" in reason


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_clone_of_an_inline_function_is_kept_once(project):
    header = "template <class T> __attribute__((noinline)) T twice(T x) { return x + x; }\n"
    project.write_file("a.cpp", header + "int a(int x) { return twice(x) + 1; }")
    project.write_file(
        "b.cpp", header + "int a(int);\nint main(int n, char **) { return a(n) - twice(n) - 1; }"
    )
    project.run_compiler("-O2", "-g", "-c", "a.cpp", *get_keep_all_flags(project))
    for flags, first in [(get_keep_all_flags(project), "a.o"), ([], "a.o"), ([], "b.o")]:
        project.run_compiler("-O2", "-g", "-c", "b.cpp", *flags)
        project.run_compiler(first, *{"a.o", "b.o"} - {first}, "-o", "program", cxx=True)
        project.run_on_all_cpus("program")
        names = run_command("nm", project.directory / "program").stdout
        assert names.count("_Z5twiceIiET_S0_" + project.wide_suffix) == (first == "a.o")


def test_caller_does_not_keep_values_in_registers_that_the_clone_uses(project):
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        __attribute__((noinline)) static long leaf(long *a) {
            long s = 0;
            for (int i = 0; i < 64; i++) s += a[i] > 3 ? a[i] : 1;
            return s;
        }
        long data[64] = {5};
        __attribute__((noipa)) double caller(double x, double y) { return leaf(data) * x + y; }
        int main(int n, char **) { printf("%g", caller(n, n + 1)); }
        """,
    )
    assert "leaf" in {
        name.partition(".")[0]
        for name in get_cloned_functions(
            project, assert_output_matches_plain_build(project, "-O3", "a.c")
        )
    }


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_cxx_program_with_every_kind_of_function(project):
    project.write_file(
        "a.cpp",
        """
        #include <cstdarg>
        #include <cstdio>
        #include <string>
        #define SEPARATE __attribute__((noinline))
        struct Big { long parts[9]; };
        struct Left { virtual int left() { return 1; } virtual ~Left() { std::puts("gone"); } };
        struct Right { virtual int right(int) = 0; };
        struct Both : Left, Right {
            std::string name;
            SEPARATE Both(std::string text) : name(text + "!") {}
            int right(int x) override { if (x > 1) throw name; return x + name.size(); }
        };
        SEPARATE Big fill(long x) { Big big; for (long &part : big.parts) part = x++; return big; }
        SEPARATE double total(int count, ...) {
            va_list list; va_start(list, count);
            double sum = 0;
            if (count > 9) va_arg(list, int);
            while (count--) sum += va_arg(list, double);
            return sum;
        }
        template <class F> SEPARATE int apply(F f, int x) { return f(x); }
        int squares[100];
        int main(int n, char **) {
            Both both("name");
            Right *volatile right = &both;
            #pragma omp parallel for num_threads(2)
            for (int i = 0; i < 100; i++) squares[i] = i * i;
            std::printf("%ld %g %d %d", fill(n).parts[8], total(2, 1.5, 2.0), squares[99],
                        apply([&](int x) SEPARATE { return right->right(x); }, n));
            try { right->right(2); } catch (const std::string &text) { std::puts(text.c_str()); }
        }
        """,
    )
    names = " ".join(
        get_cloned_functions(
            project, assert_output_matches_plain_build(project, "-O2", "-g", "-fopenmp", "a.cpp")
        )
    )
    for part in ("4fill", "5total", "5apply", "Both5right", "BothC", "LeftD", "_omp_fn", "UliE_"):
        assert part in names


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_unsafe_functions_are_rejected_with_a_reason(project):
    project.write_file(
        "a.c",
        """
        #define SEPARATE __attribute__((noinline))
        SEPARATE int marked(int x) { __asm__ volatile("spot:"); return x; }
        __attribute__((noipa)) int opaque(int x) { return x; }
        __attribute__((section("mine"))) int placed(int x) { return x + 1; }
        SEPARATE void *label(void) { here: return &&here; }
        SEPARATE void *raw(int x) { return __builtin_apply_args(); }
        int taken(int x) { return x + 2; }
        int squatter(int) __asm__("taken" SUFFIX);
        int squatter(int x) { return x + 3; }
        int main(int n, char **v) { return marked(n) - opaque(n); }
        """,
    )
    verdicts = assert_output_matches_plain_build(
        project, "-O2", "-w", f'-DSUFFIX="{project.wide_suffix}"', "a.c"
    )
    expected = {
        "marked": "inline assembly",
        "opaque": "cannot copy",
        "placed": "section",
        "label": "address of a label",
        "raw": "raw registers",
        "taken": "name is taken",
    }
    for name, reason in expected.items():
        assert reason in verdicts[name + project.wide_suffix][1]


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("partition", ["one", "max"])
def test_lto_clones_at_link_time(project, partition):
    project.write_file("add.c", "__attribute__((noinline)) " + KERNEL)
    project.write_file(
        "main.c",
        "void add(int *, int *, int);\nint a[99] = {[70] = 6}, b[99] = {[70] = 7};\n"
        "int main(int n, char **v) { add(a, b, 98 + n); return a[70] != 42; }",
    )
    arguments = ["-O3", "-g", "-flto", f"-flto-partition={partition}", "add.c", "main.c"]
    assert any(
        name.startswith("add")
        for name in get_cloned_functions(
            project, assert_output_matches_plain_build(project, *arguments)
        )
    )


@parametrize_toolchains(["x86-12"])
@pytest.mark.parametrize("sanitizer", ["address", "undefined", "thread"])
def test_sanitizers_instrument_clones(project, sanitizer):
    project.write_file(
        "a.c",
        "#include <stdlib.h>\n__attribute__((noinline)) " + KERNEL + "int main(int n, char **v) {"
        "int *a = calloc(9, 4), *b = calloc(9, 4); add(a, b, 8 + n); n = *a; free(a); free(b); return n; }",
    )
    project.run_compiler(
        "-O2", f"-fsanitize={sanitizer}", "a.c", "-o", "program", *get_keep_all_flags(project)
    )
    assert "add.arch_x86_64_v3" in project.read_symbols("program")
    # GCC 12's ThreadSanitizer fails with high-entropy ASLR, so `setarch -R` disables ASLR.
    assert run_command("setarch", "-R", project.directory / "program").stderr == ""
    if sanitizer == "address":
        assert "heap-buffer-overflow" in project.run_program("program", "more", check=False).stderr


@parametrize_toolchains(["x86-12", *AARCH64_TOOLCHAINS[1:]])
def test_program_without_a_c_library_still_links(project):
    project.write_file("a.c", KERNEL + "void _start(void) { for (;;); }")
    project.run_compiler(
        "-O3", "-nostdlib", "-static", "a.c", "-o", "program", *project.get_auto_flags()
    )
    assert "add" + project.wide_suffix in project.read_symbols("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_call_to_a_specialized_function_is_redirected_to_its_clone(project):
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        __attribute__((noinline)) static int walk(int *a, int stride, int n) {
            int sum = 0;
            for (int i = 0; i < n; i++) sum += a[i * stride] / stride;
            return sum;
        }
        int data[999] = {[6] = 600, [7] = 7000};
        int main(int n, char **v) {
            for (int i = 0; i < 99; i++) data[0] = walk(data + 1, n, n + 8) - walk(data, 3, n + 9) - data[0];
            printf("%d %d", walk(data, n, 8), walk(data, 3, n + 4));
        }
        """,
    )
    names = get_cloned_functions(project, assert_output_matches_plain_build(project, "-O3", "a.c"))
    assert sum(name.startswith("walk") for name in names) > 1


@parametrize_toolchains(["x86-12", "x86-16"])
def test_caller_aligns_the_stack_for_the_clone(project):
    """GCC omits a caller's stack alignment if it knows that the callee does not require it."""
    project.write_file(
        "a.c",
        "__attribute__((noinline)) static int leaf(int x) { return x * x; }\n"
        "int caller(int x) { return leaf(x) + 1; }",
    )
    for flags, is_aligned in [([], False), (get_keep_all_flags(project, "--drop", "caller"), True)]:
        assembly = project.run_compiler("-O2", "-S", "-o-", "a.c", *flags).stdout
        assert ("subq\t$8, %rsp" in assembly.partition("caller:")[2]) == is_aligned


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_clones_add_no_warnings(project):
    project.write_file(
        "a.c", "int a[4];\nint f(int x) { int unset; if (x) unset = a[x]; return a[9] + unset; }"
    )
    arguments = ["-O3", "-Wall", "-c", "a.c"]
    warnings = project.run_compiler(*arguments).stderr
    assert "warning" in warnings
    assert project.run_compiler(*arguments, *get_keep_all_flags(project)).stderr == warnings
    assert "f" + project.wide_suffix in project.read_symbols("a.o")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_simple_assembly_and_simd_loops_are_cloned_but_simd_reductions_are_not(project):
    project.write_file(
        "a.c",
        """
        int padded(int x) { __asm__ volatile(".p2align 4\\n\\tnop" : "+r"(x)); return x; }
        void halve(float *a, int n) {
            #pragma omp simd
            for (int i = 0; i < n; i++) a[i] *= 0.5f;
        }
        float total(float *a, int n) {
            float sum = 0;
            #pragma omp simd reduction(+ : sum)
            for (int i = 0; i < n; i++) sum += a[i];
            return sum;
        }
        """,
    )
    verdicts = project.collect_verdicts(
        "-O2", "-fopenmp-simd", "-c", "a.c", flags=get_keep_all_flags(project)
    )
    assert get_cloned_functions(project, verdicts) == {"padded", "halve"}


@parametrize_toolchains(["x86-15"])
@pytest.mark.slow
def test_clone_that_gcc_15_would_miscompile_is_rejected(project):
    project.write_file(
        "a.c",
        """
        #include <stdio.h>
        #define STB_IMAGE_WRITE_IMPLEMENTATION
        #include "stb_image_write.h"
        static void show(void *unused, void *data, int size) { fwrite(data, 1, size, stdout); }
        unsigned char pixels[32 * 32 * 3];
        int main(int n, char **v) {
            for (unsigned i = 0; i < sizeof pixels; i++) pixels[i] = i * i / 7;
            return !stbi_write_jpg_to_func(show, 0, 32 * n, 32 * n, 3 * n, pixels, 90 * n);
        }
        """,
    )
    arguments = ["-O3", "-w", f"-I{debian.fetch_source('libstb')}", "a.c"]
    verdicts = assert_output_matches_plain_build(project, *arguments)
    assert any("changed what the loop" in reason for _, reason in verdicts.values())
    project.run_compiler(*arguments, "-mavx2", "-o", "whole")
    assert project.run_program("whole", cpu="max").stdout != project.run_program("plain").stdout
