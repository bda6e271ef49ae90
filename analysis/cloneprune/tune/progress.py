"""Progress output of `tune` and `optimize` on standard error, never written during a timed run."""

import shutil
import sys
import time

from cloneprune.reporting.names import escape_text

_LOG_INTERVAL_SECONDS = 10
_ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self) -> None:
        self._is_terminal, self._next_log_time = sys.stderr.isatty(), 0.0
        self._phase, self._notes = "", set[str]()

    def start_phase(self, phase: str) -> None:
        """Shows `phase` at once, and then before each status."""
        self._phase, self._next_log_time = phase, 0.0
        self.show_status("")

    def show_status(self, status: str) -> None:
        status = ": ".join(filter(None, [self._phase, status]))
        if self._is_terminal:
            self._write_text(status[: shutil.get_terminal_size().columns - 1])
        elif time.monotonic() >= self._next_log_time:
            self._next_log_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            self._write_text(f"cloneprune: {status}\n")

    def print_note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.add(note)
            self._write_text(f"cloneprune: note: {escape_text(note)}\n")

    def close(self) -> None:
        self._write_text("")

    def _write_text(self, text: str) -> None:
        print(_ERASE_LINE * self._is_terminal + text, end="", file=sys.stderr, flush=True)
