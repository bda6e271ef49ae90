"""Checks that clones of generated loops, run natively or interpreted, match the original."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ci.cpu import AUTOMATIC_TARGETS, BASELINE, get_runnable_targets
from ci.toolchains import Toolchain
from cloneprune.auto.targets import CloneTarget
from cloneprune.formats.check import DIFFERS
from soak.loops.batch import KernelBatch
from soak.loops.calls import (
    KernelCall,
    KernelInterpreter,
    KernelResult,
    generate_kernel_calls,
    has_equal_values,
)
from soak.loops.generate import LoopKernel, generate_kernel
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace

_LOOP_COUNT, _BATCH_SIZE = 20_000, 50
_CALL_COUNT, _INTERPRETED_CALLS, _CONFIRMING_CALLS = 14, 3, 150
# SVE vector lengths, in units of 16 bytes.
_SVE_LENGTHS = (1, 3, 16)
# Every Nth batch also gets clones that the host cannot execute, to test the interpreter on them.
_UNRUNNABLE_PERIOD = 5
# If the baseline has FMA, every Nth batch enables contraction. Those batches skip the interpreter,
# which rounds a fused operation twice.
_CONTRACTION_PERIOD = 3
_FINAL_STAGE = 2


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    for batch_index, first_seed in enumerate(range(0, count or _LOOP_COUNT, _BATCH_SIZE)):
        seeds = range(first_seed, min(first_seed + _BATCH_SIZE, count or _LOOP_COUNT))
        round_index, index = divmod(batch_index, len(toolchains))
        yield SoakCase(
            f"seed-{first_seed}", toolchains[index], partial(check_loops, seeds, round_index)
        )


def _list_cpu_models(workspace: Workspace) -> list[str | None]:
    if workspace.toolchain.arch == "x86-64":
        return [None]
    return [f"max,sve-default-vector-length={16 * length}" for length in _SVE_LENGTHS]


def check_loops(seeds: range, round_index: int, workspace: Workspace) -> Statistics:
    arch, kernels = workspace.toolchain.arch, [generate_kernel(seed) for seed in seeds]
    runnable = get_runnable_targets(arch)
    targets = runnable if round_index % _UNRUNNABLE_PERIOD else AUTOMATIC_TARGETS[arch]
    contracts_fp = arch == "aarch64" and round_index % _CONTRACTION_PERIOD == 1
    batch = KernelBatch(
        workspace, kernels, "-O2" if round_index % 2 else "-O3", targets, contracts_fp
    )
    calls = [call for kernel in kernels for call in generate_kernel_calls(kernel, _CALL_COUNT)]
    expected = batch.run_binary("auto", kernels, calls, BASELINE)
    statistics = Counter({"loops": len(kernels)})
    statistics += Counter(f"clones {checks[0].state}" for checks in batch.checks.values())
    # Kernels with a clone that did not pass validation, which only --keep-all keeps.
    unvalidated_kernels = {
        kernel
        for kernel in kernels
        if not all(map(batch.has_passed, batch.list_kept_clones(kernel)))
    }
    oracle = _ReferenceResults(batch, calls, expected)
    for target in runnable:
        for cpu in _list_cpu_models(workspace):
            results = batch.run_binary("auto", kernels, calls, target, cpu)
            for index, result in enumerate(results):
                if calls[index].kernel not in unvalidated_kernels:
                    oracle.check_result(index, result, f"on {target}")
        statistics[f"loops run on {target}"] += len(kernels) - len(unvalidated_kernels)
        statistics["loops run with fusing"] += contracts_fp * (
            len(kernels) - len(unvalidated_kernels)
        )
        statistics["refusals confirmed"] += _confirm_rejections(batch, target)
    for index, call in enumerate(calls):
        if index % _CALL_COUNT == 0 and not contracts_fp and call.kernel not in unvalidated_kernels:
            statistics += _interpret_clones(batch, call.kernel, index, oracle)
    statistics["loops that GCC gets wrong without the plugin"] += len(oracle.wrong_originals)
    return statistics


class _ReferenceResults:
    """The expected results: the original's, or those of -O0 if GCC miscompiles the original."""

    def __init__(
        self, batch: KernelBatch, calls: list[KernelCall], expected: list[KernelResult]
    ) -> None:
        self._batch, self.calls, self._expected = batch, calls, expected
        self._unoptimized: list[KernelResult] = []
        self.wrong_originals: set[LoopKernel] = set()

    def check_result(self, index: int, result: KernelResult, context: str) -> None:
        call, batch = self.calls[index], self._batch
        if _matches_expected(call, self._expected[index], result):
            return
        if not self._unoptimized:
            batch.build_binary("unoptimized", batch.kernels, "-O0")
            self._unoptimized = batch.run_binary("unoptimized", batch.kernels, self.calls)
        if not _matches_expected(call, self._unoptimized[index], result):
            problem = (
                "raises more"
                if has_equal_values(call, self._expected[index], result)
                else "is wrong"
            )
            raise CaseFailure(
                f"{call.kernel.name} {problem} {context} at {batch.level}, in call {index % _CALL_COUNT}"
            )
        if not has_equal_values(call, self._expected[index], result):
            self.wrong_originals.add(call.kernel)


