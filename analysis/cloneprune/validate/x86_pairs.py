"""The rule for pairs of floats, which x86-64 computes in four lanes.

GIMPLE does not specify the other two lanes. From release 14 on, GCC clears them before each operation.
"""

from cloneprune.formats.check import DIFFERS, Check
from cloneprune.formats.record import CompiledFunction, Record
from cloneprune.ir import opcodes
from cloneprune.ir.opcodes import Opcode
from cloneprune.ir.operands import Operand
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Statement
from cloneprune.ir.text import may_use_float_pairs
from cloneprune.ir.types import VECTOR, parse_type
from cloneprune.validate.final_code import FinalCode
from cloneprune.validate.fp_rules import find_loops_at

_FIRST_CLEARING_RELEASE = 14
_FLOAT_PAIR = parse_type("v2.f32")
# Their result has zeros in the unused lanes if their operands do.
_ZERO_PRESERVING = (
    *(opcodes.PLUS, opcodes.MINUS, opcodes.MULT, opcodes.RDIV, *opcodes.MULTIPLY_ADDS),
    *(opcodes.MIN, opcodes.MAX, opcodes.NEGATE, opcodes.ABS, opcodes.PHI),
)
# These only move bits, or read only two lanes, as a conversion to doubles does.
_SAFE_USES = (
    *(opcodes.PHI, opcodes.COPY, opcodes.STORE, opcodes.RETURN, opcodes.CALL, opcodes.VEC_PERM),
    *(opcodes.CALL_INDIRECT, opcodes.NEGATE, opcodes.ABS, opcodes.VCOND_MASK, opcodes.CONVERT),
)


def check_unused_lanes(
    record: Record, clone: CompiledFunction, original: CompiledFunction, source: Snapshot
) -> Check | None:
    is_affected = int(record.compiler.partition(".")[0]) < _FIRST_CLEARING_RELEASE
    if not is_affected or not may_use_float_pairs(clone.gimple_text):
        return None
    if not (rules := source.parse_rules()).keeps_exceptions:
        return None
    code = FinalCode(clone, rules)
    operations = _find_raising_operations(code)
    operations -= _find_raising_operations(FinalCode(original, rules))
    if not (locations := {location for location, _ in operations}):
        return None
    reason = "it computes with pairs of floats, whose unused lanes could raise an exception"
    check = Check(DIFFERS, reason, find_loops_at(source, locations))
    wide_statements = [s for s in code.locations if s.type.kind == VECTOR and s.type.count > 2]
    check.blames_epilogues = bool(check.blamed_loops) and locations <= code.get_locations(
        wide_statements
    )
    return check


def _find_raising_operations(code: FinalCode) -> set[tuple[str, Opcode | None]]:
    """Finds the operations on a pair whose unused lanes may be nonzero.

    Returns the location of each, with the opcode that filled those lanes, or None for a parameter.
    """
    pending: list[tuple[Operand, Opcode | None]] = [
        (statement.result, statement.shape.get_first_opcode() or statement.opcode)
        for statement in code.definitions.values()
        if statement.type is _FLOAT_PAIR and not _preserves_zero_lanes(statement)
    ]
    parameter_types = code.function.body.parameter_types
    pending += [(name, None) for name in parameter_types if parameter_types[name] is _FLOAT_PAIR]
    visited, operations = set(pending), set[tuple[str, Opcode | None]]()
    while pending:
        pair, origin = pending.pop()
        for user in code.users.get(pair, []):
            if user.opcode not in _SAFE_USES:
                operations.add((code.locations[user], origin))
            if user.type is _FLOAT_PAIR and user.result and (user.result, origin) not in visited:
                visited.add((user.result, origin))
                pending.append((user.result, origin))
    return operations


def _preserves_zero_lanes(statement: Statement) -> bool:
    """A load or a conversion from doubles clears the unused lanes, which a shuffle does not."""
    is_plain_copy = statement.opcode is opcodes.COPY and statement.shape.is_unary
    return is_plain_copy or statement.opcode in (opcodes.LOAD, opcodes.CONVERT, *_ZERO_PRESERVING)
