"""Clones that inline callees or use branch weights, and the counts from which both are chosen."""

import re
import subprocess
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from cloneprune.auto.targets import parse_targets
from cloneprune.formats.plan import Plan
from cloneprune.optimize.counts import (
    FunctionCounts,
    choose_inlined_callees,
    encode_edge_weights,
)
from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_cloneprune
from tuning_programs import run_counting_build

# GCC itself then inlines none of these small functions.
OPTIONS = ["-O2", "-g", "--param=max-inline-insns-auto=0", "--param=early-inlining-insns=0"]
KERNELS = """
#include <math.h>
unsigned rotate(unsigned x) { x *= 0x7feb352d; x ^= x >> 13; x += x << 5; return x ^ x >> 15; }
unsigned mix(unsigned x, int mode) {
    if (mode > 1) x += x << 10, x ^= x >> 6, x += x << 3;
    return rotate(x) * 0x27d4eb2d;
}
__attribute__((noinline)) unsigned refused(unsigned x) { return x * x + 3; }
__attribute__((weak)) unsigned replaceable(unsigned x) { return x * x + 5; }
float polynomial(float x, float a) { return ((x * a + 3) * x + 5) * x + 7; }
float sine(float x) { return sinf(x) * x + 3 * x; }
float limit(float x, float a) { return (x < a ? x : a) * 3 + x * x; }
#define KERNEL(name, type, value) \\
    void name(type *restrict out, const type *in, int count, int mode) { \\
        for (int i = 0; i < count; i++) out[i] = value; \\
    }
KERNEL(hash_all, unsigned, mix(in[i], mode))
KERNEL(call_others, unsigned, refused(in[i]) + replaceable(in[i]))
KERNEL(evaluate_all, float, polynomial(in[i], mode))
KERNEL(multiply_by_one, float, polynomial(in[i], 1))
KERNEL(add_sine, float, in[i] + sine(mode))
KERNEL(limit_all, float, limit(in[i], mode))
unsigned sum_tree(unsigned depth) {
    return depth ? rotate(sum_tree(depth - 1)) ^ sum_tree(depth / 2) : 1;
}
"""
CALLEES = {
    "hash_all": ["mix", "rotate"],
    "call_others": ["refused", "replaceable"],
    "evaluate_all": ["polynomial"],
    "multiply_by_one": ["polynomial"],
    "add_sine": ["sine"],
    "limit_all": ["limit"],
    "sum_tree": ["rotate"],
}
MAIN = """
#include <stdio.h>
typedef void Kernel(void *, const void *, int, int);
Kernel hash_all, call_others, evaluate_all, multiply_by_one, add_sine, limit_all;
unsigned sum_tree(unsigned), out[99];
float in[99];
int main(void) {
    Kernel *kernels[] = {hash_all, call_others, evaluate_all, multiply_by_one, add_sine, limit_all};
    unsigned hash = sum_tree(12);
    for (int i = 0; i < 99; i++) in[i] = i * 0.37f;
    for (int k = 0; k < 18; k++) {
        kernels[k % 6](out, in, 99, k / 6);
        for (int i = 0; i < 99; i++) hash = hash * 31 + out[i];
    }
    printf("%u", hash);
}
"""


def write_plan(project, source, recipes):
    """Return the flags of a plan whose entries, having no fingerprint, are decided in the build."""
    plan = Plan()
    (target,) = parse_targets(project.wide_target, project.toolchain.arch)
    plan.targets = [target.to_plan_target()]
    lines = [*plan.to_lines(), f"unit {source}"]
    lines += [
        f"clone {name} {target.name} - entry cost=999 {tokens}" for name, tokens in recipes.items()
    ]
    return project.get_flags("--plan", project.write_file("plan", "\n".join(lines)))


def get_clone_assembly(project, assembly, function):
    clone = assembly.partition(f"\n{function}{project.wide_suffix}:")[2].partition(".size")[0]
    assert clone, function
    return clone


