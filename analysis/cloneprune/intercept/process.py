"""Runs the build command, and forwards signals to it."""

import contextlib
import errno
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

from cloneprune.errors import ClonepruneError

type Stream = IO[Any] | int | None

_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED_SIGNALS = (
    *_KEYBOARD_SIGNALS,
    *(signal.SIGHUP, signal.SIGTERM, signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2),
)


class CommandError(ClonepruneError):
    """The build command could not be started."""

    def __init__(self, program: str, error: OSError) -> None:
        super().__init__(f"cannot run {program}: {error.strerror}")
        # The statuses that a shell uses.
        self.exit_status = 127 if isinstance(error, FileNotFoundError) else 126


def run_process(
    command: Sequence[str],
    environment: Mapping[str, str],
    directory: str | os.PathLike[str] | None,
    streams: tuple[Stream, Stream, Stream],
    on_signal: Callable[[int], None] | None,
) -> tuple[int, float]:
    """Run `command`, and return its status, which is -N after signal N, and its CPU seconds."""
    with _receive_signals() as signals:
        try:
            process = _start_process(command, environment, directory, streams)
        except OSError as error:
            raise CommandError(command[0], error) from error
        while not (result := os.wait4(process.pid, os.WNOHANG))[0]:
            # The timeout only matters if the caller has blocked SIGCHLD.
            with contextlib.suppress(TimeoutError):
                _forward_signal(number := signals.recv(1)[0], process.pid)
                if on_signal:
                    on_signal(number)
    _, status, usage = result
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, usage.ru_utime + usage.ru_stime


def _start_process(
    command: Sequence[str],
    environment: Mapping[str, str],
    directory: str | os.PathLike[str] | None,
    streams: tuple[Stream, Stream, Stream],
) -> subprocess.Popen[bytes]:
    stdin, stdout, stderr = streams
    try:
        # Inherited descriptors stay open, because make's jobserver uses them.
        return subprocess.Popen(
            command,
            env=environment,
            cwd=directory,
            close_fds=False,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )
    except OSError as error:
        if error.errno != errno.ENOEXEC or command[0] == "/bin/sh":
            raise
    # A shell runs a script that has no "#!" line.
    shell_command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
    return _start_process(shell_command, environment, directory, streams)


@contextlib.contextmanager
def _receive_signals() -> Iterator[socket.socket]:
    """Yield a socket that receives one byte for each SIGCHLD and each signal to forward.

    A Python handler would not run if its signal arrived just before a blocking system call.
    """
    reader, writer = socket.socketpair()
    with reader, writer, contextlib.ExitStack() as cleanup:
        reader.settimeout(1)
        writer.setblocking(False)
        cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
        # An ignored signal stays ignored in the command, as under nohup.
        numbers = [
            number for number in _FORWARDED_SIGNALS if signal.getsignal(number) != signal.SIG_IGN
        ]
        for number in (*numbers, signal.SIGCHLD):
            cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield reader


def _forward_signal(number: int, pid: int) -> None:
    # The terminal sends keyboard signals to the command itself.
    if number in _FORWARDED_SIGNALS and not (number in _KEYBOARD_SIGNALS and _is_in_foreground()):
        os.kill(pid, number)


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
