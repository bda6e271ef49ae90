"""Structural equivalence of two function bodies, up to renaming and statement order.

The test is conservative. Blocks are paired by walking both CFGs from the entry. Then
both bodies are numbered in one value DAG, in dominator order, and must give the same set of nodes,
each under the same control dependences. PHIs that close a loop are first assumed equal and then
split by their operands until the split is stable, as in Alpern, Wegman and Zadeck's congruence.

Versions of one callee are treated as equal; the caller must check the returned callee pairs.
"""

from cloneprune import ir
from cloneprune.graphs.dag import ValueDag, get_canonical_edges
from cloneprune.graphs.dependence import (
    compute_control_dependences,
    compute_memory_sources,
    may_write_memory,
)
from cloneprune.graphs.dominance import Dominators
from cloneprune.graphs.order import compute_reverse_postorder
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant, InvariantAddress, Operand, Parameter, get_label
from cloneprune.ir.statements import Statement

# Partition refinement converges in two or three rounds on real code.
_MAX_ROUNDS = 16

type CallPairs = list[tuple[str, str]]
type _Digests = dict[Operand, str]


class BodyMismatch(Exception):
    """How two bodies differ; `site` is the variant's (block, statement index), if known."""

    def __init__(self, what: str, site: tuple[int, int] | None = None) -> None:
        super().__init__(what)
        self.description, self.site = what, site


def match_bodies(
    variant: ir.Function, other: ir.Function, versioned: dict[str, str], constants: _Digests
) -> CallPairs:
    """Return the callees of matching calls, or raise `BodyMismatch`.

    Callees that `versioned` maps to the same name are assumed equal.
    """
    if variant.signature != other.signature:
        raise BodyMismatch("parameters or attributes")
    source, target = _CanonicalBody(variant), _CanonicalBody(other)
    if source.edges != target.edges:
        raise BodyMismatch("control flow")
    matcher = _ValueMatcher([source, target], versioned, constants)
    # Any pairing of locals is sound. Pairing by first use fails if statements were reordered.
    try:
        return matcher.match_values(by_declaration=False)
    except BodyMismatch:
        if variant.declaration_order == other.declaration_order:
            raise
        return matcher.match_values(by_declaration=True)


class _CanonicalBody:
    """A body whose block numbers do not depend on the polarity of its branch conditions."""

    def __init__(self, body: ir.Function) -> None:
        self.body = body
        labelled = [get_canonical_edges(block) for block in body.blocks]
        self.order = compute_reverse_postorder(
            [[block for _, block in edges] for edges in labelled]
        )
        self.numbers = {block: number for number, block in enumerate(self.order)}
        self.edges = [[(label, self.numbers[s]) for label, s in labelled[b]] for b in self.order]
        self.statements = [body.blocks[block].statements for block in self.order]
        self.writing_blocks = [
            number
            for number, block in enumerate(self.statements)
            if any(map(may_write_memory, block))
        ]
        # Per block: each PHI, its operands sorted by predecessor, and whether it has a back edge.
        self.phis = [self._collect_phis(number) for number in range(len(self.order))]
        # Set by `_ValueMatcher`: the value number of each operand, and of each statement by block.
        self.values: dict[Operand, object] = {}
        self.statement_values: list[list[object]] = []

    def _collect_phis(self, number: int) -> list[tuple[Statement, list[Operand], bool]]:
        phis = []
        for phi in self.statements[number]:
            if not phi.is_phi:
                break
            sources = [self.numbers[source] for source in phi.incoming_blocks]
            operands = [operand for _, operand in sorted(zip(sources, phi.operands, strict=True))]
            phis.append((phi, operands, max(sources) >= number))
        return phis

    def reset_values(self, constants: _Digests, by_declaration: bool) -> None:
        """Give the operands that no statement defines values that are common to both bodies."""
        values: dict[Operand, object] = dict(constants)
        self.values = values
        values |= {get_label(block): ("block", number) for block, number in self.numbers.items()}
        for index, (decl, local_type) in enumerate(self.body.local_types.items()):
            local_id = self.body.declaration_order[index] if by_declaration else index
            values[decl] = (local_type, local_id)
        for operand in [o for phis in self.phis for _, operands, _ in phis for o in operands]:
            if isinstance(operand, InvariantAddress):
                values[operand] = (operand.shape, *[values.get(p, p) for p in operand.leaves])

    def number_phi(self, dag: ValueDag, phi: Statement, args: list[Operand], key: object) -> int:
        inputs = tuple([self.values.get(operand, operand) for operand in args])
        return dag.intern_node((opcodes.PHI, phi.type, None, "", inputs, key))

    def group_callees_by_value(self) -> dict[object, list[str]]:
        callees: dict[object, list[str]] = {}
        for statements, values in zip(self.statements, self.statement_values, strict=True):
            for statement, value in zip(statements, values, strict=True):
                if statement.callee:
                    callees.setdefault(value, []).append(statement.callee)
        return callees


