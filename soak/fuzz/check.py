"""Captures records and plans from a sample program, and feeds corrupted copies to their parsers."""

import json
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bench.process import run_cloneprune
from ci.toolchains import Toolchain
from cloneprune.formats.syntax import encode_text
from cloneprune.toolchain.compiler import inspect_compiler
from soak.fuzz.damage import corrupt_text
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace, describe_failure

_PLAN_COUNT = 200
_RECORDS_PER_PLAN = 10
_SAMPLE = Path(__file__).with_name("sample.cc")
_ROOT = Path(__file__).parents[2]
_COPYING_BACKEND = f"""\
#!/bin/sh
tee "$(mktemp XXXXXX.record)" | {shlex.quote(sys.executable)} "$@"
"""


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    plan_count = count or _PLAN_COUNT
    for toolchain in toolchains:
        yield SoakCase(
            "records", toolchain, partial(_check_records, plan_count * _RECORDS_PER_PLAN)
        )
        yield SoakCase("plans", toolchain, partial(_check_plans, plan_count))


def _get_compile_command(workspace: Workspace, *flags: str) -> list[str]:
    return [workspace.toolchain.cxx, "-O3", *flags, "-c", str(_SAMPLE)]


def _get_report_flags(workspace: Workspace) -> tuple[str, ...]:
    return workspace.get_auto_flags(
        "--keep-all", "--prune", "--report", workspace.directory / "reports"
    )


def _check_records(count: int, workspace: Workspace) -> Statistics:
    backend = workspace.directory / "backend"
    backend.write_text(_COPYING_BACKEND)
    backend.chmod(0o755)
    backend_flag = f"-fplugin-arg-cloneprune-python={backend}"
    workspace.run_command(
        *_get_compile_command(workspace, *_get_report_flags(workspace), backend_flag)
    )
    # Without --keep-all, the backend also runs the profitability analysis.
    workspace.run_command(
        *_get_compile_command(workspace, *workspace.get_auto_flags(), backend_flag)
    )
    records = sorted(workspace.directory.glob("*.record"), key=Path.read_bytes)
    assembler = inspect_compiler([workspace.toolchain.cc]).assembler
    reader = [sys.executable, "-m", "soak.fuzz.records", assembler, str(count)]
    process = workspace.run_command(*reader, *records, env={"PYTHONPATH": str(_ROOT)})
    return Counter(json.loads(process.stdout))


def _check_plans(count: int, workspace: Workspace) -> Statistics:
    workspace.run_command(*_get_compile_command(workspace, *_get_report_flags(workspace)))
    expected = _link_and_run_sample(workspace)
    # Drop comment lines, because corrupting them would not exercise the parser.
    lines = run_cloneprune("plan", workspace.directory / "reports").stdout.splitlines(keepends=True)
    plan = "".join(line for line in lines if line.partition("#")[0].strip())
    path = workspace.directory / "plan"
    path.write_text(plan)
    command = _get_compile_command(workspace, *workspace.get_plugin_flags("--plan", path))
    workspace.run_command(*command)
    if not workspace.has_automatic_clones("sample.o"):
        raise CaseFailure("the uncorrupted plan creates no clones")

    statistics: Statistics = Counter()
    verified_objects = set()
    for seed in range(count):
        path.write_bytes(encode_text(corrupt_text(plan, seed)))
        process = workspace.try_command(*command, timeout_seconds=120)
        if process.returncode:
            if (
                "error: cloneprune:" not in process.stderr
                or "internal compiler error" in process.stderr
            ):
                raise CaseFailure(describe_failure(process))
        elif (
            object_bytes := (workspace.directory / "sample.o").read_bytes()
        ) not in verified_objects:
            if _link_and_run_sample(workspace) != expected:
                raise CaseFailure("the plan changed what the program prints")
            verified_objects.add(object_bytes)
        statistics["plans refused" if process.returncode else "plans applied"] += 1
    return statistics


def _link_and_run_sample(workspace: Workspace) -> str:
    workspace.run_command(workspace.toolchain.cxx, "sample.o", "-o", "sample")
    return workspace.get_output_on_all_cpus("sample")


PART = SoakPart(
    "fuzz",
    f"plans for each toolchain, with {_RECORDS_PER_PLAN} records for each",
    _generate_cases,
    required_statistics=("records answered", "records refused", "plans applied", "plans refused"),
)
