"""Reads from x86-64 assembly which operand of a scalar MIN_EXPR or MAX_EXPR comes second.

minsd and maxsd return their second operand for a NaN or for equal zeros, and the register allocator
may swap the operands. An operand is identified by its definition within the same machine block.
"""

from cloneprune.formats.machine import MachineBlock
from cloneprune.ir import opcodes
from cloneprune.ir.statements import Statement
from cloneprune.ir.types import VECTOR
from cloneprune.validate.final_code import FinalCode

_EXTREMA = ("minss", "minsd", "maxss", "maxsd")
_MOVES = ("movaps", "movapd", "movss", "movsd")
_ARITHMETIC_PREFIXES = ("adds", "subs", "muls", "divs", "sqrts", "andp")
_CONSTANT = "constant"


def find_operand_order(
    code: FinalCode, location: str, statements: list[Statement]
) -> tuple[str, str] | None:
    """The operands of all `statements`, the extrema at `location`; None if unknown or mixed."""
    if any(
        statement.opcode not in (opcodes.MIN, opcodes.MAX) or statement.type.kind == VECTOR
        for statement in statements
    ):
        return None
    has_literal = {statement.operands[1].is_literal for statement in statements}
    if len(has_literal) != 1:
        return None
    orders = [
        _identify_operands(block, index, True in has_literal)
        for block in code.function.machine.parse_blocks()
        for index, instruction in enumerate(block.instructions)
        if block.locations[index] == location and _parse_instruction(instruction)[0] in _EXTREMA
    ]
    return orders[0] if len(orders) >= len(statements) and len(set(orders)) == 1 else None


def _identify_operands(
    block: MachineBlock, index: int, has_literal: bool
) -> tuple[str, str] | None:
    operands = _parse_instruction(block.instructions[index])[1]
    # AT&T syntax lists the second operand first.
    second, first = (_trace_operand(block, index, operand) for operand in operands[:2])
    if first == second or not operands[-1].startswith("%"):
        return None
    if not has_literal:
        return (first, second) if first and second else None
    if first and second and _CONSTANT not in (first, second):
        return None
    is_literal_second = second == _CONSTANT or first not in ("", _CONSTANT)
    return ("", _CONSTANT) if is_literal_second else (_CONSTANT, "")


def _trace_operand(block: MachineBlock, end: int, operand: str) -> str:
    """`_CONSTANT`, or the operation and location that define `operand` before index `end`, or ""."""
    for index in reversed(range(end)):
        name, operands = _parse_instruction(block.instructions[index])
        if not operand.startswith("%xmm") or name.startswith("call"):
            break
        # %xmm1, %ymm1 and %zmm1 overlap, and an AVX-512 mask may follow the name.
        if name.startswith(("comis", "ucomis")) or operands[-1].split("{")[0][2:] != operand[2:]:
            continue
        if name in ("pxor", "xorps", "xorpd") and operands[0] == operands[1]:
            return _CONSTANT
        if name not in _MOVES or "{" in operands[-1]:
            is_arithmetic = name.startswith(_ARITHMETIC_PREFIXES)
            return f"{name} {block.locations[index]}" if is_arithmetic else ""
        operand = operands[0]
    return _CONSTANT if operand.startswith(".LC") else ""


def _parse_instruction(instruction: str) -> tuple[str, list[str]]:
    """The mnemonic without AVX's prefix, and the operands."""
    name, _, operands = instruction.partition("\t")
    return name.removeprefix("v"), operands.split(", ")
