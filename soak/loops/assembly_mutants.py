"""Mutation testing of the machine-code check: it must reject assembly that changes a result.

Whether a mutant changes one is decided by linking it into the real program and running that on its
own inputs, which the check never sees.
"""

import os
import random
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError

from bench.process import print_progress
from ci.cpu import get_runnable_targets
from ci.toolchains import Toolchain
from cloneprune.auto.targets import CloneTarget
from cloneprune.execution.aarch64 import AArch64
from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.checker import compare_machine_code
from cloneprune.execution.linker import run_assembler
from cloneprune.execution.process import start_runner
from cloneprune.execution.subject import Subject
from cloneprune.execution.x86 import X86
from cloneprune.formats import executable
from cloneprune.formats.check import DIFFERS, NOT_RUN
from cloneprune.toolchain.compiler import inspect_compiler
from cloneprune.toolchain.layout import find_plugin_sources
from cloneprune.toolchain.runner import build_runner
from soak.loops.batch import KernelBatch
from soak.loops.calls import (
    KernelCall,
    KernelResult,
    execute_calls,
    generate_kernel_calls,
    has_equal_values,
)
from soak.loops.generate import LoopKernel, generate_kernel
from soak.loops.instruction_mutations import mutate_instruction
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace

_LOOP_COUNT, _BATCH_SIZE, _FIRST_SEED = 1000, 25, 2_000_000
_MUTANTS_PER_CLONE, _CALLS_PER_LOOP = 4, 24
_MIN_SCORE = 0.95
# A mutant that runs for longer is taken not to terminate.
_CPU_LIMIT = ("prlimit", "--cpu=1", "--core=0")
# A mutant's index among the statements of its clone, and the new statement.
type _Mutation = tuple[int, str]


def _list_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    seeds = range(_FIRST_SEED, _FIRST_SEED + (count or _LOOP_COUNT))
    for index, start in enumerate(range(0, len(seeds), _BATCH_SIZE)):
        check = partial(check_assembly_mutants, seeds[start : start + _BATCH_SIZE])
        yield SoakCase(f"seed-{seeds[start]}", toolchains[index % len(toolchains)], check)


class MutantChecker:
    """Runs the machine-code check on mutants of the clones in `batch`."""

    def __init__(self, batch: KernelBatch, target: CloneTarget) -> None:
        self._batch, self._target, workspace = batch, target, batch.workspace
        self._architecture = X86() if workspace.toolchain.arch == "x86-64" else AArch64()
        compiler = inspect_compiler([workspace.toolchain.cc])
        self._runner = workspace.directory / "runner"
        build_runner(compiler, Path(find_plugin_sources()), self._runner)
        option = "-fplugin-arg-cloneprune-assembler="
        (flag,) = [flag for flag in workspace.get_auto_flags() if flag.startswith(option)]
        self._assembler = flag.removeprefix(option)

    def create_subject(self, clone: str) -> Subject:
        record, symbols = self._batch.record, (clone.partition(".")[0], clone)
        subject = Subject(
            self._architecture,
            (record.functions[symbols[0]], record.functions[clone]),
            record.get_sections(executable.SECTION),
            list(map(self._batch.get_snapshots, symbols)),
        )
        sizes = [fields for fields, _ in record.get_sections("size") if fields[0] in symbols]
        subject.frame_bytes = max(int(frame_bytes) for _, _, frame_bytes in sizes)
        return subject

    def draw_mutation(self, subject: Subject, rng: random.Random) -> _Mutation:
        """Returns a mutation of one instruction that still assembles."""
        statements = subject.clone.statements
        instructions = [
            i for i, text in enumerate(statements) if text[0] != "." and text[-1] != ":"
        ]
        while True:
            index = rng.choice(instructions)
            nearby = [statements[other] for other in instructions if abs(other - index) < 6]
            mutant = mutate_instruction(statements[index], nearby, rng)
            try:
                if mutant != statements[index]:
                    run_assembler(self._assembler, f"{subject.preamble}{mutant}\n")
                    return index, mutant
            except CannotRun:
                pass

    def check_mutant(self, clone: str, mutation: _Mutation) -> str:
        """Returns the state of the check."""
        subject, target = self.create_subject(clone), self._target
        subject.clone.statements[mutation[0]] = mutation[1]
        masks = target.get_cpu_feature_masks()
        try:
            with start_runner(
                str(self._runner), self._architecture, target.features, masks
            ) as process:
                return compare_machine_code(subject, self._assembler, process).state
        except CannotRun:
            return NOT_RUN