class _ValueMatcher:
    """Value numbering of two bodies that have the same CFG."""

    def __init__(
        self, bodies: list[_CanonicalBody], versioned: dict[str, str], constants: _Digests
    ) -> None:
        self._bodies, self._versioned, self._constants = bodies, versioned, constants
        source = bodies[0]
        graph = [[block for _, block in edges] for edges in source.edges]
        self._memory = compute_memory_sources(Dominators(graph), source.writing_blocks)
        self._control = compute_control_dependences(graph)

    def match_values(self, by_declaration: bool) -> CallPairs:
        dag, loop_phis, classes = ValueDag(), [], []
        for body in self._bodies:
            body.reset_values(self._constants, by_declaration)
            for number, phis in enumerate(body.phis):
                for phi, operands in [(p, args) for p, args, is_cyclic in phis if is_cyclic]:
                    loop_phis.append((body, phi, operands))
                    # Constants and parameters, mostly initial values, give the first partition.
                    inputs = tuple([o for o in operands if isinstance(o, (Parameter, Constant))])
                    classes.append(
                        dag.intern_node((opcodes.PHI, phi.type, None, "", inputs, number))
                    )
        for _ in range(_MAX_ROUNDS):
            for (body, phi, _), value in zip(loop_phis, classes, strict=True):
                body.values[phi.result] = value
            for body in self._bodies:
                self._number_statements(body, dag)
            # Splitting classes never makes unequal nodes equal, so a difference is final.
            self._require_same_nodes()
            refined = [
                body.number_phi(dag, phi, operands, (value,))
                for (body, phi, operands), value in zip(loop_phis, classes, strict=True)
            ]
            if len(set(refined)) == len(set(classes)):
                source, target = (body.group_callees_by_value() for body in self._bodies)
                return [(a, b) for value in source for a in source[value] for b in target[value]]
            classes = refined
        raise BodyMismatch("loop PHIs whose matching does not converge")

    def _number_statements(self, body: _CanonicalBody, dag: ValueDag) -> None:
        body.statement_values = []
        for number, block in enumerate(body.statements):
            for phi, operands, has_back_edge in body.phis[number]:
                if not has_back_edge:
                    body.values[phi.result] = body.number_phi(dag, phi, operands, number)
            memory = self._memory[number]
            values = dag.add_block(block, body.values, number, memory, self._versioned)
            body.statement_values.append(values)

    def _require_same_nodes(self) -> None:
        source, target = self._bodies
        source_nodes, target_nodes = (
            {(self._control[n], v) for n, row in enumerate(body.statement_values) for v in row}
            for body in self._bodies
        )
        if source_nodes == target_nodes and source.writing_blocks == target.writing_blocks:
            return
        for number, values in enumerate(source.statement_values):
            for index, value in enumerate(values):
                if (self._control[number], value) not in target_nodes:
                    raise BodyMismatch("statements", (source.order[number], index))
        raise BodyMismatch("statements")
