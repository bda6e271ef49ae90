"""Stored reports stay readable, and a corrupt report gives an error that names the file."""

import io
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cloneprune import api
from cloneprune.cli.main import main
from harness import ROOT, run_cloneprune

FORMATS = sorted((ROOT / "tests" / "stored").glob("format-*"))
STORED = FORMATS[-1]
parametrize_formats = pytest.mark.parametrize(
    "stored", FORMATS, ids=lambda directory: directory.name
)
REPORT = (STORED / "sample.cloneprune").read_bytes()
# Tokens and their separators, so that a mutation can leave the rest of a row intact.
TOKENS = re.split(rb"([\t\n :>])", REPORT)
GRAPH_SYMBOLS = ("decay.popcnt", "square.arch_x86_64_v3")


def run_cli_in_process(*arguments):
    """Return (exit status, stderr) of `main`. A subprocess for each of thousands of runs is too
    slow.
    """
    stderr = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["cloneprune", *map(str, arguments)]),
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")),
        redirect_stderr(stderr),
    ):
        return main(), stderr.getvalue()


def list_report_commands(directory, function, kind):
    return [
        ["report", directory, "--all"],
        ["report", directory, "--json"],
        ["plan", directory],
        ["explain", directory, function.partition(".")[0], "--all"],
        ["graph", directory, function, "--kind", kind],
    ]


@parametrize_formats
def test_stored_report_is_fully_readable(stored, tmp_path):
    build = api.Build(stored)
    variants = {variant.symbol: variant for variant in build.variants()}
    cloned = {
        symbol: variant.state for symbol, variant in variants.items() if variant.compared_with
    }
    assert cloned == {
        "count_bits.popcnt": "kept",
        "decay.popcnt": "removed",
        "square.arch_x86_64_v3": "kept",
    }
    for symbol in (*cloned, *(variants[symbol].compared_with for symbol in cloned)):
        function = build.function(symbol)
        lines = [line for block in function.cfg.nodes for line in function.statements(block)]
        assert any(line.startswith("return") for line in lines) and function.dependences()
    assert "f32 t2 = t1 * 0.1" in run_cloneprune("explain", stored, "decay", "--all").stdout
    assert run_cli_in_process("report", stored, "--all", "--html", tmp_path / "page.html") == (
        0,
        "",
    )


@parametrize_formats
def test_stored_plan_matches_its_report(stored):
    def parse_plan_entries(text):
        return [line for line in text.splitlines() if line and not line.startswith(("#", "target"))]

    plan = stored / "sample.plan"
    assert parse_plan_entries(run_cloneprune("plan", stored).stdout) == parse_plan_entries(
        plan.read_text()
    )


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b"hello\n", "not a cloneprune reply"),
        (REPORT[:-3], "truncated"),
        (REPORT[: REPORT.index(b"cloneprune\trecord")], "truncated"),
        (REPORT + b"junk\n", "not a cloneprune reply"),
        (b"cloneprune\treply\t3\nanything", "upgrade cloneprune"),
        (REPORT.replace(b"record\t2", b"record\t3"), "upgrade cloneprune"),
        (REPORT.replace(b"\tNOPRUNE\t", b"\tMAYBE\t"), "damaged"),
    ],
    ids=["empty", "text", "cut", "no-record", "junk", "new-reply", "new-record", "verdict"],
)
def test_every_command_names_an_invalid_file(tmp_path, contents, message):
    (tmp_path / "bad.cloneprune").write_bytes(contents)
    for command in list_report_commands(tmp_path, GRAPH_SYMBOLS[0], "cfg"):
        status, stderr = run_cli_in_process(*command)
        assert status == 2 and message in stderr and stderr.count("bad.cloneprune") == 1


def test_corrupt_function_body_fails_only_commands_that_parse_it(tmp_path):
    (tmp_path / "bad.cloneprune").write_bytes(REPORT.replace(b"next>1 ", b"next>999 "))
    assert run_cli_in_process("report", tmp_path) == run_cli_in_process("plan", tmp_path) == (0, "")
    for command in (["explain", tmp_path, "decay"], ["report", tmp_path, "--html", tmp_path / "p"]):
        status, stderr = run_cli_in_process(*command)
        assert status == 2 and "bad.cloneprune: the report is damaged" in stderr
    with pytest.raises(api.FormatError, match=r"bad\.cloneprune"):
        api.Build(tmp_path).function("decay.default")


def test_reports_truncated_inside_a_reply_record_pair_are_rejected(tmp_path):
    second_pair = REPORT.rindex(b"cloneprune\treply")
    for length in sorted({*range(0, len(REPORT), 37), *range(second_pair - 9, second_pair + 25)}):
        (tmp_path / "cut.cloneprune").write_bytes(REPORT[:length])
        if length != second_pair:
            with pytest.raises(api.FormatError, match=r"cut\.cloneprune"):
                api.Build(tmp_path)


replacements = st.one_of(
    st.sampled_from(
        [b"", b"\n", b"\t", b"-1", b"0", b"99", b"nan", b"1e999", b"%", b"%zz", b"\xff"]
    ),
    st.sampled_from([b"_", b"(", b")", b"=", b"{", b"&|", b"phi", b"call", b"block", b"t1"]),
    st.sampled_from(TOKENS),
    st.binary(max_size=4),
)


@settings(max_examples=100)
@given(
    mutations=st.lists(st.tuples(st.sampled_from(range(len(TOKENS))), replacements), max_size=4),
    function=st.sampled_from(GRAPH_SYMBOLS),
    kind=st.sampled_from(["cfg", "dom", "postdom", "frontier", "dag", "pdg", "freq"]),
)
def test_random_corruption_never_gives_a_traceback(tmp_path_factory, mutations, function, kind):
    directory = tmp_path_factory.mktemp("fuzz")
    tokens = list(TOKENS)
    for index, replacement in mutations:
        tokens[index] = replacement
    (directory / "bad.cloneprune").write_bytes(b"".join(tokens))
    html_command = ["report", directory, "--html", directory / "page.html"]
    for command in (*list_report_commands(directory, function, kind), html_command):
        status, stderr = run_cli_in_process(*command)
        # Mutating a symbol name leaves a well-formed report in which `function` is not found.
        assert status == 0 or "bad.cloneprune: " in stderr or function[:5] in stderr
