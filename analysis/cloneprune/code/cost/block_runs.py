"""The execution frequency of each machine block, per call.

GCC's branch probabilities give the proportions within one loop. Each loop is then scaled to its
trip count, which those probabilities do not reflect.
"""

from cloneprune.code.cost.trip_counts import TripCount, TripCountEstimator
from cloneprune.formats.machine import NO_LOOP, LoopHistory, MachineBlock
from cloneprune.graphs.frequency import BlockFrequencies
from cloneprune.graphs.order import compute_reverse_postorder, reverse_graph

# After vectorization, GCC may give a loop's only exit the probability 0.
_MIN_EXIT_PROBABILITY = 1e-3
# Caps the iteration count so that sums stay finite in deep loop nests.
_MAX_ITERATIONS = 1e30
_MASK_TESTS = ("ptest", "vptest", "vtest", "kortest")


class LoopProfile:
    """A loop of the final code, or the whole function."""

    def __init__(self, number: int, parent: LoopProfile | None) -> None:
        self.number = number
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.inner: list[LoopProfile] = []
        # The loop's blocks in reverse postorder, excluding the blocks of inner loops.
        self.blocks: list[int] = []
        self.trip_count: TripCount | None = None
        # Totals per call of the function.
        self.entries = self.iterations = 1.0
        self.is_fallback = self.is_vectorized = False
        # Set by `estimate_cycles`: a dependency chain limits the loop, so vectors do not speed it
        # up.
        self.is_latency_bound = False
        if parent:
            parent.inner.append(self)


