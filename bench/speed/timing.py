"""Compares the CPU times of commands by running them at the same time on one core.

Single runs can vary by a factor of two on a shared machine. Processes that share a core alternate
every few milliseconds, so a change in the machine's speed affects all of them equally.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median
from threading import Barrier

from bench.process import CommandResult, run_command


@dataclass(frozen=True)
class TimedCommand:
    arguments: Sequence[str]
    environment: dict[str, str]


def run_on_one_core(commands: Sequence[TimedCommand]) -> list[CommandResult]:
    """Start all `commands` at once on one core, and return their results in the same order."""
    core = max(os.sched_getaffinity(0))
    barrier = Barrier(len(commands))

    def run_pinned(command: TimedCommand) -> CommandResult:
        barrier.wait()
        # On Linux this pins only the calling thread, and the child process inherits its mask.
        os.sched_setaffinity(0, {core})
        return run_command(command.arguments, env=command.environment)

    with ThreadPoolExecutor(len(commands)) as executor:
        return list(executor.map(run_pinned, commands))


def compute_median_ratio(costs: Sequence[float], reference_costs: Sequence[float]) -> float:
    """Return the median ratio of `costs` to `reference_costs`, which have one value per round."""
    return median(cost / reference for cost, reference in zip(costs, reference_costs, strict=True))
