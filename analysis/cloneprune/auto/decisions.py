"""The decision on each function's clone for each target, and the verdict that reports it."""

from cloneprune.auto.allocate import get_min_gain
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.auto.targets import CloneTarget
from cloneprune.code import reasons
from cloneprune.code.instructions import InstructionChecker
from cloneprune.formats.check import Check
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary
from cloneprune.formats.plan import Recipe
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.formats.verdict import SourceFunction, Verdict

# Only a dump or a report needs obstacles.
lazy from cloneprune.auto.obstacles import LoopAnalysis, merge_obstacles, read_loop_analyses

# The rejections that better vectorization could have avoided.
_VECTORIZATION_REJECTIONS = (
    *(RejectionKind.LOW_LOOP_FRACTION, RejectionKind.LOW_VECTORIZATION),
    *(RejectionKind.LOW_VECTORIZATION_FOR_TARGET, RejectionKind.NOT_VECTORIZED),
    *(RejectionKind.NO_GAIN, RejectionKind.LOW_GAIN, RejectionKind.DUPLICATE_CODE),
)


class CloneDecision:
    def __init__(self, summary: FunctionSummary, target: CloneTarget) -> None:
        self.summary, self.target = summary, target
        self.symbol = f"{summary.symbol}.{target.suffix}"
        # Only a tuning build names its recipes.
        self.recipe, self.recipe_name = Recipe(), ""
        self.vectors: VectorizationSummary | None = None
        # The original and the clone, if the clone was compiled to the end.
        self.code: tuple[CompiledFunction, CompiledFunction] | None = None
        self.estimate: CloneEstimate | None = None
        # The estimates of the callee clones that this clone calls directly.
        self.callees: list[CloneEstimate] = []
        # One check per validated compile, and the checks that were the only reason for a rejection.
        self.checks: list[Check] = []
        self.failed_checks: list[Check] = []
        # The result of running the last compile's machine code, if it passed the other checks.
        self.machine_check: Check | None = None
        # An allocatable clone is valid and not forced, so a budget allocation may select it.
        self.is_allocatable = self.is_kept = self.is_forced = False
        self.rejection: OptionalRejection = None


def build_verdicts(
    record: Record, decisions: list[CloneDecision], assembler: InstructionChecker
) -> list[Verdict]:
    assembler.register_variants([decision.code[::-1] for decision in decisions if decision.code])
    subjects: dict[FunctionSummary, SourceFunction] = {}
    verdicts = []
    analyses = read_loop_analyses(record)
    # A clone that was not compiled takes the loops of the previous target, or of its original.
    last_loops: dict[FunctionSummary, list[LoopAnalysis]] = {}
    for decision in decisions:
        summary, is_kept = decision.summary, decision.is_kept
        if summary not in subjects:
            location = record.decode_location(summary.location)
            subjects[summary] = SourceFunction(
                summary.symbol, summary.source_name, *location, "auto"
            )
            last_loops[summary] = analyses.get((summary.symbol, ""), [])
        loops = analyses.get((summary.symbol, decision.target.name), last_loops[summary])
        last_loops[summary] = loops
        failures = [check.reason for check in decision.checks if not check.has_passed]
        if is_kept:
            text = "; ".join([_explain_gain(record, decision, assembler), *failures[:1]])
        else:
            # The first validation failure is the cause of whatever rejected a retry.
            cause = failures[0] if decision.failed_checks else decision.rejection
            text = f"not cloned: {cause or ''}"
            if isinstance(cause, RejectionReason) and cause.kind in _VECTORIZATION_REJECTIONS:
                text += _explain_loops(loops)
        name = decision.target.name
        verdict = Verdict(subjects[summary], decision.symbol, name, not is_kept, text)
        verdicts.append(verdict)
        verdict.is_in_object, verdict.obstacles = is_kept, merge_obstacles(loops)
        if decision.code and decision.estimate:
            verdict.compared_with = summary.symbol
            verdict.gain, verdict.bytes = decision.estimate.gain, decision.code[1].bytes
    return verdicts


def _explain_loops(loops: list[LoopAnalysis]) -> str:
    """Describes the hottest loop with an obstacle, and the hottest loop if it is vectorized."""
    obstacles = merge_obstacles(loops)[:1]
    descriptions = list(map(str, obstacles))
    if loops and (hottest := loops[0]).is_vectorized and not hottest.obstacle:
        location = f"{hottest.file.rpartition('/')[2]}:{hottest.line}"
        descriptions.insert(0, f"the loop at {location} is vectorized")
    return "; " + ", but ".join(descriptions) if descriptions else ""


def _explain_gain(record: Record, decision: CloneDecision, assembler: InstructionChecker) -> str:
    assert decision.code and decision.estimate
    (original, clone), estimate = decision.code, decision.estimate
    instructions = assembler.find_unsupported(clone, original)
    change = (
        reasons.describe_new_instructions(record, clone, original, instructions)
        if instructions
        else ""
    )
    if decision.is_forced:
        return "; ".join(filter(None, ["kept on request", change]))
    if estimate.callee_clones:
        callees = [f"{symbol}.{decision.target.suffix}" for symbol in estimate.callee_clones[:3]]
        return f"calls {', '.join(callees)} directly, gaining {estimate.gain:.0%} in all"
    cost = f"for {clone.bytes} bytes" if estimate.entry.has_entry_test else "when clones call it"
    text = f"{change or 'its loops are optimized further'}, gaining {estimate.gain:.0%} {cost}"
    optimistic_gain = estimate.compute_optimistic_gain(estimate.original_cost)
    if estimate.gain < get_min_gain(None, is_measured=False) <= optimistic_gain:
        text += f", and {optimistic_gain:.0%} on the paths through its vector loops"
    return text
