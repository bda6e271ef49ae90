"""Estimates the trip count of each loop of the final code.

GCC guesses about ten iterations for any loop, vectorized or not. Here each source loop gets one
trip count, which is distributed over its copies: the parts of a split loop share it, a vectorized
or unrolled loop divides it, an epilogue takes the remainder, and an aliasing fallback gets none.
"""

from cloneprune.code.cost.vector_loops import distribute_iterations, estimate_remainder
from cloneprune.formats.machine import NO_LOOP, LoopHistory, ScalarLoop


class AssumedCounts:
    """The trip counts assumed where neither the source nor a profile gives them."""

    def __init__(self, innermost: float, outer: float) -> None:
        self.innermost = innermost
        # The trip count of a loop that has an early exit or contains a loop of unknown count.
        self.outer = outer


# LONG lets a loop over 64-byte vectors of bytes iterate a few times.
LONG = AssumedCounts(256, 32)
SHORT = AssumedCounts(8, 8)

# GCC may completely peel a loop whose bound is at most this value.
_SHORT_BOUND = 17
# GCC's probabilities execute this fraction of the peeled copies; an unpeeled loop must match.
_SHORT_BOUND_FRACTION = 0.65

# Names of the GCC passes that copy loops, grouped by the purpose of the copy.
_VECTORIZERS = ("ifcvt", "vect")
_UNROLLERS = ("unrolljam", "pcom", "aprefetch")
_SPLITTER = "lsplit"
_PEELER = "cunroll"


class TripCount:
    def __init__(self, entries: float, iterations: float, has_one_exit: bool, group: int) -> None:
        # Averages: entries per iteration of the enclosing loop, and iterations per entry.
        self.entries = entries
        self.iterations = iterations
        # Whether the source loop has one exit, so that each iteration tests exactly one copy of it.
        self.has_one_exit = has_one_exit
        # Jump-threaded copies of one loop have the same `group`, and share the counts.
        self.group = group