def _matches_expected(call: KernelCall, expected: KernelResult, result: KernelResult) -> bool:
    return has_equal_values(call, expected, result) and not result.flags & ~expected.flags


def _interpret_clones(
    batch: KernelBatch, kernel: LoopKernel, first_index: int, oracle: _ReferenceResults
) -> Statistics:
    statistics: Statistics = Counter()
    for clone in batch.list_kept_clones(kernel):
        snapshots = batch.get_snapshots(clone)
        if not snapshots[_FINAL_STAGE].has_vectors():
            continue
        scale = _SVE_LENGTHS[len(kernel.source) % len(_SVE_LENGTHS)]
        interpreter = KernelInterpreter(snapshots, _FINAL_STAGE, scale)
        for offset in range(_INTERPRETED_CALLS):
            index = first_index + (len(kernel.source) + 5 * offset) % _CALL_COUNT
            if not (result := interpreter.run_call(oracle.calls[index])):
                raise CaseFailure(f"{clone} traps in the interpreter")
            oracle.check_result(index, result, f"when {clone} is interpreted")
        statistics["vector clones interpreted"] += 1
    return statistics


def _confirm_rejections(batch: KernelBatch, target: str) -> int:
    """Count the loops rejected by validation that also mismatch in a plain build for `target`."""
    arch = batch.workspace.toolchain.arch
    suffix = CloneTarget(target, arch).suffix
    rejected_kernels = [
        kernel
        for kernel in batch.kernels
        if (checks := batch.checks.get(f"{kernel.name}.{suffix}")) and checks[0].state == DIFFERS
    ]
    if not rejected_kernels:
        return 0
    calls = [
        call
        for kernel in rejected_kernels
        for call in generate_kernel_calls(kernel, _CONFIRMING_CALLS)
    ]
    march = f"-march={target}" if arch == "x86-64" else f"-march=armv8-a+{target}"
    batch.build_binary(
        "whole",
        rejected_kernels,
        batch.level,
        "-fvect-cost-model=dynamic",
        "-fpeel-loops",
        "-funswitch-loops",
        march,
    )
    batch.build_binary(
        "scalar",
        rejected_kernels,
        *["-O2", "-fno-tree-vectorize"] if batch.contracts_fp else ["-O0"],
    )
    expected = batch.run_binary("scalar", rejected_kernels, calls)
    confirmed = {
        call.kernel
        for cpu in _list_cpu_models(batch.workspace)
        for call, expected_result, result in zip(
            calls,
            expected,
            batch.run_binary("whole", rejected_kernels, calls, cpu=cpu),
            strict=True,
        )
        if not _matches_expected(call, expected_result, result)
    }
    return len(confirmed)


PART = SoakPart(
    "interpreter",
    "loops",
    _generate_cases,
    required_statistics=("clones agreed", "vector clones interpreted"),
)
