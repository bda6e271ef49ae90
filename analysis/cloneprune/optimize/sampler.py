"""Samples a workload's running threads from outside, with no privilege and no performance counter.

A thread of a process that has loaded one of the build's binaries gets SIGURG, and the handler in
plugin/runtime/profiler.c reports its program counter. If the thread blocks that signal or the
program handles it, the process is stopped instead, and /proc gives the program counter. Any other
process counts as a whole.
"""

import contextlib
import ctypes
import os
import random
import re
import signal
import struct
import time
from collections import Counter
from io import BufferedReader

from cloneprune.optimize.symbols import AddressSpace, CodeLocation, Symbolizer
from cloneprune.tune.processes import read_process_file
from cloneprune.tune.workload import WorkloadProcess

_MEAN_INTERVAL_SECONDS = 0.001
_SAMPLE = struct.Struct("<2Q")
_THREAD_STATUS = re.compile(rb"^State:\s+R.*^SigBlk:\s+(\w+).*^SigCgt:\s+(\w+)", re.M | re.DOTALL)
_SIGNAL_BIT = 1 << signal.SIGURG - 1
# After this many signals with no sample, the process is taken to have its own handler.
_MAX_UNANSWERED_SIGNALS = 50
_STOP_POLL_COUNT, _STOP_POLL_SECONDS = 200, 100e-6


class Sampler:
    def __init__(self, symbolizer: Symbolizer, sample_file: BufferedReader) -> None:
        self._symbolizer, self._sample_file = symbolizer, sample_file
        self._libc, self._rng = ctypes.CDLL(None), random.Random(0)
        # The last contents of each process's /proc/PID/maps, and their meaning.
        self._address_spaces: dict[int, tuple[bytes, AddressSpace]] = {}
        self._unanswered_signals: Counter[int] = Counter()
        # The samples of the processes with a binary of the build. Pending signals coalesce, so
        # these divide `_output_thread_count` among them.
        self._samples: Counter[CodeLocation] = Counter()
        # How often a thread was found running: in those processes, and in each other program.
        self._output_thread_count = 0
        self._other_thread_counts: Counter[CodeLocation] = Counter()
        self._busy_poll_count = 0

    @property
    def sample_count(self) -> int:
        return self._samples.total() + self._other_thread_counts.total()

    @property
    def mean_running_threads(self) -> float:
        thread_count = self._output_thread_count + self._other_thread_counts.total()
        return thread_count / max(self._busy_poll_count, 1)

    def compute_time_fractions(self) -> dict[CodeLocation, float]:
        """Returns each location's fraction of the CPU time, highest first."""
        weights = {location: float(count) for location, count in self._other_thread_counts.items()}
        scale = self._output_thread_count / max(self._samples.total(), 1)
        for location, count in self._samples.items():
            weights[location] = weights.get(location, 0) + count * scale
        total = sum(weights.values())
        return {key: weights[key] / total for key in sorted(weights, key=lambda k: -weights[k])}

    def sample_until_exit(self, process: WorkloadProcess) -> None:
        while not process.has_exited():
            # Random intervals cannot synchronize with periodic behaviour in the workload.
            time.sleep(self._rng.uniform(0.5, 1.5) * _MEAN_INTERVAL_SECONDS)
            self._read_samples()
            running_counts = [self._sample_process(pid) for pid in process.tree.list_processes()]
            self._busy_poll_count += any(running_counts)
        self._read_samples()
        self._address_spaces.clear()
        self._unanswered_signals.clear()

    def _read_samples(self) -> None:
        """Must precede `_read_address_space`, as the process may since have called exec."""
        for pid, address in _SAMPLE.iter_unpack(self._sample_file.read()):
            self._unanswered_signals[pid] = 0
            if pid in self._address_spaces:
                self._samples[self._address_spaces[pid][1].find_location(address)] += 1

    def _sample_process(self, pid: int) -> int:
        """Returns the number of running threads."""
        threads = _list_running_threads(pid)
        if not threads or not (address_space := self._read_address_space(pid)):
            return 0
        if not address_space.has_output:
            with contextlib.suppress(OSError):
                location = CodeLocation(os.readlink(f"/proc/{pid}/exe"))
                self._other_thread_counts[location] += len(threads)
            return len(threads)
        self._output_thread_count += len(threads)
        has_own_handler = self._unanswered_signals[pid] > _MAX_UNANSWERED_SIGNALS
        unreachable = [tid for tid, is_open in threads.items() if has_own_handler or not is_open]
        if len(unreachable) < len(threads):
            self._unanswered_signals[pid] += 1
        for tid in threads.keys() - unreachable:
            self._libc.tgkill(pid, tid, signal.SIGURG)
        if unreachable:
            self._samples.update(map(address_space.find_location, _stop_and_read(pid, unreachable)))
        return len(threads)

    def _read_address_space(self, pid: int) -> AddressSpace | None:
        if not (maps := read_process_file(pid, "maps")):
            return None
        if pid not in self._address_spaces or self._address_spaces[pid][0] != maps:
            self._address_spaces[pid] = maps, self._symbolizer.parse_address_space(maps)
        return self._address_spaces[pid][1]


def _list_running_threads(pid: int) -> dict[int, bool]:
    """Maps each running thread to whether a handler would receive SIGURG there."""
    threads = {}
    with contextlib.suppress(OSError):
        for tid in os.listdir(f"/proc/{pid}/task"):
            if match := _THREAD_STATUS.search(read_process_file(pid, f"task/{tid}/status")):
                threads[int(tid)] = bool(~int(match[1], 16) & int(match[2], 16) & _SIGNAL_BIT)
    return threads


def _stop_and_read(pid: int, thread_ids: list[int]) -> list[int]:
    """Returns the program counters of the threads that stop in time."""
    addresses = []
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGSTOP)
        for tid in thread_ids:
            for _ in range(_STOP_POLL_COUNT):
                fields = read_process_file(pid, f"task/{tid}/syscall").split()
                if fields != [b"running"]:
                    addresses += [int(field, 16) for field in fields[-1:]]
                    break
                time.sleep(_STOP_POLL_SECONDS)
        os.kill(pid, signal.SIGCONT)
    return addresses
