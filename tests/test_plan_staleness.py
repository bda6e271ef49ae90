"""After any source or option change, a plan entry is stale or matches a build without a plan.

These builds have no Python, so every stale entry is ignored and named in the warning.
"""

import random
import re
import shutil

import pytest

from harness import (
    ALL_TOOLCHAINS,
    ROOT,
    SAMPLE_TOOLCHAINS,
    X86_TOOLCHAINS,
    parametrize_toolchains,
    run_cloneprune,
    run_command,
)

SOURCE = """
struct cell { ELEMENT value; PADDING };
static int weights[4] = {3, 5, WEIGHT, 9};
static int shift = SHIFT;
static int shape(int x) { return SHAPE; }
__attribute__((noinline)) void blend(struct cell *restrict out, const int *in, int n) {
    for (int i = 0; i < n; i++) out[i].value += shape(in[i]) * weights[2] + CONSTANT;
}
__attribute__((noinline)) float total(float *restrict b, const float *a, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++) b[i] *= a[i];
    for (int i = 0; i < n; i++) sum += b[i];
    return sum;
}
static int count(unsigned x) { return shift ? __builtin_popcount(x) : x + 1; }
IDLE int bump(int x) { return count(x) + shape(x); }
EXTRA
"""
MACROS = {
    "ELEMENT": ("int", "short", "long", "volatile int"),
    "PADDING": ("", "int unused;", "char unused[60];"),
    "WEIGHT": ("7", "0", "1", "64"),
    "SHIFT": ("0", "1"),
    "SHAPE": ("x * x", "x / 3", "__builtin_popcount(x)", "x << (x & 7)"),
    "CONSTANT": ("1", "0", "in[0]"),
    "EXTRA": ("", "void set(int x) { shift = x; }", "int *leak(void) { return weights; }"),
}
DEFAULT_MACROS = {name: values[0] for name, values in MACROS.items()}


def compile_source(project, flags, macros, options, **run_options):
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    return project.run_compiler("-O2", *defines, *options, "-c", "a.c", *flags, **run_options)


def create_plan_flags(project, build_program, *options):
    build_program(project.get_auto_flags(*options, "--report", project.directory / "reports"))
    plan = project.write_file("plan", run_cloneprune("plan", project.directory / "reports").stdout)
    return get_flags_without_python(project, plan)


def get_flags_without_python(project, plan):
    return [*project.get_flags("--plan", plan), "-fplugin-arg-cloneprune-python=/nonexistent"]


def disassemble_functions(project, name="a.o"):
    """Map each function in the object `name` to its instructions, without addresses or padding."""
    objdump = project.run_compiler("-print-prog-name=objdump").stdout.strip()
    disassembly = run_command(
        objdump, "-d", "--no-addresses", "--no-show-raw-insn", project.directory / name
    ).stdout
    disassembly = re.sub(r"-?0x[0-9a-f]+\(%rip\).*|[ \t]<[^>\n]*>", "", disassembly)
    bodies = re.findall(r"(?m)^<(\S+)>:\n((?:\t.*\n)*)", disassembly)
    is_padding = re.compile(r"nop|xchg +%ax,%ax|\.\.\.|add +%al,\(%rax\)|udf").search
    return {
        name: [line for line in body.splitlines() if not is_padding(line)] for name, body in bodies
    }


def list_inverted_options(project):
    """Return the negation of each Boolean optimizer, common or target option's state at -O2."""
    help_text = project.run_compiler(
        "-O2", "-Q", "--help=optimizers", "--help=common", "--help=target"
    ).stdout
    switches = re.findall(r"(?m)^ +-([fm])([\w.-]+) +\t+\[(enabled|disabled)\]", help_text)
    return sorted(
        {
            f"-{kind}{name}" if state == "disabled" else f"-{kind}no-{name}"
            for kind, name, state in switches
            # These options produce no object code, or unbounded output.
            if not re.search("syntax-only|lto|report|dump|compare-debug|wpa|ltrans", name)
        }
    )


