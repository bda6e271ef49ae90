"""The working directory and toolchain of one soak case, and helpers that run commands in it."""

import functools
import os
import re
import shlex
import signal
import subprocess
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench.process import get_plugin_flags, print_progress
from ci.cpu import AUTOMATIC_TARGETS
from ci.toolchains import Toolchain

type Argument = str | Path
type TextProcess = subprocess.CompletedProcess[str]

_TIMEOUT_SECONDS = 1800
_PLUGIN_WARNING = re.compile(r"[Ww]arning: cloneprune:(?!.* its machine code differs).*")
# Only a clone that passed all other checks gets this warning.
_MACHINE_CODE_WARNING = re.compile(r"[Ww]arning: cloneprune: (.* its machine code differs[^;]*)")
MACHINE_CODE_REJECTIONS = "clones rejected only by running their machine code"
_INTERNAL_ERROR = re.compile(r"cloneprune: internal error.*")
AUTOMATIC_CLONE = re.compile(rb"\.(?:arch_x86_64_v[34]|_Msve2)\0")
# For each architecture, a target that affects most functions and one that affects few.
_ATTRIBUTE_TARGETS = {"x86-64": ("arch=x86-64-v3", "popcnt"), "aarch64": ("sve2", "rng")}

_flags_lock = threading.Lock()


class CaseFailure(Exception):
    """A case failed. `statistics` holds the counters that it collected before failing."""

    def __init__(self, message: str, statistics: Mapping[str, int] | None = None) -> None:
        super().__init__(message)
        self.statistics = statistics or {}


class InternalError(Exception):
    """cloneprune reported an internal error, which fails a case even if the plain build fails too."""


@functools.cache
def _get_cached_flags(cc: str, options: tuple[Argument, ...]) -> tuple[str, ...]:
    return tuple(get_plugin_flags(cc, options))


@dataclass(frozen=True)
class Workspace:
    toolchain: Toolchain
    directory: Path
    # The counts that any command may add to, which the case's statistics include.
    statistics: Counter[str] = field(default_factory=Counter, compare=False)

    @property
    def attribute_targets(self) -> tuple[str, str]:
        return _ATTRIBUTE_TARGETS[self.toolchain.arch]

    @property
    def old_c_flags(self) -> list[str]:
        """The flags that GCC 14 and later need for legacy C. -w would suppress plugin warnings."""
        return ["-std=gnu17", "-fpermissive"] if self.toolchain.major >= 14 else []

    @property
    def cpus(self) -> tuple[str, None]:
        """An old QEMU CPU model, and None for the host CPU or, if cross-compiling, QEMU's newest."""
        return self.toolchain.old_cpu, None

    def get_plugin_flags(self, *options: Argument) -> tuple[str, ...]:
        with _flags_lock:
            return _get_cached_flags(self.toolchain.cc, options)

    def get_auto_flags(self, *options: Argument) -> tuple[str, ...]:
        return self.get_plugin_flags(
            "--auto", ",".join(AUTOMATIC_TARGETS[self.toolchain.arch]), *options
        )

    def try_command(
        self,
        *command: Argument,
        env: Mapping[str, str] | None = None,
        timeout_seconds: int = _TIMEOUT_SECONDS,
    ) -> TextProcess:
        """Run `command`, allowing a nonzero status. Kill its process group after `timeout_seconds`."""
        arguments = [str(argument) for argument in command]
        with subprocess.Popen(
            arguments,
            cwd=self.directory,
            env={**os.environ, "LC_ALL": "C", **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            process_group=0,
        ) as child:
            try:
                stdout, stderr = child.communicate(timeout=timeout_seconds)
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)
                stdout, stderr = child.communicate()
        check_internal_errors(stdout + stderr, shlex.join(arguments))
        for message in _MACHINE_CODE_WARNING.findall(stdout + stderr):
            self.statistics[MACHINE_CODE_REJECTIONS] += 1
            print_progress(f"{self.toolchain.name}: {message}")
        return subprocess.CompletedProcess(arguments, child.returncode, stdout, stderr)

    def run_command(
        self,
        *command: Argument,
        env: Mapping[str, str] | None = None,
        timeout_seconds: int = _TIMEOUT_SECONDS,
    ) -> TextProcess:
        """Run `command`, and raise CaseFailure on a nonzero status or a plugin warning."""
        process = self.try_command(*command, env=env, timeout_seconds=timeout_seconds)
        if process.returncode:
            raise CaseFailure(describe_failure(process))
        check_plugin_warnings(process.stdout + process.stderr, shlex.join(process.args))
        return process

    def get_run_command(self, name: str, cpu: str | None = None) -> list[str]:
        """Return the command that runs the executable `name` on QEMU model `cpu`."""
        return [*self.toolchain.get_runner_command(cpu), f"./{name}"]

    def get_output_on_all_cpus(self, name: str, *arguments: Argument) -> str:
        """Return the stdout of executable `name`, which must be equal on each of `cpus`."""
        old, new = (
            self.run_command(
                *self.get_run_command(name, cpu), *arguments, timeout_seconds=120
            ).stdout
            for cpu in self.cpus
        )
        if old != new:
            raise CaseFailure(f"{name} prints {old!r} on an old CPU and {new!r} on a new one")
        return new

    def has_automatic_clones(self, name: Argument) -> bool:
        return AUTOMATIC_CLONE.search((self.directory / name).read_bytes()) is not None

    def count_automatic_clones(self, name: Argument) -> int:
        symbols = self.run_command("nm", "--defined-only", "--just-symbols", name).stdout.split()
        return sum(bool(AUTOMATIC_CLONE.search(f"{symbol}\0".encode())) for symbol in symbols)

    def read_verdicts(self, dump: str) -> dict[str, bool]:
        """Map each variant symbol in the file `dump` to whether its verdict is PRUNE."""
        text = (self.directory / dump).read_text(errors="replace")
        matches = re.findall(r"^ +(PRUNE|NOPRUNE) (\S+): ", text, re.MULTILINE)
        return {symbol: verdict == "PRUNE" for verdict, symbol in matches}


def format_dump_flag(name: str) -> str:
    return f"-fplugin-arg-cloneprune-dump={name}"


def describe_failure(process: TextProcess) -> str:
    tail = "\n".join((process.stdout + process.stderr).splitlines()[-25:])
    return f"{shlex.join(process.args)} ended with status {process.returncode}\n{tail}"


def check_internal_errors(output: str, command: str) -> None:
    if error := _INTERNAL_ERROR.search(output):
        raise InternalError(f"{command}\n{error[0]}")


def check_plugin_warnings(output: str, command: str) -> None:
    """Raise if `output` has a plugin warning: the plugin then falls back to the plain build."""
    check_internal_errors(output, command)
    if warning := _PLUGIN_WARNING.search(output):
        raise CaseFailure(f"{command}\n{warning[0]}")
