"""Shortens loops with a large constant trip count: both sides skip the same first iterations.

Only induction variables advance, so a sum or a recurrence continues as if the source lacked those
iterations. A difference in such a run is inconclusive.
"""

from cloneprune import ir
from cloneprune.interpreter.program import GimpleInterpreter
from cloneprune.interpreter.values import Closure
from cloneprune.ir.function import GimpleLoop
from cloneprune.ir.operands import Operand
from cloneprune.ir.types import VECTOR
from cloneprune.validate.pairing import SOURCE, TARGET
from cloneprune.validate.regions import Region

# GCC's bound on a loop may be one too high.
_KEPT_ITERATIONS = 3
# With fewer vector iterations, their count does not determine the vectorization factor.
_MIN_VECTOR_ITERATIONS = 6


def has_constant_trip_count(function: ir.Function, loop: GimpleLoop) -> bool:
    def is_input_independent(name: Operand) -> bool:
        is_computed = name in function.definitions and function.definitions[name].is_computed()
        return is_computed or name in function.get_inductions(loop)

    return bool(loop.bound) and any(
        all(map(is_input_independent, function.get_backward_slice(branch.operands, set())))
        for branch in function.get_exit_branches(loop)
    )


class LoopShortener:
    def __init__(self, region: Region, programs: list[GimpleInterpreter]) -> None:
        self._region, self._programs = region, programs
        # For each side, the closure that skips a loop's iterations, by the loop's entry edge.
        self.entry_hooks: list[dict[int, Closure]] = [{}, {}]
        # By the number of a source loop.
        self.skipped_iterations: dict[int, int] = {}
        source_loops, target_loops = map(self._list_constant_loops, (SOURCE, TARGET))
        for loop in source_loops:
            copies = {copy: self._infer_factor(loop, copy) for copy in target_loops}
            factor = max(copies.values(), default=0)
            if factor and (count := (loop.bound // factor - _KEPT_ITERATIONS) * factor) > 0:
                self.skipped_iterations[loop.number] = count
                self._add_hook(SOURCE, loop, count)
                for copy in filter(copies.get, copies):
                    self._add_hook(TARGET, copy, count // copies[copy])

    def _list_constant_loops(self, side: int) -> list[GimpleLoop]:
        """The loops with a constant trip count that lie entirely in the region."""
        function, stops = self._region.functions[side], self._region.stops[side]
        return [
            loop
            for loop in self._region.list_loops(side)
            if (edges := function.get_header_edges(loop)) and stops.isdisjoint(edges)
            if function.get_inductions(loop) and has_constant_trip_count(function, loop)
        ]

    def _infer_factor(self, loop: GimpleLoop, copy: GimpleLoop) -> int:
        """The iterations of `loop` that one of `copy` performs; 0 if it is not a copy of `loop`."""
        source, target = self._region.functions
        statements = target.get_direct_statements(copy)
        locations = set(map(source.get_location, source.get_direct_statements(loop))) - {"-"}
        vectors = [statement.type for statement in statements if statement.type.kind == VECTOR]
        is_similar = bool(vectors) or abs(copy.bound - loop.bound) <= 1
        is_copy = is_similar and not locations.isdisjoint(map(target.get_location, statements))
        if copy.bound < _MIN_VECTOR_ITERATIONS or not (is_copy or copy.number == loop.number):
            return 0
        factor = 1 << (loop.bound * 4 // 3 // copy.bound or 1).bit_length() - 1
        is_scalable = any(vector.is_scalable for vector in vectors)
        return factor * self._programs[TARGET].cpu.scale if is_scalable else factor

    def _add_hook(self, side: int, loop: GimpleLoop, iteration_count: int) -> None:
        program, function = self._programs[side], self._region.functions[side]

        def skip_iterations() -> None:
            for name, induction in function.get_inductions(loop).items():
                program.advance_induction(induction, program.registers[name], iteration_count)

        self.entry_hooks[side][function.get_header_edges(loop)[0]] = skip_iterations