def check_change(project, plan_flags, macros, options):
    """Return whether an entry is stale with `macros` and `options`; None if GCC rejects them."""
    if compile_source(project, [], macros, options, check=False).returncode:
        return None
    plain = disassemble_functions(project)
    fresh_build = compile_source(project, project.get_auto_flags("--prune"), macros, options)
    assert "warning: cloneprune" not in fresh_build.stderr, options
    fresh = disassemble_functions(project)
    is_stale = "ignoring the plan" in compile_source(project, plan_flags, macros, options).stderr
    planned = disassemble_functions(project)
    for function in ("blend", "total", "bump"):
        planned_code, fresh_code, plain_code = (
            {name: code for name, code in functions.items() if name.partition(".")[0] == function}
            for functions in (planned, fresh, plain)
        )
        is_unchanged = is_stale and planned_code.keys() == plain_code.keys()
        assert planned_code == fresh_code or is_unchanged, (function, macros, options)
    return is_stale


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_changed_input_makes_the_entry_stale_or_matches_a_build_without_a_plan(project):
    project.write_file("a.c", SOURCE)
    plan_flags = create_plan_flags(
        project, lambda flags: compile_source(project, flags, DEFAULT_MACROS, []), "--prune"
    )
    assert check_change(project, plan_flags, DEFAULT_MACROS, ["-g", "-Wall"]) is False
    assert {"blend" + project.wide_suffix, "bump"} <= disassemble_functions(project).keys()
    assert "bump" + project.redundant_suffix not in disassemble_functions(project)
    rng = random.Random(project.toolchain.name)
    edits = [(name, value) for name, values in MACROS.items() for value in values[1:]]
    for name, value in rng.sample(edits, 8):
        assert check_change(project, plan_flags, DEFAULT_MACROS | {name: value}, []), name
    options = rng.sample(list_inverted_options(project), 12)
    assert (
        sum(bool(check_change(project, plan_flags, DEFAULT_MACROS, [option])) for option in options)
        >= 6
    )


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
@pytest.mark.parametrize("option", ["-ffast-math", "-fno-tree-vectorize", "-O1", "-fwrapv"])
def test_one_files_options_make_its_entries_stale_at_link_time(project, option):
    project.write_file("a.c", SOURCE.partition("static int count")[0])
    project.write_file(
        "b.c",
        "float total(float *, float *, int);\nint main(int n, char **v) { return total((float *)v, (float *)*v, n); }",
    )

    def link_program(flags, *options):
        compile_source(project, flags, DEFAULT_MACROS, ["-flto", *options])
        return project.run_compiler("-O2", "-flto", "a.o", "b.c", "-o", "program", *flags).stderr

    plan_flags = create_plan_flags(project, link_program, "--keep", "total")
    assert link_program(plan_flags) == ""
    assert any(project.wide_suffix in name for name in project.read_symbols("program"))
    assert "ignoring the plan for total" in link_program(plan_flags, option)
    assert not any(project.wide_suffix in name for name in project.read_symbols("program"))


