"""Checks that the plugin does not change the behaviour of GCC's multiversioning tests."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ci import debian
from ci.toolchains import Toolchain
from soak import dejagnu
from soak.part import SoakCase, SoakPart, Statistics, sample_evenly
from soak.workspace import CaseFailure, Workspace, format_dump_flag


class _Behaviour(NamedTuple):
    compiler_status: int
    diagnostics: str
    # The exit status and stdout on each CPU.
    runs: list[tuple[int, str]]


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    tests = sorted(debian.unpack_gcc_testsuite().glob("g*.target/i386/mv*.[cC]"))
    for toolchain in toolchains:
        if toolchain.arch == "x86-64":
            for test in sample_evenly(tests, count):
                yield SoakCase(test.name, toolchain, partial(_check_test, test))


def _check_test(test: Path, workspace: Workspace) -> Statistics:
    modes = {
        "report": workspace.get_plugin_flags(),
        "prune": workspace.get_plugin_flags("--prune"),
        "auto": workspace.get_auto_flags("--keep-all"),
    }
    plain = _record_behaviour(workspace, test, "plain", ())
    for mode, flags in modes.items():
        actual = _record_behaviour(
            workspace, test, mode, [*flags, format_dump_flag(f"{mode}.dump")]
        )
        if actual != plain:
            raise CaseFailure(f"in {mode} mode: {actual}\nwithout the plugin: {plain}")
    if plain.compiler_status:
        return Counter({"tests": 1, "rejected alike": 1})
    if (workspace.directory / "report").read_bytes() != (
        workspace.directory / "plain"
    ).read_bytes():
        raise CaseFailure("a report changed the compiler's output")
    return Counter(
        {"tests": 1, "variants pruned": sum(workspace.read_verdicts("prune.dump").values())}
    )


def _record_behaviour(
    workspace: Workspace, test: Path, name: str, plugin_flags: Sequence[str]
) -> _Behaviour:
    toolchain, is_executed = workspace.toolchain, dejagnu.is_run_test(test)
    command = [toolchain.cxx] if test.suffix == ".C" else [toolchain.cc, *workspace.old_c_flags]
    command += [
        *dejagnu.read_options(test, toolchain.arch),
        *plugin_flags,
        *([] if is_executed else ["-c"]),
    ]
    compilation = workspace.try_command(*command, *dejagnu.list_sources(test), "-o", name)
    cpus = workspace.cpus if is_executed and not compilation.returncode else ()
    runs = [
        workspace.try_command(*workspace.get_run_command(name, cpu), timeout_seconds=120)
        for cpu in cpus
    ]
    # Normalize the temporary file names in linker messages.
    diagnostics = re.sub(r"/cc\w{6}\.", "/temporary.", compilation.stderr)
    return _Behaviour(compilation.returncode, diagnostics, [(r.returncode, r.stdout) for r in runs])


PART = SoakPart("fmv", "tests", _generate_cases, required_statistics=("variants pruned",))
