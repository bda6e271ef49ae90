"""The value DAG of one basic block, for `cloneprune graph` and the API."""

from dataclasses import dataclass, field

from cloneprune.graphs.dag import ValueDag
from cloneprune.graphs.dependence import compute_memory_dependences
from cloneprune.ir.operands import NULL_POINTER, Operand
from cloneprune.ir.statements import Block
from cloneprune.reporting.operands import format_operand
from cloneprune.reporting.statements import format_statement


@dataclass(eq=False)
class DagNode:
    # The GCC tree code, or "leaf" for a value defined outside the block.
    opcode: str
    # The text of the first statement that computes the value, or of the leaf operand.
    text: str
    operands: list[DagNode] = field(default_factory=list, repr=False)
    # Memory dependences: the loads, stores and calls that must execute before this node.
    after: list[DagNode] = field(default_factory=list, repr=False)
    # The SSA names that hold the value.
    names: list[str] = field(default_factory=list)


def build_block_dag(block: Block) -> list[DagNode]:
    """Return the DAG nodes of `block` in topological order, operands first."""
    values: dict[Operand, object] = {}
    computed = ValueDag().add_block(block.statements, values)
    dependences = compute_memory_dependences(block.statements)
    nodes: dict[object, DagNode] = {}
    defined: dict[Operand, DagNode] = {}

    def get_node(operand: Operand) -> DagNode:
        leaf = DagNode("leaf", format_operand(operand, {}))
        return defined.get(operand) or nodes.setdefault(operand, leaf)

    for index, (statement, value) in enumerate(zip(block.statements, computed, strict=True)):
        if statement.is_plain_copy():
            nodes.setdefault(value, get_node(statement.operands[0]))
        elif value not in nodes:
            node = DagNode(statement.opcode.text, format_statement(statement, {}))
            if not statement.is_phi:
                # Omit a memory reference's zero offset, as the statement's text does.
                omitted = NULL_POINTER if statement.shape.has_memory_reference else None
                node.operands = [get_node(op) for op in statement.operands if op != omitted]
                predecessors = (nodes[computed[before]] for before in dependences.get(index, ()))
                node.after = list(dict.fromkeys(predecessors))
            nodes[value] = node
        nodes[value].names += map(str, statement.results)
        defined.update(dict.fromkeys(statement.results, nodes[value]))
    return list(dict.fromkeys(nodes.values()))