@parametrize_toolchains(X86_TOOLCHAINS)
@pytest.mark.parametrize("edit", ["VALUE=256", "TYPE=char", "ELSEWHERE=block_avx2++"])
def test_edited_variable_makes_a_hand_written_versions_entry_stale(project, edit):
    project.write_file(
        "a.cpp",
        """
        static int block_default = 300;
        static TYPE block_avx2 = (TYPE)VALUE;
        void elsewhere() { ELSEWHERE; }
        __attribute__((target("default"))) int block() { return block_default; }
        __attribute__((target("avx2"))) int block() { return block_avx2; }
        int main() { elsewhere(); __builtin_printf("%d", block()); }
        """,
    )

    def build_program(flags, *edits):
        macros = dict(
            definition.split("=") for definition in ("VALUE=300", "TYPE=int", "ELSEWHERE=", *edits)
        )
        return project.run_compiler(
            "-O2",
            *(f"-D{name}={value}" for name, value in macros.items()),
            "a.cpp",
            "-o",
            "program",
            *flags,
        )

    plan_flags = create_plan_flags(project, build_program, "--prune")
    assert "\nprune _Z5blockv avx2" in (project.directory / "plan").read_text()
    assert build_program(plan_flags).stderr == ""
    assert "ignoring the plan for block" in build_program(plan_flags, edit).stderr
    assert project.run_program("program", cpu="max").stdout != "300"


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_callee_that_becomes_recursive_makes_its_callers_entry_stale(project):
    project.write_file(
        "a.c",
        """
        void walk(int *restrict, int *, int);
        static __attribute__((noipa)) void visit(int *a, int *b, int n) { BODY; }
        __attribute__((noinline)) void walk(int *restrict a, int *b, int n) {
            for (int r = 0; r < 2; r++) { for (int i = 0; i < n; i++) a[i] *= b[i] + r; visit(b, a, n); }
        }
        """,
    )
    plan_flags = create_plan_flags(
        project, lambda flags: compile_source(project, flags, {"BODY": "*a = n"}, [])
    )
    assert "ignoring" not in compile_source(project, plan_flags, {"BODY": "*a = n"}, []).stderr
    assert "walk" + project.wide_suffix in project.read_symbols("a.o")
    edited = compile_source(project, plan_flags, {"BODY": "if (n) walk(a, b, n - 1)"}, [])
    assert "ignoring the plan for walk" in edited.stderr


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_repeated_reordered_or_irrelevant_options_change_no_fingerprint(project):
    project.write_file("a.c", SOURCE)
    options = [
        "-fPIC",
        "-fstack-protector-strong",
        "-fno-plt",
        "-fsanitize=vla-bound",
        "-fno-builtin-abs",
    ]
    plan_flags = create_plan_flags(
        project, lambda flags: compile_source(project, flags, DEFAULT_MACROS, options), "--prune"
    )
    irrelevant = [
        "-frecord-gcc-switches",
        "-pipe",
        "-DNDEBUG",
        "-fno-wrapv",
        "-fstrict-aliasing",
        "-Wextra",
    ]
    for variant in (
        [*options, "-O2", *options],
        ["-O3", *options[::-1], "-O2"],
        options + irrelevant,
    ):
        assert compile_source(project, plan_flags, DEFAULT_MACROS, variant).stderr == ""
        symbols = project.read_symbols("a.o")
        assert "blend" + project.wide_suffix in symbols
        assert "bump" + project.redundant_suffix not in symbols
    # The recipe would override this option, and the order of the others has an effect.
    for option in ("-fno-peel-loops", "-fstack-protector-all", "-fno-sanitize=vla-bound", "-fplt"):
        stderr = compile_source(project, plan_flags, DEFAULT_MACROS, [*options, option]).stderr
        assert "ignoring the plan for blend" in stderr, option


@pytest.mark.parametrize(
    ("old", "new"),
    [(" default bump", " popcnt bump"), ("prune bump", "share bump"), (" rolled", " contract")],
)
def test_edited_entry_is_stale(project, old, new):
    project.write_file("a.c", SOURCE)
    create_plan_flags(
        project, lambda flags: compile_source(project, flags, DEFAULT_MACROS, []), "--prune"
    )
    plan = project.directory / "plan"
    assert old in plan.read_text()
    edited = project.write_file("edited", plan.read_text().replace(old, new))
    flags = get_flags_without_python(project, edited)
    assert "the entry was edited" in compile_source(project, flags, DEFAULT_MACROS, []).stderr


def test_format_1_plan_is_stale_and_the_warning_names_the_regeneration_command(project):
    stored = ROOT / "tests/stored/format-1"
    shutil.copy(stored / "sample.c", project.directory)
    project.run_compiler("-O3", "-c", "sample.c", "-o", "plain.o")
    process = project.run_compiler(
        "-O3", "-c", "sample.c", *get_flags_without_python(project, stored / "sample.plan")
    )
    assert "format 1" in process.stderr and "cloneprune plan DIR" in process.stderr
    assert (project.directory / "sample.o").read_bytes() == (
        project.directory / "plain.o"
    ).read_bytes()


@pytest.mark.parametrize("option", ["auto=avx2", "prune", "min-gain=5"])
def test_plan_rejects_options_that_it_would_ignore(project, option):
    plan = project.write_file("plan", "cloneprune plan 2\n")
    process = run_cloneprune("flags", "--plan", plan, f"--{option}", check=False)
    assert process.returncode == 2 and "would do nothing" in process.stderr
    flags = [*project.get_flags("--plan", plan), f"-fplugin-arg-cloneprune-{option}"]
    process = project.run_compiler("-c", project.write_file("a.c", "int x;"), *flags, check=False)
    assert process.returncode == 1 and "would do nothing" in process.stderr
