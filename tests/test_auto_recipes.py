"""Clones' compile options and placement; the originals keep the user's options."""

import re

import pytest

from harness import (
    ALL_TOOLCHAINS,
    SAMPLE_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
    run_cloneprune,
    run_command,
)

KERNEL = "void add(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] *= b[i]; }\n"
MAIN = """
int a[999], b[999];
void add(int *, int *, int);
int main(int n, char **v) { a[700] = 6, b[700] = 7; add(a, b, 998 + n); __builtin_printf("%d", a[700]); }
"""


def get_add_verdict(project, source, *options, flags=None):
    project.write_file("a.c", source)
    return project.collect_verdicts(*options, "-c", "a.c", flags=flags or project.get_auto_flags())[
        "add" + project.wide_suffix
    ]


def parse_instructions(assembly, function):
    body = assembly.partition(f"\n{function}:")[2].partition("\t.size")[0]
    return [re.sub(r"\.L\w+", "", line) for line in re.findall(r"(?m)^\t[a-z].*", body)]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_clone_at_o2_is_vectorized_and_its_original_is_unchanged(project):
    project.write_file("a.c", KERNEL)
    project.write_file("main.c", MAIN)
    plain = parse_instructions(project.run_compiler("-O2", "-S", "-o-", "a.c").stdout, "add")
    with_plugin = parse_instructions(
        project.run_compiler("-O2", "-S", "-o-", "a.c", *project.get_auto_flags()).stdout, "add"
    )
    assert with_plugin[-len(plain) :] == plain and len(with_plugin) <= len(plain) + 4
    verdicts = project.collect_verdicts(
        "-O2", "a.c", "main.c", "-o", "program", flags=project.get_auto_flags()
    )
    assert "add" + project.wide_suffix in project.read_symbols("program"), verdicts
    assert project.run_on_all_cpus("program") == "42"


@parametrize_toolchains(["x86-12", "x86-16"])
@pytest.mark.parametrize(
    ("prefix", "options"),
    [
        *[("", option) for option in ("-O0", "-Og", "-O1", "-Os", "-O2 -fno-tree-vectorize")],
        ('__attribute__((optimize("no-tree-vectorize"))) ', "-O2"),
        ('#pragma GCC optimize("Os")\n', "-O3"),
        ("__attribute__((cold)) ", "-O2"),
    ],
)
def test_vectorization_disabled_by_the_user_stays_disabled(project, prefix, options):
    project.write_file("a.c", prefix + KERNEL)
    assembly = project.run_compiler(
        *options.split(), "-S", "-o-", "a.c", *project.get_auto_flags("--keep-all")
    ).stdout
    assert parse_instructions(assembly, "add.arch_x86_64_v3") and "ymm" not in assembly


@parametrize_toolchains(X86_TOOLCHAINS)
@pytest.mark.parametrize("options", ["-O1 -ftree-vectorize", "-O3 -fno-expensive-optimizations"])
def test_clone_emits_vzeroupper_at_any_optimization_level(project, options):
    project.write_file("a.c", KERNEL)
    assembly = project.run_compiler(
        *options.split(), "-S", "-o-", "a.c", *project.get_auto_flags()
    ).stdout
    assert "ymm" in assembly and "vzeroupper" in assembly


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_original_code_keeps_its_cache_line_offsets(project):
    scalar_function = (
        "long chase(long *p, int n) { long at = 0; while (n--) at = p[at]; return at; }\n"
    )
    project.write_file(
        "a.c", KERNEL + scalar_function + KERNEL.replace("add", "again").replace("*=", "^=")
    )
    project.write_file("main.c", MAIN)
    cache_line_offsets = []
    for flags in ([], project.get_auto_flags()):
        project.run_compiler("-O2", "-c", "a.c", *flags)
        project.run_compiler("-O2", "a.o", "main.c", "-o", "program")
        symbols = project.read_symbols("program")
        ends = {
            name: symbols[name]["st_value"] + symbols[name]["st_size"]
            for name in ("add", "chase", "again")
        }
        cache_line_offsets.append(
            {name: (end - symbols["main"]["st_value"]) % 64 for name, end in ends.items()}
        )
    assert "again" + project.wide_suffix in symbols
    assert cache_line_offsets[0] == cache_line_offsets[1]


