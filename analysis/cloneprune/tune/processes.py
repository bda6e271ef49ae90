"""Finds and signals the processes that a command has started, by reading /proc."""

import contextlib
import os
import signal
import time

_MAX_STOP_SECONDS, _STOP_POLL_SECONDS = 0.1, 100e-6


def read_process_file(pid: int, name: str) -> bytes:
    """Returns the contents of /proc/`pid`/`name`; empty if the process has exited or is private."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _read_stat_fields(pid: int) -> list[bytes]:
    """Returns the state, the parent, the process group, the session, and so on."""
    return read_process_file(pid, "stat").rpartition(b")")[2].split()


class ProcessTree:
    """`root`, its descendants, and the members of a session that it leads.

    If `root` is this process, the tree has only its descendants.
    """

    def __init__(self, root: int) -> None:
        self._root = root
        # This process may lead the session of a pipeline or a terminal that it did not start.
        self._session = None if root == os.getpid() else root
        # Whether each known process is a member. An orphan thus stays one after it is reparented.
        self._membership: dict[int, bool] = {root: True}

    def list_processes(self) -> list[int]:
        pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
        self._membership = {pid: self._membership[pid] for pid in pids if pid in self._membership}
        own_pid = os.getpid()
        return [pid for pid in pids if self._is_member(pid) and pid != own_pid]

    def has_live_process(self) -> bool:
        return any(_read_stat_fields(pid)[:1] not in ([], [b"Z"]) for pid in self.list_processes())

    def signal_processes(self, signal_number: int) -> list[int]:
        for pid in (pids := self.list_processes()):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal_number)
        return pids

    def stop_processes(self) -> None:
        """Returns once no process is running, including any that was forked meanwhile."""
        deadline = time.monotonic() + _MAX_STOP_SECONDS
        while True:
            pids = self.signal_processes(signal.SIGSTOP)
            is_running = any(_read_stat_fields(pid)[:1] == [b"R"] for pid in pids)
            if (not is_running and pids == self.list_processes()) or time.monotonic() > deadline:
                return
            time.sleep(_STOP_POLL_SECONDS)

    def kill_processes(self) -> None:
        # A stopped process cannot fork, and keeps the children that have left its session.
        self.stop_processes()
        self.signal_processes(signal.SIGKILL)

    def _is_member(self, pid: int) -> bool:
        if pid not in self._membership:
            if not (fields := _read_stat_fields(pid)):
                return False
            parent, session = int(fields[1]), int(fields[3])
            self._membership[pid] = session == self._session or self._is_member(parent)
        return self._membership[pid]
