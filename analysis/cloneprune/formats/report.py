"""Report files, which `--report DIR` writes for each translation unit.

A file contains a reply and its record, once for the source's versions and once for automatic
clones. Replies are small and parsed eagerly. A record is read on demand, and each function is
validated on access, so that no analysis receives a corrupt function.
"""

import math
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

from cloneprune.errors import FormatError, UsageError
from cloneprune.formats import check, obstacle, syntax
from cloneprune.formats.attributes import ATTRIBUTES, parse_attribute_uses
from cloneprune.formats.plan import parse_plan
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.formats.syntax import decode_text, encode_text, parse_sections, split_rows
from cloneprune.formats.verdict import Verdict

SUFFIX = ".cloneprune"
_LAST_LINE = encode_text("\n" + syntax.END)
_MAX_HEADER_BYTES = 64


@contextmanager
def translate_parse_errors(path: str) -> Iterator[None]:
    """Convert parse errors in the `with` body into a `FormatError` that names `path`."""
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except syntax.PARSE_ERRORS as error:
        raise FormatError(f"{path}: the report is damaged; compile its source again") from error


class Report:
    """A parsed reply, and the file offsets of its record."""

    def __init__(self, path: str, data: mmap.mmap, start: int) -> None:
        self.path = path
        self._record_start = record_start = _find_document_end(data, start, "reply")
        self.end = _find_document_end(data, record_start, "record")
        reply = decode_text(data[start:record_start])
        self._sections = {heading[0]: body for heading, body in parse_sections(reply, "reply")}
        self.plan = parse_plan(split_rows(self._sections["plan"]))
        self.verdicts = [_parse_verdict(row) for row in split_rows(self._sections["verdicts"])]
        obstacles = obstacle.parse_obstacles(self.get_rows(obstacle.SECTION))
        for verdict in self.verdicts:
            verdict.obstacles = obstacles.get(verdict.symbol, [])
        # The base name of the source file.
        (self.unit,) = self.plan.units
        self.checks = check.parse_checks(self.get_rows(check.SECTION))
        self.machine_checks = check.parse_machine_checks(self.get_rows(check.MACHINE_SECTION))
        attributes = _extract_section(data, record_start, self.end, ATTRIBUTES)
        self.attribute_uses = parse_attribute_uses(attributes)

    def get_rows(self, section: str) -> list[str]:
        """Return the rows of the reply's `section`, for another module to parse."""
        return split_rows(self._sections.get(section, ""))

    def read_record_text(self) -> str:
        with open(self.path, "rb") as file:
            file.seek(self._record_start)
            return decode_text(file.read(self.end - self._record_start))

    def read_record(self) -> Record:
        with translate_parse_errors(self.path):
            return Record(self.read_record_text())

    def get_validated_function(self, record: Record, symbol: str) -> CompiledFunction | None:
        """Return the parsed and validated function `symbol`, or None if it has no recorded body."""
        function = record.get_function(symbol)
        if function is None or not function.gimple_text:
            return None
        with translate_parse_errors(self.path):
            _validate_function(function)
        return function


def list_report_paths(directory: str) -> list[str]:
    advice = "compile with `cloneprune run --report DIR` or `cloneprune flags --report DIR` first"
    if not os.path.isdir(directory):
        raise UsageError(f"{directory} is not a directory; {advice}")
    names = sorted(name for name in os.listdir(directory) if name.endswith(SUFFIX))
    if not names:
        raise UsageError(f"{directory} holds no reports; {advice}")
    return [os.path.join(directory, name) for name in names]


def read_reports(path: str) -> list[Report]:
    with open(path, "rb") as file, translate_parse_errors(path):
        if not os.fstat(file.fileno()).st_size:
            raise FormatError("the report is empty")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            reports = [Report(path, data, 0)]
            while reports[-1].end < len(data):
                reports.append(Report(path, data, reports[-1].end))
            return reports


def _extract_section(data: mmap.mmap, start: int, end: int, name: str) -> str:
    """Return the body of section `name` in `data[start:end]`, without parsing the document."""
    heading = encode_text(f"\n== {name}\n")
    if (offset := data.find(heading, start, end)) < 0:
        return ""
    return decode_text(data[offset + len(heading) : data.find(b"\n== ", offset + 1, end)])


def _find_document_end(data: mmap.mmap, start: int, kind: str) -> int:
    first_line, line_break, _ = data[start : start + _MAX_HEADER_BYTES].partition(b"\n")
    if line_break or not start:
        # Check the header first, because another format version may have a different terminator.
        parse_sections(decode_text(first_line + _LAST_LINE), kind)
    if (end := data.find(_LAST_LINE, start)) < 0:
        raise FormatError("the report is truncated; compile its source again")
    if not line_break:
        raise FormatError(f"not a cloneprune {kind}")
    return end + len(_LAST_LINE)


def _require_true(condition: object) -> None:
    if not condition:
        raise ValueError("inconsistent report data")


def _parse_verdict(row: str) -> Verdict:
    verdict = Verdict.from_row(row)
    _require_true(f"\t{verdict.keyword}\t" in row and row.endswith(("\tpresent", "\tabsent")))
    _require_true(verdict.subject.kind in ("cloned", "written", "auto"))
    _require_true(0 <= verdict.bytes < 2**63 and abs(verdict.gain or 0) < 1e100)
    return verdict


def _validate_function(function: CompiledFunction) -> None:
    body = function.body
    notes = body.parse_notes()
    _validate_cfg(body.graph, [note.probabilities for note in notes])
    for block, note in zip(body.blocks, notes, strict=True):
        _require_true(len(note.locations) == len(block.statements))
    blocks = function.machine.parse_blocks()
    _validate_cfg([b.successors for b in blocks], [b.probabilities for b in blocks])
    _require_true(all(len(block.instructions) == len(block.locations) for block in blocks))


def _validate_cfg(graph: list[list[int]], probabilities: list[list[float]]) -> None:
    _require_true(graph)
    for successors, weights in zip(graph, probabilities, strict=True):
        _require_true(len(successors) == len(weights) and all(map(math.isfinite, weights)))
        _require_true(all(0 < successor < len(graph) for successor in successors))