TEMPLATES = """
template <class T> __attribute__((noinline)) void scale(T *__restrict values, int n, int mode) {
  switch (mode) {
    case 0: n -= 1; break;
    case 1: values++, n -= 2; break;
    case 2: values[0] += 7; break;
    case 3: values[1] -= 9; break;
    case 4: values[2] *= 5; break;
    case 5: values[3] /= 3; break;
  }
  for (int i = 0; i < n; i++) values[i] = values[i] * 3 + 1;
}
"""
TEMPLATE_MAIN = """
int scale_others(int), integers[99] = {1, 2, 3, 4};
int main(int argc, char **) {
  scale(integers, 98 + argc, argc + 3);
  return integers[2] != 46 || scale_others(argc) != 1;
}
"""
TEMPLATE_USER = """
int scale_others(int mode) {
  static int integers[99];
  static short shorts[99];
  scale(integers, 98 + mode, mode), scale(shorts, 98 + mode, mode);
  return integers[50] * shorts[50];
}
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("options", ["-g -fchecking", "-ffunction-sections -Wl,--gc-sections"])
def test_templates_keep_their_cache_line_offsets_and_one_clone_each(project, options):
    project.write_file("main.cc", TEMPLATES + TEMPLATE_MAIN)
    project.write_file("other.cc", TEMPLATES + TEMPLATE_USER)
    names, cache_line_offsets = ["_Z5scaleIiEvPT_ii", "_Z5scaleIsEvPT_ii"], []
    for flags in ([], project.get_auto_flags("--keep", "scale*")):
        arguments = ["-O2", *options.split(), "main.cc", "other.cc", "-o", "program", *flags]
        project.run_compiler(*arguments, cxx=True)
        symbols = project.read_symbols("program")
        ends = [symbols[name]["st_value"] + symbols[name]["st_size"] for name in names]
        cache_line_offsets.append([(end - symbols["main"]["st_value"]) % 64 for end in ends])
    assert cache_line_offsets[0] == cache_line_offsets[1]
    listing = run_command("readelf", "-sW", project.directory / "program").stdout.split()
    assert [listing.count(name + project.wide_suffix) for name in names] == [1, 1]
    project.run_on_all_cpus("program")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_file_whose_clones_are_all_dropped_compiles_to_the_plain_object(project):
    project.write_file("a.c", KERNEL)
    project.run_compiler("-O2", "-fstack-usage", "-c", "a.c", "-o", "plain.o")
    verdict, reason = get_add_verdict(
        project, KERNEL, "-O2", "-fstack-usage", flags=project.get_auto_flags("--min-gain", 100)
    )
    assert verdict == "PRUNE" and "gains only" in reason
    for plugin_output, plain in (("a.o", "plain.o"), ("a.su", "plain.su")):
        assert (project.directory / plugin_output).read_bytes() == (
            project.directory / plain
        ).read_bytes()


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_source_on_standard_input_gets_its_clones(project):
    process = project.run_compiler(
        "-O2", "-pipe", "-xc", "-c", "-", "-o", "a.o", *project.get_auto_flags(), input=KERNEL
    )
    assert process.stderr == "" and "add" + project.wide_suffix in project.read_symbols("a.o")


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_forked_compile_preserves_source_lines_in_later_diagnostics(project):
    filler = "".join(
        f"int filler{n}(int x) {{ return x + {n}; }} /* {'.' * 200} */\n" for n in range(99)
    )
    trailing_function = "int late(void) { int big[2]; return big[5]; }\n"
    project.write_file(
        "a.c", "IDLE int early(void) { return 1 / 0; }\n" + filler + KERNEL + trailing_function
    )
    arguments = ["-O2", "-Wall", "-fverbose-asm", "-S", "a.c"]
    plain = project.run_compiler(*arguments).stderr
    assert "return big[5]" in plain
    assert (
        project.run_compiler(
            *arguments, *project.get_auto_flags("--prune", "--keep", "early")
        ).stderr
        == plain
    )


FAST_MATH_SOURCE = """
#define SEPARATE __attribute__((noinline))
SEPARATE void scale(float *restrict y, float *x, float a, int n) { for (int i = 0; i < n; i++) y[i] = a * x[i]; }
SEPARATE void axpy(float *restrict y, float *x, float a, int n) { for (int i = 0; i < n; i++) y[i] += a * x[i]; }
SEPARATE void three(float *restrict y, float *x, float a, int n) {
    for (int i = 0; i < n; i++) y[i] += x[i] + x[i + 1] + a; }
SEPARATE void divide(float *restrict y, float *x, float a, int n) { for (int i = 0; i < n; i++) y[i] /= x[i]; }
SEPARATE void total(float *restrict y, float *x, float a, int n) { for (int i = 0; i < n; i++) a += x[i]; *y = a; }
float x[1000], y[1000];
int main(int n, char **v) {
    void (*volatile kernels[])(float *, float *, float, int) = {scale, axpy, three, divide, total};
    for (volatile int i = 0; i < 1000; i++) x[i] = 1.0f / (i + 3);
    for (int k = 0; k < 5; k++) kernels[k](y, x, 0.7f, 998 + n);
    for (int i = 0; i < 999; i++) __builtin_printf("%a ", y[i]);
}
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_fast_math_code_is_cloned_if_no_operation_can_be_reassociated(project):
    project.write_file("a.c", FAST_MATH_SOURCE)
    arguments = ["-O2", "-ffast-math", "a.c"]
    project.run_compiler(*arguments, "-o", "plain")
    flags = project.get_flags(
        "--auto", "x86-64-v3" if project.toolchain.arch == "x86-64" else "dotprod"
    )
    verdicts = project.collect_verdicts(*arguments, "-o", "program", flags=flags)
    kept = {
        symbol.partition(".")[0]
        for symbol, (verdict, _) in verdicts.items()
        if verdict == "NOPRUNE"
    }
    assert kept == {"scale", "axpy"}, verdicts
    # Reciprocal approximations are CPU-specific even in the plain build, so compare per CPU.
    for cpu in (project.toolchain.old_cpu, project.toolchain.new_cpu):
        assert (
            project.run_program("program", cpu=cpu).stdout
            == project.run_program("plain", cpu=cpu).stdout
        )


