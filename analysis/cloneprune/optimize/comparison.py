"""Times the release build, and the native one, against the plain build, and compares their output."""

import contextlib
import math
import time
from dataclasses import dataclass
from statistics import fmean, median

from cloneprune.errors import UsageError
from cloneprune.optimize.baseline import Baseline
from cloneprune.optimize.interleaving import BuildSwitch, pin_to_cpu, run_interleaved
from cloneprune.tune.progress import Progress
from cloneprune.tune.timings import compare_paired_times
from cloneprune.tune.workload import Workload, WorkloadResult

PLAIN, NATIVE, RELEASE = "plain", "native", "release"
SIDE_BY_SIDE, ALTERNATING, PER_CALL = "side by side", "alternating", "per call"
EQUAL, NOT_COMPARED, DIFFERS = "equal", "not compared", "differs"
# The comparison ends at this relative margin, or at the time limit. That margin is itself
# unreliable with few rounds.
_TARGET_MARGIN, _MIN_ROUNDS_FOR_MARGIN, _MIN_ROUNDS, _MAX_ROUNDS = 0.01, 5, 3, 60
# After this many rounds, a wider margin suffices.
_ACCEPTED_MARGIN, _ROUNDS_FOR_ACCEPTED_MARGIN = 0.02, 8
# Any two builds may differ by this fraction, merely from their code layout.
_MIN_DIFFERENCE = 0.01


@dataclass(frozen=True)
class Speedup:
    factor: float
    # The half-width of the 95% confidence interval of `factor`.
    margin: float
    # The CPU time of one run of all workloads.
    plain_seconds: float
    seconds: float
    rounds: int
    method: str
    output: str

    @property
    def is_faster(self) -> bool:
        return self.factor > 1 + max(self.margin, _MIN_DIFFERENCE)

    @property
    def is_slower(self) -> bool:
        """Has no tolerance: discarding a plan that may have gained a little costs almost nothing."""
        return self.factor < 1


