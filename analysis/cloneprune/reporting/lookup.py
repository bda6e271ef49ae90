"""Looks up a function by symbol, source name or demangled name."""

import os
from dataclasses import dataclass, replace

from cloneprune.errors import UsageError
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.formats.report import Report
from cloneprune.reporting.entries import Entry, collect_entries
from cloneprune.reporting.names import demangle, escape_text, strip_bracket_suffix, suggest_names
from cloneprune.reporting.terminal import track_progress

_MAX_CHOICES = 12


@dataclass
class RecordedFunction:
    """A compiled function, with the report and record that contain it."""

    report: Report
    record: Record
    symbol: str
    function: CompiledFunction


def filter_by_unit(reports: list[Report], unit: str | None) -> list[Report]:
    """Filter `reports` by `unit`: the name of a source file or, if ambiguous, of a report file."""
    if unit is None:
        return reports
    names = {report: (report.unit, os.path.basename(report.path)) for report in reports}
    if not (selected := [report for report in reports if os.path.basename(unit) in names[report]]):
        candidates = [report.unit for report in reports]
        raise UsageError(f"no report is for {escape_text(unit)}{suggest_names(unit, candidates)}")
    return selected


def find_entries(reports: list[Report], name: str) -> list[Entry]:
    """Return the functions called `name`. A variant's symbol selects only its own verdict."""
    entries = []
    candidates: list[str] = []
    for entry in collect_entries(reports):
        names = _get_spellings(entry.subject.symbol) | _expand_source_name(entry.subject.name)
        candidates += names
        if name in names or (name.endswith(".default") and name.removesuffix(".default") in names):
            entries.append(entry)
        elif selected := [v for v in entry.verdicts if name in _get_spellings(v.symbol)]:
            entries.append(replace(entry, verdicts=selected))
    if not entries:
        hint = suggest_names(name, candidates) or "; `cloneprune report` lists those that have one"
        raise UsageError(f"no verdict is about {escape_text(name)}{hint}")
    return entries


def find_function(reports: list[Report], name: str) -> RecordedFunction:
    """Return the recorded function called `name`. A symbol takes precedence over a source name."""
    by_symbol: list[RecordedFunction] = []
    by_source: list[RecordedFunction] = []
    candidates: set[str] = set()
    for report in track_progress(reports, "Reading records"):
        record = report.read_record()
        for symbol in (*record.functions, *record.aliases):
            if function := record.get_function(symbol):
                spellings = _get_spellings(symbol)
                source_names = _expand_source_name(function.source_name)
                base, dot, suffix = symbol.partition(".")
                source_names |= {source + dot + suffix for source in source_names}
                source_names |= _get_spellings(base)
                candidates |= spellings | source_names
                if name in spellings | source_names:
                    recorded = RecordedFunction(report, record, symbol, function)
                    (by_symbol if name in spellings else by_source).append(recorded)
    if not by_symbol and not by_source:
        default_hint = "; for one without clones, add --record NAME to flags"
        hint = suggest_names(name, candidates) or default_hint
        raise UsageError(f"no function {escape_text(name)} is recorded{hint}")
    recorded = _select_unique(name, by_symbol or by_source)
    if not recorded.report.get_validated_function(recorded.record, recorded.function.symbol):
        raise UsageError(f"{escape_text(name)} was too large for its body to be recorded")
    return recorded


def _select_unique(name: str, matches: list[RecordedFunction]) -> RecordedFunction:
    # Deduplicate inline functions, whose symbol and GIMPLE are equal in every unit.
    distinct = list({(m.symbol, m.function.gimple_text): m for m in reversed(matches)}.values())
    if len({(match.symbol, match.report.path) for match in distinct}) == 1:
        return matches[0]
    needs_unit = len({match.symbol for match in distinct}) < len(distinct)
    options = {m.report: f" --unit {os.path.basename(m.report.path)}" for m in distinct}
    choices = sorted(escape_text(m.symbol + needs_unit * options[m.report]) for m in distinct)
    if len(choices) > _MAX_CHOICES:
        choices[_MAX_CHOICES:] = [f"and {len(choices) - _MAX_CHOICES} more"]
    raise UsageError("\n  ".join([f"{escape_text(name)} could be any of these:", *choices]))


def _get_spellings(symbol: str) -> set[str]:
    return {symbol, demangle(symbol)}


def _expand_source_name(name: str) -> set[str]:
    """Return the names that match `name`: `ns::f<int>` is also found as `ns::f` and `f`."""
    without_arguments = strip_bracket_suffix(name, "<", ">")
    return {name, without_arguments, without_arguments.rpartition("::")[2]}
