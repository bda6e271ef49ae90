"""`cloneprune report`, and the behaviour common to all commands."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest

from cloneprune import api
from harness import CLONEPRUNE, ROOT, parametrize_toolchains, run_cloneprune, run_command
from miscompiled import CROSSED_LOADS

MIXER = ROOT / "test_clone" / "mixer.c"
STORED = ROOT / "tests" / "stored" / "format-1"


def run_report(project, *options, **run_options):
    return run_cloneprune("report", "reports", *options, cwd=project.directory, **run_options)


def compile_with_report(project, source, *options):
    project.run_compiler(
        "-O3", "-c", source, *project.get_flags("--report", project.directory / "reports", *options)
    )


def read_variant_states(project, *options):
    functions = json.loads(run_report(project, "--json", *options).stdout)["functions"]
    return {
        variant["symbol"]: variant["state"]
        for function in functions
        for variant in function["variants"]
    }


def test_table_has_verdicts_totals_and_shorter_attributes(project):
    compile_with_report(project, MIXER)
    text = run_report(project).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    variant_line = lines[
        next(n for n, line in enumerate(lines) if line.startswith("count_voices ")) + 1
    ]
    assert variant_line.startswith("popcnt NOPRUNE kept ") and "uses popcnt" in variant_line
    assert 'mixer.c:8: CLONED: target_clones("default", "popcnt", "avx2")' in text
    assert "\nSuggested attribute\n" in text
    assert "No clone is needed for note_frames, clip." in text
    totals = json.loads(run_report(project, "--json").stdout)["totals"]
    assert totals["redundant"]["bytes"] > 0
    assert f"10 variants redundant: {totals['redundant']['bytes']:,} bytes savable" in text


@parametrize_toolchains(["x86-12", "a64-15"])
def test_check_fails_only_while_redundant_clones_remain(project):
    compile_with_report(project, MIXER)
    failed = run_report(project, "--check", check=False)
    assert failed.returncode == 1 and "redundant clones remain" in failed.stderr
    compile_with_report(project, MIXER, "--prune")
    assert "bytes saved" in run_report(project, "--check").stdout
    assert set(read_variant_states(project).values()) - {"shared"} == {"kept", "removed"}


def test_functions_without_automatic_clones_are_counted_but_not_listed(project):
    source = "int one(void) { return 1; }\n"
    source += "void square(int *a) { for (int i = 0; i < 4096; i++) a[i] *= a[i]; }\n"
    compile_with_report(project, project.write_file("plain.c", source), "--auto", "x86-64-v3")
    text = run_report(project, "--check").stdout
    assert "square  " in text and "one  " not in text and "1 function got no" in text
    assert "one  " in run_report(project, "--all").stdout
    assert read_variant_states(project) == {
        "one.arch_x86_64_v3": "not cloned",
        "square.arch_x86_64_v3": "kept",
    }


@pytest.mark.parametrize("macro_count", [0, 1, 9])
def test_large_build_gets_a_summary_and_full_option_lists_all_variants(project, macro_count):
    targets = "mmx sse sse2 sse3 ssse3 sse4.1 sse4a popcnt".replace(" ", '","')
    attribute = f'__attribute__((target_clones("default","{targets}")))'
    source = "".join(f"#define CLONES{n} {attribute}\n" for n in range(macro_count))
    for n in range(12):
        body = f"__builtin_popcount(x) * x + {n}" if n == 7 else f"x + {n}"
        prefix = f"CLONES{n % macro_count}" if macro_count else attribute
        source += f"{prefix} int f{n}(int x) {{ return {body}; }}\n"
    compile_with_report(project, project.write_file("many.c", source).name)
    text = run_report(project).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert len(lines) <= 60 and lines[0] == "12 multiversioned functions in 1 file"
    assert any(line.startswith("mmx 0 of ") for line in lines)
    assert 'target_clones("default", "popcnt")' in text and "PRUNE" not in text
    assert all(f": CLONES{n}: " in text for n in range(macro_count))
    assert lines[lines.index("Functions with the most bytes of variants") + 2].split()[-2] == "f7"
    assert run_report(project, "--full").stdout.count("PRUNE") == 12 * 8


@parametrize_toolchains(["x86-12", "a64-15"])
def test_min_gain_predicts_the_variants_dropped_by_a_rebuild(project):
    compile_with_report(project, MIXER)
    before = read_variant_states(project)
    predicted = read_variant_states(project, "--min-gain", "95")
    dropped = {symbol for symbol in before if before[symbol] != predicted[symbol] == "redundant"}
    result = json.loads(run_report(project, "--json", "--min-gain", "95%").stdout)
    assert dropped and set(result["threshold"]["dropped"]) == dropped
    text = run_report(project, "--min-gain", "95").stdout
    assert f"--min-gain 95, which would drop {len(dropped)} more" in text and "Dropped by" in text
    compile_with_report(project, MIXER, "--min-gain", "95")
    assert read_variant_states(project) == predicted


def test_min_gain_applies_to_automatic_clones(project):
    source = "void square(int *a) { for (int i = 0; i < 4096; i++) a[i] *= a[i]; }\n"
    compile_with_report(project, project.write_file("plain.c", source), "--auto", "x86-64-v3")
    assert set(read_variant_states(project, "--min-gain", "1").values()) == {"kept"}
    assert set(read_variant_states(project, "--min-gain", "99").values()) == {"not cloned"}


def test_shared_and_vex_only_variants_are_marked(project):
    source = """
        __attribute__((target_clones("default", "arch=haswell", "arch=skylake")))
        int count(unsigned x) { return __builtin_popcount(x); }
        __attribute__((target_clones("default", "avx"))) float half(float x) { return x / 2; }"""
    compile_with_report(project, project.write_file("a.c", source))
    variants = api.Build(project.directory / "reports").variants()
    (shared,) = [variant for variant in variants if variant.state == "shared"]
    assert read_variant_states(project)[shared.shared_with] == "kept"
    assert [variant.symbol for variant in variants if variant.vex_only] == ["half.avx"]
    text = run_report(project).stdout
    assert f"1 variant shared: {shared.bytes} bytes savable" in text and "[VEX only]" in text
    assert "target_clones" not in text
    compile_with_report(project, project.directory / "a.c", "--prune")
    assert f"1 variant shared: {shared.bytes} bytes saved" in run_report(project).stdout


def test_failed_check_is_shown_with_its_counterexample(project):
    compile_with_report(
        project, project.write_file("cross.c", CROSSED_LOADS), "--auto", "x86-64-v3"
    )
    functions = json.loads(run_report(project, "--json").stdout)["functions"]
    checks = {function["name"]: function["variants"][0]["check"] for function in functions}
    failed = [*checks["cross"]["earlier"], checks["cross"]][0]
    assert failed["state"] == "differs" and checks["square"]["state"] == "agreed"
    text = run_report(project).stdout
    assert "1 clone failed a check, in cross" in text and "[checked]" in text
    assert re.search(r"not cloned +- +\d+ +\[failed a check\]", text)
    explanation = run_cloneprune("explain", project.directory / "reports", "cross").stdout
    assert len(failed["counterexample"]) >= 4
    for label, value in failed["counterexample"]:
        assert all(
            re.search(f"{label} +{re.escape(value)}", output) for output in (text, explanation)
        )


def test_special_characters_in_names_and_paths_are_escaped(project):
    name = 'a "b" <c> [red]\x1b[31m é.cpp'
    project.write_file(name, "namespace 音 { IDLE int größe(int x) { return x + 1; } }")
    compile_with_report(project, name)
    assert '音::größe(int)  a "b" <c> [red]\\x1b[31m é.cpp:1' in run_report(project).stdout
    (function,) = json.loads(run_report(project, "--json").stdout)["functions"]
    assert (function["name"], function["file"]) == ("音::größe(int)", name)
    assert "gr\\xf6\\xdfe" in run_report(project, env={"PYTHONIOENCODING": "ascii"}).stdout


def test_ten_thousand_functions_are_summarized(project):
    source = "".join(f"IDLE int f{n}(int x) {{ return x + {n}; }}\n" for n in range(50))
    compile_with_report(project, project.write_file("many.c", source))
    (original,) = (project.directory / "reports").iterdir()
    for copy_index in range(199):
        original.with_name(f"{copy_index}.cloneprune").write_bytes(original.read_bytes())
    assert "10,000 multiversioned functions in 200 files" in run_report(project).stdout


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_appears_only_on_a_terminal(no_color, is_coloured):
    assert "\x1b" not in run_cloneprune("report", STORED).stdout
    master_fd, slave_fd = pty.openpty()
    with open(master_fd, "rb", 0) as master, open(slave_fd, "wb") as terminal:
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
        subprocess.run([CLONEPRUNE, "report", STORED], stdout=terminal, env=environment, check=True)
        assert (b"\x1b[" in master.read(4096)) == is_coloured


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reprot", "."], "did you mean report?"),
        (["report", "missing"], "missing is not a directory"),
        (["report", "."], "holds no reports"),
        (["report", STORED, "--min-gain", "much"], "is not a percentage"),
        (["report", STORED, "--min-gain", "5"], "too old for --min-gain"),
        (["report", STORED, "--html", "missing/page.html"], "cannot write missing/page.html"),
    ],
)
def test_invalid_arguments_get_an_error_message(tmp_path, arguments, message):
    process = run_cloneprune(*arguments, cwd=tmp_path, check=False)
    assert (
        process.returncode == 2 and message in process.stderr and "Traceback" not in process.stderr
    )


def test_start_up_imports_no_reporting_dependency():
    script = "import sys; old = set(sys.modules); import cloneprune.cli.main; "
    loaded = set(
        run_command(sys.executable, "-c", script + "print(*set(sys.modules) - old)").stdout.split()
    )
    slow_imports = {
        "rich",
        "jinja2",
        "graphviz",
        "elftools",
        "dataclasses",
        "typing",
        "cloneprune.reporting",
    }
    assert "cloneprune.cli.results" in loaded and not loaded & slow_imports