def _apply_mutation(lines: list[str], subject: Subject, mutation: _Mutation) -> None:
    """Changes the clone in the `lines` of its whole assembly file."""
    clone, (index, mutant) = subject.clone, mutation
    start = lines.index(f"{clone.symbol}:")
    original = clone.statements[index]
    matches = [
        number
        for number in range(start, len(lines))
        if lines[number].partition("//")[0].strip() == original
    ]
    if len(matches) <= (occurrence := clone.statements[:index].count(original)):
        raise CaseFailure(f"the assembly of {clone.symbol} lacks the recorded `{original}`")
    lines[matches[occurrence]] = mutant


def _run_kernel(
    batch: KernelBatch, name: str, target: str, calls: list[KernelCall]
) -> list[KernelResult] | None:
    """Returns None if the program crashes or does not terminate."""
    command = [*_CPU_LIMIT, *batch.workspace.toolchain.get_runner_command()]
    command.append(str(batch.workspace.directory / name))
    try:
        return execute_calls(
            command, batch.kernels, calls, {**os.environ, "CLONEPRUNE_CPU": target}
        )
    except CalledProcessError, IndexError:
        return None


def check_assembly_mutants(seeds: range, workspace: Workspace) -> Statistics:
    toolchain, kernels = workspace.toolchain, [generate_kernel(seed) for seed in seeds]
    target = get_runnable_targets(toolchain.arch)[0]
    batch = KernelBatch(workspace, kernels, "-O2", (target,))
    checker = MutantChecker(batch, CloneTarget(target, toolchain.arch))
    clones: dict[str, LoopKernel] = {
        clone: kernel
        for kernel in kernels
        for clone in filter(batch.has_passed, batch.list_kept_clones(kernel))
        if batch.get_snapshots(clone)[-1].has_vectors()
    }
    calls = {
        name: generate_kernel_calls(kernel, _CALLS_PER_LOOP) for name, kernel in clones.items()
    }
    expected = {clone: _run_kernel(batch, "auto", target, calls[clone]) for clone in clones}
    subjects = {clone: checker.create_subject(clone) for clone in clones}
    statistics: Statistics = Counter()
    for round_index in range(_MUTANTS_PER_CLONE):
        lines, mutations = (workspace.directory / "auto-auto.s").read_text().split("\n"), {}
        for clone, subject in subjects.items():
            rng = random.Random(f"{clone} {round_index}")
            mutations[clone] = checker.draw_mutation(subject, rng)
            _apply_mutation(lines, subject, mutations[clone])
        (workspace.directory / "mutant.s").write_text("\n".join(lines))
        workspace.run_command(toolchain.cc, "mutant.s", "driver.o", "-lm", "-o", "mutant")
        for clone, (index, mutant) in mutations.items():
            statistics["mutants"] += 1
            actual = _run_kernel(batch, "mutant", target, calls[clone])
            triples = zip(calls[clone], expected[clone] or (), actual or (), strict=False)
            if actual and all(has_equal_values(*triple) for triple in triples):
                continue
            statistics[f"change a result on {toolchain.arch}"] += 1
            if (state := checker.check_mutant(clone, (index, mutant))) == DIFFERS:
                statistics[f"rejected on {toolchain.arch}"] += 1
            else:
                change = f"`{subjects[clone].clone.statements[index]}` to `{mutant}`"
                print_progress(f"missed in {clone} ({toolchain.name}, {state}): {change}")
    return statistics


def _assert_score(statistics: Mapping[SoakCase, Statistics]) -> None:
    total: Statistics = sum(statistics.values(), Counter())
    for arch in sorted({case.toolchain.arch for case in statistics}):
        rejected, changed = total[f"rejected on {arch}"], total[f"change a result on {arch}"]
        if not rejected or rejected < _MIN_SCORE * changed:
            sys.exit(f"FAIL machine-code: it rejected {rejected} of {changed} mutants on {arch}")


PART = SoakPart("machine-code", "loops", _list_cases, ("mutants",), _assert_score)
