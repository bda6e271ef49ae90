"""Runs the user's build command, with progress, clear errors and a clean stop on a signal."""

import contextlib
import ctypes
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from cloneprune.errors import ToolchainError, UsageError
from cloneprune.intercept.build import BuildResult, run_build
from cloneprune.optimize.workspace import Workspace
from cloneprune.reporting.names import format_count
from cloneprune.toolchain.flags import OptionValues
from cloneprune.tune.processes import ProcessTree
from cloneprune.tune.progress import Progress
from cloneprune.tune.workload import describe_exit, read_output_tail

_PR_SET_CHILD_SUBREAPER = 36
_STATUS_INTERVAL_SECONDS = 0.5
# The time that make gets to delete its unfinished targets.
_TERMINATION_SECONDS, _TERMINATION_POLL_SECONDS = 2, 0.02
_MAX_RELAYED_WARNINGS = 5


@dataclass(frozen=True)
class BuildCost:
    name: str
    cpu_seconds: float
    wall_seconds: float


class Builder:
    def __init__(self, command: str, workspace: Workspace, progress: Progress) -> None:
        self._command, self._workspace, self._progress = command, workspace, progress
        self.costs: list[BuildCost] = []
        self._is_interrupted = False
        # Orphans then become this process's children, so `terminate_descendants` finds them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def run_command(
        self, name: str, selected: OptionValues, trailing_flags: Sequence[str] = ()
    ) -> None:
        """Runs the build called `name`, with the plugin options `selected`."""
        self._progress.start_phase(f"{name} build")
        start_time = time.monotonic()
        with TemporaryFile() as log:
            with self._show_build_status():
                result = run_build(
                    selected,
                    ["sh", "-c", self._command],
                    use_compiler_caches=False,
                    trailing_flags=trailing_flags,
                    on_signal=self._handle_signal,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                )
            if self._is_interrupted:
                raise KeyboardInterrupt
            self._workspace.add_outputs([*result.summary.objects, *result.summary.linked_outputs])
            self._require_success(name, result, log)
            self._relay_warnings(log)
        self.costs.append(BuildCost(name, result.cpu_seconds, time.monotonic() - start_time))

    def _require_success(self, name: str, result: BuildResult, log: IO[bytes]) -> None:
        summary, build = result.summary, f"the {name} build, `{self._command}`,"
        if summary.error:
            raise ToolchainError(summary.error)
        if result.exit_status:
            failure = describe_exit(result.exit_status)
            raise UsageError(f"{build} failed with {failure}{read_output_tail(log)}")
        if not summary.file_count:
            advice = "" if summary.skip_reasons else "; if so, clean it first, or use `make -B`"
            if self.costs:
                advice = (
                    "; it did not rebuild the objects that were deleted after the previous build, "
                    "so make it start afresh, as in `make clean && make`"
                )
            raise UsageError(f"{build} compiled nothing ({summary.format_line()}){advice}")
        for reason in summary.skip_reasons:
            self._progress.print_note(f"the build skipped {reason}")

    def _relay_warnings(self, log: IO[bytes]) -> None:
        log.seek(0)
        warnings = [line for line in log if b"warning: cloneprune" in line]
        for line in warnings[:_MAX_RELAYED_WARNINGS]:
            self._progress.print_note(os.fsdecode(line).strip())

    def _handle_signal(self, signal_number: int) -> None:
        """`run_build` only forwards a signal, to a shell that may ignore it or hide it."""
        if signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            self._is_interrupted = True
            terminate_descendants()

    @contextlib.contextmanager
    def _show_build_status(self) -> Iterator[None]:
        has_finished = threading.Event()
        thread = threading.Thread(target=self._update_status, args=[has_finished])
        thread.start()
        try:
            yield
        finally:
            has_finished.set()
            thread.join()

    def _update_status(self, has_finished: threading.Event) -> None:
        start_time, start_count = time.monotonic(), len(self._workspace.read_compiles())
        while not has_finished.wait(_STATUS_INTERVAL_SECONDS):
            count = len(self._workspace.read_compiles()) - start_count
            files = f", {format_count(count, 'file')} compiled" * bool(count)
            self._progress.show_status(f"{time.monotonic() - start_time:.0f} s{files}")


def terminate_descendants() -> None:
    tree = ProcessTree(os.getpid())
    tree.signal_processes(signal.SIGTERM)
    deadline = time.monotonic() + _TERMINATION_SECONDS
    while tree.has_live_process() and time.monotonic() < deadline:
        time.sleep(_TERMINATION_POLL_SECONDS)
    tree.kill_processes()
