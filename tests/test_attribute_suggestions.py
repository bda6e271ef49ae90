"""The report suggests one reduced target_clones list per source line, which is safe to apply."""

import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import SAMPLE_TOOLCHAINS, parametrize_toolchains, run_cloneprune

# Per architecture: a redundant target, one that POPCOUNT_BODY needs, and one that LOOP_BODY needs.
X86_TARGETS, AARCH64_TARGETS = ("sse2", "popcnt", "avx2"), ("rng", "lse", "sve2")
CLONES_ATTRIBUTE = '__attribute__((target_clones("default", "sse2", "popcnt", "avx2")))'
SCALAR_BODY = "(int *p, int n) { return n + 1; }"
POPCOUNT_BODY = "(int *p, int n) { return __builtin_popcount(n) + __atomic_add_fetch(p, n, 0); }"
LOOP_BODY = "(int *p, int n) { for (int i = 0; i < n; i++) p[i] *= p[i]; return 0; }"


def compile_files(project, files, *options):
    """Write `files`, a map from name to text, and compile the non-headers with --report."""
    for name, text in files.items():
        project.write_file(name, text)
    flags = project.get_flags("--report", project.directory / "reports")
    project.run_compiler(
        "-O3", "-c", *(name for name in files if ".h" not in name), *flags, *options
    )


def run_report(project, *options):
    return run_cloneprune("report", "reports", *options, cwd=project.directory).stdout


def read_suggested_targets(project):
    """Map each suggestion's "file:line" to the non-default targets of its suggested attribute."""
    suggestions = json.loads(run_report(project, "--json"))["suggestions"]
    targets_by_location = {
        f"{suggestion['file']}:{suggestion['line']}": re.findall(
            r'"(.*?)"', suggestion["attribute"]
        )[1:]
        for suggestion in suggestions
    }
    assert len(targets_by_location) == len(suggestions)
    return targets_by_location


def apply_suggestion(project, suggestion):
    path = project.directory / suggestion["file"]
    lines = path.read_text().split("\n")
    line_index = suggestion["line"] - 1
    lines[line_index], count = re.subn(
        r"target_clones\(.*?\)", suggestion["attribute"], lines[line_index]
    )
    assert count == 1
    path.write_text("\n".join(lines))


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_applying_suggestions_keeps_every_required_variant(project):
    targets = X86_TARGETS if project.toolchain.arch == "x86-64" else AARCH64_TARGETS
    attribute = f"__attribute__((target_clones({json.dumps(['default', *targets])[1:-1]})))"
    files = {
        "clones.h": f"""#define FAST {attribute}
            #define NEEDLESS {attribute}
            template <int kind> {attribute} int weigh(int *p, int n) {{
                return kind ? __builtin_popcount(n) + __atomic_add_fetch(p, n, 0) : n; }}
            {attribute} int declared(int *p, int n);""",
        "a.cpp": f"""#include "clones.h"
            FAST int loop{LOOP_BODY}
            NEEDLESS int idle{SCALAR_BODY}
            {attribute} int declared{LOOP_BODY}
            {attribute} int caller(int *p, int n) {{ return loop(p, n) + 1; }}
            template int weigh<0>(int *, int);""",
        "b.cpp": f"""#include "clones.h"
            FAST int count{POPCOUNT_BODY}
            {attribute} void region(int *p, int n) {{
                #pragma omp parallel for simd firstprivate(p, n)
                for (int i = 0; i < n; i++) p[i] *= p[i]; }}
            template int weigh<1>(int *, int);
            int cell = 3;
            int main() {{ return declared(&cell, 1) + cell - 9; }}""",
    }
    compile_files(project, files, "-fopenmp")
    result = json.loads(run_report(project, "--json"))
    variants = [variant for function in result["functions"] for variant in function["variants"]]
    needed = {variant["symbol"] for variant in variants if variant["verdict"] == "NOPRUNE"}
    assert any("_omp_fn" in symbol for symbol in needed) and len(needed) >= 5
    assert len(result["suggestions"]) == 7
    for suggestion in result["suggestions"]:
        apply_suggestion(project, suggestion)

    project.run_compiler("-O3", "-fopenmp", "a.cpp", "b.cpp", "-o", "program")
    remaining_symbols = project.read_symbols("program").keys()
    assert needed <= remaining_symbols
    assert remaining_symbols.isdisjoint(
        variant["symbol"] for variant in variants if variant["target"] == targets[0]
    )
    assert not [symbol for symbol in remaining_symbols if symbol.startswith("_Z4idlePii.")]
    project.run_program("program")


