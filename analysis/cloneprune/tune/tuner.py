"""Drives `cloneprune tune`, from the first run of the workload to the verified selection."""

import time
from dataclasses import dataclass, field

from cloneprune.errors import UsageError
from cloneprune.formats.plan import PlanTarget
from cloneprune.reporting.names import format_count
from cloneprune.tune.candidates import TuningBuild
from cloneprune.tune.progress import Progress
from cloneprune.tune.race import MIN_ROUNDS, Race
from cloneprune.tune.runner import WorkloadRunner
from cloneprune.tune.selection import Budget, VersionSelection
from cloneprune.tune.session import RunSchedule
from cloneprune.tune.timings import TimingComparison, Timings, compare_paired_times

DEFAULT_FIRST_RUN_TIMEOUT = 300
# The final runs alternate the selection and the originals, within this fraction of the time limit.
_FINAL_REPETITIONS, _FINAL_TIME_FRACTION = 5, 0.15


@dataclass(frozen=True)
class TuningResult:
    timings: Timings
    selection: VersionSelection
    # The CPU seconds of all workloads with each runnable target's selection and with the originals.
    total_times: dict[PlanTarget, TimingComparison] = field(default_factory=dict)


@dataclass(frozen=True)
class TimeLimit:
    """The longer of `seconds` and the wall time of `run_count` runs."""

    seconds: float
    run_count: int = 0
    # Whether a limit below the time of the minimum number of rounds is an error.
    is_strict: bool = False


_DEFAULT_LIMIT = TimeLimit(50, 60)


class Tuner:
    def __init__(self, build: TuningBuild, runner: WorkloadRunner, progress: Progress) -> None:
        self._build, self._runner, self._progress = build, runner, progress
        self.timings, self._start_time, self._limit = Timings(), time.monotonic(), 0.0

    def run_tuning(
        self, budget: Budget, time_limit: float | None, compares_output: bool
    ) -> TuningResult:
        """`time_limit` is in seconds."""
        self._progress.show_status("running the workload with no clones")
        self._runner.calibrate_workloads(time_limit or DEFAULT_FIRST_RUN_TIMEOUT, compares_output)
        limit = TimeLimit(time_limit, is_strict=True) if time_limit else _DEFAULT_LIMIT
        self.run_race(limit, final_run_count=1 + len(self._build.list_runnable_targets()))
        while True:
            selection = VersionSelection(self._build, self.timings, budget)
            if (total_times := self._time_selection(selection)) is not None:
                return TuningResult(self.timings, selection, total_times)

    def _predict_elapsed(self, run_count: int) -> float:
        """Returns the seconds since the start that will have elapsed after `run_count` more runs."""
        return time.monotonic() - self._start_time + run_count * self._runner.wall_seconds

    def _show_status(self, status: str) -> None:
        elapsed = self._predict_elapsed(0)
        self._progress.show_status(f"{elapsed:.0f} of about {self._limit:.0f} s: {status}")

    def run_race(self, limit: TimeLimit, final_run_count: int = 0) -> None:
        """Adds rounds to `timings`, and leaves time for repetitions of `final_run_count` runs."""
        race, runner = Race(self._build, self._runner, self.timings), self._runner
        self._start_time = time.monotonic()
        self._limit = max(limit.seconds, limit.run_count * runner.wall_seconds)
        min_seconds = self._predict_elapsed(race.min_run_count + final_run_count)
        if limit.is_strict and min_seconds > self._limit:
            raise UsageError(
                f"one run takes {runner.wall_seconds:.1f} s, so tuning needs at least "
                f"{min_seconds:.0f} s; use a shorter workload, or a higher --time-limit"
            )
        # With only two rounds, few gains are significant.
        min_rounds = MIN_ROUNDS if limit.is_strict else MIN_ROUNDS + 1

        def show_round() -> None:
            candidates = format_count(sum(map(len, race.active_candidates.values())), "candidate")
            functions = format_count(len(race.active_candidates), "function")
            self._show_status(f"round {race.round_count + 1}, {candidates} of {functions}")

        while race.round_count < min_rounds or self._should_continue(race, final_run_count):
            race.run_round(show_round)

    def _should_continue(self, race: Race, final_run_count: int) -> bool:
        repetition_seconds = final_run_count * self._runner.wall_seconds
        reserve = min(_FINAL_REPETITIONS * repetition_seconds, _FINAL_TIME_FRACTION * self._limit)
        deadline = self._limit - max(reserve, repetition_seconds)
        return not race.has_converged and self._predict_elapsed(race.runs_per_round) < deadline

    def _time_selection(
        self, selection: VersionSelection
    ) -> dict[PlanTarget, TimingComparison] | None:
        """Runs each target's selection without sampling. Returns None if a result changes."""
        schedules = {}
        for target in self._build.list_runnable_targets():
            rotations = {f: [selection.get_version(f, target)] for f in selection.selected}
            if (schedule := RunSchedule(rotations, is_sampled=False)).list_candidates():
                schedules[target] = schedule
        pairs: dict[PlanTarget, list[tuple[float, float]]] = {target: [] for target in schedules}
        for repetition in range(_FINAL_REPETITIONS if schedules else 0):
            if repetition and self._predict_elapsed(1 + len(schedules)) > self._limit:
                break
            self._show_status("timing the chosen clones together")
            if not (baseline_run := self._runner.run_schedule(RunSchedule(is_sampled=False))):
                return None
            for target, schedule in schedules.items():
                if not (run := self._runner.run_schedule(schedule)):
                    return None
                pairs[target].append((run.cpu_seconds, baseline_run.cpu_seconds))
        return {target: compare_paired_times(times) for target, times in pairs.items()}
