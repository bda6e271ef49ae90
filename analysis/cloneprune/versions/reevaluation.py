"""Re-evaluates a report's verdicts with another --min-gain, without compiling."""

from cloneprune.code.instructions import RecordedChecker
from cloneprune.formats.report import Report, translate_parse_errors
from cloneprune.formats.verdict import Verdict
from cloneprune.policy import Policy
from cloneprune.versions.pruning import ASSEMBLER_SECTION, evaluate_versions


def reevaluate_verdicts(report: Report, min_gain: float) -> list[Verdict] | None:
    """The verdicts of the same build with --min-gain set to the fraction `min_gain`.

    None for a report on automatic clones, and for format 1, which lacks the assembler results.
    """
    record = report.read_record()
    if record.stage != "versions" or report.plan.version == "1":
        return None
    policy = Policy(record.options)
    policy.min_gain = min_gain
    with translate_parse_errors(report.path):
        checker = RecordedChecker(report.get_rows(ASSEMBLER_SECTION), list(record.targets.values()))
        return evaluate_versions(record, policy, checker).verdicts