@parametrize_toolchains(["x86-12", "x86-16"])
@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_macro_expansion_is_traced_to_the_definition_of_the_target_list(project, suffix):
    source = f"""#define LIST "sse2", "popcnt", "avx2", "default"
        #define INNER __attribute__((__target_clones__(LIST)))
        #define OUTER INNER
        #define WITH(...) __attribute__((target_clones("default", __VA_ARGS__)))
        #define CHOSEN WITH("sse2", "popcnt")
        #define KERNEL(name) {CLONES_ATTRIBUTE} int name{LOOP_BODY}
        #ifdef INNER
        OUTER /* ; */
        #endif
        int a{POPCOUNT_BODY}
        INNER int b{SCALAR_BODY}
        int c(int *, int) CHOSEN;
        KERNEL(d)
        KERNEL(e)
        WITH("sse2", "avx2") int f{SCALAR_BODY}
        int c{POPCOUNT_BODY}
        #undef INNER
        """
    compile_files(project, {f"a.{suffix}": source})
    expected = {2: ["popcnt"], 5: ["popcnt"], 6: ["avx2"], 15: []}
    assert read_suggested_targets(project) == {
        f"a.{suffix}:{line}": kept for line, kept in expected.items()
    }
    inner, *_ = json.loads(run_report(project, "--json"))["macros"]
    assert (inner["definitions"][0]["macro"], inner["functions"]) == ("INNER", 2)
    assert [target["needed"] for target in inner["targets"]] == [0, 1, 0]


def test_command_line_macro_gets_a_suggestion(project):
    compile_files(
        project,
        {"a.c": f"FAST int f{LOOP_BODY}\nIDLE int g{POPCOUNT_BODY}"},
        f"-DFAST={CLONES_ATTRIBUTE}",
    )
    assert '\n<command-line>: FAST: target_clones("default", "avx2")\n' in run_report(project)


def test_header_included_by_different_paths_gets_one_suggestion(project):
    files = {"inc/f.h": f"{CLONES_ATTRIBUTE} static int f(int *p, int n) {{ return BODY; }}"}
    for name, path, body in [("a", "inc", "n"), ("b/b", "../inc", "__builtin_popcount(n)")]:
        files[f"{name}.c"] = f'#define BODY {body}\n#include "{path}/f.h"\nvoid *kept = f;'
    (project.directory / "link").symlink_to("inc")
    files["c.c"] = files["a.c"].replace("inc/", "link/")
    compile_files(project, files)
    assert read_suggested_targets(project) == {"inc/f.h:1": ["popcnt"]}


def test_line_whose_list_differs_between_compiles_is_not_rewritten(project):
    source = f'__attribute__((target_clones("default", "sse2", TARGET))) int f{LOOP_BODY}'
    for target in ("popcnt", "avx2"):
        compile_files(project, {"a.c": source}, f'-DTARGET="{target}"', "-o", f"{target}.o")
    assert read_suggested_targets(project) == {}
    assert re.search(
        r'a\.c:1: f: its list differs .* needs "sse2", "popcnt"\n', run_report(project)
    )


@pytest.mark.parametrize(
    "body",
    [
        "#pragma omp parallel for simd firstprivate(p, n)\n LOOP",
        "#pragma omp task firstprivate(p, n)\n LOOP",
        "#pragma omp parallel\n#pragma omp taskloop simd firstprivate(p, n)\n LOOP",
    ],
    ids=["parallel", "task", "nested"],
)
def test_outlined_region_is_attributed_to_its_parent_function(project, body):
    loop = body.replace("LOOP", "for (int i = 0; i < n; i++) p[i] *= p[i];")
    compile_files(
        project, {"a.c": f"{CLONES_ATTRIBUTE} void f(int *p, int n) {{\n{loop}\n}}"}, "-fopenmp"
    )
    assert read_suggested_targets(project) == {"a.c:1": ["avx2"]}
    assert "a.c:1: f: target_clones" in run_report(project)


