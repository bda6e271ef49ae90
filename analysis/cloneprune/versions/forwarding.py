"""Thunks that only forward their arguments, as identical code folding produces them."""

from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Constant, Operand, get_parameter_decl

# Call flags that have no effect once the callee's code replaces the caller.
_IGNORED_CALL_FLAGS = frozenset(["throws", "slot", "tail", "thunk"])


def get_forwarding_target(function: CompiledFunction, record: Record) -> str:
    """Return the callee if `function` is a forwarding thunk, and otherwise `function.symbol`."""
    if len(function.callees) != 1 or function.count_blocks_and_statements() != (1, 2):
        return function.symbol
    callee = record.get_function(function.callees[0])
    call, terminator = function.body.blocks[1].statements
    target = call.get_target_and_arguments()[0] if call.shape.has_only_leaves() else None
    decls = {get_parameter_decl(name): name for name in function.body.parameter_types}
    arguments = [decls.get(leaf, leaf) for leaf in call.operands]
    returned = arguments[:1] if target else call.results
    is_forwarding = (
        callee is not None
        and callee is not function
        and call.opcode is opcodes.CALL
        and call.shape.has_only_leaves()
        and _IGNORED_CALL_FLAGS.issuperset(call.shape.get_attributes())
        and arguments == (returned if target else []) + function.body.parameters
        and terminator.opcode is opcodes.RETURN
        and (
            [decls.get(leaf, leaf) for leaf in terminator.operands] == returned
            or _has_constant_result(callee, terminator.operands)
        )
    )
    return function.callees[0] if is_forwarding else function.symbol


def _has_constant_result(function: CompiledFunction, leaves: list[Operand]) -> bool:
    """Whether `function` always returns the constants `leaves`, which GCC may have propagated."""
    return all(isinstance(leaf, Constant) for leaf in leaves) and all(
        statement.operands == leaves
        for statement in function.body.statements
        if statement.opcode is opcodes.RETURN
    )
