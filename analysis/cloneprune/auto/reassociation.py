"""Decides whether a clone's loop vectorizer may run with -fassociative-math.

The option lets it reorder reductions, which changes only their rounding errors. But the vectorizer
also simplifies its output, and would then cancel `(x + c) - c`, which source uses to round `x` or
to compute a rounding error.
"""

from cloneprune.ir import opcodes
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Statement

_OPCODE_GROUPS = ((opcodes.PLUS, opcodes.MINUS), (opcodes.MULT, opcodes.RDIV))


def has_cancelling_operations(original: Snapshot) -> bool:
    """Whether two nested additions or multiplications have a repeated operand or two constants."""
    function = original.parse_function()
    for group in _OPCODE_GROUPS:
        operations: dict[object, Statement] = {
            statement.result: statement
            for statement in function.statements
            if statement.opcode in group and statement.type.has_floats
        }
        for outer in operations.values():
            leaves = [
                *(operations[operand].operands if operand in operations else [operand])
                for operand in outer.operands
            ]
            has_repeat = opcodes.PLUS in group and len(set(leaves)) < len(leaves)
            if len(leaves) > 2 and (has_repeat or sum(leaf.is_literal for leaf in leaves) > 1):
                return True
    return False
