"""Checks that --keep-all breaks no test of gcc.dg/vect that passes without the plugin."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bench.process import print_progress
from ci import debian
from ci.cpu import get_dispatch_paths
from ci.toolchains import Toolchain
from cloneprune.formats import check
from cloneprune.formats.report import list_report_paths, read_reports
from soak import dejagnu
from soak.part import SoakCase, SoakPart, Statistics, sample_evenly
from soak.workspace import CaseFailure, Workspace

# The options of GCC's vect.exp, which also selects options by file name prefix.
_OPTIONS = ("-O2", "-ftree-vectorize", "-fno-vect-cost-model", "-fno-common")
_OPTION_BY_PREFIX = {
    "fast-math-": "-ffast-math",
    "wrapv-": "-fwrapv",
    "no-math-errno-": "-fno-math-errno",
}


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    tests = sorted((debian.unpack_gcc_testsuite() / "gcc.dg/vect").glob("*.c"))
    for toolchain in toolchains:
        for test in sample_evenly(tests, count):
            yield SoakCase(test.name, toolchain, partial(_check_test, test))


def _check_test(test: Path, workspace: Workspace) -> Statistics:
    try:
        plugin_flags = [
            *workspace.get_auto_flags("--keep-all"),
            "-fplugin-arg-cloneprune-report=reports",
        ]
        _build_and_run_test(workspace, test, plugin_flags)
    except CaseFailure:
        try:
            _build_and_run_test(workspace, test, ())
        except CaseFailure:
            return Counter({"fail without the plugin": 1})
        raise
    statistics = Counter({"passed": 1})
    for path in list_report_paths(str(workspace.directory / "reports")):
        for symbol, (first_check, *_) in check.parse_checks(
            read_reports(path)[-1].get_rows(check.SECTION)
        ).items():
            statistics[f"clones {first_check.state}"] += 1
            if not first_check.has_passed:
                print_progress(
                    f"{test.name} ({workspace.toolchain.name}): {symbol}: {first_check.reason}"
                )
    return statistics


def _build_and_run_test(workspace: Workspace, test: Path, plugin_flags: Sequence[str]) -> None:
    arch, text = workspace.toolchain.arch, test.read_text("latin-1")
    prefix_options = [
        option for prefix, option in _OPTION_BY_PREFIX.items() if test.name.startswith(prefix)
    ]
    command = [
        workspace.toolchain.cc,
        *_OPTIONS,
        *prefix_options,
        *workspace.old_c_flags,
        *dejagnu.read_options(test, arch),
        *plugin_flags,
    ]
    if "dg-do compile" in text or "tree-vect.h" not in text:
        workspace.run_command(*command, "-S", test)
        return
    workspace.run_command(*command, *dejagnu.list_sources(test), "-lm", "-o", "test")
    for path in get_dispatch_paths(arch):
        workspace.run_command(
            *workspace.get_run_command("test"), env={"CLONEPRUNE_CPU": path}, timeout_seconds=120
        )


PART = SoakPart(
    "vect", "tests for each toolchain", _generate_cases, required_statistics=("clones agreed",)
)