class BlockProfile:
    def __init__(
        self,
        blocks: list[MachineBlock],
        loops: dict[int, LoopHistory],
        counts: TripCountEstimator,
        runs_masked_stores: bool = True,
    ) -> None:
        self.blocks, self._runs_masked_stores = blocks, runs_masked_stores
        self._graph = [block.successors for block in blocks]
        self.order = compute_reverse_postorder(self._graph)
        self.function = LoopProfile(NO_LOOP, None)
        # Outer loops precede inner loops; the first element is the whole function.
        self.loops = [self.function]
        self._by_number = {NO_LOOP: self.function}
        self._add_loops(loops, counts)
        self.loop_of = self._assign_blocks_to_loops()
        self.probabilities = self._adjust_probabilities()
        self._set_exit_probabilities()
        self.frequencies = BlockFrequencies(self._graph, self.probabilities).by_block
        self._scale_loops(loops)

    def is_inner_branch(self, block: int) -> bool:
        """Whether `block` has several successors, all in the same loop as `block`."""
        loop, successors = self.loop_of[block], self._graph[block]
        return len(successors) > 1 and all(self.loop_of[s] is loop for s in successors)

    def _add_loops(self, loops: dict[int, LoopHistory], counts: TripCountEstimator) -> None:
        inner: dict[int | None, list[int]] = {}
        for number, loop in loops.items():
            inner.setdefault(loop.parent, []).append(number)
        numbers = [NO_LOOP]
        for outer in numbers:
            for number in inner.pop(outer, ()):
                profile = self._by_number[outer]
                if not counts.is_part_of_parent(number):
                    profile = LoopProfile(number, profile)
                    self.loops.append(profile)
                    profile.trip_count = counts.estimate_trip_count(number)
                    profile.is_fallback = counts.is_fallback(number)
                    profile.is_vectorized = counts.is_vectorized(loops[number])
                self._by_number[number] = profile
                numbers.append(number)

    def _assign_blocks_to_loops(self) -> list[LoopProfile]:
        """A block without a loop was split from an edge; assign it the common loop of both ends."""
        assigned = [None if b.loop is None else self._by_number.get(b.loop) for b in self.blocks]
        after = list(assigned)
        for block in reversed(self.order):
            successor_loops = [after[successor] for successor in self._graph[block]]
            after[block] = assigned[block] or _find_deepest_loop(successor_loops)
        loop_of = [self.function] * len(assigned)
        predecessors = reverse_graph(self._graph)
        for block in self.order:
            loop = assigned[block]
            if loop is None:
                before = _find_deepest_loop([assigned[source] for source in predecessors[block]])
                loop = assigned[block] = _find_common_loop(before, after[block]) or self.function
            loop_of[block] = loop
            loop.blocks.append(block)
        return loop_of

    def _adjust_probabilities(self) -> list[list[float]]:
        """Adjust GCC's probabilities: skip fallback loops, take loop exits, run masked stores."""
        loop_of = self.loop_of
        avoided = [loop.is_fallback for loop in loop_of]
        probabilities = [block.probabilities for block in self.blocks]
        for block in reversed(self.order):
            successors = self._graph[block]
            if successors and all(avoided[successor] for successor in successors):
                avoided[block] = True
            elif len(successors) == 2 and not avoided[block]:
                first, second = successors
                if avoided[first] or avoided[second]:
                    probabilities[block] = [float(avoided[second]), float(avoided[first])]
                elif self._skips_masked_store(block):
                    takes_first = (second in self._graph[first]) == self._runs_masked_stores
                    probabilities[block] = [float(takes_first), float(not takes_first)]
                elif loop_of[first] is not loop_of[second] and min(probabilities[block]) >= 0:
                    probabilities[block] = [
                        max(p, _MIN_EXIT_PROBABILITY) for p in probabilities[block]
                    ]
        return probabilities

    def _skips_masked_store(self, block: int) -> bool:
        """Whether `block` skips a store on an all-zero mask, which GCC mispredicts as likely."""
        first, second = self._graph[block]
        return (
            self.loop_of[block].is_vectorized
            and self.is_inner_branch(block)
            and (second in self._graph[first] or first in self._graph[second])
            and any(text.startswith(_MASK_TESTS) for text in self.blocks[block].instructions)
        )

    def _find_exit_edges(self, loop: LoopProfile) -> list[tuple[int, int]]:
        """Return (block, successor index) for each copy of the source loop's only exit."""
        if not (loop.trip_count and loop.trip_count.has_one_exit):
            return []
        return [
            (block, edge)
            for block in loop.blocks
            if len(self._graph[block]) == 2
            for edge, successor in enumerate(self._graph[block])
            if self.blocks[block].probabilities[edge] > _MIN_EXIT_PROBABILITY
            and _find_common_loop(loop, self.loop_of[successor]) is not loop
        ]

    def _set_exit_probabilities(self) -> None:
        """Derive exit probabilities from trip counts, so that unrolled copies run equally often."""
        for loop in self.loops:
            if loop.trip_count:
                for block, edge in self._find_exit_edges(loop):
                    exit_rate = 1 / max(loop.trip_count.iterations, 2)
                    fractions = [exit_rate, 1 - exit_rate]
                    self.probabilities[block] = fractions[::-1] if edge else fractions

    def _scale_loops(self, loops: dict[int, LoopHistory]) -> None:
        frequencies = self.frequencies
        estimates = {
            loop: max(
                sum([frequencies[block] for block, _ in self._find_exit_edges(loop)]),
                max([frequencies[block] for block in loop.blocks], default=0.0),
            )
            for loop in self.loops
        }
        scales = {self.function: 1.0}
        for outer in self.loops:
            fractions = _compute_entry_fractions(outer.inner, estimates)
            for loop in outer.inner:
                loop.entries, iterations = outer.iterations, estimates[loop] * scales[outer]
                if trips := loop.trip_count:
                    loop.entries *= trips.entries * fractions[loop]
                    iterations = loop.entries * trips.iterations / loops[loop.number].unrolled_late
                loop.iterations = min(iterations, _MAX_ITERATIONS)
                scales[loop] = scales[outer]
                if estimates[loop] > 1 / _MAX_ITERATIONS:
                    scales[loop] = loop.iterations / estimates[loop]
        self.frequencies = [frequencies[b] * scales[loop] for b, loop in enumerate(self.loop_of)]


def _compute_entry_fractions(
    loops: list[LoopProfile], estimates: dict[LoopProfile, float]
) -> dict[LoopProfile, float]:
    """Split each loop's entries among its copies; innermost copies form a separate group."""
    groups: dict[tuple[int, bool], list[LoopProfile]] = {}
    for loop in loops:
        if loop.trip_count:
            groups.setdefault((loop.trip_count.group, not loop.inner), []).append(loop)
    fractions: dict[LoopProfile, float] = {}
    for group in groups.values():
        total = sum([estimates[loop] for loop in group])
        fractions |= {loop: estimates[loop] / total if total else 1 / len(group) for loop in group}
    return fractions


def _find_deepest_loop(loops: list[LoopProfile | None]) -> LoopProfile | None:
    return max(filter(None, loops), key=lambda loop: loop.depth, default=None)


def _find_common_loop(first: LoopProfile | None, second: LoopProfile | None) -> LoopProfile | None:
    while first and second and first is not second:
        if first.depth < second.depth:
            second = second.parent
        else:
            first = first.parent
    return first if second else None
