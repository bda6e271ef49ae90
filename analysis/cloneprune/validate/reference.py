"""Checks that a clone's first snapshot, the reference for the rest, is what the original computes.

The two pipelines diverge before that snapshot, as the clone has other features and unrolls more.
"""

from cloneprune.code.reasons import format_location
from cloneprune.formats.check import DIFFERS, Check
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.interpreter.values import Unsupported
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.types import FLOAT
from cloneprune.validate.classification import RunClass
from cloneprune.validate.constant_folding import FoldableOperations
from cloneprune.validate.context import ValidationContext
from cloneprune.validate.counterexample import Counterexample
from cloneprune.validate.executor import Scope
from cloneprune.validate.fp_rules import find_loops_at
from cloneprune.validate.limits import Limits
from cloneprune.validate.pairing import SOURCE, TARGET
from cloneprune.validate.search import DifferenceFound, Search
from cloneprune.validate.speculation import Guards, find_guards, find_speculated_conversions


class Reference:
    """An original's snapshots, and the results that its clones share."""

    def __init__(self, record: Record, snapshots: list[Snapshot], builtins: set[str]) -> None:
        self._record, self.snapshots, self._builtins = record, snapshots, builtins
        self._foldable = FoldableOperations(snapshots[SOURCE], builtins)
        # By the text of a clone's first snapshot.
        self._run_failures: dict[str, Check | None] = {snapshots[SOURCE].text: None}
        # For the first and the final snapshot, by index.
        self._guards: dict[int, Guards] = {}
        if snapshots[SOURCE].has_floats() and snapshots[SOURCE].parse_rules().keeps_exceptions:
            self._guards[SOURCE] = find_guards(snapshots[SOURCE])
            if any(self._guards[SOURCE].values()):
                self._guards[-1] = find_guards(snapshots[-1])

    def check_conversions(self, clone_snapshots: list[Snapshot]) -> Check | None:
        """Returns a failure if the clone hoists a conversion that the original guards."""
        for index, guards in self._guards.items():
            if locations := find_speculated_conversions(clone_snapshots[index], guards):
                conversion = f"the conversion{format_location(self._record, min(locations))}"
                reason = f"{conversion} runs ahead of its range test, and may raise an exception"
                failure = Check(DIFFERS, reason, find_loops_at(clone_snapshots[SOURCE], locations))
                failure.blames_unrolling = True
                return failure
        return None

    def check_folding(self, clone_snapshots: list[Snapshot]) -> Check | None:
        """Returns a failure unless each loop that unrolling would fold is intact in both."""
        if not self._foldable.locations:
            return None
        failure = self._describe_folding(self._foldable.locations[0])
        if _find_transformed_loops(self.snapshots, self._foldable.loops):
            failure.can_retry = False
            return failure
        original, clone = self.snapshots[SOURCE], clone_snapshots[SOURCE]
        foldable = FoldableOperations(clone, self._builtins)
        has_other_loops = len(clone.parse_loops()) != len(original.parse_loops())
        failure.blames_unrolling = has_other_loops or foldable.locations != self._foldable.locations
        failure.blamed_loops = _find_transformed_loops(clone_snapshots, foldable.loops)
        return failure if failure.blames_unrolling or failure.blamed_loops else None

    def check_rtl_unrolling(
        self, original: CompiledFunction, clone: CompiledFunction, clone_source: Snapshot
    ) -> Check | None:
        """The RTL unroller peels the first iterations of a loop of any length, and folds them."""
        for function, source in ((original, self.snapshots[SOURCE]), (clone, clone_source)):
            history = function.machine.get_loops()
            if unrolled := [loop.number for loop in history.values() if loop.unrolled_late > 1]:
                # Extends the list during the iteration, with the loops that these are copies of.
                for number in unrolled:
                    if (origin := history[number].origin) in history and origin not in unrolled:
                        unrolled.append(origin)
                foldable = FoldableOperations(source, self._builtins, includes_long_loops=True)
                if not foldable.loops.isdisjoint(unrolled):
                    failure = self._describe_folding(foldable.locations[0])
                    failure.can_retry = False
                    return failure
        return None

    def _describe_folding(self, location: str) -> Check:
        operation = f"the floating-point operation{format_location(self._record, location)}"
        reason = f"unrolling could fold {operation} and change its result; --relaxed-fp allows that"
        return Check(DIFFERS, reason)

    def check_by_running(self, clone: Snapshot, relaxes_rounding: bool) -> Check | None:
        """Runs the first snapshots of the original and the clone from the entry, unless equal."""
        if clone.text not in self._run_failures:
            self._run_failures[clone.text] = self._find_mismatch(clone, relaxes_rounding)
        return self._run_failures[clone.text]

    def _find_mismatch(self, clone: Snapshot, relaxes_rounding: bool) -> Check | None:
        snapshots = [self.snapshots[SOURCE], clone]
        context = ValidationContext(snapshots, relaxes_rounding)
        blocks = [
            (TARGET, index)
            for index, block in enumerate(context.functions[TARGET].blocks)
            if context.functions[TARGET].get_enclosing_loops(index)
            or any(statement.type.kind == FLOAT for statement in block.statements)
        ]
        old, new = ([(v.decl, v.type) for v in side.parse_variables()] for side in snapshots)
        scope = Scope.REFERENCE if old == new else Scope.REFERENCE_WITH_OTHER_LOCALS
        try:
            search = Search(context.create_function_executor(1, scope), Limits.REFERENCE_STEPS)
            search.cover_blocks([], [], [], blocks)
            search.mutate_inputs(blocks, Limits.REFERENCE_STEPS)
        except DifferenceFound as error:
            if error.run_class is RunClass.MISMATCH:
                reason = f"GCC may have changed the result before its loop passes: {error}"
                failure = Check(DIFFERS, reason)
                failure.counterexample = Counterexample(self._record, error).list_rows()
                failure.blames_unrolling = True
                return failure
        except Unsupported:
            pass
        return None


def _find_transformed_loops(snapshots: list[Snapshot], numbers: set[int]) -> list[int]:
    """The loops among `numbers` that GCC has vectorized or removed."""
    final = snapshots[-1].parse_function()
    return sorted(
        number
        for number in numbers
        if number not in final.loops
        or any(map(final.uses_vectors, final.get_direct_statements(final.loops[number])))
    )
