"""Checks that --keep-all breaks no test of gcc.c-torture/execute that passes without the plugin."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ci import debian
from ci.toolchains import Toolchain
from soak import dejagnu
from soak.part import SoakCase, SoakPart, Statistics, sample_evenly
from soak.workspace import CaseFailure, Workspace


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    directory = debian.unpack_gcc_testsuite() / "gcc.c-torture/execute"
    tests = sorted([*directory.glob("*.c"), *directory.glob("ieee/*.c")])
    for toolchain in toolchains:
        for test in sample_evenly(tests, count):
            yield SoakCase(test.name, toolchain, partial(_check_test, test))


def _check_test(test: Path, workspace: Workspace) -> Statistics:
    try:
        _build_and_run_test(workspace, test, "auto", workspace.get_auto_flags("--keep-all"))
    except CaseFailure:
        # Nearly all tests pass, so the plain build is compiled only after a failure.
        try:
            _build_and_run_test(workspace, test, "plain", ())
        except CaseFailure:
            return Counter({"fail without the plugin": 1})
        raise
    return Counter(
        {"passed": 1, "programs with clones": int(workspace.has_automatic_clones("auto"))}
    )


def _build_and_run_test(
    workspace: Workspace, test: Path, name: str, plugin_flags: Sequence[str]
) -> None:
    flags = ["-O2", *workspace.old_c_flags, *dejagnu.read_options(test, workspace.toolchain.arch)]
    workspace.run_command(workspace.toolchain.cc, *flags, *plugin_flags, test, "-lm", "-o", name)
    for cpu in workspace.cpus:
        workspace.run_command(*workspace.get_run_command(name, cpu), timeout_seconds=120)


PART = SoakPart(
    "torture",
    "tests for each toolchain",
    _generate_cases,
    required_statistics=("programs with clones",),
)
