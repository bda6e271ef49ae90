"""Determines, without the plugin, whether a mutant is equivalent to its original."""

from collections.abc import Sequence
from pathlib import Path

from soak.mutation.generate import MEMORY_ORDER, VersionPair
from soak.workspace import Workspace

HARNESS_DIRECTORY = Path(__file__).parent


def find_differing_pairs(
    workspace: Workspace, pairs: Sequence[VersionPair], flags: Sequence[str]
) -> list[VersionPair]:
    # A single thread cannot observe memory order, so those pairs must have identical assembly.
    seeds = {
        pair.seed
        for pair in pairs
        if pair.kind == MEMORY_ORDER
        and _compile_to_assembly(workspace, pair.original, flags)
        != _compile_to_assembly(workspace, pair.mutant, flags)
    }
    if runnable := [pair for pair in pairs if pair.kind != MEMORY_ORDER]:
        seeds |= _find_runtime_mismatches(workspace, runnable)
    return [pair for pair in pairs if pair.seed in seeds]


def _compile_to_assembly(workspace: Workspace, body: str, flags: Sequence[str]) -> str:
    source = workspace.directory / "alone.cc"
    source.write_text(f'#include "prelude.h"\nunsigned long f(PARAMETERS) {body}\n')
    return workspace.run_command(
        workspace.toolchain.cxx, *flags, f"-I{HARNESS_DIRECTORY}", "-S", source, "-o", "-"
    ).stdout


def _find_runtime_mismatches(workspace: Workspace, pairs: Sequence[VersionPair]) -> set[int]:
    lines, rows = [], []
    for pair in pairs:
        lines.append(f"unsigned long original{pair.seed}(PARAMETERS) {pair.original}")
        lines.append(f"unsigned long mutant{pair.seed}(PARAMETERS) {pair.mutant}")
        rows.append(f"{{{pair.seed}, original{pair.seed}, mutant{pair.seed}}}")
    lines.append(f"const Pair pairs[] = {{{', '.join(rows)}}};\n")
    (workspace.directory / "suspects.h").write_text("\n".join(lines))
    workspace.run_command(
        workspace.toolchain.cxx, "-I.", HARNESS_DIRECTORY / "oracle.cc", "-o", "oracle"
    )
    return set(map(int, workspace.run_command(*workspace.get_run_command("oracle")).stdout.split()))
