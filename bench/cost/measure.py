"""Compiles one input in each mode, and times cloneprune's commands on the resulting files."""

import io
import re
import timeit
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.cost.inputs import CompileInput
from bench.process import (
    CommandError,
    CommandResult,
    get_plugin_flags,
    print_progress,
    run_cloneprune,
    run_command,
)
from ci.toolchains import Toolchain
from cloneprune.backend import serve_record
from cloneprune.formats.channel import Channel
from cloneprune.formats.report import list_report_paths, read_reports
from cloneprune.formats.syntax import encode_text
from cloneprune.toolchain.compiler import inspect_compiler

MODES = ("plain", "report", "prune", "prune-plan", "auto", "auto-plan")
# Commands finish quickly, so their timings need more rounds than compiles do.
_COMMAND_ROUNDS = 5


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_bytes: int


@dataclass
class CostMeasurement:
    modes: dict[str, Cost] = field(default_factory=dict)
    command_seconds: dict[str, float] = field(default_factory=dict)
    # For each mode, the backend's time to process its records, excluding Python start-up.
    backend_seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CostBenchmark:
    toolchain: Toolchain
    auto_target: str
    compile_input: CompileInput
    directory: Path

    def measure_modes(
        self, modes: Sequence[str], rounds: int, times_commands: bool
    ) -> CostMeasurement:
        """Measure `modes`. A failing mode or command is recorded in `errors`; the rest still run."""
        result = CostMeasurement()
        flags: dict[str, list[str]] = {}
        first_round: dict[str, list[CommandResult]] = {}
        inapplicable_modes = (
            ("auto", "auto-plan") if self.compile_input.function else ("prune-plan",)
        )
        for mode in (mode for mode in modes if mode not in inapplicable_modes):
            try:
                flags[mode] = self._get_flags(mode)
                # Memory sampling slows the compiler slightly, so only the first round uses it.
                first_round[mode] = self._compile_units(flags[mode], sample_memory=True)
            except CommandError as error:
                _record_failure(result, mode, error)
        all_rounds = [first_round]
        all_rounds += [
            {mode: self._compile_units(flags[mode]) for mode in first_round}
            for _ in range(rounds - 1)
        ]
        for mode, units in first_round.items():
            # Take the minimum time per file, as short runs are less exposed to timing noise.
            by_unit = zip(*(round_results[mode] for round_results in all_rounds), strict=True)
            seconds = sum(min(process.cpu_seconds for process in unit) for unit in by_unit)
            result.modes[mode] = Cost(seconds, max(process.peak_bytes for process in units))
        for mode in ("prune", "auto"):
            if (records := self.directory / f"{mode}-records").exists():
                result.backend_seconds[mode] = self._time_backend(records)
        if times_commands and self.compile_input.function:
            self._time_commands(self.compile_input.function, result)
        return result

    def _get_flags(self, mode: str) -> list[str]:
        if mode == "plain":
            return []
        if mode.endswith("-plan"):
            plan = self.directory / mode
            plan.write_text(
                run_cloneprune("plan", self._collect_records(mode.removesuffix("-plan"))).stdout
            )
            return get_plugin_flags(self.toolchain.cc, ["--plan", plan])
        return get_plugin_flags(self.toolchain.cc, self._get_arguments(mode))

    def _get_arguments(self, mode: str) -> list[str]:
        auto = ["--auto", self.auto_target]
        return {"report": ["--dump"], "prune": ["--prune"], "auto": auto}[mode]

    def _collect_records(self, mode: str) -> Path:
        records = self.directory / f"{mode}-records"
        arguments = [*self._get_arguments(mode), "--report", str(records)]
        if not records.exists():
            self._compile_units(get_plugin_flags(self.toolchain.cc, arguments))
        return records

    def _time_backend(self, records: Path) -> float:
        assembler = inspect_compiler([self.toolchain.cc]).assembler
        reports = [
            report for path in list_report_paths(str(records)) for report in read_reports(path)
        ]
        streams = [_encode_protocol_stream(report.read_record_text()) for report in reports]

        def serve_streams() -> None:
            for stream in streams:
                serve_record(Channel(io.BytesIO(stream), io.BytesIO()), assembler)

        return min(timeit.repeat(serve_streams, repeat=3, number=1))

    def _compile_units(self, flags: list[str], sample_memory: bool = False) -> list[CommandResult]:
        processes = []
        for unit in self.compile_input.units:
            driver = self.toolchain.cxx if unit.source.suffix == ".cc" else self.toolchain.cc
            command = [driver, "-O3", *unit.flags, *flags, "-c", str(unit.source)]
            process = run_command(command, cwd=self.directory, sample_memory=sample_memory)
            # A plugin failure is only a warning, and skipped work must not count as a speedup.
            if "warning: cloneprune" in process.stderr:
                raise CommandError(command, 0, process.stderr)
            processes.append(process)
        return processes

    def _time_commands(self, function: str, result: CostMeasurement) -> None:
        try:
            records = self._collect_records("prune")
        except CommandError as error:
            _record_failure(result, "commands", error)
            return
        largest = max(self.directory.glob("*.o"), key=lambda file: file.stat().st_size)
        commands: dict[str, list[str | Path]] = {
            "flags": ["--cc", self.toolchain.cc],
            "report": [records],
            "explain": [records, function],
            "graph": [records, f"{function}.default", "--kind", "cfg"],
            "plan": [records],
            "inspect": [largest],
        }
        for name, arguments in commands.items():
            try:
                wall_times = [
                    run_cloneprune(name, *arguments).wall_seconds for _ in range(_COMMAND_ROUNDS)
                ]
                result.command_seconds[name] = min(wall_times)
            except CommandError as error:
                _record_failure(result, f"cloneprune {name}", error)


def _record_failure(result: CostMeasurement, step_name: str, error: CommandError) -> None:
    print_progress(f"{step_name} failed: {error}")
    result.errors[step_name] = str(error)


def _encode_protocol_stream(record: str) -> bytes:
    """Convert `record` from a report back to the plugin's protocol stream.

    A report concatenates the messages of automatic mode, each of which ends with a request.
    """
    first_line = record.partition("\n")[0]
    return encode_text(re.sub(r"(?m)^== ask\t.*\n", rf"\g<0>== end\n{first_line}\n", record))
