"""The text of `cloneprune explain`."""

import functools
from collections.abc import Iterator
from itertools import groupby, zip_longest

from rich.cells import cell_len, chop_cells

from cloneprune.formats.verdict import Verdict
from cloneprune.reporting import names
from cloneprune.reporting.check import format_checks, format_machine_check
from cloneprune.reporting.comparison import BlockPair, InstructionUse, ReportDiffer, VersionDiff
from cloneprune.reporting.entries import Entry, get_state
from cloneprune.reporting.measured import format_measurement
from cloneprune.reporting.names import demangle, escape_text, format_count, format_frequency
from cloneprune.reporting.source import SourceLine
from cloneprune.reporting.terminal import VERDICT_STYLES, Terminal, make_row

_MAX_BLOCKS, _MAX_INSTRUCTIONS = 4, 8
# The number of equal rows displayed before and after a difference.
_CONTEXT_ROWS = 2
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 20, 70


class Explainer:
    def __init__(self, terminal: Terminal, show_all: bool) -> None:
        self._terminal, self._style, self._show_all = terminal, terminal.style_text, show_all
        self._width = min(max((terminal.width - 5) // 2, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH)

    def format_entries(self, entries: list[Entry]) -> list[str]:
        get_differ = functools.cache(ReportDiffer)
        lines = []
        for entry in entries:
            unit = entry.report.unit
            suffix = "" if entry.subject.file.endswith(unit) else f", in {unit}"
            lines += [self._terminal.format_heading(entry.name, entry.location + suffix), ""]
            for verdict in entry.verdicts:
                lines += self._format_variant(entry, verdict, get_differ(entry.report))
        return lines[:-1]

    def _format_variant(self, entry: Entry, verdict: Verdict, differ: ReportDiffer) -> list[str]:
        label = self._style(verdict.keyword, "bold " + VERDICT_STYLES[verdict.keyword])
        reason = names.demangle_text(verdict.reason)
        lines = [f"{label} {self._style(f'{demangle(verdict.symbol)}: {reason}')}"]
        if source_line := differ.get_cited_line(verdict):
            lines.append(self._format_source_line(source_line))
        check_lines = format_checks(entry.get_checks(verdict))
        check_lines += format_machine_check(entry.get_machine_check(verdict))
        lines += [self._style(f"  {line}") for line in check_lines]
        lines += [self._style(f"  {names.format_obstacle(item)}") for item in verdict.obstacles]
        if (diff := differ.diff_variant(verdict)) is None:
            return [*lines, "  No code was recorded to compare.", ""]
        details = [get_state(verdict).capitalize(), *entry.get_badges(verdict)]
        if verdict.bytes:
            other = f"{diff.other.function.bytes:,} for {demangle(verdict.compared_with)}"
            details.append(f"{verdict.bytes:,} bytes against {other}")
        details.append(f"estimated gain {names.format_percent(entry.get_valid_gain(verdict))}")
        if measured := format_measurement(entry.get_measurement(verdict)):
            details.append(f"measured gain {measured}")
        lines += [self._style("  " + "; ".join(details)), ""]
        lines += self._format_instructions("New instructions", diff.new_instructions)
        lines += self._format_instructions("No longer used", diff.replaced_instructions)
        differing = [block for block in diff.blocks if block.differs]
        title = f"Differences in {format_count(len(differing), 'block')}, hottest first"
        equal_note = "The GIMPLE is the same apart from names and order."
        lines.append("  " + (self._style(title, "bold") if differing else equal_note))
        if visible := diff.blocks if self._show_all else differing[:_MAX_BLOCKS]:
            titles = demangle(verdict.compared_with), demangle(verdict.symbol)
            lines += self._format_row(*titles, " ", "bold")
        for block in visible:
            lines += self._format_block(diff, block)
        if len(differing) > len(visible):
            omitted = format_count(len(differing) - len(visible), "more block")
            lines += ["", f"  ... and {omitted}; --all shows everything"]
        return [*lines, ""]

    def _format_instructions(self, title: str, uses: list[InstructionUse]) -> list[str]:
        if not uses:
            return []
        visible = uses if self._show_all else uses[:_MAX_INSTRUCTIONS]
        rows = []
        for use in visible:
            counts = format_count(use.count, "use"), f"{format_frequency(use.runs_per_call)} a call"
            rows.append([*make_row(use.text, *counts), (use.source, "dim")])
        lines = ["    " + line for line in self._terminal.format_table(rows, "<>><")]
        if remaining := [use.text.split()[0] for use in uses[len(visible) :]]:
            lines.append(self._style("    and " + ", ".join(remaining)))
        return ["  " + self._style(title, "bold"), *lines, ""]

    def _format_block(self, diff: VersionDiff, block: BlockPair) -> list[str]:
        lines = ["", *map(self._format_source_line, block.sources)]
        left = _format_heading(diff.other.frequencies, block.other)
        right = _format_heading(diff.variant.frequencies, block.variant)
        lines += self._format_row(left, right, " ", "bold")
        for differs, group in groupby(block.rows, key=lambda row: row[2]):
            rows = list(group)
            omitted = len(rows) - 2 * _CONTEXT_ROWS
            if not differs and not self._show_all and omitted > 1:
                ellipsis = f"... {omitted} more the same"
                rows[_CONTEXT_ROWS:-_CONTEXT_ROWS] = [(ellipsis, ellipsis, False)]
            for left, right, _ in rows:
                marker = " " if not differs else "|" if left and right else "<" if left else ">"
                lines += self._format_row(left, right, marker, "" if differs else "dim")
        return lines

    def _format_source_line(self, source_line: SourceLine) -> str:
        return self._style(("  " + "  ".join(source_line)).rstrip(), "cyan")

    def _format_row(self, left: str, right: str, marker: str, style: str) -> Iterator[str]:
        """Yield `left` and `right` side by side, wrapping each at the column width."""
        wrapped = [chop_cells(escape_text(text), self._width) or [""] for text in (left, right)]
        for old, new in zip_longest(*wrapped, fillvalue=""):
            padded = self._style(old, style or "red") + " " * (self._width - cell_len(old))
            yield f"  {padded} {marker} {self._style(new, style or 'green')}".rstrip()


def _format_heading(frequencies: list[float], block: int | None) -> str:
    if block is None:
        return "(no such block)"
    return f"bb{block}: {format_frequency(frequencies[block])} a call"
