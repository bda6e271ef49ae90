"""Mutation testing of the validator: it must reject GIMPLE that was mutated to change a result.

Whether a mutant changes one is decided on the real program's inputs, which the validator never sees.
Each mutant that one of the validator's input mutators detects is checked again without that mutator.
"""

import random
import re
import struct
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from bench.process import print_progress
from ci.cpu import AUTOMATIC_TARGETS, BASELINE
from ci.toolchains import Toolchain
from cloneprune.formats.record import Record
from cloneprune.interpreter.values import StepLimitExceeded, Unsupported
from cloneprune.ir import snapshots
from cloneprune.ir.snapshots import Snapshot
from cloneprune.validate.checker import SnapshotChecker
from cloneprune.validate.pairing import TARGET
from soak.loops.batch import KernelBatch
from soak.loops.calls import (
    KernelCall,
    KernelInterpreter,
    KernelResult,
    generate_kernel_calls,
    has_equal_values,
)
from soak.loops.generate import generate_kernel
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import Workspace

_LOOP_COUNT, _BATCH_SIZE, _FIRST_SEED = 1000, 25, 1_000_000
_MUTANTS_PER_CLONE, _CALLS_PER_LOOP = 4, 24
_MIN_SCORE = 0.98
_OPCODE, _RESULT, _TYPE, _OPERANDS = 1, 2, 3, 5
_SIMILAR_OPCODES = [
    *(("plus_", "minus_"), ("_lo", "_hi"), ("_LO", "_HI"), ("_even", "_odd"), ("_even", "_lo")),
    *(("min_", "max_"), ("MIN", "MAX"), ("_ADD", "_SUB"), ("lshift", "rshift"), ("mult_", "plus_")),
    *(("lt_", "le_"), ("gt_", "ge_"), ("eq_", "ne_"), ("bit_and", "bit_ior")),
    *(("bit_xor", "bit_ior"), ("_FLOOR", "_CEIL"), ("negate_", "abs_")),
]
_INTEGER = re.compile(r"(?<=[{, ])-?\d+(?=[,}:][^ ]*[iu]\d+ |:ptr )")


def _list_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    seeds = range(_FIRST_SEED, _FIRST_SEED + (count or _LOOP_COUNT))
    for index, start in enumerate(range(0, len(seeds), _BATCH_SIZE)):
        check = partial(check_mutants, seeds[start : start + _BATCH_SIZE])
        yield SoakCase(f"seed-{seeds[start]}", toolchains[index % len(toolchains)], check)


def _mutate_statement(source: str, target: str, rng: random.Random) -> tuple[str, str]:
    """Mutates one statement of `target` that `source` lacks. Returns the text and that statement."""
    rows, source_rows = target.split("\n"), set(source.split("\n"))
    row_index = rng.choice(
        [index for index, row in enumerate(rows) if row[1] == "\t" and row not in source_rows]
    )
    fields = rows[row_index].split("\t")
    operands = fields[_OPERANDS].split()
    earlier = [row.split("\t") for row in rows[:row_index] if row[1] == "\t"]
    types = {statement[_RESULT]: statement[_TYPE] for statement in earlier}
    index, kind = rng.randrange(len(operands) or 1), rng.randrange(4)
    pairs = [*(pair, pair[::-1]) for pair in _SIMILAR_OPCODES]
    replacements = [(old, new) for old, new in pairs if old in fields[_OPCODE]]
    literals = list(_INTEGER.finditer(text := f" {fields[_OPERANDS]}"))
    if kind == 0 and replacements:
        fields[_OPCODE] = fields[_OPCODE].replace(*rng.choice(replacements))
    elif kind == 1 and literals:
        literal = rng.choice(literals)
        value = int(literal[0]) + rng.choice((1, -1, int(literal[0])))
        fields[_OPERANDS] = f"{text[1 : literal.start()]}{value}{text[literal.end() :]}"
    elif kind == 2 and operands and operands[index] in types:
        # Substitute one of the last four SSA names of the same type.
        names = [name for name in types if types[name] == types[operands[index]]]
        operands[index] = rng.choice(names[-4:])
        fields[_OPERANDS] = " ".join(operands) + " "
    elif kind == 3 and index and types.get(operands[index], 0) == types.get(operands[index - 1]):
        operands[index - 1 : index + 1] = operands[index], operands[index - 1]
        fields[_OPERANDS] = " ".join(operands) + " "
    rows[row_index] = "\t".join(fields)
    return "\n".join(rows), rows[row_index]


