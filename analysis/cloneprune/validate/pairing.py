"""Matches the source and target snapshots, and finds what the passes between them changed.

A cut point is a pair of edges at which both sides should have the same state. That state is memory
and the shared live-ins: parameters, and the loads, calls and PHIs that both sides still have. Each
side recomputes its other live SSA names from those with its own statements, so hoisting, renaming
and new induction variables do not matter.
"""

from cloneprune import ir
from cloneprune.ir.function import GimpleLoop, Induction
from cloneprune.ir.operands import Constant, Operand
from cloneprune.ir.statements import Statement

SOURCE, TARGET = SIDES = (0, 1)


def _make_key(statement: Statement) -> tuple[object, ...]:
    """A key that is equal on both sides for an unchanged statement."""
    if statement.is_phi:
        return statement.result, *sorted(statement.operands)
    operation = statement.opcode, statement.callee, statement.shape
    return statement.result, operation, *statement.operands


def _is_canonical_counter(induction: Induction, loop: GimpleLoop) -> bool:
    """GCC gives each constant-trip-count loop such a down-counter. Unroll-and-jam starts it lower."""
    start = induction.initial_value
    if not isinstance(start, Constant) or start.parts or start.get_integer() < loop.bound - 1:
        return False
    terms = [(sign, isinstance(term, Constant) and term.is_one) for sign, term in induction.terms]
    return terms == [(-1, True)]


class SnapshotPairing:
    def __init__(self, source: ir.Function, target: ir.Function) -> None:
        self.functions = source, target
        self.keys = [
            {statement: _make_key(statement) for block in blocks for statement in block.statements}
            for blocks in (source.blocks, target.blocks)
        ]
        common_keys = set(self.keys[SOURCE].values()).intersection(self.keys[TARGET].values())
        # For each side, the statements that the other lacks.
        self.unmatched = [{s for s in keys if keys[s] not in common_keys} for keys in self.keys]
        # The numbers of the loops that still run the same iterations, even with another body.
        self.preserved_loops = set(filter(self._is_preserved, source.loops))
        self.has_unrolled = not source.loops.keys() <= target.loops.keys()
        self.inductions: list[dict[Operand, tuple[Induction, GimpleLoop]]] = [
            {
                name: (induction, function.loops[number])
                for number in self.preserved_loops
                for name, induction in function.get_inductions(function.loops[number]).items()
            }
            for function in self.functions
        ]
        self.shared_live_ins = set(filter(self._is_shared_live_in, source.definitions))
        # For each side, the SSA names that cannot be recomputed from the shared live-ins.
        self.unavailable: list[set[Operand]] = [set(), set()]
        for side, unavailable in enumerate(self.unavailable):
            for name in self.functions[side].definitions:
                dependencies = self.get_dependencies(side, name)
                if dependencies is None or not unavailable.isdisjoint(dependencies):
                    unavailable.add(name)

    def _is_preserved(self, number: int) -> bool:
        source, target = self.functions
        old, new = source.loops[number], target.loops.get(number)
        if not new or old.outer != new.outer or (old.outer and not self._is_preserved(old.outer)):
            return False
        if not source.get_header_edges(old) or not target.get_header_edges(new):
            return False
        source_phis = {phi.result for phi in source.get_phis(old.header)}
        for phi in target.get_phis(new.header):
            induction = target.get_inductions(new).get(phi.result)
            if phi.result not in source_phis:
                if not induction or not _is_canonical_counter(induction, old):
                    return False
            elif original := source.get_inductions(old).get(phi.result):
                if not induction or induction.terms != original.terms:
                    return False
                if (
                    induction.initial_value != original.initial_value
                    and original.initial_value.is_literal
                ):
                    # Iterations were peeled.
                    return False
            elif induction:
                return False
        return True

    def get_iteration_bound(self, preserved_loop: int) -> int:
        return min([function.loops[preserved_loop].bound or 2**31 for function in self.functions])

    def _list_loop_numbers(self, side: int, block: int) -> list[int]:
        return [loop.number for loop in self.functions[side].get_enclosing_loops(block)]

    def _is_shared_live_in(self, name: Operand) -> bool:
        return all(
            (definition := function.definitions.get(name))
            and definition not in function.dead_statements
            and not definition.is_computed()
            and name not in self.inductions[side]
            and self.preserved_loops.issuperset(self._list_loop_numbers(side, definition.block))
            for side, function in enumerate(self.functions)
        )

    def get_dependencies(self, side: int, name: Operand) -> list[Operand] | None:
        """The operands from which `name` is recomputed at a cut point; None if it cannot be."""
        definition = self.functions[side].definitions.get(name)
        if not definition or name in self.shared_live_ins:
            return []
        if name in self.inductions[side]:
            induction = self.inductions[side][name][0]
            return [induction.initial_value, *[term for _, term in induction.terms]]
        is_copy = definition.is_phi and len(definition.operands) == 1
        return definition.operands if is_copy or definition.is_computed() else None

    def match_edges(self) -> dict[int, int]:
        """Pairs the edges out of unchanged branches, and into the headers of preserved loops."""
        source, target = self.functions
        pairs = {}
        source_blocks, target_blocks = map(self._find_unique_branches, SIDES)
        for key, block in source_blocks.items():
            edges = target.out_edges[target_blocks[key]] if key in target_blocks else []
            by_label = {target.edges[edge].label: edge for edge in edges}
            for edge in source.out_edges[block]:
                if source.edges[edge].label in by_label:
                    pairs[edge] = by_label[source.edges[edge].label]
        for number in sorted(self.preserved_loops):
            header_edges = [side.get_header_edges(side.loops[number]) for side in self.functions]
            for source_edge, target_edge in zip(*header_edges, strict=True):
                if source_edge not in pairs and target_edge not in pairs.values():
                    pairs[source_edge] = target_edge
        return pairs

    def _find_unique_branches(self, side: int) -> dict[tuple[object, ...], int]:
        blocks: dict[tuple[object, ...], list[int]] = {}
        for block in range(len(self.functions[side].blocks)):
            # The key has the loops, because unswitching can hoist a branch without changing it.
            loops = self._list_loop_numbers(side, block)
            branch = self.functions[side].get_branch(block)
            if branch and self.preserved_loops.issuperset(loops):
                blocks.setdefault((self.keys[side][branch], *loops), []).append(block)
        return {key: matches[0] for key, matches in blocks.items() if len(matches) == 1}

    def is_changed(self, side: int, block: int) -> bool:
        """A deleted source statement counts only if it accessed memory or had a side effect."""
        unmatched = self.unmatched[side].intersection(self.functions[side].blocks[block].statements)
        return any(side == TARGET or not statement.has_no_side_effects() for statement in unmatched)