@parametrize_toolchains(["a64-15"])
def test_dispatch_skips_an_unrelated_target_to_select_the_best_clone(project):
    project.write_file(
        "a.c",
        "__attribute__((noipa)) void *caller(void) { return __builtin_return_address(0); }\n"
        "__attribute__((noinline)) void *where(void) { void *volatile at = caller(); return at; }\n"
        'int main(void) { __builtin_printf("%lx", where()); }',
    )
    project.run_compiler(
        "-O2",
        "-static",
        "a.c",
        "-o",
        "program",
        *project.get_flags("--auto", "lse,dotprod,i8mm+lse", "--keep-all"),
    )
    clone = project.read_symbols("program")["where._MlseMi8mm"]
    assert (
        0
        < int(project.run_program("program", cpu="max").stdout, 16) - clone["st_value"]
        <= clone["st_size"]
    )


def write_kernel_sources(project, count):
    for index in range(count):
        filler = "".join(f"if (p[{i}] > x) x = x * {i + 2} + p[x & {i}];" for i in range(40))
        kernel = KERNEL.replace("add", f"add{index}").replace("b[i]", f"b[i] + {index}")
        project.write_file(
            f"k{index}.c", f"{kernel}int other{index}(int *p, int x) {{ {filler} return x; }}"
        )
    return [f"k{index}.c" for index in range(count)]


def measure_code_size(path):
    sections = re.findall(
        r"(?m)^\.(?:text|cloneprune\.\w+) +(\d+)", run_command("size", "-A", path).stdout
    )
    return sum(map(int, sections))


@pytest.mark.parametrize("mode", ["plan", "lto"])
def test_one_budget_applies_to_a_whole_build(project, mode):
    arguments = ["-O2", "-fPIC", "-shared", *write_kernel_sources(project, 8), "-o", "lib.so"]
    arguments += ["-flto", "-flto-partition=max"] if mode == "lto" else []
    project.run_compiler(*arguments)
    plain = measure_code_size(project.directory / "lib.so")
    if mode == "plan":
        project.run_compiler(
            *arguments, *project.get_auto_flags("--report", project.directory / "reports")
        )
        plan = run_cloneprune("plan", project.directory / "reports", "--budget", 30).stdout
        flags = project.get_flags("--plan", project.write_file("plan", plan))
    else:
        flags = project.get_auto_flags("--budget", 30)
    assert project.run_compiler(*arguments, *flags).stderr == ""
    clones = [name for name in project.read_symbols("lib.so") if name.endswith(project.wide_suffix)]
    assert 0 < len(clones) < 8
    assert measure_code_size(project.directory / "lib.so") <= plain * 1.3


@parametrize_toolchains(["x86-12", "x86-16"])
def test_clone_emits_vzeroupper_before_calling_a_local_function(project):
    project.write_file(
        "a.c",
        """
        static __attribute__((noinline, noclone)) void halve(double *total) { *total *= 0.5; }
        void add(int *restrict a, int *b, int n, double *total) {
            for (int i = 0; i < n; i++) a[i] *= b[i];
            halve(total);
            a[0]++;
        }""",
    )
    flags = project.get_auto_flags("--keep", "add", "--drop", "halve")
    clone = project.run_compiler("-O2", "-S", "-o-", "a.c", *flags).stdout.partition("\nadd.arch")[
        2
    ]
    before_call = clone.partition("call\thalve")[0]
    assert "%ymm" in before_call and "vzeroupper" in before_call


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("mode", [[], ["--tune", "tuning"]], ids=["auto", "tune"])
def test_recipes_remain_valid_with_garbage_collection_after_every_pass(project, mode):
    project.write_file("a.c", KERNEL + KERNEL.replace("add", "again").replace("*=", "^="))
    gc_options = ["--param=ggc-min-expand=0", "--param=ggc-min-heapsize=0"]
    mode = [project.directory / argument if argument == "tuning" else argument for argument in mode]
    assert (
        project.run_compiler(
            "-O2", "-g", "-c", "a.c", *gc_options, *project.get_auto_flags(*mode)
        ).stderr
        == ""
    )
    assert any(
        name.startswith("again" + project.wide_suffix) for name in project.read_symbols("a.o")
    )
