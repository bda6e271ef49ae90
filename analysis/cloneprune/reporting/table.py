"""The text of `cloneprune report`: totals, advice, and all variants or the largest functions."""

import math

from cloneprune.formats.verdict import Verdict
from cloneprune.reporting import names
from cloneprune.reporting.advice.suggestions import Advice
from cloneprune.reporting.advice.wording import format_advice
from cloneprune.reporting.check import format_checks
from cloneprune.reporting.entries import NOT_CLONED, Entry, format_name, get_state, sum_kept_bytes
from cloneprune.reporting.measured import format_measurement
from cloneprune.reporting.names import format_count, format_percent, format_size, join_names
from cloneprune.reporting.summary import Summary
from cloneprune.reporting.terminal import VERDICT_STYLES, Cell, Terminal, make_header, make_row

_MAX_LINES = 60
_MAX_NAMES = 3
# The limits of an abbreviated report.
_MAX_SUGGESTIONS = 8
_MIN_ROWS, _MAX_ROWS = 5, 12
_HEADER_LINES = 2
_MEASURED_COLUMN = 4
type _Tables = dict[Advice, list[str]]


class ReportFormatter:
    def __init__(self, summary: Summary, terminal: Terminal) -> None:
        self._summary, self._terminal, self._style = summary, terminal, terminal.style_text

    def format_totals(self) -> list[str]:
        summary = self._summary
        functions = format_count(len(summary.cloned), "multiversioned function")
        lines = [self._style(f"{functions} in {format_count(summary.file_count, 'file')}", "bold")]
        for state, total in summary.totals.items():
            if total.variants and state != NOT_CLONED:
                label = f"  {format_count(total.variants, 'variant')} {state}"
                lines.append(f"{label}: {summary.describe_bytes(state)}".removesuffix(": "))
        if summary.failures:
            functions = join_names(list({entry.name: 0 for entry in summary.failures}), _MAX_NAMES)
            failed = f"{format_count(len(summary.failures), 'clone')} failed a check"
            lines.append(self._style(f"  {failed}, in {functions}; `explain` shows how", "red"))
        return [*lines, summary.describe_threshold()] if summary.threshold else lines

    def format_report(self, is_full: bool, include_uncloned: bool) -> list[str]:
        summary, totals = self._summary, self.format_totals()
        entries = summary.select_entries(include_uncloned)
        if count := len(summary.entries) - len(entries):
            functions = format_count(count, "function")
            totals.append(f"  {functions} got no automatic clone; --all says why")
        tables = {}
        for advice, table in summary.build_target_tables().items():
            tables[advice] = [self._style("Suggested attribute", "bold")] * table.is_suggestion
            tables[advice] += self._format_section(table.title, table.rows, "<>>>>>>>")
            tables[advice] += map(self._style, table.notes)
        pending = [advice for advice in summary.advice if advice.unneeded]
        if is_full or sum(len(entry.verdicts) for entry in entries) < _MAX_LINES:
            suggestions = self._format_advice([a for a in pending if a not in tables], math.inf)
            sections = suggestions, self._format_dropped(None), self._format_variants(entries)
            lines = _join_sections(totals, *tables.values(), *sections)
            if is_full or len(lines) <= _MAX_LINES:
                return lines
        return self._abbreviate(totals, tables, sorted(pending, key=lambda a: -a.saved_bytes))

    def _abbreviate(self, header: list[str], tables: _Tables, pending: list[Advice]) -> list[str]:
        footer = ["--full lists every attribute and variant."]
        ranking = self._format_dropped(_MAX_ROWS) or self._format_tuned() or self._format_largest()

        def join_report(header: list[str], pending: list[Advice], row_count: int) -> list[str]:
            suggestions = self._format_advice(pending, _MAX_SUGGESTIONS)
            return _join_sections(header, suggestions, ranking[: _HEADER_LINES + row_count], footer)

        for advice, table in tables.items():
            # A macro whose table would exceed _MAX_LINES is listed as a suggestion instead.
            others = [other for other in pending if other is not advice]
            if len(join_report(_join_sections(header, table), others, _MIN_ROWS)) > _MAX_LINES:
                break
            header, pending = _join_sections(header, table), others
        return join_report(header, pending, _MAX_LINES - len(join_report(header, pending, 0)))

    def _format_advice(self, all_advice: list[Advice], max_lines: float) -> list[str]:
        """Format `all_advice` in at most `max_lines` lines, never truncating an attribute."""
        lines: list[str] = []
        for index, advice_lines in enumerate(map(format_advice, all_advice)):
            if len(lines) + len(advice_lines) > max_lines:
                lines.append(f"  and {format_count(len(all_advice) - index, 'more attribute')}")
                break
            lines += map(self._style, advice_lines)
        return [self._style("Suggested attributes", "bold"), *lines] if lines else []

    def _format_largest(self) -> list[str]:
        """Tabulate by function, since one large function's variants could fill the table."""
        rows = [make_header("Bytes", "After --prune", "Needs", "Best gain", "Function")]
        for entry in sorted(self._summary.cloned, key=_sum_bytes, reverse=True)[:_MAX_ROWS]:
            needed = [verdict for verdict in entry.verdicts if not verdict.prune]
            gain = format_percent(max((v.gain for v in needed if v.gain is not None), default=None))
            sizes = format_size(_sum_bytes(entry)), f"{sum_kept_bytes(needed):,}"
            count = f"{len(needed)} of {len(entry.verdicts)}"
            rows.append(make_row(*sizes, count, gain, f"{entry.name}  {entry.location}"))
        return self._format_section("Functions with the most bytes of variants", rows, ">>>><")

    def _format_tuned(self) -> list[str]:
        selected = [
            (measured, entry, verdict)
            for entry in self._summary.cloned
            for verdict in entry.verdicts
            if (measured := entry.get_measurement(verdict)) and measured.is_chosen
        ]
        rows = [make_header("Time", "Gain", "Measured", "Bytes", "Variant", "Function")]
        for measured, entry, verdict in sorted(selected, key=lambda item: -item[0].time_fraction):
            gains = format_percent(verdict.gain), format_measurement(measured) or "-"
            numbers = format_percent(measured.time_fraction), *gains, format_size(verdict.bytes)
            rows.append(make_row(*numbers, verdict.target, entry.name))
        return self._format_section("Clones that tuning chose", rows, ">>>><<") if selected else []

    def _format_dropped(self, max_rows: int | None) -> list[str]:
        if not (threshold := self._summary.threshold) or not threshold.dropped:
            return []
        rows = [make_header("Bytes", "Gain", "Variant", "Function")]
        for verdict in sorted(threshold.dropped, key=lambda verdict: -verdict.bytes)[:max_rows]:
            location = names.format_location(verdict.subject.file, verdict.subject.line)
            cells = format_size(verdict.bytes), format_percent(verdict.gain), verdict.target
            rows.append(make_row(*cells, f"{format_name(verdict.subject)}  {location}"))
        return self._format_section("Dropped by the threshold, largest first", rows, ">><<")

    def _format_section(self, title: str, rows: list[list[Cell]], alignment: str) -> list[str]:
        lines = self._terminal.format_table(rows, alignment)
        return [self._style(title, "bold"), *("  " + line for line in lines)]

    def _format_variants(self, entries: list[Entry]) -> list[str]:
        """List all variants. Function names get a separate line, as C++ names are too long."""
        rows = [make_header("Variant", "Verdict", "State", "Gain", "Measured", "Bytes", "Reason")]
        rows += [_build_row(entry, verdict) for entry in entries for verdict in entry.verdicts]
        if not (is_tuned := any(row[_MEASURED_COLUMN][0] for row in rows[1:])):
            rows = [row[:_MEASURED_COLUMN] + row[_MEASURED_COLUMN + 1 :] for row in rows]
        formatted = iter(self._terminal.format_table(rows, "<<<>>><" if is_tuned else "<<<>><"))
        lines = ["  " + next(formatted)] if entries else []
        for entry in entries:
            lines.append(self._terminal.format_heading(entry.name, entry.location))
            for verdict in entry.verdicts:
                lines.append("  " + next(formatted))
                checks = entry.get_checks(verdict) if entry.has_failed_check(verdict) else []
                lines += [self._style(f"    {line}") for line in format_checks(checks)]
        return lines


def _build_row(entry: Entry, verdict: Verdict) -> list[Cell]:
    state = get_state(verdict)
    style = "dim" if state == NOT_CLONED else VERDICT_STYLES[verdict.keyword]
    style = "red" if entry.is_incorrect(verdict) else style
    reason = "".join(f"[{badge}] " for badge in entry.get_badges(verdict))
    gain = format_percent(entry.get_valid_gain(verdict))
    gains = gain, format_measurement(entry.get_measurement(verdict))
    details = make_row(*gains, format_size(verdict.bytes), reason + entry.format_reason(verdict))
    return [(verdict.target, ""), (verdict.keyword, style), (state, style), *details]


def _sum_bytes(entry: Entry) -> int:
    return sum(verdict.bytes for verdict in entry.verdicts if get_state(verdict) != NOT_CLONED)


def _join_sections(*sections: list[str]) -> list[str]:
    return [line for lines in sections if lines for line in ("", *lines)][1:]
