"""Runs the workloads under a schedule, and compares their results with those of the originals."""

from collections.abc import Callable
from dataclasses import dataclass

from cloneprune.errors import UsageError
from cloneprune.reporting.names import format_count
from cloneprune.toolchain.tuning import SESSION_VARIABLE
from cloneprune.tune.candidates import TunedVersion, TuningBuild
from cloneprune.tune.session import RunProfile, RunSchedule, Session
from cloneprune.tune.workload import Workload, WorkloadResult

# The sampling interval, in seconds, aims at `_TARGET_SAMPLE_COUNT` samples per run.
_MIN_INTERVAL, _MAX_INTERVAL, _TARGET_SAMPLE_COUNT = 100e-6, 20e-3, 50_000
# A workload needs this much CPU time, and this fraction of it in functions with candidates.
_MIN_CPU_SECONDS, _MIN_SAMPLED_FRACTION = 0.02, 0.005
# A candidate is faulty if a difference occurs with it, and not without it, this many times.
_CONFIRMATION_COUNT = 3
_MAX_UNEXPLAINED_DIFFERENCES = 3


class NoCallError(UsageError):
    """The workload calls no function that has candidates."""


class LowCoverageError(UsageError):
    """The workload spends almost no time in the functions that have candidates."""


def require_measurable_time(cpu_seconds: float) -> None:
    if cpu_seconds < _MIN_CPU_SECONDS:
        raise UsageError(
            f"the workload is too short to time: it takes {cpu_seconds * 1000:.0f} ms of "
            "CPU time, and about half a second is best"
        )


@dataclass(frozen=True)
class WorkloadRun:
    """One execution of every workload."""

    results: dict[Workload, WorkloadResult]
    profile: RunProfile

    @property
    def cpu_seconds(self) -> float:
        # RUSAGE_CHILDREN omits a process that its parent does not wait for.
        reported_seconds = sum(result.cpu_seconds for result in self.results.values())
        return max(reported_seconds, self.profile.sampled_seconds)