def _generate_mutants(batch: KernelBatch, clone: str) -> Iterator[tuple[list[Snapshot], str]]:
    """Yields the snapshots and the mutated statement of each mutant."""
    (source, target, _), rng = batch.get_snapshots(clone), random.Random(clone)
    attempts = range(10 * _MUTANTS_PER_CLONE)
    mutations = dict(_mutate_statement(source.text, target.text, rng) for _ in attempts)
    mutations.pop(target.text, None)
    for text, statement in list(mutations.items())[:_MUTANTS_PER_CLONE]:
        sections = [
            *batch.record.get_sections(snapshots.SECTION),
            ([clone, "after", "gimple"], text),
        ]
        yield snapshots.find_snapshots(sections, clone), statement


def _changes_result(
    mutant: list[Snapshot], calls: list[KernelCall], expected: list[KernelResult]
) -> bool:
    interpreter = KernelInterpreter(mutant, TARGET, scale=2)
    try:
        return any(
            not (result := interpreter.run_call(call))
            or not has_equal_values(call, expected_result, result)
            for call, expected_result in zip(calls, expected, strict=True)
        )
    except StepLimitExceeded:
        return True
    except LookupError, ValueError, Unsupported, struct.error:
        # The mutant is not valid GIMPLE, as when a definition does not dominate its use.
        return False


def check_mutants(seeds: range, workspace: Workspace) -> Statistics:
    kernels = [generate_kernel(seed) for seed in seeds]
    targets = AUTOMATIC_TARGETS[workspace.toolchain.arch]
    target = targets[seeds[0] // _BATCH_SIZE // 2 % len(targets)]
    batch = KernelBatch(workspace, kernels, "-O2", (target,))
    calls = [*generate_kernel_calls(kernel, _CALLS_PER_LOOP) for kernel in kernels]
    results = batch.run_binary("auto", kernels, calls, BASELINE)
    statistics: Statistics = Counter()
    for index, kernel in enumerate(kernels):
        subset = slice(index * _CALLS_PER_LOOP, (index + 1) * _CALLS_PER_LOOP)
        for clone in filter(batch.has_passed, batch.list_kept_clones(kernel)):
            has_vectors = batch.get_snapshots(clone)[TARGET].has_vectors()
            for mutant, statement in _generate_mutants(batch, clone) if has_vectors else ():
                statistics["mutants"] += 1
                if _changes_result(mutant, calls[subset], results[subset]):
                    statistics.update(labels := _validate_mutant(batch.record, mutant))
                    if "missed" in labels:
                        print_progress(
                            f"missed in {clone} ({workspace.toolchain.name}): {statement}"
                        )
    return statistics


def _validate_mutant(record: Record, mutant: list[Snapshot]) -> list[str]:
    """Returns the counters to increment."""
    checker = SnapshotChecker(record, mutant, relaxes_rounding=False)
    try:
        check = checker.check_function()
    except KeyError:
        # A use that its definition does not dominate, on a path that the real inputs did not take.
        return ["invalid SSA"]
    labels = ["change a result", "missed" if check.has_passed else f"refused as {check.state}"]
    for name in checker.detecting_mutators - {""} if not check.has_passed else ():
        ablated = SnapshotChecker(record, mutant, relaxes_rounding=False)
        ablated.mutators = tuple(mutator for mutator in ablated.mutators if mutator.name != name)
        labels += [f"detected by {name}"]
        labels += [f"missed without {name}"] if ablated.check_function().has_passed else []
    return labels


def _assert_score(statistics: Mapping[SoakCase, Statistics]) -> None:
    total: Statistics = sum(statistics.values(), Counter())
    if total["missed"] > (1 - _MIN_SCORE) * total["change a result"]:
        sys.exit(f"FAIL checker: it missed {total['missed']} of {total['change a result']}")


PART = SoakPart("checker", "loops", _list_cases, ("refused as differs",), _assert_score)
