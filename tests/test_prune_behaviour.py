"""Pruning changes only which version runs: each program's output equals its plain build's."""

import pytest

from harness import (
    AARCH64_TOOLCHAINS,
    ALL_TOOLCHAINS,
    SAMPLE_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
)

PRELUDE = """
extern "C" int printf(const char *, ...);
#ifdef __x86_64__
#define VERSION(name) __attribute__((target(name)))
#define VARIANT VERSION("popcnt")
#define WIDE_NAME "avx2"
#define FUSING __attribute__((target_clones("default", "arch=x86-64-v3")))
#else
#define VERSION(name) __attribute__((target_version(name)))
#define VARIANT VERSION("rng")
#define WIDE_NAME "sve"
#define FUSING
#endif
#define DEFAULT VERSION("default")
#define WIDE VERSION(WIDE_NAME)
#define APART __attribute__((noinline))
#define HIDDEN __attribute__((noipa))
"""
# GCC 16 for AArch64 cannot itself build static or inline hand-written versions.
ANY_LINKAGE_TOOLCHAINS = [name for name in ALL_TOOLCHAINS if name != "a64-16"]


def assert_pruning_preserves_output(project, source, *flags):
    """Compare the output of `source` with and without --prune, and return the pruned symbols."""
    project.write_file("a.cpp", PRELUDE + source)
    arguments = ["-O2", "-g", "-fchecking", *flags, "a.cpp", "-o"]
    project.run_compiler(*arguments, "plain")
    verdicts = project.collect_verdicts(*arguments, "pruned", flags=project.get_flags("--prune"))
    for cpu in (project.toolchain.old_cpu, project.toolchain.new_cpu):
        assert (
            project.run_program("pruned", cpu=cpu).stdout
            == project.run_program("plain", cpu=cpu).stdout
        ), cpu
    return {symbol for symbol, (verdict, _) in verdicts.items() if verdict == "PRUNE"}


def has_function(symbols, name):
    return any(f"{len(name)}{name}" in symbol for symbol in symbols)


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_fully_pruned_function_keeps_its_rounding(project):
    source = """
    IDLE static double mad(double a, double b, double c) { return a * b + c; }
    IDLE static double product(double a, double b) { return a * b; }
    IDLE static double known(double a) { return a * 10 - 1; }
    IDLE static int ten(int x) { return x * 5; }
    FUSING double whole(double a, double b, double c) { return mad(a, b, c); }
    FUSING double across(double a, double b, double c) { return product(a, b) + c; }
    FUSING double folded() { return 0.1 * ten(2) - 1; }
    int main() {
        volatile double a = 0.1, b = 10, c = -1;
        printf("%a %a %a %a", whole(a, b, c), across(a, b, c), known(0.1), folded());
    }
    """
    pruned = assert_pruning_preserves_output(project, source)
    assert all(has_function(pruned, name) for name in ("mad", "product", "known", "ten"))


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_callee_is_not_inlined_when_pruning_removes_a_caller(project):
    calls = " ".join(f"note({index});" for index in range(40))
    source = f"""
    HIDDEN void note(int) {{}}
    static double scaled(double a, double b) {{ {calls} return a * b; }}
    IDLE double sum(double a, double b, double c) {{ return scaled(a, b) + c; }}
    int main() {{ volatile double a = 0.1, b = 10, c = -1; printf("%a", sum(a, b, c)); }}
    """
    is_x86 = project.toolchain.arch == "x86-64"
    project.write_file("a.cpp", PRELUDE + source)
    arguments = ["-O2", "-g", "-fchecking", *["-mfma"] * is_x86, "a.cpp", "-o"]
    project.run_compiler(*arguments, "plain")
    project.run_compiler(*arguments, "pruned", *project.get_flags("--prune"))
    assert (
        project.run_program("pruned", cpu="max").stdout
        == project.run_program("plain", cpu="max").stdout
    )
    assert [name for name in project.read_symbols("pruned") if "3sum" in name] == ["_Z3sumddd"]


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_fully_pruned_function_keeps_its_frame_and_stays_opaque_to_ipa(project):
    source = """
    HIDDEN void *caller() { return __builtin_return_address(0); }
    IDLE static long site() { return (long)caller() + 1; }
    IDLE static void *frame() { return __builtin_frame_address(0); }
    IDLE static int constant(int x) { return __builtin_constant_p(x); }
    IDLE static int after(int x) { return x + 1; }
    IDLE static char *same(char *p) { return p; }
    IDLE static int fill(int n) { volatile char bytes[200]; bytes[n % 200] = 1; return bytes[n % 200]; }
    HIDDEN long depth(int n, char *top) {
        if (!n) return top - (char *)__builtin_frame_address(0);
        int filled = fill(n);
        long below = depth(n - 1, top);
        asm volatile("" : "+r"(below));
        return below + filled;
    }
    int main() {
        printf("%d ", site() == site());
        char buffer[9];
        char *start = same(buffer);
        int value = after(6);
        printf("%d %d %d %ld", frame() == __builtin_frame_address(0), constant(3),
               __builtin_constant_p(value), (long)__builtin_object_size(start, 0));
        printf(" %d", depth(100, (char *)__builtin_frame_address(0)) < 100 * 150);
    }
    """
    assert len(assert_pruning_preserves_output(project, source)) == 6


