"""Compiles each edge case in cases/ with every compiler of its architecture.

Line 1 of a case gives its flags; "// prune:" and "// keep:" give model-labelled verdicts.
"""

import re

import pytest

from harness import AARCH64_TOOLCHAINS, ROOT, X86_TOOLCHAINS

CASES = sorted((ROOT / "tests" / "cases").iterdir())
parametrize_cases = pytest.mark.parametrize(
    ("project", "case"),
    [
        pytest.param(name, case, id=f"{name}-{case.stem}")
        for case in CASES
        for name in (AARCH64_TOOLCHAINS if case.name.startswith("a64-") else X86_TOOLCHAINS)
    ],
    indirect=["project"],
)


def parse_directive(case, label):
    match = re.search(rf"^// {label}: (.*)", case.read_text(), re.M)
    return match[1].split() if match else []


def assert_expected_verdicts(project, case, verdicts):
    expected = dict.fromkeys(parse_directive(case, "prune"), "PRUNE")
    expected |= dict.fromkeys(parse_directive(case, "keep"), "NOPRUNE")
    if project.toolchain.major >= 16:
        expected |= dict.fromkeys(parse_directive(case, "keep from GCC 16"), "NOPRUNE")
    assert {symbol: verdicts[symbol][0] for symbol in expected} == expected, verdicts


@parametrize_cases
def test_report_gives_expected_verdicts_and_the_same_object(project, case):
    arguments = [
        *parse_directive(case, "flags"),
        "-g",
        "-frandom-seed=1",
        "-c",
        case,
        "-o",
        "case.o",
    ]
    project.run_compiler(*arguments)
    plain = (project.directory / "case.o").read_bytes()
    assert_expected_verdicts(project, case, project.collect_verdicts(*arguments))
    # An LTO object lists the plugin among its options.
    assert "-flto" in arguments or (project.directory / "case.o").read_bytes() == plain


@parametrize_cases
def test_pruned_program_runs_with_only_the_kept_clones(project, case):
    arguments = [*parse_directive(case, "flags"), "-g", "-fchecking", case, "-o", "case"]
    verdicts = project.collect_verdicts(*arguments, flags=project.get_flags("--prune"))
    assert_expected_verdicts(project, case, verdicts)
    project.run_on_all_cpus("case")
    symbols = {
        re.sub(r"\.lto_priv\.\d+", "", name): entry
        for name, entry in project.read_symbols("case").items()
    }
    assert set(parse_directive(case, "keep")) <= set(symbols)
    for pruned in {
        symbol for symbol in parse_directive(case, "prune") if verdicts[symbol][0] == "PRUNE"
    } & set(symbols):
        # A hand-written version's global name stays, as an alias.
        default = symbols[pruned.partition(".")[0] + ".default"]
        assert symbols[pruned]["st_info"]["bind"] == "STB_GLOBAL"
        assert symbols[pruned]["st_value"] == default["st_value"]
