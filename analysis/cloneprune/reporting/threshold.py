"""`report --min-gain`: the verdicts that a build with that threshold would have."""

import copy
from dataclasses import dataclass, field

from cloneprune.auto.rejection import RejectionKind, RejectionReason
from cloneprune.errors import UsageError
from cloneprune.formats.report import Report
from cloneprune.formats.verdict import Verdict
from cloneprune.reporting.entries import NOT_CLONED, sum_kept_bytes
from cloneprune.reporting.terminal import track_progress
from cloneprune.versions.reevaluation import reevaluate_verdicts


@dataclass
class ThresholdEffect:
    min_gain: float
    # The new verdicts of the variants that change from NOPRUNE to PRUNE at `min_gain`.
    dropped: list[Verdict] = field(default_factory=list)
    kept_bytes_before: int = 0


def apply_threshold(reports: list[Report], min_gain: float) -> ThresholdEffect:
    """Replace the verdicts of `reports` with those at `min_gain`, and return the differences."""
    threshold = ThresholdEffect(min_gain)
    for report in track_progress([r for r in reports if r.verdicts], "Recomputing verdicts"):
        old_verdicts = {verdict.symbol: verdict for verdict in report.verdicts}
        threshold.kept_bytes_before += sum_kept_bytes(report.verdicts)
        report.verdicts = _recompute_verdicts(report, min_gain)
        for verdict in report.verdicts:
            old = old_verdicts.get(verdict.symbol, verdict)
            verdict.is_in_object = old.is_in_object
            if verdict.prune and not old.prune:
                threshold.dropped.append(verdict)
    return threshold


def _recompute_verdicts(report: Report, min_gain: float) -> list[Verdict]:
    if report.verdicts[0].subject.kind == "auto":
        return [_recompute_auto_verdict(verdict, min_gain) for verdict in report.verdicts]
    if (verdicts := reevaluate_verdicts(report, min_gain)) is None:
        raise UsageError(f"{report.path} is too old for --min-gain; compile its source again")
    return verdicts


def _recompute_auto_verdict(verdict: Verdict, min_gain: float) -> Verdict:
    """Compare only `verdict.gain`: the clones that the build would try instead are not recorded."""
    if verdict.prune or verdict.gain is None or verdict.gain >= min_gain:
        return verdict
    rejected = copy.copy(verdict)
    reason = RejectionReason(RejectionKind.LOW_GAIN, verdict.gain, min_gain)
    rejected.prune, rejected.reason = True, f"{NOT_CLONED}: {reason}"
    return rejected
