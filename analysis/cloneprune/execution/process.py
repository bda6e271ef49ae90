"""Starts the runner, natively or under QEMU, and exchanges messages with it."""

import posix
import select
from struct import unpack

from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.architecture import Architecture
from cloneprune.formats.syntax import decode_text
lazy from cloneprune.execution.emulator import spawn_confined

CPU_MESSAGE, DIFFERENCE_MESSAGE, SUMMARY_MESSAGE = range(3)
# plugin/process/python.cc leaves the runner's executable open as this descriptor.
RUNNER_DESCRIPTOR = 3
_CPU_WORD_COUNT, _SIGKILL = 5, 9
# The runner has lower limits of its own. This one stays below the plugin's default timeout.
_TIMEOUT_SECONDS = 25
_EXIT_REASONS = frozendict({10: "could not set up its sandbox", 11: "blocked a system call"})
# The feature bits of the CPU that each command runs on, or None if it does not start.
_CPU_WORDS: dict[tuple[str, ...], tuple[int, ...] | None] = {}


class RunnerProcess:
    def __init__(self, command: tuple[str, ...]) -> None:
        self.is_emulated = len(command) > 1
        (child_input, self._input), (self._output, child_output) = posix.pipe(), posix.pipe()
        self._process_id = 0
        try:
            if self.is_emulated:
                self._process_id = spawn_confined(command, child_input, child_output)
            else:
                self._process_id = _spawn_native(command, child_input, child_output)
        except OSError, ImportError:
            pass
        finally:
            posix.close(child_input)
            posix.close(child_output)

    def __enter__(self) -> RunnerProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_process()
        posix.close(self._input)
        posix.close(self._output)

    def _stop_process(self) -> int:
        """Returns the exit code, which is negative for a signal."""
        if not (process_id := self._process_id):
            return 0
        self._process_id = 0
        posix.kill(process_id, _SIGKILL)
        return posix.waitstatus_to_exitcode(posix.waitpid(process_id, 0)[1])

    def _create_failure(self) -> CannotRun:
        reason = _EXIT_REASONS.get(self._stop_process(), "ended without a result")
        return CannotRun(f"the runner {reason}")

    def send_bytes(self, data: bytes) -> None:
        unsent = memoryview(data)
        try:
            while unsent:
                unsent = unsent[posix.write(self._input, unsent) :]
        except BrokenPipeError:
            raise self._create_failure() from None

    def receive_bytes(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            poller = select.poll()
            poller.register(self._output)
            is_ready = poller.poll(1000 * _TIMEOUT_SECONDS)
            if not is_ready or not (chunk := posix.read(self._output, size - len(data))):
                raise self._create_failure()
            data += chunk
        return bytes(data)

    def receive_words(self, count: int) -> tuple[int, ...]:
        return unpack(f"<{count}q", self.receive_bytes(8 * count))


def _spawn_native(command: tuple[str, ...], child_input: int, child_output: int) -> int:
    actions = [
        (posix.POSIX_SPAWN_DUP2, child_input, 0),
        (posix.POSIX_SPAWN_DUP2, child_output, 1),
        (posix.POSIX_SPAWN_OPEN, 2, "/dev/null", posix.O_WRONLY, 0),
    ]
    return posix.posix_spawn(command[0], command, {}, file_actions=actions)


def find_inherited_runner() -> str:
    """Returns a path by which the backend's children can execute the plugin's runner."""
    path = f"/proc/self/fd/{RUNNER_DESCRIPTOR}"
    if not posix.access(path, posix.F_OK) or "cloneprune-runner" not in posix.readlink(path):
        raise CannotRun("the plugin has no runner, or /proc is not mounted")
    return path


def _list_commands(
    runner: str, architecture: Architecture, features: list[str]
) -> list[tuple[str, ...]]:
    commands: list[tuple[str, ...]] = [(runner,)] * (posix.uname().machine == architecture.machine)
    # QEMU has no AVX-512, and takes long to say so.
    if "avx512f" not in features:
        directories = decode_text(posix.environ.get(b"PATH", b"")).split(":")
        names = [f"qemu-{architecture.machine}{suffix}" for suffix in ("", "-static")]
        paths = [f"{path}/{name}" for path in directories if path[:1] == "/" for name in names]
        for path in [path for path in paths if posix.access(path, posix.X_OK)][:1]:
            commands.append((path, "-cpu", "max", runner, "emulated"))
    return commands


def start_runner(
    runner: str, architecture: Architecture, features: list[str], masks: list[int]
) -> RunnerProcess:
    """Returns a process whose CPU reports the bits in `masks`, which stand for `features`."""

    def has_features(words: tuple[int, ...] | None) -> bool:
        return bool(words and all(w & mask == mask for w, mask in zip(words, masks, strict=True)))

    for command in _list_commands(runner, architecture, features):
        if command in _CPU_WORDS and not has_features(_CPU_WORDS[command]):
            continue
        process = RunnerProcess(command)
        try:
            _CPU_WORDS[command] = process.receive_words(1 + _CPU_WORD_COUNT)[1:]
        except CannotRun:
            _CPU_WORDS[command] = None
        if has_features(_CPU_WORDS[command]):
            return process
        process.__exit__()
    raise CannotRun("neither this CPU nor an installed qemu-user can run its target")
