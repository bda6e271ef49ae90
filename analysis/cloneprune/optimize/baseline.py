"""Runs the workloads with the plain build: their expected output, their profile, and their kind."""

import os
import time
from dataclasses import dataclass

from cloneprune.errors import UsageError
from cloneprune.optimize.interleaving import run_throttled
from cloneprune.optimize.sampler import Sampler
from cloneprune.optimize.symbols import CodeLocation, MappedBinary, Symbolizer
from cloneprune.optimize.workspace import Workspace
from cloneprune.tune.progress import Progress
from cloneprune.tune.runner import require_measurable_time
from cloneprune.tune.workload import Workload, WorkloadResult

# Profiling ends with the run that reaches any of these limits.
_MAX_SAMPLES, _MAX_PROFILED_RUNS, _MAX_PROFILING_SECONDS = 2000, 10, 10
_MAX_THREADS_IF_SERIAL = 1.2
# A workload that is stopped for most of the wall time, and then uses this little of its usual CPU
# time, runs for a fixed time. A noisy machine could cause that once, so it must happen twice.
_DUTY_CYCLE, _MAX_FIXED_TIME_RATIO, _CONFIRMATION_COUNT = 0.3, 0.65, 2


@dataclass(frozen=True)
class Profile:
    # Each location's fraction of the CPU time, highest first.
    time_fractions: dict[CodeLocation, float]
    # The build's binaries that the workloads load.
    binaries: list[MappedBinary]
    is_serial: bool

    @property
    def architecture(self) -> str:
        return self.binaries[0].architecture

    @property
    def code_bytes(self) -> int:
        return sum(binary.code_bytes for binary in self.binaries)


class Baseline:
    def __init__(self, workloads: list[Workload], progress: Progress, timeout: float) -> None:
        self._progress, self.first_run_timeout = progress, timeout
        self.timeouts = dict.fromkeys(workloads, timeout)
        # The digest of each output stream that has been equal in every run of the plain build.
        self.expected_digests: dict[tuple[Workload, str], bytes] = {}
        self._min_cpu_seconds: dict[Workload, float] = {}

    @property
    def cpu_seconds(self) -> float:
        return sum(self._min_cpu_seconds.values())

    def warm_up(self, build: str) -> None:
        """The first run after a build is not typical: `make check` compiles its programs then."""
        for workload in self.timeouts:
            result = workload.run_command({}, self.first_run_timeout)
            if result.has_read_stdin:
                self._progress.print_note(workload.describe_stdin_use())
            if result.failure:
                failure = workload.describe_failure(result, self.first_run_timeout, True)
                raise UsageError(f"with the {build} build, {failure}")

    def calibrate_workloads(self, compares_output: bool) -> None:
        for workload in self.timeouts:
            result = self._run_workload(workload)
            self.timeouts[workload] = result.compute_timeout()
            for stream, digest in result.digests.items() if compares_output else ():
                self.expected_digests[workload, stream] = digest
            self._run_workload(workload)
        require_measurable_time(self.cpu_seconds)

    def exclude_varying_streams(self, workload: Workload, result: WorkloadResult) -> None:
        """`result` must be that of an undisturbed run of the plain build."""
        if result.failure:
            failure = workload.describe_failure(result, self.timeouts[workload], False)
            raise UsageError(f"with the plain build, {failure}")
        for stream in self.list_changed_streams(workload, result):
            del self.expected_digests[workload, stream]
            note = f"the {stream} of `{workload.name}` varies, so it is not compared"
            self._progress.print_note(note)

    def list_changed_streams(self, workload: Workload, result: WorkloadResult) -> list[str]:
        return [
            stream
            for stream, digest in result.digests.items()
            if self.expected_digests.get((workload, stream), digest) != digest
        ]

    def collect_profile(self, workspace: Workspace) -> Profile:
        """Ignores the runs' results, as a signal may interrupt one of their system calls."""
        symbolizer = Symbolizer(workspace)
        workspace.sample_path.touch()
        with workspace.sample_path.open("rb") as sample_file:
            sampler = Sampler(symbolizer, sample_file)
            deadline = time.monotonic() + _MAX_PROFILING_SECONDS
            for _ in range(_MAX_PROFILED_RUNS):
                self._progress.show_status(f"{sampler.sample_count:,} samples")
                for workload, timeout in self.timeouts.items():
                    with workload.start_command({}, timeout) as process:
                        sampler.sample_until_exit(process)
                if sampler.sample_count >= _MAX_SAMPLES or time.monotonic() > deadline:
                    break
        workspace.sample_path.unlink()
        fractions = sampler.compute_time_fractions()
        if not (binaries := symbolizer.list_outputs()):
            program = next((f" in {key.binary}" for key in fractions if key.binary), "")
            raise UsageError(
                "the workload runs no program or library that the build command compiled, and "
                f"spends its time{program or ' elsewhere'}; the build must also link, and install "
                "if the workload runs an installed copy"
            )
        workspace.add_outputs([binary.path for binary in binaries])
        return Profile(fractions, binaries, sampler.mean_running_threads < _MAX_THREADS_IF_SERIAL)

    def runs_for_fixed_time(self) -> bool:
        return any(map(self._is_bound_by_wall_time, self.timeouts))

    def _is_bound_by_wall_time(self, workload: Workload) -> bool:
        for attempt in range(_CONFIRMATION_COUNT):
            if attempt:
                self._run_workload(workload)
            result = run_throttled(workload, _DUTY_CYCLE, self.timeouts[workload])
            max_seconds = _MAX_FIXED_TIME_RATIO * self._min_cpu_seconds[workload]
            if result.failure or result.cpu_seconds > max_seconds:
                return False
        return True

    def _run_workload(self, workload: Workload) -> WorkloadResult:
        result = workload.run_command({}, self.timeouts[workload])
        self.exclude_varying_streams(workload, result)
        seconds = self._min_cpu_seconds.get(workload, result.cpu_seconds)
        self._min_cpu_seconds[workload] = min(seconds, result.cpu_seconds)
        return result


def read_file_identities(paths: list[str]) -> dict[str, tuple[int, int]]:
    """Maps those of `paths` that exist to a value that changes when the file is rewritten."""
    statuses = {path: os.stat(path) for path in paths if os.path.exists(path)}
    return {path: (status.st_ino, status.st_mtime_ns) for path, status in statuses.items()}
