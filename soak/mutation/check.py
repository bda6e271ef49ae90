"""Compiles version pairs: non-equivalent mutants must be NOPRUNE, and identical controls PRUNE.

Also generates whole programs, whose output must not change with --prune.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ci.toolchains import Toolchain
from soak.mutation import generate, oracle, side_by_side
from soak.mutation.generate import VersionPair
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace, format_dump_flag

_MUTANT_COUNT = 2000
_MUTANTS_PER_FILE = 100
_MUTANTS_PER_CONTROL = 5
_SEEDS_PER_FILE = 10_000
_PROGRAM_COUNT = 240
_MUTANTS_PER_PROGRAM = 64
_LEVELS = ("-O2", "-O3", "-O1", "-Os", "-O2")
_ATTRIBUTES = {"x86-64": ("target", "sse4.2"), "aarch64": ("target_version", "rng")}
# Disable new instructions, which would make a variant NOPRUNE before the structural comparison.
_SAME_INSTRUCTIONS = {"x86-64": ("-fno-tree-vectorize", "-mno-stv"), "aarch64": ()}


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    total = count or _MUTANT_COUNT
    size = min(_MUTANTS_PER_FILE, -(-total // len(toolchains)))
    for file_index, first_index in enumerate(range(0, total, size)):
        check = partial(_check_file, file_index, min(size, total - first_index))
        yield SoakCase(f"file {file_index}", toolchains[file_index % len(toolchains)], check)
    for seed in range(max(total // _MUTANTS_PER_PROGRAM, 1) if count else _PROGRAM_COUNT):
        check = partial(side_by_side.check_program, seed)
        yield SoakCase(f"program {seed}", toolchains[seed % len(toolchains)], check)


def _check_file(file_index: int, mutant_count: int, workspace: Workspace) -> Statistics:
    flags = [_LEVELS[file_index % len(_LEVELS)], *_SAME_INSTRUCTIONS[workspace.toolchain.arch]]
    seeds = itertools.count(file_index * _SEEDS_PER_FILE)
    controls = [
        generate.generate_control(next(seeds)) for _ in range(0, mutant_count, _MUTANTS_PER_CONTROL)
    ]
    pruned = _find_pruned_pairs(workspace, controls, flags)
    if kept := [pair for pair in controls if pair not in pruned]:
        raise CaseFailure(
            f"with {flags[0]}, equal versions are NOPRUNE: {_format_pair_names(kept)}"
        )

    # Equivalent mutants do not test the comparison, so generate a replacement for each.
    pruned_mutants: list[VersionPair] = []
    remaining_count = mutant_count
    while remaining_count:
        pruned = _find_pruned_pairs(
            workspace,
            [generate.generate_mutant(next(seeds)) for _ in range(remaining_count)],
            flags,
        )
        pruned_mutants += pruned
        remaining_count = len(pruned)
        if len(pruned_mutants) > 3 * mutant_count + _MUTANTS_PER_FILE:
            raise CaseFailure(f"with {flags[0]}, most mutants are PRUNE")
    if wrongly_pruned := oracle.find_differing_pairs(workspace, pruned_mutants, flags):
        _find_pruned_pairs(workspace, wrongly_pruned, flags)
        raise CaseFailure(
            f"with {flags[0]}, different versions are PRUNE: {_format_pair_names(wrongly_pruned)}"
        )
    return Counter(
        {
            "mutants kept": mutant_count,
            "equivalent mutants pruned": len(pruned_mutants),
            "controls pruned": len(controls),
        }
    )


def _find_pruned_pairs(
    workspace: Workspace, pairs: Sequence[VersionPair], flags: Sequence[str]
) -> list[VersionPair]:
    """Return the `pairs` that are PRUNE. Writes the source to pairs.cc and verdicts to pairs.dump."""
    attribute, target = _ATTRIBUTES[workspace.toolchain.arch]
    lines = ['#include "prelude.h"']
    for pair in pairs:
        for version, body in (("default", pair.original), (target, pair.mutant)):
            lines.append(f'__attribute__(({attribute}("{version}")))')
            lines.append(f"unsigned long f{pair.seed}(PARAMETERS) {body}\n")
    (workspace.directory / "pairs.cc").write_text("\n".join(lines))
    plugin_flags = [*workspace.get_plugin_flags(), format_dump_flag("pairs.dump")]
    workspace.run_command(
        workspace.toolchain.cxx,
        *flags,
        *plugin_flags,
        f"-I{oracle.HARNESS_DIRECTORY}",
        "-S",
        "pairs.cc",
    )
    verdicts = {
        int(re.findall(r"f(\d+)", symbol)[0]): is_pruned
        for symbol, is_pruned in workspace.read_verdicts("pairs.dump").items()
    }
    if pairs_without_verdict := [pair for pair in pairs if pair.seed not in verdicts]:
        raise CaseFailure(f"no verdict for {_format_pair_names(pairs_without_verdict)}")
    return [pair for pair in pairs if verdicts[pair.seed]]


def _format_pair_names(pairs: Sequence[VersionPair]) -> str:
    return ", ".join(f"f{pair.seed} ({pair.kind or 'control'})" for pair in pairs)


PART = SoakPart(
    "mutation",
    "mutants",
    _generate_cases,
    required_statistics=("mutants kept", "controls pruned", "variants pruned"),
)
