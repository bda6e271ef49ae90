"""GIMPLE statements as C-like text, such as `i32 t3 = t1 + 4`."""

from cloneprune.ir import opcodes
from cloneprune.ir.opcodes import Opcode
from cloneprune.ir.operands import Operand
from cloneprune.ir.statements import Block, Edge, EdgeKind, Statement
from cloneprune.ir.types import parse_type
from cloneprune.reporting.names import demangle, strip_bracket_suffix
from cloneprune.reporting.operands import format_operand, format_sum, format_type

_PREFIXES = frozendict({opcodes.NEGATE: "-", opcodes.BIT_NOT: "~"})
_U32, _U32_MODULUS = parse_type("u32"), 2**32


def format_block(block: Block, names: dict[Operand, Operand]) -> list[str]:
    """Return a line for each statement of `block`, and a final `goto` if it ends with no branch."""
    lines = [format_statement(statement, names) for statement in block.statements]
    targets = {edge.kind: edge.destination for edge in block.edges}
    if not block.statements or not block.statements[-1].opcode.is_branch:
        return [*lines, "goto " + _format_edges(block)] if targets else lines
    if targets.keys() == {EdgeKind.THEN, EdgeKind.ELSE}:
        lines[-1] += f" goto bb{targets[EdgeKind.THEN]}; else bb{targets[EdgeKind.ELSE]}"
    else:
        lines[-1] += " " + _format_edges(block)
    return lines


def format_edge_label(edge: Edge) -> str:
    """Return the kind and case values of `edge`, such as `then` or `default, 1, 3..5`."""
    kind = "" if edge.kind is EdgeKind.NEXT else edge.kind.value
    ranges = ["..".join(format_operand(bound, {}) for bound in case) for case in edge.get_cases()]
    return ", ".join(filter(None, [kind, *ranges]))


def _format_edges(block: Block) -> str:
    edges = zip(map(format_edge_label, block.edges), block.successors, strict=True)
    return "; ".join(f"{label}: bb{to}" if label else f"bb{to}" for label, to in edges)


def format_statement(statement: Statement, names: dict[Operand, Operand]) -> str:
    target, arguments = statement.get_target_and_arguments()
    operands = [text for argument in arguments if (text := format_operand(argument, names))]
    results = ", ".join(str(names.get(name, name)) for name in statement.results)
    type_name = format_type(statement.type)
    prefix = f"{type_name} {results} = ".lstrip() if results else ""
    if statement.is_phi:
        incoming = zip(statement.incoming_blocks, operands, strict=True)
        return f"{prefix}phi({', '.join(f'bb{block}: {operand}' for block, operand in incoming)})"
    if statement.opcode is opcodes.ASM:
        return f"{prefix}asm({', '.join(operands)})"
    if target:
        prefix = f"{format_operand(target, names)} = "
        if statement.opcode is opcodes.STORE:
            prefix += f"({type_name}) "
    return prefix + _format_expression(statement, operands)


def _format_expression(statement: Statement, operands: list[str]) -> str:
    opcode = statement.opcode
    if opcode.is_if:
        return f"if ({_format_operation(opcode.condition, operands)})"
    if opcode.is_move:
        return operands[0]
    if opcode.is_cast:
        return f"({statement.type}) {operands[0]}"
    if opcode in (opcodes.RETURN, opcodes.GOTO):
        return " ".join([opcode.text, *operands[:1]])
    if opcode is opcodes.SWITCH:
        return f"switch ({operands[0]})"
    if opcode is opcodes.CALL:
        return _format_call(_format_callee(statement.callee), operands)
    if opcode is opcodes.CALL_INDIRECT:
        return _format_call(f"(*{operands[0]})", operands[1:])
    if opcode is opcodes.PLUS and statement.type is _U32 and operands[1].isdecimal():
        # GCC represents unsigned `x - c` as `x + (2**32 - c)`; display it as a subtraction.
        addend = int(operands[1])
        operands[1] = str(addend - _U32_MODULUS if addend > _U32_MODULUS - 2**16 else addend)
    return _format_operation(opcode, operands)


def _format_operation(opcode: Opcode, operands: list[str]) -> str:
    if opcode.symbol and len(operands) == 2:
        return format_sum(operands) if opcode.symbol == "+" else f" {opcode.symbol} ".join(operands)
    if opcode in _PREFIXES:
        return _PREFIXES[opcode] + operands[0]
    if opcode in (opcodes.COND, opcodes.VEC_COND):
        return "{} ? {} : {}".format(*operands)
    return _format_call(opcode.short_text, operands)


def _format_callee(symbol: str) -> str:
    """Demangle `symbol` without its parameter types, since the call's arguments follow it."""
    mangled, dot, suffix = symbol.partition(".")
    name = demangle(mangled)
    return strip_bracket_suffix(name[: name.rfind(")") + 1] or name, "(", ")") + dot + suffix


def _format_call(name: str, operands: list[str]) -> str:
    return f"{name}({', '.join(operands)})"
