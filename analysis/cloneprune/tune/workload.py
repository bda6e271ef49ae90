"""Runs a workload command in its own session, whose processes are killed when the command ends."""

import contextlib
import hashlib
import os
import shlex
import signal
import stat
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

from cloneprune.errors import UsageError
from cloneprune.reporting.names import escape_text
from cloneprune.tune.processes import ProcessTree

TIMED_OUT = "a hang"
_MAX_TAIL_BYTES, _MAX_TAIL_LINES = 3000, 15
# A later run's timeout is the wall time of the first run times the factor, plus the seconds.
_TIMEOUT_FACTOR, _TIMEOUT_SECONDS = 10, 2
_STDIN_ADVICE = (
    "reads standard input, where it finds only a blank line; to give each run a file, end the "
    "cloneprune command with `< FILE`"
)


@dataclass(frozen=True)
class WorkloadResult:
    # Describes the timeout, signal or exit status; empty on success.
    failure: str
    # The SHA-256 digest of each output stream, by the stream's name in messages.
    digests: dict[str, bytes]
    # The last lines of output, formatted to follow an error message.
    output_tail: str
    cpu_seconds: float
    wall_seconds: float
    has_read_stdin: bool

    def compute_timeout(self) -> float:
        return self.wall_seconds * _TIMEOUT_FACTOR + _TIMEOUT_SECONDS


class Workload:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self.name = command[2] if command[:2] == ["sh", "-c"] else shlex.join(command)
        # If standard input is a regular file, every run reads it from this offset.
        self._stdin_offset = None
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(0).st_mode):
                self._stdin_offset = os.lseek(0, 0, os.SEEK_CUR)

    def run_command(self, variables: dict[str, str], timeout: float) -> WorkloadResult:
        with self.start_command(variables, timeout) as process:
            return process.wait_for_result()

    @contextlib.contextmanager
    def start_command(self, variables: dict[str, str], timeout: float) -> Iterator[WorkloadProcess]:
        with self._open_stdin() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            try:
                popen = subprocess.Popen(
                    self._command,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    env=os.environ | variables,
                    start_new_session=True,
                )
            except OSError as error:
                raise UsageError(f"cannot run {self._command[0]}: {error.strerror}") from error
            blank_line = stdin if self._stdin_offset is None else None
            with contextlib.closing(WorkloadProcess(popen, blank_line, stdout, stderr)) as process:
                process.start_timer(timeout)
                yield process

    def describe_stdin_use(self) -> str:
        return f"`{self.name}` {_STDIN_ADVICE}"

    def describe_failure(self, result: WorkloadResult, timeout: float, is_first_run: bool) -> str:
        problem = f"ends with {result.failure}"
        if result.failure == TIMED_OUT:
            problem = f"did not end within {timeout:.0f} s"
            problem += "; use a shorter workload, or a higher --time-limit" * is_first_run
        problem += "" if is_first_run else " when it is run again"
        return f"`{self.name}` {problem}{result.output_tail}"

    @contextlib.contextmanager
    def _open_stdin(self) -> Iterator[IO[bytes]]:
        """Opens a new file description, so that concurrent runs do not share an offset."""
        if self._stdin_offset is None:
            with TemporaryFile() as blank_line:
                # The file offset reveals a read only if the file is not empty.
                os.pwrite(blank_line.fileno(), b"\n", 0)
                yield blank_line
        else:
            with open("/proc/self/fd/0", "rb", buffering=0) as file:
                file.seek(self._stdin_offset)
                yield file


class WorkloadProcess:
    """One run. Its process stays unreaped until `close`, so that its ID cannot be reused."""

    def __init__(
        self,
        popen: subprocess.Popen[bytes],
        blank_line: IO[bytes] | None,
        stdout: IO[bytes],
        stderr: IO[bytes],
    ) -> None:
        self._popen, self._blank_line = popen, blank_line
        self._streams = {"output": stdout, "error output": stderr}
        self.tree = ProcessTree(popen.pid)
        self._start_time, self._cpu_seconds, self._has_timed_out = time.monotonic(), 0.0, False
        self._timer = threading.Timer(0, self._handle_timeout)

    def start_timer(self, timeout: float) -> None:
        self._timer.interval = timeout
        self._timer.start()

    def has_exited(self) -> bool:
        return bool(os.waitid(os.P_PID, self._popen.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG))

    def wait_for_result(self) -> WorkloadResult:
        os.waitid(os.P_PID, self._popen.pid, os.WEXITED | os.WNOWAIT)
        wall_seconds = time.monotonic() - self._start_time
        self.close()
        digests = {name: _hash_file(file) for name, file in self._streams.items()}
        stdout, stderr = self._streams.values()
        return WorkloadResult(
            TIMED_OUT if self._has_timed_out else describe_exit(self._popen.returncode),
            digests,
            read_output_tail(stderr) or read_output_tail(stdout),
            self._cpu_seconds,
            wall_seconds,
            bool(self._blank_line and os.lseek(self._blank_line.fileno(), 0, os.SEEK_CUR)),
        )

    def close(self) -> None:
        self._timer.cancel()
        if self._popen.returncode is None:
            self.tree.kill_processes()
            _, status, usage = os.wait4(self._popen.pid, 0)
            self._popen.returncode = os.waitstatus_to_exitcode(status)
            self._cpu_seconds = usage.ru_utime + usage.ru_stime

    def _handle_timeout(self) -> None:
        self._has_timed_out = True
        ProcessTree(self._popen.pid).kill_processes()


def describe_exit(status: int) -> str:
    """`status` is as in `Popen.returncode`. Returns "" for success."""
    if status < 0:
        return f"signal {-status} ({signal.strsignal(-status)})"
    return f"exit status {status}" if status else ""


def read_output_tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _MAX_TAIL_BYTES))
    lines = file.read().decode(errors="replace").splitlines()[-_MAX_TAIL_LINES:]
    return "".join(f"\n  {escape_text(line)}" for line in lines)


def _hash_file(file: IO[bytes]) -> bytes:
    with open(file.fileno(), "rb", closefd=False) as reader:
        reader.seek(0)
        return hashlib.file_digest(reader, "sha256").digest()