class TripCountEstimator:
    def __init__(self, loops: dict[int, LoopHistory], lengths: AssumedCounts) -> None:
        self._loops = loops
        self._lengths = lengths
        self._scalar: dict[int, ScalarLoop] = {}
        # Each loop's ancestor in the source, before loop splitting, and before vectorization.
        self._source: dict[int, int] = {}
        self._unsplit: dict[int, int] = {}
        self._unvectorized: dict[int, int] = {}
        for loop in loops.values():
            self._trace_origin(loop)
        self._vector_copies: dict[int, list[LoopHistory]] = {}
        self._parts: dict[int, list[ScalarLoop]] = {}
        for loop in loops.values():
            self._vector_copies.setdefault(self._unvectorized[loop.number], []).append(loop)
            if loop.before and loop.before.bound and loop.creating_pass not in _VECTORIZERS:
                self._parts.setdefault(self._unsplit[loop.number], []).append(loop.before)
        self._outer_sources = self._find_outer_sources()

    def estimate_trip_count(self, number: int) -> TripCount | None:
        """Return the counts of loop `number`, or None if GCC created it late and without origin."""
        if number not in self._scalar:
            return None
        first = loop = self._loops[number]
        while _is_late_copy(first) and first.creating_pass not in (*_UNROLLERS, _PEELER):
            first = self._loops[first.origin]
        has_one_exit = self._loops[self._source[number]].exits == 1
        entries, iterations = self._estimate_entries(number), self._estimate_iterations(loop)
        return TripCount(entries, iterations, has_one_exit, first.number)

    def is_fallback(self, number: int) -> bool:
        """Whether loop `number` runs only when the vectorizer's runtime checks fail."""
        loop = self._loops[number]
        if not self._is_vectorizer_copy(loop) or self._is_in_vectorizer_copy(loop):
            return False
        if loop.creating_pass == "ifcvt":
            return True
        return loop.after is not None and loop.after.bound >= self._scalar[number].bound > 0

    def is_vectorized(self, loop: LoopHistory) -> bool:
        """Whether the vectorizer transformed `loop`, even if later passes scalarized it again."""
        before, after = loop.before, loop.after
        if not (before and after and 0 < after.bound < before.bound):
            return False
        copies = self._vector_copies[self._unvectorized[loop.number]]
        return after.has_vectors or any(copy.creating_pass == "vect" for copy in copies)

    def is_part_of_parent(self, number: int) -> bool:
        """Whether loop `number` is only a path of its parent that jump threading made a loop."""
        loop = self._loops[number]
        if not loop.parent or loop.creating_pass == "expand":
            return False
        return number not in self._scalar or self._source[number] == self._source.get(loop.parent)

    def _trace_origin(self, loop: LoopHistory) -> None:
        number, origin = loop.number, loop.origin
        self._source[number] = self._source.get(origin, number)
        is_split_part = origin and loop.creating_pass == _SPLITTER
        self._unsplit[number] = self._unsplit[origin] if is_split_part else number
        is_vector_copy = origin and loop.creating_pass in _VECTORIZERS
        self._unvectorized[number] = self._unvectorized[origin] if is_vector_copy else number
        if scalar := loop.before or self._scalar.get(origin):
            self._scalar[number] = scalar

    def _find_outer_sources(self) -> set[int]:
        seen: set[int] = set()
        for loop in self._loops.values():
            if loop.before and loop.before.likely_bound > _SHORT_BOUND and not loop.before.known:
                outer = self._loops.get(loop.before.parent)
                while outer and outer.before and outer.number not in seen:
                    seen.add(outer.number)
                    outer = self._loops.get(outer.before.parent)
        return {self._source[number] for number in seen}

    def _estimate_entries(self, number: int) -> float:
        parts = self._get_split_parts(self._unvectorized[number])
        if len(parts) < 2 or not self._scalar[number].bound:
            return self._scalar[number].entries
        # GCC distributes a split loop's total iterations correctly, but not its entry count.
        total = sum(map(_guess_total_iterations, parts))
        return total / max([part.gcc_guess for part in parts] + [1])

    def _estimate_iterations(self, loop: LoopHistory) -> float:
        if _is_late_copy(loop):
            origin = self._loops[loop.origin]
            elements = self._estimate_before_unrolling(origin)
            if loop.creating_pass in _UNROLLERS and origin.unrolled > 1:
                return estimate_remainder(elements, origin.unrolled)
            return elements / loop.unrolled
        return self._estimate_before_unrolling(loop) / loop.unrolled

    def _estimate_before_unrolling(self, loop: LoopHistory) -> float:
        if _is_late_copy(loop):
            return self._estimate_before_unrolling(self._loops[loop.origin])
        if self.is_fallback(loop.number):
            return 0.0
        copies = self._vector_copies[self._unvectorized[loop.number]]
        count = self._estimate_scalar_count(copies[0], self._scalar[loop.number])
        main = next(filter(self.is_vectorized, copies), None)
        if main is None or (loop is not main and self._is_in_vectorizer_copy(loop)):
            return count
        others = [copy for copy in copies if copy is not main and copy.after]
        epilogues = [copy for copy in others if not self.is_fallback(copy.number)]
        return distribute_iterations(count, main, epilogues).get(loop.number, 0.0)

    def _estimate_scalar_count(self, loop: LoopHistory, scalar: ScalarLoop) -> float:
        """Return the trip count of `loop` on entry to the vectorizer."""
        count = scalar.known or self._assume_trip_count(loop, scalar)
        if not scalar.known:
            origin = self._loops.get(loop.origin)
            if loop.creating_pass in _UNROLLERS and origin and origin.jammed > 1:
                return estimate_remainder(count, origin.jammed)
            count = (count - estimate_remainder(count, loop.jammed)) / loop.jammed
        parts = [p for p in self._get_split_parts(loop.number) if p.known == scalar.known]
        total = sum(map(_guess_total_iterations, parts))
        is_split = len(parts) > 1 and total
        return count * _guess_total_iterations(scalar) / total if is_split else count

    def _assume_trip_count(self, loop: LoopHistory, scalar: ScalarLoop) -> float:
        source = self._loops[self._source[loop.number]]
        if not scalar.bound:
            return scalar.gcc_guess
        is_innermost = source.exits == 1 and source.number not in self._outer_sources
        count = self._lengths.innermost if is_innermost else self._lengths.outer
        if scalar.likely_bound <= _SHORT_BOUND:
            return min(count, max(scalar.likely_bound * _SHORT_BOUND_FRACTION, 1))
        return min(count, scalar.likely_bound)

    def _get_split_parts(self, number: int) -> list[ScalarLoop]:
        """Return the consecutive loops that loop splitting made of the origin of loop `number`."""
        return self._parts.get(self._unsplit[number], [])

    def _is_vectorizer_copy(self, loop: LoopHistory) -> bool:
        """Whether the vectorizer created `loop` as an epilogue or a fallback of another loop."""
        if not (loop.creating_pass in _VECTORIZERS and loop.origin and loop.number in self._scalar):
            return False
        return loop.creating_pass == "vect" or self._loops[loop.origin].after is not None

    def _is_in_vectorizer_copy(self, loop: LoopHistory) -> bool:
        outer = self._loops.get(loop.parent or NO_LOOP)
        return outer is not None and self._is_vectorizer_copy(outer)


def _is_late_copy(loop: LoopHistory) -> bool:
    return bool(loop.origin) and loop.before is None and loop.creating_pass not in _VECTORIZERS


def _guess_total_iterations(loop: ScalarLoop) -> float:
    return loop.entries * loop.gcc_guess