def list_calls(assembly):
    return set(re.findall(r"^\t(?:call|bl|jmp|b)\t([a-zA-Z_]\w*)", assembly, re.M))


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_clone_inlines_only_the_callees_that_keep_their_results(project):
    project.write_file("kernels.c", KERNELS)
    project.write_file("main.c", MAIN)
    recipes = {name: " ".join(f"inline={c}" for c in callees) for name, callees in CALLEES.items()}
    flags = write_plan(project, "kernels.c", recipes)
    assert project.run_compiler(*OPTIONS, "-fchecking", *flags, "-S", "kernels.c").stderr == ""
    assembly = (project.directory / "kernels.s").read_text()
    inlined = {
        name
        for name, callees in CALLEES.items()
        if list_calls(get_clone_assembly(project, assembly, name)).isdisjoint(callees)
    }
    # AArch64 could fuse a product across the call.
    exact_floats = {"evaluate_all"} if project.toolchain.arch == "x86-64" else set()
    assert inlined == {"hash_all", "sum_tree"} | exact_floats
    project.run_compiler(*OPTIONS, "kernels.c", "main.c", "-lm", "-o", "plain")
    project.run_compiler("kernels.s", "main.c", "-lm", "-o", "cloned")
    assert project.run_on_all_cpus("cloned") == project.run_program("plain").stdout


