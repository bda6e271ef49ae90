"""GCC assumes that a float-to-integer conversion cannot trap, and hoists it above its range test.

It does so wherever unrolling or unswitching makes the operand loop-invariant, also outside the
passes that the interpreter compares. The conversion then raises the invalid-operation exception.
"""

from cloneprune.graphs.dominance import Dominators
from cloneprune.ir import opcodes
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.types import VECTOR

# For each conversion's location, the locations of the floating-point tests that guard every copy.
type Guards = dict[str, set[str]]


def find_speculated_conversions(clone: Snapshot, required_guards: Guards) -> set[str]:
    """The locations of the scalar conversions in `clone` that lack one of `required_guards`."""
    if not any(required_guards.values()):
        return set()
    return {
        location
        for location, guards in find_guards(clone).items()
        if not guards >= required_guards.get(location, set())
    }


def find_guards(snapshot: Snapshot) -> Guards:
    function = snapshot.parse_function()
    guards: Guards = {}
    dominators = Dominators(function.graph)
    block_guards: dict[int, set[str]] = {0: set()}
    for block in dominators.preorder[1:]:
        parent = dominators.immediate[block]
        tests = block_guards[parent]
        branch = function.get_branch(parent)
        if branch and branch.opcode.is_float_if and len(function.in_edges[block]) == 1:
            tests = tests | {function.get_location(branch)}
        block_guards[block] = tests
        for statement in function.blocks[block].statements:
            if statement.opcode is opcodes.FIX_TRUNC and statement.type.kind != VECTOR:
                location = function.get_location(statement)
                guards[location] = guards.get(location, tests) & tests
    return guards