class BuildComparison:
    """`builds` begins with the plain build, and `switch` must be able to activate each."""

    def __init__(
        self, baseline: Baseline, switch: BuildSwitch, builds: list[str], progress: Progress
    ) -> None:
        self._baseline, self._switch, self._progress = baseline, switch, progress
        self._builds = builds
        # The CPU seconds of each build, in each round.
        self._rounds: list[dict[str, float]] = []
        self._last_seconds = {w: dict.fromkeys(builds, 1.0) for w in baseline.timeouts}
        self._native_differs = False

    def check_output(self) -> None:
        """Runs each build alone. Raises an error if the release build changes a result."""
        for workload in self._baseline.timeouts:
            results = {build: self._run_alone(workload, build) for build in self._builds}
            self._check_results(workload, results)

    def measure_speedups(
        self, is_concurrent: bool, is_serial: bool, time_limit: float
    ) -> dict[str, Speedup]:
        deadline = time.monotonic() + time_limit
        while len(self._builds) > 1 and len(self._rounds) < _MAX_ROUNDS:
            round_count = len(self._rounds)
            margin = max(self._compute_margin(build) for build in self._builds[1:])
            is_long = round_count >= _ROUNDS_FOR_ACCEPTED_MARGIN
            max_margin = _ACCEPTED_MARGIN if is_long else _TARGET_MARGIN
            if round_count >= _MIN_ROUNDS_FOR_MARGIN and margin <= max_margin:
                break
            if round_count >= _MIN_ROUNDS and time.monotonic() > deadline:
                break
            precision = f", within {margin:.1%}" if math.isfinite(margin) else ""
            self._progress.show_status(f"round {round_count + 1}{precision}")
            if not is_concurrent:
                self._run_alternating_round()
            elif not self._run_concurrent_round(is_serial):
                self._progress.print_note(
                    "the workload cannot run twice at once, so runs alternate"
                )
                is_concurrent, self._rounds = False, []
        method = SIDE_BY_SIDE if is_concurrent else ALTERNATING
        return {build: self._compute_speedup(build, method) for build in self._builds[1:]}

    def get_output_state(self, build: str) -> str:
        if build == NATIVE and self._native_differs:
            return DIFFERS
        streams = {stream for _, stream in self._baseline.expected_digests}
        return EQUAL if "output" in streams else NOT_COMPARED

    def _list_builds_in_order(self) -> list[str]:
        """Reverses the order in every other round, so that a trend favours no build."""
        return self._builds[:: -1 if len(self._rounds) % 2 else 1]

    def _run_concurrent_round(self, is_serial: bool) -> bool:
        """Returns False if a result differs from that of a run alone."""
        for workload, timeout in self._baseline.timeouts.items():
            weights = {b: self._last_seconds[workload][b] for b in self._list_builds_in_order()}
            # CPUs differ in speed, as each may share a core with another virtual machine's.
            with pin_to_cpu(len(self._rounds) // 2) if is_serial else contextlib.nullcontext():
                results = run_interleaved(workload, self._switch, weights, timeout * len(weights))
            for build, result in results.items():
                may_differ = build == NATIVE and self._native_differs
                changed_streams = self._baseline.list_changed_streams(workload, result)
                if result.failure or (changed_streams and not may_differ):
                    return False
            self._record_seconds(workload, results)
        self._finish_round()
        return True

    def _run_alternating_round(self) -> None:
        for workload in self._baseline.timeouts:
            results = {b: self._run_alone(workload, b) for b in self._list_builds_in_order()}
            self._check_results(workload, results)
        self._finish_round()

    def _run_alone(self, workload: Workload, build: str) -> WorkloadResult:
        self._switch.activate_build(build)
        return workload.run_command({}, self._baseline.timeouts[workload])

    def _check_results(self, workload: Workload, results: dict[str, WorkloadResult]) -> None:
        self._baseline.exclude_varying_streams(workload, results[PLAIN])
        self._record_seconds(workload, results)
        if native := results.get(NATIVE):
            self._native_differs |= bool(self._baseline.list_changed_streams(workload, native))
            if native.failure:
                problem = f"with the native build, `{workload.name}` ends with {native.failure}"
                self._progress.print_note(f"{problem}, so that build is not timed")
                self._builds.remove(NATIVE)
        if not (release := results.get(RELEASE)):
            return
        if release.failure:
            problem = f"`{workload.name}` ends with {release.failure}{release.output_tail}"
            raise UsageError(f"with the release build, {problem}")
        if self._baseline.list_changed_streams(workload, release):
            self._baseline.exclude_varying_streams(workload, self._run_alone(workload, PLAIN))
        for stream in self._baseline.list_changed_streams(workload, release):
            raise UsageError(
                f"the release build changes the {stream} of `{workload.name}`; if that may differ "
                "between builds, as a build time or a timing does, add --ignore-output"
            )

    def _record_seconds(self, workload: Workload, results: dict[str, WorkloadResult]) -> None:
        for build, result in results.items():
            self._last_seconds[workload][build] = max(result.cpu_seconds, 1e-6)

    def _finish_round(self) -> None:
        by_workload = self._last_seconds.values()
        self._rounds.append({b: sum(seconds[b] for seconds in by_workload) for b in self._builds})

    def _compute_margin(self, build: str) -> float:
        """Returns the margin as a fraction of the speed-up."""
        comparison = compare_paired_times([(row[build], row[PLAIN]) for row in self._rounds])
        return comparison.margin / comparison.time if comparison.time else math.inf

    def _compute_speedup(self, build: str, method: str) -> Speedup:
        factor = median(row[PLAIN] / row[build] for row in self._rounds)
        plain_seconds = fmean(row[PLAIN] for row in self._rounds)
        margin, output = factor * self._compute_margin(build), self.get_output_state(build)
        times = plain_seconds, plain_seconds / factor
        return Speedup(factor, margin, *times, len(self._rounds), method, output)