THROWING = """
#include <cstdio>
int destroyed_count;
struct Guard { ~Guard() { destroyed_count++; } };
int check(int x) { Guard guard; if (x == 77) throw x; return x * x ^ x >> 3; }
__attribute__((noinline)) int sum(const int *values, int count) {
    int total = 0;
    for (int i = 0; i < count; i++)
        try { total += check(values[i]); } catch (int) { total -= 1; }
    return total;
}
int values[99];
int main(int argc, char **) {
    for (int i = 0; i < 99; i++) values[i] = i;
    int total = sum(values, 98 + argc);
    printf("%d %d", total, destroyed_count);
}
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_inlined_callee_throws_and_runs_its_destructors(project):
    project.write_file("a.cpp", THROWING)
    flags = write_plan(project, "a.cpp", {"_Z3sumPKii": "inline=_Z5checki"})
    project.run_compiler(*OPTIONS, "-fchecking", *flags, "-S", "a.cpp")
    clone = get_clone_assembly(project, (project.directory / "a.s").read_text(), "_Z3sumPKii")
    assert "_Z5checki" not in list_calls(clone)
    project.run_compiler("a.s", "-o", "cloned", cxx=True)
    project.run_compiler(*OPTIONS, "a.cpp", "-o", "plain")
    assert project.run_on_all_cpus("cloned") == project.run_program("plain").stdout


BRANCHES = """
#include <sys/wait.h>
#include <unistd.h>
int first_total, second_total;
__attribute__((noipa)) void add_first(int x) { first_total += x; }
__attribute__((noipa)) void add_second(int x) { second_total += x; }
int scramble(int x) { return (x * 77 ^ x >> 3) * 5 + (x >> 7); }
__attribute__((noinline)) void classify(int count) {
    EDIT
    for (int i = 0; i < count; i++)
        if (i % 100 COMPARISON 7) add_first(scramble(i));
        else add_second(i);
}
int main(int argc, char **argv) {
    /* Increments are not atomic, so only processes that do not overlap give exact counts. */
    if (fork()) wait(0);
    classify(500 * argc);
    _exit(0);
}
"""


def format_weights(counts):
    return "branches=" + ",".join(map(":".join, counts.encode_weights().items()))


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_counts_of_all_processes_reorder_a_clone_even_after_an_edit(project):
    project.write_file("a.c", BRANCHES)
    for comparison, (hot, cold) in (("==", ("second", "first")), ("!=", ("first", "second"))):
        options = [*OPTIONS, f"-DCOMPARISON={comparison}", "a.c"]
        counts_by_symbol = run_counting_build(project, ["scramble"], *options, "-DEDIT=")
        assert counts_by_symbol.keys() == {"classify", "scramble"}
        counts = counts_by_symbol["classify"]
        assert (counts.call_count, counts.calls) == (2, {"scramble": 990 if hot == "first" else 10})
        assert sorted(sorted(edges.values()) for edges in counts.branches.values()) == [
            [2, 1000],
            [10, 990],
        ]

        plan_flags = write_plan(project, "a.c", {"classify": format_weights(counts)})
        edit = "-DEDIT=if (count == 12345) _exit(1);"
        assembly = project.run_compiler(*options, edit, *plan_flags, "-S", "-o-").stdout
        clone = get_clone_assembly(project, assembly, "classify")
        # The rare call is moved behind the function's return.
        assert clone.index(f"add_{hot}") < clone.index("\tret") < clone.index(f"add_{cold}")


RARE_ROUNDING = """
volatile double sink;
__attribute__((noinline)) void round_rarely(int index, double value) {
    if (index % 1000 == 0) {
        sink = value;
        if (index % 300000 == 0) sink = __builtin_floor(value);
    }
}
int main(void) {
    for (int i = 1; i <= 300000; i++) round_rarely(i, i + 0.5);
    return sink != 300000;
}
"""


@parametrize_toolchains(["x86-12"])
def test_clone_with_a_rare_block_needs_no_new_library(project):
    """GCC expands `floor` inline only in code that it optimizes for speed. No link here has -lm."""
    project.write_file("a.c", RARE_ROUNDING)
    counts = run_counting_build(project, ["round_rarely"], "-O2", "a.c")["round_rarely"]
    flags = write_plan(project, "a.c", {"round_rarely": format_weights(counts)})
    project.run_compiler("-O2", "a.c", *flags, "-o", "cloned")
    assert "round_rarely" + project.wide_suffix in project.read_symbols("cloned")
    project.run_on_all_cpus("cloned")


HOT_CALL = """
#include <stdio.h>
unsigned mix(unsigned x) { x ^= x >> 16; x *= 0x7feb352d; x ^= x >> 15; x *= 0x846ca68b; return x; }
__attribute__((noinline)) void fill(unsigned *values, int count) {
    for (int i = 0; i < count; i++) values[i] = mix(values[i]) + 1;
}
unsigned values[999];
int main(void) {
    for (int i = 0; i < 20000; i++) fill(values, 999);
    printf("%u", values[7]);
}
"""


def test_optimize_inlines_a_hot_callee_and_the_plan_covers_its_code(project):
    source = project.write_file("a.c", HOT_CALL)
    build = " ".join(["gcc", *OPTIONS, "a.c -o app"])
    run_cloneprune(
        *("optimize", "--build", build, "-o", "plan", "--auto", "avx2", "--time-limit", "4"),
        *("--", "./app"),
        cwd=project.directory,
        stdin=subprocess.DEVNULL,
    )
    plan = project.directory / "plan"
    assert re.search(r"^clone fill .* inline=mix branches=\w+:aq", plan.read_text(), re.M)
    flags = [*OPTIONS, *project.get_flags("--plan", plan, "--strict"), "a.c"]
    project.run_compiler(*flags)
    source.write_text(source.read_text().replace(">> 15", ">> 14"))
    assert "stale entry for fill" in project.run_compiler(*flags, check=False).stderr


@given(st.lists(st.integers(0, 2**40), min_size=2, max_size=9))
def test_edge_weights_keep_the_order_of_the_counts(counts):
    letters = encode_edge_weights(counts)
    by_count = [letter for _, letter in sorted(zip(counts, letters, strict=True))]
    assert by_count == sorted(by_count, reverse=True)
    assert by_count[-1] == "a" and by_count[0] <= "q"


def test_only_short_hot_callees_are_inlined_with_their_share_of_the_time():
    def create_counts(call_count, calls=(), statement_count=10, branch_count=0):
        branches = {"key": Counter({0: branch_count})}
        sites = Counter(dict.fromkeys(dict(calls), 1))
        return FunctionCounts(statement_count, call_count, branches, Counter(dict(calls)), sites)

    counts = {
        "caller": create_counts(1, dict.fromkeys(["shared", "looping", "large", "cold"], 100)),
        "shared": create_counts(200, {"leaf": 400}),
        "leaf": create_counts(400),
        "looping": create_counts(100, branch_count=10_000),
        "large": create_counts(100, statement_count=500),
        "cold": create_counts(100),
    }
    fractions = dict.fromkeys(counts, 0.2) | {"cold": 0.001}
    assert choose_inlined_callees("caller", counts, fractions) == {"shared": 0.1, "leaf": 0.1}