@parametrize_toolchains(ANY_LINKAGE_TOOLCHAINS)
def test_hand_written_versions_are_compared_for_all_arguments(project):
    source = """
    #define PAIR(type, name, first, second) \\
        DEFAULT APART static type name { first; } WIDE APART static type name { second; }
    PAIR(unsigned, ranged(unsigned x), return x < 16 ? x * 7 + 1 : x * 3,
                                       return x < 16 ? x * 3 : x * 5 + 2)
    PAIR(unsigned, masked(unsigned x), return x & 1 ? x * 3 : x * 9, return x & 1 ? x * 5 : x * 3)
    PAIR(int, fixed(int x, int y), return x * y + 1, return x * (y + 2) + 1)
    PAIR(int, present(int *p), return p ? *p : 4, return p ? *p : 5)
    DEFAULT int use(unsigned x) {
        int n = x;
        return ranged(16 + (x & 15)) + masked(x | 1) + fixed(x, 5) + present(&n);
    }
    WIDE int use(unsigned x) { return ranged(x & 15) + masked(x & ~1) + fixed(x, 3) + present(0); }
    int main(int n, char **) { printf("%d", use(n + 4)); }
    """
    assert assert_pruning_preserves_output(project, source) == set()
    assert all(
        verdict == "NOPRUNE"
        for verdict, _ in project.collect_verdicts("-O2", "-c", "a.cpp").values()
    )


@parametrize_toolchains(ANY_LINKAGE_TOOLCHAINS)
def test_undefined_behaviour_of_the_fallback_is_not_propagated_to_callers(project):
    source = """
    bool is_new;
    #define SMALL(x) if ((x) < 0 || (x) > 10) __builtin_unreachable()
    DEFAULT int echo(int x) { SMALL(x); return x; }
    VARIANT int echo(int x) { return x; }
    DEFAULT inline int twice(int x) { return x + x; }
    VARIANT inline int twice(int x) { return x + x; }
    DEFAULT long divide(long x, long y) { SMALL(x); SMALL(y); return x / y; }
    VARIANT long divide(long x, long y) { return x / y; }
    DEFAULT double product(double a, double b) { return a * b; }
    VARIANT double product(double a, double b) { return a * b; }
    FUSING double across(double a, double b, double c) { return product(a, b) + c; }
    int main(int n, char **) {
        volatile double a = 0.1, b = 10, c = -1;
        printf("%d %a", twice(n), across(a, b, c));
        if (HAS_VARIANT) printf(" %d %ld", echo(n + 19) > 10, divide(-8 * n, n + 1));
    }
    """
    is_x86 = project.toolchain.arch == "x86-64"
    # The old x86 CPU has popcnt too; the old AArch64 one lacks rng.
    has_variant_expression = (
        "1"
        if is_x86
        else '(__extension__({unsigned long getauxval(unsigned long) asm("getauxval"); getauxval(26) >> 16 & 1;}))'
    )
    pruned = assert_pruning_preserves_output(
        project, source, f"-DHAS_VARIANT={has_variant_expression}"
    )
    assert has_function(pruned, "twice")
    assert has_function(pruned, "product")


@parametrize_toolchains(X86_TOOLCHAINS)
def test_target_options_that_change_arithmetic_keep_a_variant(project):
    source = """
    DEFAULT double wide(double a, double b) { return a * b + a; }
    VERSION("popcnt,fpmath=387") double wide(double a, double b) { return a * b + a; }
    DEFAULT int flag(int x) { return x + 1; }
    VERSION("popcnt,cld") int flag(int x) { return x + 1; }
    DEFAULT int tuned(int x) { return x + 1; }
    VERSION("popcnt,tune=znver2,prefer-vector-width=128") int tuned(int x) { return x + 1; }
    int main() { volatile double a = 1e308, b = -2.5; printf("%g", wide(a, b)); }
    """
    assert [
        has_function([symbol], "tuned")
        for symbol in assert_pruning_preserves_output(project, source)
    ] == [True]


