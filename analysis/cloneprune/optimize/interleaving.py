"""Runs a workload with several builds at once, although it names their binaries by the same paths.

The runs get time slices of a few milliseconds, so every change in the machine's speed affects all alike.
Only one is ever unstopped, and during its time slice its build's binaries are at those paths.
"""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from cloneprune.errors import UsageError
from cloneprune.tune.workload import Workload, WorkloadProcess, WorkloadResult

_TIME_SLICE_SECONDS = 0.01
# Maps the path of each of a build's files to a copy of it.
type Snapshot = dict[str, Path]


def create_snapshot(paths: Collection[str], directory: Path) -> Snapshot:
    directory.mkdir()
    return {
        path: Path(shutil.copy(path, directory / str(index)))
        for index, path in enumerate(paths)
        if os.path.isfile(path)
    }


class BuildSwitch:
    """Swaps files by renaming, which unlike replacing keeps /proc/self/exe valid."""

    def __init__(self, installed_build: str) -> None:
        self._installed_build = self._active_build = installed_build
        self._paths: list[str] = []
        self._builds = [installed_build]

    def add_builds(self, snapshots: dict[str, Snapshot]) -> None:
        """Only the paths that the installed build and all `snapshots` have are swapped."""
        common_paths = set.intersection(*map(set, snapshots.values()))
        self._paths = sorted(filter(os.path.isfile, common_paths))
        if not self._paths:
            raise UsageError(
                "the builds cannot be compared, as each puts the binaries that the workload runs "
                "at different paths"
            )
        self._builds += snapshots
        for path in self._paths:
            status = os.stat(path)
            for build, snapshot in snapshots.items():
                copy = shutil.copy(snapshot[path], _get_inactive_path(path, build))
                # With an older time, a workload such as `make check` would relink the file.
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))

    def activate_build(self, build: str) -> None:
        if build == self._active_build:
            return
        for path in self._paths:
            os.rename(path, _get_inactive_path(path, self._active_build))
            os.rename(_get_inactive_path(path, build), path)
        self._active_build = build

    def close(self) -> None:
        """Restores the installed build, even after an interrupted `activate_build`."""
        for path in self._paths:
            with contextlib.suppress(FileNotFoundError):
                os.replace(_get_inactive_path(path, self._installed_build), path)
            for build in self._builds:
                _get_inactive_path(path, build).unlink(missing_ok=True)


def _get_inactive_path(path: str, build: str) -> Path:
    """The path is a sibling, as a rename cannot cross file systems."""
    return Path(path).with_name(f".{Path(path).name}.cloneprune-{build}")


def run_interleaved(
    workload: Workload, switch: BuildSwitch, weights: dict[str, float], timeout: float
) -> dict[str, WorkloadResult]:
    """Each build's time slice is in proportion to its weight, so that the runs can end together."""
    slice_seconds = {
        build: _TIME_SLICE_SECONDS * weights[build] / max(weights.values()) for build in weights
    }
    processes: dict[str, WorkloadProcess] = {}
    results: dict[str, WorkloadResult] = {}
    with contextlib.ExitStack() as stack:
        while pending := [build for build in slice_seconds if build not in results]:
            for build in pending:
                switch.activate_build(build)
                if build in processes:
                    processes[build].tree.signal_processes(signal.SIGCONT)
                else:
                    processes[build] = stack.enter_context(workload.start_command({}, timeout))
                time.sleep(slice_seconds[build])
                if processes[build].has_exited():
                    results[build] = processes[build].wait_for_result()
                else:
                    processes[build].tree.stop_processes()
    return results


def run_throttled(workload: Workload, duty_cycle: float, timeout: float) -> WorkloadResult:
    """Lets the workload run for only `duty_cycle` of the wall time."""
    with workload.start_command({}, timeout / duty_cycle) as process:
        while not process.has_exited():
            time.sleep(_TIME_SLICE_SECONDS * duty_cycle)
            process.tree.stop_processes()
            time.sleep(_TIME_SLICE_SECONDS * (1 - duty_cycle))
            process.tree.signal_processes(signal.SIGCONT)
        return process.wait_for_result()


@contextlib.contextmanager
def pin_to_cpu(index: int) -> Iterator[None]:
    """Confines this thread, and the processes that it starts, to one of the permitted CPUs."""
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cpus[index % len(cpus)]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)
