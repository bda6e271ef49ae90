"""Serializes a plan, with a comment that gives the demangled name of each function."""

from cloneprune.formats.plan import Plan
from cloneprune.formats.report import Report
from cloneprune.formats.syntax import encode_text
from cloneprune.reporting.entries import format_name
from cloneprune.reporting.names import escape_text


def serialize_plan(plan: Plan, reports: list[Report]) -> bytes:
    planned = {entry.function for entries in plan.units.values() for entry in entries}
    subjects = {v.subject.symbol: v.subject for report in reports for v in report.verdicts}
    names = {symbol: format_name(subjects[symbol]) for symbol in planned & subjects.keys()}
    comments = {symbol: escape_text(name) for symbol, name in names.items() if name != symbol}
    return encode_text("\n".join([*plan.to_lines(comments), ""]))
