"""Static rules against the compiled original: vector math routines and fusion."""

from cloneprune.code import floating_point
from cloneprune.formats.check import DIFFERS, Check
from cloneprune.formats.record import CompiledFunction
from cloneprune.interpreter.calls import is_vector_routine
from cloneprune.ir.snapshots import Snapshot

_RELAXED_HINT = "; --relaxed-fp allows that"


def check_rounding(
    clone: CompiledFunction, original: CompiledFunction, source: Snapshot
) -> Check | None:
    if routines := sorted(filter(is_vector_routine, clone.callees + original.callees)):
        reason = f"the target decides which elements {routines[0]} computes and rounds"
        # Keeping the clone's loops scalar helps only if the original's are scalar too.
        is_vectorized = any(map(is_vector_routine, original.callees))
        loops = [] if is_vectorized else _find_calling_loops(source, routines)
    elif not floating_point.has_same_contractions(clone, original):
        reason = "it would fuse other floating-point operations"
        loops = find_loops_at(source, floating_point.find_contraction_mismatches(clone, original))
    else:
        return None
    return Check(DIFFERS, reason + _RELAXED_HINT, loops)


def _find_calling_loops(snapshot: Snapshot, routines: list[str]) -> list[int]:
    """The name of a vector routine ends in the name of its scalar function."""
    function, numbers = snapshot.parse_function(), []
    for loop in function.loops.values():
        suffixes = [
            f"_{call.callee}" for call in function.get_direct_statements(loop) if call.callee
        ]
        if any(routine.endswith(tuple(suffixes)) for routine in routines):
            numbers.append(loop.number)
    return numbers


def find_loops_at(snapshot: Snapshot, locations: set[str]) -> list[int]:
    function = snapshot.parse_function()
    return [
        loop.number
        for loop in function.loops.values()
        if not locations.isdisjoint(
            map(function.get_location, function.get_direct_statements(loop))
        )
    ]
