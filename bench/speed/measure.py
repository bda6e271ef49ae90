"""Builds and times one candidate build of a program against its plain and native builds."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

from bench.process import CommandError, print_progress, run_command
from bench.speed.builder import Builder, BuildOutput
from bench.speed.builds import BuildComparison, BuildConfiguration
from bench.speed.instructions import get_counting_runner, parse_instruction_count
from bench.speed.programs import EMULATION_SLOWDOWN, MEASURED_INPUT, TRAINING_INPUT
from bench.speed.results import (
    BuildCost,
    ComparisonFailure,
    ComparisonResult,
    RunSamples,
    StoredResult,
    Timing,
)
from bench.speed.timing import TimedCommand, run_on_one_core
from ci.cpu import BASELINE, get_dispatch_paths

# An executable and its value of CLONEPRUNE_CPU.
type _Run = tuple[Path, str]


@dataclass(frozen=True)
class _RunParameters:
    runner: list[str]
    repeats: int
    rounds: int
    counts_instructions: bool


def measure_comparison(
    builder: Builder,
    comparison: BuildComparison,
    rounds: int,
    counts_instructions: bool,
    previous: StoredResult | None,
) -> StoredResult:
    """Measure `comparison`, reusing the timings of `previous` if its executables are unchanged."""
    repeats = builder.program.repeats
    try:
        if counts_instructions:
            runner = get_counting_runner(builder.toolchain)
            parameters = _RunParameters(runner, max(1, repeats // EMULATION_SLOWDOWN), 1, True)
        else:
            parameters = _RunParameters([], repeats, rounds, False)
        return _build_and_time(builder, comparison, parameters, previous)
    except CommandError as error:
        print_progress(f"{builder.program.name}: {comparison.candidate.name} failed: {error}")
        return ComparisonFailure(str(error))


def _build_and_time(
    builder: Builder,
    comparison: BuildComparison,
    parameters: _RunParameters,
    previous: StoredResult | None,
) -> ComparisonResult:
    plain = builder.get_build_output(comparison.baseline)
    natives = {
        build.whole_program or BASELINE: builder.get_build_output(build)
        for build in comparison.native_builds
    }
    candidate = builder.get_build_output(comparison.candidate)
    paths = _get_measured_paths(builder, comparison.candidate, parameters.counts_instructions)

    hasher = hashlib.sha256(repr((parameters, paths)).encode())
    for output in (plain, *natives.values(), candidate):
        hasher.update(output.executable.read_bytes())
    timing_key = hasher.hexdigest()
    if isinstance(previous, ComparisonResult) and previous.timing_key == timing_key:
        timings = previous.timings
    else:
        print_progress(f"timing {builder.program.name}: {comparison.candidate.name}")
        timings = {
            MEASURED_INPUT: _time_builds(
                parameters, MEASURED_INPUT, plain, natives, candidate, paths
            )
        }
        if candidate.search:
            timings[TRAINING_INPUT] = _time_builds(
                parameters, TRAINING_INPUT, plain, {}, candidate, paths[-1:]
            )
    return ComparisonResult(
        _get_revision(),
        timing_key,
        BuildCost(plain.code_bytes, candidate.paired_plain_seconds or plain.compile_seconds),
        {target: _get_build_cost(output) for target, output in natives.items()},
        _get_build_cost(candidate),
        timings,
        candidate.search,
    )


def _get_measured_paths(
    builder: Builder, build: BuildConfiguration, counts_instructions: bool
) -> tuple[str, ...]:
    runnable_paths = get_dispatch_paths(builder.toolchain.arch, counts_instructions)
    if build.auto:
        return runnable_paths
    # GCC's resolver always selects the newest supported target.
    return runnable_paths[-1:] if build.clones else (BASELINE,)


def _time_builds(
    parameters: _RunParameters,
    input_name: str,
    plain: BuildOutput,
    natives: dict[str, BuildOutput],
    candidate: BuildOutput,
    paths: tuple[str, ...],
) -> Timing:
    runs = [(plain.executable, BASELINE)]
    runs += [(output.executable, target) for target, output in natives.items()]
    runs += [(candidate.executable, path) for path in paths]
    samples = iter(_collect_samples(parameters, input_name, runs))
    return Timing(
        next(samples),
        {target: next(samples) for target in natives},
        {path: next(samples) for path in paths},
    )


def _collect_samples(
    parameters: _RunParameters, input_name: str, runs: list[_Run]
) -> list[RunSamples]:
    commands = [
        TimedCommand(
            [*parameters.runner, str(executable), input_name, str(parameters.repeats)],
            {"CLONEPRUNE_CPU": path},
        )
        for executable, path in runs
    ]
    rounds = [run_on_one_core(commands) for _ in range(parameters.rounds)]
    return [
        RunSamples(
            [
                parse_instruction_count(process.stderr)
                if parameters.counts_instructions
                else process.cpu_seconds
                for process in processes
            ],
            sorted({process.stdout.strip() for process in processes}),
        )
        for processes in zip(*rounds, strict=True)
    ]


def _get_build_cost(output: BuildOutput) -> BuildCost:
    return BuildCost(output.code_bytes, output.compile_seconds)


@functools.cache
def _get_revision() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    return run_command(command, cwd=Path(__file__).parent).stdout.strip()
