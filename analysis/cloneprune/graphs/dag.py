"""Value DAGs: one node for each distinct value that a block computes.

A node is its operation and its operands' nodes, so a repeated expression is the same node, and so
is one with commutative operands swapped or a comparison mirrored. A load also names the stores and
calls that may have changed what it reads, which is how those kill it: `a[i]` before and after
`a[j] = y` are two nodes. Blocks that share a `ValueDag` can be compared by their node numbers.
"""

from cloneprune.graphs.dependence import compute_memory_dependences
from cloneprune.ir import opcodes
from cloneprune.ir.opcodes import Opcode
from cloneprune.ir.operands import Operand, Shape
from cloneprune.ir.statements import Block, Effect, Statement
from cloneprune.ir.types import FLOAT, Type

# An operation (opcode, type, shape, callee), its operands, and its dependences. An operand is
# a node's number, or a leaf that no statement defines.
type _NodeKey = tuple[Opcode, Type, Shape | None, str, tuple[object, ...], object]


def get_canonical_edges(block: Block) -> list[tuple[str, int]]:
    """Labels and successors, in an order that is invariant under inverting the condition."""
    is_inverted = bool(block.statements) and block.statements[-1].opcode.swaps_edges
    labels = [edge.label for edge in block.edges]
    return sorted(zip(labels[:: -1 if is_inverted else 1], block.successors, strict=True))


class ValueDag:
    def __init__(self) -> None:
        self.numbers: dict[_NodeKey, int] = {}

    def intern_node(self, node: _NodeKey) -> int:
        return self.numbers.setdefault(node, len(self.numbers))

    def add_block(
        self,
        statements: list[Statement],
        values: dict[Operand, object],
        block: object = None,
        memory: object = None,
        callee_names: dict[str, str] | None = None,
    ) -> list[object]:
        """Return each statement's value, and record the values of its results in `values`.

        The caller numbers PHIs. Writes and barriers are keyed by `block`, and reads by `memory`,
        the memory state on entry. `callee_names` maps callees to canonical names.
        """
        dependences = compute_memory_dependences(statements)
        numbers, get_value = self.numbers, values.get
        get_callee_name = (callee_names or {}).get
        numbered: list[object] = []
        for index, statement in enumerate(statements):
            opcode, shape, result = statement.opcode, statement.shape, statement.result
            if statement.is_phi:
                numbered.append(get_value(result, result))
                continue
            operands = [get_value(leaf, leaf) for leaf in statement.operands]
            if statement.is_plain_copy():
                numbered.append(operands[0])
                values[result] = operands[0]
                continue
            if shape.is_binary:
                opcode = _canonicalize_binary(opcode, statement.type, operands)
            ordering: object = None
            if statement.effect is not Effect.PURE:
                state = memory if statement.effect in (Effect.READS, Effect.TRAPS) else block
                ordering = (state, frozenset([numbered[earlier] for earlier in dependences[index]]))
            callee = get_callee_name(statement.callee, statement.callee)
            node = (opcode, statement.type, shape, callee, tuple(operands), ordering)
            value = numbers.setdefault(node, len(numbers))
            numbered.append(value)
            if opcode is opcodes.ASM:
                values.update({name: (value, i) for i, name in enumerate(statement.results)})
            elif result:
                values[result] = value
        return numbered


def _canonicalize_binary(opcode: Opcode, result_type: Type, operands: list[object]) -> Opcode:
    """Return the normal form of a binary `opcode`, reordering `operands` in place."""
    if opcode.swaps_operands:
        operands.reverse()
    opcode = opcode.normal_form
    if opcode.is_commutative or (
        opcode.is_commutative_on_integers and result_type.element.kind != FLOAT
    ):
        operands[:] = [frozenset(operands)]
    return opcode
