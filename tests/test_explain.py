"""`cloneprune explain` prints the differences between two versions, after normalization."""

import re

import pytest

from harness import ROOT, parametrize_toolchains, run_cloneprune

CASES = ROOT / "tests" / "cases"
# Two explicit versions of one function. {0} is the signature; {1} and {2} are the bodies.
EXPLICIT_VERSIONS = """
    __attribute__((target("default"))) {0} {{ {1} }}
    __attribute__((target("popcnt"))) {0} {{ {2} }}
"""


def compile_with_report(project, source, *options, output="out.o"):
    flags = project.get_flags("--report", project.directory / "reports")
    project.run_compiler("-O2", *options, "-c", source, "-o", output, *flags)


def run_explain(project, *arguments, **run_options):
    return run_cloneprune("explain", "reports", *arguments, cwd=project.directory, **run_options)


def parse_changed_rows(text):
    return re.findall(r"^  (\S.*?) +\| (.+)", text, re.M)


@parametrize_toolchains(["x86-12", "a64-15"])
def test_vector_loop_is_listed_first_with_its_source_and_instructions(project):
    is_x86 = project.toolchain.arch == "x86-64"
    target = '-DTARGET="arch=x86-64-v3"' if is_x86 else '-DTARGET="sve2"'
    compile_with_report(project, ROOT / "test_clone" / "vol.c", "-O3", target)
    text = run_explain(project, "scale_samples").stdout
    instructions, _, blocks = text.partition("hottest first")
    assert re.search(r"New instructions\n.*" + ("ymm" if is_x86 else r"\b[zp]\d"), instructions)
    assert re.search(r"vol\.c:12  out\[i\] = ", "".join(blocks.split("\n\n")[1:3]))
    assert ("v16.i16" if is_x86 else "vx") in "".join(blocks.split("\n\n")[1:3])
    assert run_explain(project, "scale_samples" + project.wide_suffix).stdout == text


def test_equal_gimple_still_shows_the_new_instruction(project):
    compile_with_report(
        project,
        project.write_file("f.c", "IDLE int f(unsigned x) { return __builtin_popcount(x); }"),
    )
    text = run_explain(project, "f").stdout
    new, _, old = text.partition("New instructions")[2].partition("No longer used")
    assert "popcntl" in new and "__popcountdi2" in old and "The GIMPLE is the same" in old
    assert re.search(r"^NOPRUNE .*\n  \S*f\.c:1  IDLE int f", text, re.M)


def test_operand_order_and_register_numbers_are_not_differences(project):
    bodies = ("int a = x * 3, b = y ^ 5; return a < b;", "int b = 5 ^ y, a = x * 3; return b > a;")
    compile_with_report(
        project,
        project.write_file("f.cpp", EXPLICIT_VERSIONS.format("int f(int x, int y)", *bodies)),
        "-O0",
    )
    text = run_explain(project, "f", "--all").stdout
    assert "The GIMPLE is the same" in text and not parse_changed_rows(text)
    assert re.search(r"i32 (t\d) = arg1 \^ 5 +i32 \1 = arg1 \^ 5", text)


def test_each_difference_is_listed_once_in_frequency_order(project):
    body = "*p = n ^ {}; while (n--) {{ p = next(p); *p = (*p ^ {}) * 77 + n; }}"
    source = EXPLICIT_VERSIONS.format("void f(int *p, int n)", body.format(1, 2), body.format(3, 4))
    compile_with_report(project, project.write_file("f.cpp", "int *next(int *);" + source))
    rows = parse_changed_rows(run_explain(project, "f(int*, int)").stdout)
    assert [(left[-3:], right[-3:]) for left, right in rows] == [("^ 2", "^ 4"), ("^ 1", "^ 3")]


def test_stores_that_may_overlap_differ_when_swapped(project):
    source = EXPLICIT_VERSIONS.format(
        "void f(int *p, int *q)", "*p = 1; *q = 2;", "*q = 2; *p = 1;"
    )
    compile_with_report(project, project.write_file("f.cpp", source))
    assert parse_changed_rows(run_explain(project, "f").stdout) == [
        ("*arg0 = (i32) 1", "*arg0 = (i32) 1")
    ]


def test_statements_are_printed_in_c_syntax(project):
    source = """
        struct pair { long first; float second; };
        extern short table[64];
        void say(const char *, ...);
        IDLE double f(struct pair *pair, int *p, unsigned n, long i, int (*call)(int)) {
            say("a \\"b\\" <c>\\n", p[2], n - 1, table[i], call(7));
            pair->second *= 0.1f;
            return *(double *)p / 2.5e-7;
        }"""
    compile_with_report(project, project.write_file("f.c", source))
    text = re.sub(r"\bt\d+", "t", run_explain(project, "f", "--all").stdout)
    for expected in (
        *("i32 t = *(arg1 + 8)", "u32 t = arg2 - 1", "i16 t = table[arg3]", "(*arg4)(7)"),
        *('say("a \\"b\\" <c>\\n", t, t, t, t)', "f32 t = arg0->at8", "t * 0.1 ", "t / 2.5e-07"),
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("exceptions-cleanup.cpp", "unwind: bb"),
        ("inline-asm.c", 'asm("'),
        ("computed-goto.c", "&&bb"),
        ("switch-tables.c", "switch ("),
    ],
)
def test_unusual_statements_are_shown(project, case, expected):
    compile_with_report(project, CASES / case)
    function_names = re.findall(
        r"^(\S.*?)  \S+:\d+$", run_cloneprune("report", project.directory / "reports").stdout, re.M
    )
    assert expected in "".join(
        run_explain(project, name, "--all").stdout for name in function_names
    )


def test_names_resolve_in_any_form_and_typos_get_suggestions(project):
    source = """
        namespace 音 { template <class T> IDLE T größe(T x) { return x + 1; } }
        template int 音::größe(int);
        template long 音::größe(long);"""
    compile_with_report(project, project.write_file('a "b" <c>.cpp', source).name)
    assert run_explain(project, "größe").stdout.count("PRUNE") == 2
    text = run_explain(project, "音::größe<long int>").stdout
    assert text.startswith('long 音::größe<long>(long)  a "b" <c>.cpp:2') and "<int>" not in text
    assert "_Z" not in text
    process = run_explain(project, "grösse", check=False)
    assert process.returncode == 2 and "did you mean größe" in process.stderr


def test_unit_option_disambiguates_functions_with_the_same_name(project):
    for name in "ab":
        source = project.write_file(f"{name}.c", "IDLE int f(int x) { return x; }")
        compile_with_report(project, source, output=f"{name}.o")
    assert run_explain(project, "f").stdout.count("PRUNE") == 2
    text = run_explain(project, "f", "--unit", "b.c").stdout
    assert "b.c:1" in text and "a.c:1" not in text
