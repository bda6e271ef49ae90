"""Decides whether a run is evidence for a clone, against it, or neither."""

from cloneprune import ir
from cloneprune.interpreter.program import ExecutionResult
from cloneprune.ir.enumeration import Enum
from cloneprune.ir.function import GimpleLoop
from cloneprune.ir.types import INTEGER
from cloneprune.validate.executor import DifferentialExecutor, DifferentialRun, Scope
from cloneprune.validate.inputs import clamp_to_range
from cloneprune.validate.pairing import SOURCE
from cloneprune.validate.regions import ENTRY


class RunClass(Enum):
    MATCH = "match"
    MISMATCH = "mismatch"
    # The sides differ, but the validator's own model may be the cause.
    INCONCLUSIVE = "inconclusive"
    # The input cannot arise at the region's start, or the source has undefined behavior on it.
    PRECONDITION_VIOLATED = "precondition violated"


def classify_run(executor: DifferentialExecutor, run: DifferentialRun) -> RunClass:
    source, target = run.results[SOURCE], run.results[-1]
    is_valid = run.satisfies_guards and not source.is_undefined
    if not run.difference:
        return RunClass.MATCH if is_valid else RunClass.PRECONDITION_VIOLATED
    # These preconditions are costly, so only a run with a difference is tested for them.
    is_valid &= (
        _satisfies_ranges(executor, run)
        and executor.refinement.stays_in_bounds(source)
        and executor.entry_state.can_reach_iterations(run.input)
        and not executor.refinement.folds_hidden_table(source, target)
    )
    if executor.loop_shortener:
        # Values that are carried in registers go stale over skipped iterations.
        return RunClass.INCONCLUSIVE
    if not is_valid:
        return RunClass.PRECONDITION_VIOLATED
    # Calls without side effects are uninterpreted functions, so both sides need the same ones.
    is_conclusive = source.pure_callees == target.pure_callees
    source_calls, target_calls = ([call[0] for call in side.events] for side in (source, target))
    if executor.scope is not Scope.REGION and (source_calls or target_calls):
        # Other passes replace calls, and drop stores that they know a callee will not read. A callee
        # also sees the addresses of local variables, which each function numbers separately.
        is_conclusive &= source_calls == target_calls and run.difference.is_certain
        is_conclusive &= executor.scope is not Scope.REFERENCE_WITH_OTHER_LOCALS
    elif executor.scope is not Scope.REGION:
        is_conclusive = True
    return RunClass.MISMATCH if is_conclusive else RunClass.INCONCLUSIVE


def is_independent_of_cut_points(executor: DifferentialExecutor, run: DifferentialRun) -> bool:
    """Whether a wider region would show the difference of `run` too."""
    return bool(run.difference and run.difference.is_certain) and executor.entry_state.is_exact()


def proves_miscompile(executor: DifferentialExecutor, run: DifferentialRun) -> bool:
    """False if GCC may have known that the state or overlap cannot arise, or what a callee reads."""
    is_from_entry = executor.region.starts[SOURCE] == ENTRY and not run.results[SOURCE].events
    is_certain = is_from_entry or is_independent_of_cut_points(executor, run)
    return is_certain and not run.input.has_overlap()


def satisfies_loop_bounds(
    function: ir.Function, loops: list[GimpleLoop], result: ExecutionResult
) -> bool:
    """Whether each of `loops` stayed within GCC's bound on its iterations."""
    for loop in loops:
        entries, *repeats = (
            result.edge_counts.get(edge, 0) for edge in function.in_edges[loop.header]
        )
        if loop.bound and entries and entries + sum(repeats) > entries * loop.bound:
            return False
    return True


def _satisfies_ranges(executor: DifferentialExecutor, run: DifferentialRun) -> bool:
    """Whether the source stayed within GCC's iteration bounds and value ranges."""
    function, result = executor.region.functions[SOURCE], run.results[SOURCE]
    return satisfies_loop_bounds(function, executor.region.list_loops(SOURCE), result) and all(
        clamp_to_range(value, value_range, function.get_type(name)) == value
        for name, value in result.registers.items()
        if (value_range := executor.constraints.ranges.get(name))
        and function.get_type(name).kind == INTEGER
    )
