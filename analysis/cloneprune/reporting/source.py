"""Source lines for display. They are read when a command runs, not stored in reports."""

import functools
import os
import re
from contextlib import suppress

from cloneprune.formats.record import Record
from cloneprune.formats.syntax import decode_text
from cloneprune.formats.verdict import Verdict
from cloneprune.reporting.names import format_location

# A "file:line" location and the line's text, which is empty if the file is unreadable.
type SourceLine = tuple[str, str]

_MAX_LINE_LENGTH = 160


def read_source_line(file: str, line: int) -> SourceLine:
    text = " ".join("".join(_read_lines(file)[line - 1 : line]).split())
    return format_location(file, line), text[:_MAX_LINE_LENGTH]


def find_cited_line(verdict: Verdict, record: Record) -> SourceLine | None:
    """Return the line cited by basename in `verdict.reason`; try the function's own file first."""
    if match := re.search(r" at (.+?):(\d+)\b", verdict.reason):
        for file in (verdict.subject.file, *record.get_files()):
            if os.path.basename(file) == match[1]:
                source_line = read_source_line(file, int(match[2]))
                return source_line if source_line[1] else None
    return None


@functools.lru_cache(maxsize=64)
def _read_lines(file: str) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as source:
                return decode_text(source.read()).split("\n")
    return []