@parametrize_toolchains(X86_TOOLCHAINS)
def test_cpu_models_are_not_treated_as_option_differences(project):
    models = ["core2", "atom", "silvermont", "westmere", "haswell", "skylake-avx512", "alderlake"]
    models += ["sapphirerapids", "amdfam10", "btver2", "bdver2", "znver1", "znver3", "x86-64-v4"]
    targets = ",".join(f"arch={model}" for model in models)
    project.write_file(
        "a.c", f'__attribute__((target_clones("default,{targets}"))) int f() {{ return 1; }}'
    )
    for level in ("-O2", "-Os", "-O3"):
        verdicts = project.collect_verdicts(level, "-g", "-c", "a.c")
        assert len(verdicts) == len(models)
        assert [result for result in verdicts.values() if result[0] != "PRUNE"] == []


@parametrize_toolchains(["x86-15", "x86-16", "a64-15"])
def test_required_tail_call_keeps_a_variant(project):
    source = """
    long step(long n, long a);
    DEFAULT long run(long n, long a) { if (!n) return a; return step(n - 1, a + 1); }
    VARIANT long run(long n, long a) { if (!n) return a; [[gnu::musttail]] return step(n - 1, a + 1); }
    HIDDEN long step(long n, long a) { [[gnu::musttail]] return run(n, a); }
    int main() { printf("%ld", run(1000, 0)); }
    """
    assert assert_pruning_preserves_output(project, source, "-O1") == set()


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_layouts_conventions_and_pragmas_keep_a_variant(project):
    source = """
    struct Words { long a, b; };
    HIDDEN void show(long a, long b, ...) { printf("%ld %ld ", a == 7, b == 7); }
    void (*volatile sink)() = (void (*)())show;
    char bytes[16] __attribute__((aligned(16))) = {7, 0, 0, 0, 0, 0, 0, 0, 7};
    #define PASS(fields) struct S { fields; }; ((void (*)(S, long, long))sink)(*(S *)bytes, 1, 2)
    DEFAULT void pass() { PASS(long a; long b); }
    VARIANT void pass() { PASS(double a; double b); }
    #define ALIAS(field) struct S { field x; }; *p = 1; ((S *)q)->x = 2; return *p
    DEFAULT int alias(int *p, void *q) { ALIAS(unsigned char); }
    VARIANT int alias(int *p, void *q) { ALIAS(bool); }
    DEFAULT int wraps(int x) { return x + 1; }
    #pragma GCC push_options
    #pragma GCC optimize("wrapv")
    VARIANT int wraps(int x) { return x + 1; }
    #pragma GCC pop_options
    #ifdef __x86_64__
    typedef __attribute__((ms_abi)) void Windows(long, long);
    HIDDEN void both(long a, long b) { printf("%d", a == 7); }
    DEFAULT void cast() { both(7, 7); }
    VARIANT void cast() { asm volatile(""); ((Windows *)both)(7, 7); }
    typedef __attribute__((nocf_check)) void Untracked();
    DEFAULT void tracked(void *f) { ((void (*)())f)(); }
    VARIANT void tracked(void *f) { ((Untracked *)f)(); }
    #endif
    DEFAULT void text() { asm volatile("/* %% */"); }
    VARIANT void text() { asm volatile("/* %% */" :); }
    int main() { pass(); }
    """
    flags = ["-fcf-protection"] if project.toolchain.arch == "x86-64" else []
    assert assert_pruning_preserves_output(project, source, "-w", *flags) == set()


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_clone_calls_the_same_hand_written_version_after_pruning(project):
    source = """
    DEFAULT const char *which() { return "default"; }
    WIDE const char *which() { return "wide"; }
    __attribute__((target_clones("default", WIDE_NAME))) const char *cloned() { return which(); }
    IDLE const char *idle() { return which(); }
    __attribute__((target_clones("default", WIDE_NAME))) int other(int x) { return x + 1; }
    DEFAULT int written(int x) { return other(x); }
    WIDE int written(int x) { return other(x) + 1; }
    int main() { printf("%s %s %d", cloned(), idle(), written(1)); }
    """
    pruned = assert_pruning_preserves_output(project, source)
    assert has_function(pruned, "idle")
    assert has_function(pruned, "other")


