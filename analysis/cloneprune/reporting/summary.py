"""Aggregates the verdicts of a build into totals, advice and the JSON report."""

from dataclasses import asdict, dataclass
from functools import cached_property

from cloneprune.formats.check import NOT_RUN
from cloneprune.formats.report import Report
from cloneprune.formats.verdict import Verdict
from cloneprune.reporting import entries
from cloneprune.reporting.advice import wording
from cloneprune.reporting.advice.attributes import find_attributes
from cloneprune.reporting.advice.suggestions import Advice, Adviser
from cloneprune.reporting.advice.targets import count_functions, summarize_targets
from cloneprune.reporting.entries import KEPT, REDUNDANT, REMOVED, SHARED, Entry, get_state
from cloneprune.reporting.names import format_count
from cloneprune.reporting.threshold import apply_threshold

JSON_VERSION = 1


@dataclass
class StateTotal:
    variants: int = 0
    bytes: int = 0


class Summary:
    def __init__(self, reports: list[Report], min_gain: float | None) -> None:
        self.threshold = None if min_gain is None else apply_threshold(reports, min_gain)
        self._reports, self._adviser = reports, Adviser()
        self.entries = entries.collect_entries(reports)
        self.cloned = [entry for entry in self.entries if entry.was_cloned]
        # An entry occurs once for each of its clones that failed a check.
        self.failures = [e for e in self.entries for v in e.verdicts if e.has_any_failure(v)]
        self.file_count = len({entry.report.path for entry in self.cloned})
        verdicts = [verdict for entry in self.entries for verdict in entry.verdicts]
        self._has_copies = any(get_state(v) == SHARED and v.is_in_object for v in verdicts)
        self.totals = {state: StateTotal() for state in entries.STATES}
        for verdict in verdicts:
            self.totals[get_state(verdict)].variants += 1
            self.totals[get_state(verdict)].bytes += verdict.bytes

    def describe_bytes(self, state: str) -> str:
        """Return the total size of the variants in `state` as text; "" if it is 0 or not cloned."""
        savable = "bytes savable with --prune"
        labels = {KEPT: "bytes", REDUNDANT: savable, REMOVED: "bytes saved"}
        labels[SHARED] = savable if self._has_copies else labels[REMOVED]
        count = self.totals[state].bytes
        return f"{count:,} {labels[state]}" if count and state in labels else ""

    def select_entries(self, include_uncloned: bool) -> list[Entry]:
        """Return the entries to list, always including those with a clone that failed a check."""
        failed = set(self.failures)
        return [e for e in self.entries if include_uncloned or e.was_cloned or e in failed]

    def describe_threshold(self) -> str:
        """Return a sentence on the effect of --min-gain, or "" without that option."""
        if (threshold := self.threshold) is None:
            return ""
        return (
            f"As with --min-gain {threshold.min_gain * 100:g}, which would drop "
            f"{format_count(len(threshold.dropped), 'more variant')} and keep "
            f"{self.totals[KEPT].bytes:,} bytes instead of {threshold.kept_bytes_before:,}"
        )

    @cached_property
    def advice(self) -> list[Advice]:
        """The advice for each target_clones attribute, in source order."""
        attributes = find_attributes(self._reports, self.entries)
        return list(map(self._adviser.advise_attribute, attributes))

    def build_target_tables(self) -> dict[Advice, wording.TargetTable]:
        """Return a table for each macro and duplicated target list, by descending code size."""
        tables = {a: wording.build_macro_table(a) for a in self.advice if a.attribute.has_macro}
        for advice in self._adviser.advise_duplicates(self.advice):
            tables[advice] = wording.build_duplicates_table(advice)
        return dict(sorted(tables.items(), key=lambda item: -item[0].attribute.sum_bytes()))

    def to_json(self) -> dict[str, object]:
        threshold = self.threshold
        dropped = [verdict.symbol for verdict in threshold.dropped] if threshold else []
        return {
            "version": JSON_VERSION,
            "totals": {state: asdict(total) for state, total in self.totals.items()},
            "functions": [_serialize_entry(entry) for entry in self.entries],
            "suggestions": [edit for advice in self.advice for edit in _serialize_edits(advice)],
            "macros": [_serialize_macro(a) for a in self.advice if a.attribute.has_macro],
            "threshold": threshold and {"min_gain": threshold.min_gain, "dropped": dropped},
        }


def _serialize_edits(advice: Advice) -> list[dict[str, object]]:
    edit = {"functions": advice.attribute.names, "attribute": advice.replacement}
    sites = [] if advice.replacement is None else advice.attribute.sites
    return [{"file": s.file, "line": s.line, "macro": s.macro or None, **edit} for s in sites]


def _serialize_macro(advice: Advice) -> dict[str, object]:
    return {
        "definitions": [vars(site) for site in advice.attribute.sites if site.macro],
        "functions": count_functions(advice.attribute),
        "targets": [vars(use) for use in summarize_targets(advice.attribute)],
    }


def _serialize_entry(entry: Entry) -> dict[str, object]:
    return {
        "name": entry.name,
        "symbol": entry.subject.symbol,
        "file": entry.subject.file,
        "line": entry.subject.line,
        "unit": entry.report.unit,
        "kind": entry.subject.kind,
        "variants": [_serialize_variant(entry, verdict) for verdict in entry.verdicts],
    }


def _serialize_variant(entry: Entry, verdict: Verdict) -> dict[str, object]:
    checks = [
        {"state": check.state, "reason": check.reason, "counterexample": check.counterexample}
        for check in entry.get_checks(verdict)
    ]
    measured, machine_check = entry.get_measurement(verdict), entry.get_machine_check(verdict)
    unreached_state = NOT_RUN if entry.subject.kind == "auto" else None
    return {
        "symbol": verdict.symbol,
        "target": verdict.target,
        "verdict": verdict.keyword,
        "state": get_state(verdict),
        "reason": verdict.reason,
        "compared_with": verdict.compared_with or None,
        "shared_with": verdict.shared_with or None,
        "vex_only": verdict.is_vex_reencoding,
        "gain": verdict.gain,
        "measured": measured
        and {
            "time_share": measured.time_fraction,
            "gain": measured.gain,
            "margin": measured.margin,
            "chosen": measured.is_chosen,
            "fault": measured.fault or None,
        },
        "bytes": verdict.bytes,
        "obstacles": [
            {**vars(obstacle), "kind": obstacle.kind.name.lower(), "text": str(obstacle)}
            for obstacle in verdict.obstacles
        ],
        "check": {**checks[-1], "earlier": checks[:-1]} if checks else None,
        "machine_code": machine_check.state if machine_check else unreached_state,
        "machine_code_reason": machine_check and machine_check.reason,
    }
