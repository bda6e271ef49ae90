"""`cloneprune graph`, with the real Graphviz."""

import re
from xml.etree import ElementTree

import pytest

from harness import ROOT, run_cloneprune

STORED = ROOT / "tests" / "stored" / "format-1"
# bb1 tests x, bb2 calls fail(), and bb3 is the fall-through block.
GUARDED_SOURCE = """
    void fail(const char *) __attribute__((cold, noreturn));
    template <class T> T größe(T x, T *p) {
        if (x < 0) fail("<b>&amp; \\"\\\\N\\"");
        *p = x;
        return p[x];
    }
    template int größe(int, int *);
"""


def run_graph(directory, *arguments, **run_options):
    return run_cloneprune("graph", directory, *arguments, **run_options)


def record_functions(project, name, source, pattern):
    flags = project.get_flags("--report", project.directory / "reports", "--record", pattern)
    project.run_compiler("-O2", "-c", project.write_file(name, source), *flags)
    return project.directory / "reports"


def test_each_graph_kind_has_its_edges_and_escapes_names(project):
    directory = record_functions(project, 'a "b" <c>.cpp', GUARDED_SOURCE, "gr*")
    call = 'fail("<b>&amp; \\"\\\\N\\"")'
    kinds = {
        "cfg": (call, {"bb0->bb1", "bb1->bb2", "bb1->bb3"}),
        "dom": ("dominator tree", {"bb0->bb1", "bb1->bb2", "bb1->bb3"}),
        "postdom": ("exit", {"bb1->bb0", "bb4->bb1", "bb4->bb2", "bb4->bb3"}),
        "frontier": ("frontier {}", {"bb1->bb2"}),
        "dag": (call, {"bb2_0->bb2_1"}),
        "pdg": (call, {"bb1_0->bb2_0", "bb1_0->bb3_0", "bb3_0->bb3_4"}),
        "freq": ("0x, infrequent", {"bb1->bb2"}),
    }
    for kind, (text, edges) in kinds.items():
        run_graph(directory, "größe", "--kind", kind, "-o", project.directory / "out.svg")
        svg = ElementTree.parse(project.directory / "out.svg")
        texts = {element.text for element in svg.findall(".//{*}text")}
        assert {text, "int größe<int>(int, int*)", 'bb1 a "b" <c>.cpp:4'} <= texts, kind
        assert edges <= {element.text for element in svg.findall(".//{*}title")}, kind


def test_dot_goes_to_standard_output_and_png_to_a_file(tmp_path):
    dot = run_graph(STORED, "square", "--kind", "frontier").stdout
    assert dot.startswith("digraph") and "frontier {bb2}" in dot
    run_graph(STORED, "square", "-o", tmp_path / "cfg.png")
    assert (tmp_path / "cfg.png").read_bytes().startswith(b"\x89PNG")
    one_block = run_graph(STORED, "square", "--kind", "dag", "--block", "bb2").stdout
    assert re.findall(r"cluster_\w+", one_block) == ["cluster_bb2"]


@pytest.mark.parametrize(
    ("arguments", "status", "expected_output"),
    [
        (["--dominates", "bb3", "5"], 0, "bb3 dominates bb5"),
        (["--dominates", "3", "11"], 1, "bb3 does not dominate bb11"),
        (["--dominates", "11", "3", "--kind", "postdom"], 0, "bb11 post-dominates bb3"),
    ],
)
def test_dominates_option_prints_its_result_and_sets_the_exit_status(
    arguments, status, expected_output
):
    process = run_graph(STORED, "decay.default", *arguments, check=False)
    assert (process.returncode, process.stdout) == (status, expected_output + "\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decay"], "could be any of these:\n  decay.default\n  decay.popcnt"),
        (["decay.popcount"], "did you mean decay.popcnt"),
        (["one"], "--record"),
        (["square", "--dominates", "0", "99"], "no block 99; use bb0 to bb3"),
        (["square", "--block", "1"], "--block needs"),
        (["square", "--unit", "sampel.c"], "did you mean sample.c"),
        (["square", "-o", "out.jpg"], "*.svg, *.png or *.dot"),
    ],
)
def test_invalid_arguments_get_an_error_message(tmp_path, arguments, message):
    process = run_graph(STORED, *arguments, check=False, cwd=tmp_path)
    assert process.returncode == 2 and message in process.stderr


def test_missing_graphviz_is_reported(tmp_path):
    process = run_graph(
        STORED, "square", "-o", tmp_path / "a.svg", check=False, env={"PATH": str(tmp_path)}
    )
    assert process.returncode == 2 and "install graphviz" in process.stderr


def test_version_is_found_by_source_name_and_suffix(project):
    directory = record_functions(
        project, "a.cpp", "namespace n { IDLE int f(int x) { return x; } }", "none"
    )
    assert "n::f(int).popcnt" in run_graph(directory, "f.popcnt").stdout


def test_suggested_unit_option_disambiguates_functions_with_the_same_name(project):
    record_functions(project, "a/same.c", "int f(int x) { return x ^ 111; }", "f")
    directory = record_functions(project, "b/same.c", "int f(int x) { return x ^ 222; }", "f")
    units = re.findall(r"--unit (\S+)", run_graph(directory, "f", check=False).stderr)
    drawn = [
        re.search(r"\^ (\d+)", run_graph(directory, "f", "--unit", unit).stdout)[1]
        for unit in units
    ]
    assert sorted(drawn) == ["111", "222"]