@parametrize_toolchains(X86_TOOLCHAINS)
def test_direct_caller_on_a_newer_cpu_calls_the_same_code(project):
    """`outer` calls `middle.sse4_2` directly, which calls the dispatcher of `inner`; the default
    does not.
    """
    source = """
    DEFAULT APART int inner() { return 1; }
    VERSION("avx2") APART int inner() { return 2; }
    DEFAULT APART int middle() { return inner() + 10; }
    VERSION("sse4.2") APART int middle() { return inner() + 10; }
    VERSION("avx2") APART int middle() { return 30; }
    DEFAULT int outer() { return 0; }
    VERSION("sse4.2") int outer() { return middle() + 100; }
    int main() { printf("%d", outer()); }
    """
    assert_pruning_preserves_output(project, source)


@parametrize_toolchains(ANY_LINKAGE_TOOLCHAINS)
@pytest.mark.parametrize("linkage", ["", "static", "inline"])
def test_call_to_a_const_version_is_redirected_to_a_non_const_fallback(project, linkage):
    source = f"""
    static bool tracing = false;
    DEFAULT APART {linkage} int area(int x) {{ if (tracing) printf("area"); return x * x; }}
    WIDE APART {linkage} int area(int x) {{ return x * x; }}
    int cell;
    WIDE int use(int x) {{ cell = x; x = area(x); return x + cell; }}
    DEFAULT int use(int x) {{ return area(x) + 2; }}
    int main(int n, char **) {{ printf("%d %d", use(n + 2), area(n)); }}
    """
    assert has_function(assert_pruning_preserves_output(project, source), "area")


@parametrize_toolchains(ALL_TOOLCHAINS)
@pytest.mark.parametrize("attribute", ["pure", "const"])
def test_automatic_clone_calls_through_a_pure_or_const_alias(project, attribute):
    project.write_file(
        "a.c",
        f"""
        int calls, a[99] = {{1}};
        __attribute__((noinline)) int counted(int n) {{
            int sum = 0;
            for (int i = 0; i < n; i++) sum += a[i] * a[i];
            return calls++, sum;
        }}
        int total(int) __attribute__((alias("counted"), {attribute}));
        int step(int n) {{ for (int i = 0; i < n; i++) a[i] |= 1; return total(n) + a[0]; }}
        int main(int n, char **v) {{ return step(n * 99) < 2; }}
        """,
    )
    project.run_compiler(
        "-O3", "-fchecking", "a.c", "-o", "program", *project.get_auto_flags("--keep-all")
    )
    assert f"step{project.wide_suffix}" in project.read_symbols("program")
    project.run_on_all_cpus("program")


@parametrize_toolchains(X86_TOOLCHAINS)
@pytest.mark.parametrize("target", ["bogus", "lzcnt"])
def test_invalid_target_on_a_declaration_is_the_same_error(project, target):
    """x86-64 only: GCC for AArch64 crashes on an invalid `target` even without the plugin."""
    project.write_file(
        "a.c",
        f'__attribute__((target_clones("default", "{target}"))) int f(void);\n'
        "int g(void) { return f(); }\n",
    )
    plain, pruned = (
        project.run_compiler("-O2", "-c", "a.c", *flags, check=False)
        for flags in ([], project.get_flags("--prune"))
    )
    assert (pruned.returncode, pruned.stderr) == (plain.returncode, plain.stderr)
    assert plain.returncode or target == "bogus"


@parametrize_toolchains(AARCH64_TOOLCHAINS)
def test_priority_orders_versions_and_is_not_a_feature(project):
    """Every CPU that selects dotprod+sve would fall back to dotprod, which is equivalent."""
    low, high = (";priority=2", ";priority=3") if project.toolchain.major >= 16 else ("", "")
    source = f"""
    DEFAULT int pick() {{ return 1; }}
    VERSION("dotprod{low}") int pick() {{ return 2; }}
    VERSION("dotprod+sve{high}") int pick() {{ return 2; }}
    __attribute__((target_clones("default", "rng{low}"))) int idle(int x) {{ return x + 1; }}
    int main(int n, char **) {{ printf("%d %d", pick(), idle(n)); }}
    """
    assert assert_pruning_preserves_output(project, source) == {
        "_Z4pickv._MdotprodMsve",
        "_Z4idlei._Mrng",
    }
