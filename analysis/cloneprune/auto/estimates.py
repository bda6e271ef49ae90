"""Estimates the size and the cycle cost of a compiled clone."""

from cloneprune.code.cost import estimate_call_frequency, estimate_cost, estimate_costs
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.plan import CloneEntry
from cloneprune.formats.record import CompiledFunction

# The cycles of an entry test whose branch is taken.
_DISPATCH_COST = 1.5
# An entry test adds two instructions to every call, even on CPUs that run the original.
_MIN_COST_FOR_ENTRY_TEST = 30.0
# GCC's size estimate omits long jumps and the padding before loops.
_BYTES_PER_ESTIMATED_BYTE = 1.1
_ALIGNMENT_BYTES = 16
# The entry test, and the padding that preserves the alignment of the following code.
_ENTRY_TEST_BYTES = 64


def get_added_bytes(code_bytes: int, has_entry_test: bool) -> int:
    return code_bytes + _ALIGNMENT_BYTES + _ENTRY_TEST_BYTES * has_entry_test


class CloneEstimator:
    def __init__(
        self,
        original: CompiledFunction,
        is_merged_by_linker: bool,
        unweighted_original: CompiledFunction | None,
    ) -> None:
        """`unweighted_original` is None unless `original` is a reference with branch weights."""
        self._original, self._is_merged_by_linker = original, is_merged_by_linker
        self._original_cost = estimate_cost(original)
        # Without the weights, a clone's cost rests on other frequencies. This factor converts it.
        self._unweighted_scale = 1.0
        if unweighted_original:
            self._unweighted_scale = self._original_cost / max(
                estimate_cost(unweighted_original), 1
            )
        self.is_too_short_for_entry_test = self._original_cost < _MIN_COST_FOR_ENTRY_TEST

    def estimate_clone(
        self, entry: CloneEntry, clone: CompiledFunction | None, callees: list[CloneEstimate]
    ) -> CloneEstimate:
        """If `clone` is None, assumes the original's code with direct calls of `callees`."""
        cost, vector_cost = estimate_costs(clone) if clone else (self._original_cost, 0.0)
        if clone and not entry.recipe.branch_weights:
            cost, vector_cost = cost * self._unweighted_scale, vector_cost * self._unweighted_scale
        code_bytes = int((clone or self._original).bytes * _BYTES_PER_ESTIMATED_BYTE)
        size = get_added_bytes(code_bytes, entry.has_entry_test)
        estimate = CloneEstimate(entry, size, self._original_cost, cost)
        estimate.vector_cost, estimate.is_merged_by_linker = vector_cost, self._is_merged_by_linker
        if entry.has_entry_test:
            estimate.cost += _DISPATCH_COST
        if clone:
            entry.cost_percent = round(100 * (1 - estimate.gain))
        for callee in callees:
            frequency = estimate_call_frequency(self._original, callee.entry.function)
            estimate.callee_clones.append(callee.entry.function)
            estimate.original_cost += callee.original_cost * frequency
            estimate.cost += callee.cost * frequency
        return estimate
