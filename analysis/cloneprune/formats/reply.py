"""The backend's reply: decisions for the plugin to apply, and diagnostics for the user."""

from cloneprune.formats.plan import UNIT_ID_SECTION, Plan, Removal
from cloneprune.formats.record import Record
from cloneprune.formats.syntax import escape_field, serialize_sections
from cloneprune.formats.verdict import SourceFunction, Verdict
from cloneprune.options import REPORT
lazy from cloneprune.formats import obstacle


class Reply:
    def __init__(self, record: Record) -> None:
        self._record = record
        # A function's verdicts are adjacent.
        self.verdicts: list[Verdict] = []
        self.plan = Plan()
        self.entries = self.plan.units.setdefault(record.source.rpartition("/")[2], [])
        self.warnings: list[str] = []
        # The rows of sections that other modules write and read.
        self.sections: dict[str, list[str]] = {}

    def make_subject(self, symbol: str, name: str, location: str, kind: str) -> SourceFunction:
        return SourceFunction(symbol, name, *self._record.decode_location(location), kind)

    def add_removal(self, removal: Removal) -> None:
        removal.finalize_fingerprint()
        self.entries.append(removal)

    def add_reason(self, function: str, target: str, reason: str) -> None:
        """Tell the plugin the reason for the decision on a stale plan entry."""
        row = "\t".join(map(escape_field, (function, target, reason)))
        self.sections.setdefault("reasons", []).append(row)

    def serialize(self) -> str:
        sections = {"plan": self.plan.to_lines(), "dump": self._format_dump()}
        sections |= {"warnings": self.warnings, **self.sections}
        if REPORT.name in self._record.options:
            for fields, _ in self._record.get_sections(UNIT_ID_SECTION):
                sections[UNIT_ID_SECTION] = fields
            sections["verdicts"] = [verdict.to_row() for verdict in self.verdicts]
            if rows := [item.to_row(v.symbol) for v in self.verdicts for item in v.obstacles]:
                sections[obstacle.SECTION] = rows
        return serialize_sections("reply", sections)

    def _format_dump(self) -> list[str]:
        by_subject: dict[SourceFunction, list[Verdict]] = {}
        for verdict in self.verdicts:
            by_subject.setdefault(verdict.subject, []).append(verdict)
        lines = []
        for subject, verdicts in by_subject.items():
            keyword = "PRUNE" if all(verdict.prune for verdict in verdicts) else "NOPRUNE"
            lines.append(f"{keyword}: {subject.name}")
            lines += [f"  {v.keyword} {v.symbol}: {v.reason}" for v in verdicts]
        # A newline in a file name would otherwise split a dump line.
        return [line.replace("\n", " ") for line in lines]