def test_suggestion_is_located_at_each_explicit_attribute(project):
    header = (
        f"{CLONES_ATTRIBUTE} int inherits(int *, int);\nint repeats(int *, int) {CLONES_ATTRIBUTE};"
    )
    source = (
        f'#include "a.h"\nint inherits{LOOP_BODY}\n{CLONES_ATTRIBUTE} int repeats{POPCOUNT_BODY}'
    )
    compile_files(
        project,
        {"a.h": header, "a.c": source, "b.c": f"int repeats(int *, int) {CLONES_ATTRIBUTE};"},
    )
    linked_suggestions = {line: ["popcnt"] for line in ("a.h:2", "a.c:3", "b.c:1")}
    assert read_suggested_targets(project) == {"a.h:1": ["avx2"], **linked_suggestions}
    assert "Change these 3 together" in run_report(project)


@pytest.mark.parametrize(
    ("declaration", "definition"),
    [
        ("FAST int other(int *, int);", f"int other{LOOP_BODY}"),
        ("struct S { int other(int *, int) FAST; };", f"int S::other{LOOP_BODY}"),
        (
            "template <class T> FAST int other(int *, int);",
            f"template <class T> int other{LOOP_BODY}\ntemplate int other<int>(int *, int);",
        ),
    ],
    ids=["function", "member", "template"],
)
def test_macro_is_unchanged_until_all_its_functions_have_verdicts(project, declaration, definition):
    header = f"#define FAST {CLONES_ATTRIBUTE}\n{declaration}\nFAST static inline int unused{POPCOUNT_BODY}"
    compile_files(project, {"a.h": header, "a.cpp": f'#include "a.h"\nFAST int f{SCALAR_BODY}'})
    assert read_suggested_targets(project) == {}
    assert re.search(r"a\.h:1: FAST: leave it, as no report .* at a\.h:2", run_report(project))
    compile_files(project, {"b.cpp": f'#include "a.h"\n{definition}'})
    assert read_suggested_targets(project) == {"a.h:1": ["avx2"]}


def test_unit_without_verdicts_keeps_the_macro(project):
    compile_files(
        project,
        {
            "a.h": f"#define FAST {CLONES_ATTRIBUTE}",
            "a.c": f'#include "a.h"\nFAST int f{SCALAR_BODY}',
        },
    )
    no_backend = "-fplugin-arg-cloneprune-python=/bin/false"
    compile_files(project, {"b.c": f'#include "a.h"\nFAST int g{LOOP_BODY}'}, no_backend)
    assert read_suggested_targets(project) == {} and "verdicts on g at b.c:2" in run_report(project)


def test_prototype_is_recorded_in_a_unit_with_only_automatic_clones(project):
    compile_files(
        project,
        {
            "a.h": f"#define FAST {CLONES_ATTRIBUTE}",
            "a.c": f'#include "a.h"\nFAST int f{SCALAR_BODY}',
        },
    )
    project.write_file("b.c", f'#include "a.h"\nFAST int g(void);\nint h{LOOP_BODY}')
    project.run_compiler(
        "-O3", "-c", "b.c", *project.get_auto_flags("--report", project.directory / "reports")
    )
    assert read_suggested_targets(project) == {} and "verdicts on g at b.c:2" in run_report(project)


@pytest.mark.parametrize("option", ["-save-temps", "-ftrack-macro-expansion=0", "-flto"])
def test_unit_without_macro_tracking_contributes_its_targets(project, option):
    header = f"#define INNER {CLONES_ATTRIBUTE}\n#define FAST INNER"
    compile_files(project, {"a.h": header, "a.c": f'#include "a.h"\nFAST int f{POPCOUNT_BODY}'})
    compile_files(project, {"b.c": f'#include "a.h"\nFAST int g{LOOP_BODY}'}, option)
    assert read_suggested_targets(project)["a.h:1"] == ["popcnt", "avx2"]