class WorkloadRunner:
    def __init__(
        self,
        build: TuningBuild,
        session: Session,
        workloads: list[Workload],
        log: Callable[[str], None],
    ) -> None:
        self._build, self._session, self._print_note = build, session, log
        self._timeouts = dict.fromkeys(workloads, 0.0)
        # The digest of each output stream that has been equal in every run of the originals.
        self._expected_digests: dict[tuple[Workload, str], bytes] = {}
        self._sampling_interval, self._unexplained_count = 0.0, 0
        # The wall time of the last successful run.
        self.wall_seconds = 0.0

    def calibrate_workloads(self, timeout: float, compares_output: bool) -> None:
        """Runs the originals twice, to set the timeouts, expected output and sampling interval."""
        self._timeouts = dict.fromkeys(self._timeouts, timeout)
        first_run = self._run_once(RunSchedule())
        self._require_success(first_run, is_first_run=True)
        self._require_calls(first_run)
        for workload, result in first_run.results.items():
            self._timeouts[workload] = result.compute_timeout()
            for stream, digest in result.digests.items() if compares_output else ():
                self._expected_digests[workload, stream] = digest
        interval = first_run.cpu_seconds / _TARGET_SAMPLE_COUNT
        self._sampling_interval = min(max(interval, _MIN_INTERVAL), _MAX_INTERVAL)
        second_run = self._run_with_timer_fallback(RunSchedule())
        self._exclude_varying_streams(second_run)
        self._require_samples(second_run)

    def register_versions(self, timeout: float) -> None:
        """Runs the originals after a rebuild, which shows which new versions can run.

        That run may compile or install something, so it has its own `timeout` and any output.
        """
        timeouts, self._timeouts = self._timeouts, dict.fromkeys(self._timeouts, timeout)
        self._require_success(self._run_once(RunSchedule(is_sampled=False)), is_first_run=True)
        self._timeouts = timeouts

    def run_schedule(self, schedule: RunSchedule) -> WorkloadRun | None:
        """Returns None if a result differs, and then sets the `fault` of the responsible candidate."""
        run = self._run_with_timer_fallback(schedule)
        if not (difference := self._find_difference(run)):
            return run
        if self._find_difference(control_run := self._run_once(schedule.restrict_to(()))):
            self._exclude_varying_streams(control_run)
        elif faulty := self._bisect_candidates(schedule):
            self._print_note(f"leaving out the {faulty.describe_clone()}: {faulty.fault}")
        else:
            self._unexplained_count += 1
            if self._unexplained_count >= _MAX_UNEXPLAINED_DIFFERENCES:
                raise UsageError(
                    f"nondeterministic workload: {difference} in some runs, and bisection found no "
                    "single clone that causes it; if the output may vary, add --ignore-output"
                )
        return None

    def _run_once(self, schedule: RunSchedule) -> WorkloadRun:
        self._session.write_schedule(schedule, self._sampling_interval)
        environment = {SESSION_VARIABLE: self._session.path}
        results = {
            workload: workload.run_command(environment, timeout)
            for workload, timeout in self._timeouts.items()
        }
        if not any(result.failure for result in results.values()):
            self.wall_seconds = sum(result.wall_seconds for result in results.values())
        return WorkloadRun(results, self._session.read_profile())

    def _run_with_timer_fallback(self, schedule: RunSchedule) -> WorkloadRun:
        """Permanently falls back to the kernel's tick if the sampling timer affects the workload."""
        run, interval = self._run_once(schedule), self._sampling_interval
        may_be_affected = run.profile.interruption_count or self._find_difference(run)
        if not (interval and schedule.is_sampled and may_be_affected):
            return run
        self._sampling_interval = 0
        second_run = self._run_once(schedule)
        if not run.profile.interruption_count and self._find_difference(second_run):
            self._sampling_interval = interval
        else:
            self._print_note("frequent samples affect the workload, so timings will be coarser")
        return second_run

    def _find_difference(self, run: WorkloadRun) -> str:
        """Describes the first failure or unexpected output of `run`; empty if there is none."""
        for workload, result in run.results.items():
            if result.failure:
                return f"`{workload.name}` ends with {result.failure}"
            for stream, digest in result.digests.items():
                if self._expected_digests.get((workload, stream), digest) != digest:
                    return f"the {stream} of `{workload.name}` changes"
        return ""

    def _bisect_candidates(self, schedule: RunSchedule) -> TunedVersion | None:
        """Marks as faulty the last candidate of the shortest prefix that causes a difference."""
        candidates = schedule.list_candidates()

        def test_prefix(length: int) -> str:
            return self._find_difference(self._run_once(schedule.restrict_to(candidates[:length])))

        good, bad = 0, len(candidates)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if test_prefix(middle) else (middle, bad)
        for _ in range(_CONFIRMATION_COUNT):
            if not (candidates and (fault := test_prefix(bad))) or test_prefix(good):
                return None
        candidates[good].fault = fault
        return candidates[good]

    def _exclude_varying_streams(self, run: WorkloadRun) -> None:
        """`run` must use only the originals."""
        self._require_success(run, is_first_run=False)
        for (workload, stream), digest in list(self._expected_digests.items()):
            if run.results[workload].digests[stream] != digest:
                del self._expected_digests[workload, stream]
                self._print_note(f"the {stream} of `{workload.name}` varies, so it is not compared")

    def _require_success(self, run: WorkloadRun, is_first_run: bool) -> None:
        for workload, result in run.results.items():
            if result.has_read_stdin and is_first_run:
                self._print_note(workload.describe_stdin_use())
            if result.failure:
                failure = workload.describe_failure(result, self._timeouts[workload], is_first_run)
                raise UsageError(f"with no clone in use, {failure}")

    def _require_calls(self, run: WorkloadRun) -> None:
        directory = self._build.directory
        if run.profile.unknown_keys:
            functions = format_count(len(run.profile.unknown_keys), "function")
            self._print_note(
                f"the workload calls {functions} of a tuning build that {directory} is not from"
            )
        if not self._build.list_called_functions():
            raise NoCallError(
                f"the workload never calls a function that has candidates in {directory}; it must "
                f"run the program or library that was last built with `--tune {directory}`, and "
                f"pass on the environment variable {SESSION_VARIABLE}"
            )
        require_measurable_time(run.cpu_seconds)

    def _require_samples(self, run: WorkloadRun) -> None:
        fraction = sum(usage.seconds for usage in run.profile.usage.values()) / run.cpu_seconds
        if run.profile.has_foreign_handler:
            self._print_note("the workload handles SIGURG itself, and is not sampled while it does")
        if fraction < _MIN_SAMPLED_FRACTION:
            raise LowCoverageError(
                f"the workload is too short in the functions that have candidates: samples found "
                f"it there for {fraction:.1%} of its time"
            )
