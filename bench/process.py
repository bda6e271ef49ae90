"""Runs commands and measures their CPU time, wall time and peak memory."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

CLONEPRUNE = Path(sys.executable).with_name("cloneprune")
_SAMPLE_SECONDS = 0.002


class CommandError(RuntimeError):
    def __init__(self, command: Sequence[str | Path], status: int, output: str) -> None:
        tail = "\n".join(output.splitlines()[-30:])
        super().__init__(f"{shlex.join(map(str, command))} ended with status {status}\n{tail}")
        self.status = status


@dataclass(frozen=True)
class CommandResult:
    """The output and resource usage of a command, including the child processes that it reaped."""

    stdout: str
    stderr: str
    user_seconds: float
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def run_command(
    command: Sequence[str | Path],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    sample_memory: bool = False,
) -> CommandResult:
    """Run `command` with `env` added to the environment. Raise CommandError on a nonzero status."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stdout_file,
        tempfile.TemporaryFile("w+", errors="replace") as stderr_file,
    ):
        start = time.perf_counter()
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdout=stdout_file,
            stderr=stderr_file,
        )
        peak_bytes = 0
        while not (wait_result := os.wait4(child.pid, os.WNOHANG if sample_memory else 0))[0]:
            peak_bytes = max(peak_bytes, _read_process_tree_pss(child.pid))
            time.sleep(_SAMPLE_SECONDS)
        wall_seconds = time.perf_counter() - start
        _, status, usage = wait_result
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout_file.seek(0)
        stderr_file.seek(0)
        if child.returncode:
            raise CommandError(command, child.returncode, stdout_file.read() + stderr_file.read())
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return CommandResult(
            stdout_file.read(),
            stderr_file.read(),
            usage.ru_utime,
            cpu_seconds,
            wall_seconds,
            peak_bytes,
        )


def _read_process_tree_pss(pid: int) -> int:
    """Return the PSS in bytes of `pid` and its descendants. PSS counts each shared page once."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        is_blocked = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("D")
    except OSError:
        return 0  # Process `pid` has exited.
    pss_kibibytes = sum(
        int(line.split()[1]) for line in rollup.splitlines() if line.startswith("Pss:")
    )
    # Between vfork and exec the parent is blocked, and the child's PSS duplicates the parent's.
    return pss_kibibytes * 1024 + (
        0 if is_blocked else sum(_read_process_tree_pss(int(child)) for child in children)
    )


def run_cloneprune(*arguments: str | Path) -> CommandResult:
    """Run the cloneprune script in the directory of `sys.executable` with `arguments`."""
    return run_command([CLONEPRUNE, *arguments])


def get_plugin_flags(cc: str, arguments: Sequence[str | Path]) -> list[str]:
    return shlex.split(run_cloneprune("flags", "--cc", cc, *arguments).stdout)


def print_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