def test_source_from_standard_input(project):
    source = f"#define FAST {CLONES_ATTRIBUTE}\nFAST int f{POPCOUNT_BODY}\nFAST int g{LOOP_BODY}"
    flags = project.get_flags("--report", project.directory / "reports")
    project.run_compiler("-O3", "-c", "-xc", "-", *flags, input=source)
    assert read_suggested_targets(project) == {"<stdin>:1": ["popcnt", "avx2"]}


def test_target_is_kept_if_its_cpus_would_select_a_redundant_variant(project):
    source = """
        #define FAST __attribute__((target_clones("default", "sse2", "bmi2", "avx2", "arch=x86-64-v3")))
        FAST long shift(long x, long n) { return x << n; }
        FAST void add(int *restrict p, int *restrict q) { for (int i = 0; i < 64; i++) p[i] += q[i]; }"""
    compile_files(project, {"a.c": source})
    assert read_suggested_targets(project) == {"a.c:2": ["bmi2", "avx2", "arch=x86-64-v3"]}
    assert 'Without "arch=x86-64-v3", some CPUs' in run_report(project)


def test_target_is_kept_if_its_cpus_would_call_a_lower_callee_version(project):
    """Without its avx2 variant, `caller` would dispatch to `caller.popcnt` and call `wide.popcnt`."""
    source = f"""#define FAST {CLONES_ATTRIBUTE}
        __attribute__((target_clones("default", "popcnt", "avx512f"))) int wide{LOOP_BODY}
        FAST int count{POPCOUNT_BODY}
        FAST int caller(int *p, int n) {{ return wide(p, n) + 1; }}"""
    compile_files(project, {"a.c": source})
    assert "a.c:1" not in read_suggested_targets(project)
    assert 'Without "avx2", some CPUs' in run_report(project)


@parametrize_toolchains(["x86-12", "a64-15"])
def test_removing_the_attribute_preserves_rounding(project):
    redundant = project.redundant_target
    fma_target = "fma" if project.toolchain.arch == "x86-64" else "sve"
    source = f"""int printf(const char *, ...);
        __attribute__((target_clones("default", "{redundant}"))) static double times(double a) {{ return a * 10; }}
        __attribute__((target_clones("default", "{fma_target}"))) double less(double a) {{ return times(a) - 1; }}
        int main(void) {{ volatile double a = 0.1; printf("%a", less(a)); }}"""
    compile_files(project, {"a.c": source})
    for suggestion in json.loads(run_report(project, "--json"))["suggestions"]:
        apply_suggestion(project, suggestion)
    project.run_compiler("-O3", "a.c", "-o", "program")
    assert not [
        symbol for symbol in project.read_symbols("program") if project.redundant_suffix in symbol
    ]
    assert project.run_program("program", cpu=project.toolchain.new_cpu).stdout == "0x0p+0"


FILLER_TOKENS = [
    "",
    "/* ; } */",
    "// {\n",
    '\n#define TEXT "/*;" \\\n ;\n',
    '__attribute__((section(".text")))',
]
DECLARATION_TEMPLATES = [
    "{m} {noise} int f{n}{body}",
    "int f{n}(int *, int) {noise} {m};\nint f{n}{body}",
]
declarations = st.tuples(
    *map(
        st.sampled_from,
        ("AB", DECLARATION_TEMPLATES, FILLER_TOKENS, [SCALAR_BODY, POPCOUNT_BODY, LOOP_BODY]),
    )
)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(declarations, min_size=3, max_size=6))
def test_each_macro_keeps_exactly_the_required_targets(project, functions):
    source, expected = f"#define A {CLONES_ATTRIBUTE}\n#define B {CLONES_ATTRIBUTE}\n", {}
    for n, (macro, template, filler, body) in enumerate(functions):
        source += template.format(m=macro, noise=filler, n=n, body=body) + f" char c{n} = '}}';\n"
        required_targets = expected.setdefault("a.c:1" if macro == "A" else "a.c:2", set())
        required_targets.update({POPCOUNT_BODY: ["popcnt"], LOOP_BODY: ["avx2"]}.get(body, []))
    compile_files(project, {"a.c": source})
    assert {line: set(kept) for line, kept in read_suggested_targets(project).items()} == expected
