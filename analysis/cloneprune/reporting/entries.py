"""A build's functions and the states of their variants, shared by all output formats."""

from collections.abc import Iterable
from dataclasses import dataclass

from cloneprune.formats.check import DIFFERS, Check
from cloneprune.formats.measurement import Measurement
from cloneprune.formats.report import Report
from cloneprune.formats.verdict import SourceFunction, Verdict
from cloneprune.reporting.measured import load_measurements
from cloneprune.reporting.names import demangle, demangle_text, format_location

KEPT, SHARED, REDUNDANT, REMOVED = "kept", "shared", "redundant", "removed"
NOT_CLONED = "not cloned"
STATES = (KEPT, SHARED, REDUNDANT, REMOVED, NOT_CLONED)
FAILED_CHECK = "failed a check"


def get_state(verdict: Verdict) -> str:
    if not verdict.prune:
        return SHARED if verdict.shared_with else KEPT
    if verdict.subject.kind == "auto":
        return NOT_CLONED
    return REDUNDANT if verdict.is_in_object else REMOVED


def sum_kept_bytes(verdicts: Iterable[Verdict]) -> int:
    """Return the size in bytes of the variants in `verdicts` that --prune keeps."""
    return sum(verdict.bytes for verdict in verdicts if get_state(verdict) == KEPT)


def format_name(subject: SourceFunction) -> str:
    """Return the name of `subject`, with C++ parameter types to distinguish overloads."""
    symbol, name = subject.symbol, demangle(subject.symbol)
    return name if name != symbol or symbol.startswith(subject.name + ".") else subject.name


@dataclass(eq=False)
class Entry:
    """One function of one translation unit."""

    report: Report
    subject: SourceFunction
    name: str
    verdicts: list[Verdict]

    @property
    def location(self) -> str:
        return format_location(self.subject.file, self.subject.line)

    @property
    def was_cloned(self) -> bool:
        return self.subject.kind != "auto" or not all(verdict.prune for verdict in self.verdicts)

    def get_checks(self, verdict: Verdict) -> list[Check]:
        """Return one validation result for each compilation of the automatic clone."""
        return self.report.checks.get(verdict.symbol, [])

    def get_machine_check(self, verdict: Verdict) -> Check | None:
        """Return the result of running the machine code, if the clone reached that step."""
        return self.report.machine_checks.get(verdict.symbol)

    def get_measurement(self, verdict: Verdict) -> Measurement | None:
        return load_measurements(self.report).get(verdict.symbol)

    def has_failed_check(self, verdict: Verdict) -> bool:
        """Return whether any attempt miscompiled the clone, even if a retry passed."""
        return any(check.state == DIFFERS for check in self.get_checks(verdict))

    def has_any_failure(self, verdict: Verdict) -> bool:
        """Return whether the clone failed a check, or changed the workload's result in tuning."""
        measurement = self.get_measurement(verdict)
        return self.has_failed_check(verdict) or bool(measurement and measurement.fault)

    def is_incorrect(self, verdict: Verdict) -> bool:
        """Return whether the clone has a failure that no retry corrected."""
        measurement = self.get_measurement(verdict)
        has_fault = bool(measurement and measurement.fault)
        return has_fault or (verdict.prune and self.has_failed_check(verdict))

    def get_valid_gain(self, verdict: Verdict) -> float | None:
        """Return the estimated gain, or None for incorrect code, whose speed is irrelevant."""
        return None if self.is_incorrect(verdict) else verdict.gain

    def format_reason(self, verdict: Verdict) -> str:
        """Return `verdict.reason`, demangled and without the prefix that repeats the state."""
        return demangle_text(verdict.reason.removeprefix(f"{NOT_CLONED}: "))

    def get_badges(self, verdict: Verdict) -> list[str]:
        """Return the short labels that are displayed before `verdict.reason`."""
        checks, measured = self.get_checks(verdict), self.get_measurement(verdict)
        badges = {
            "in the plan": measured and measured.is_chosen,
            "changes the result": measured and measured.fault,
            "VEX only": verdict.is_vex_reencoding,
            FAILED_CHECK: self.has_failed_check(verdict),
            "checked": checks and checks[-1].has_passed and not verdict.prune,
        }
        return [badge for badge, applies in badges.items() if applies]


def collect_entries(reports: list[Report]) -> list[Entry]:
    """Group the verdicts of `reports` by function, sorted by source location."""
    entries: dict[tuple[Report, str], Entry] = {}
    for report in reports:
        for verdict in report.verdicts:
            subject = verdict.subject
            if (key := (report, subject.symbol)) not in entries:
                entries[key] = Entry(report, subject, format_name(subject), [])
            entries[key].verdicts.append(verdict)
    return sorted(entries.values(), key=lambda e: (e.subject.file, e.subject.line, e.name))
