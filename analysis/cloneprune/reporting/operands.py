"""GIMPLE operands as C-like text."""

import functools
import math
from struct import pack

from cloneprune.formats.syntax import unescape_field
from cloneprune.ir import opcodes, operands
from cloneprune.ir.operands import Constant, Expression, Operand
from cloneprune.ir.types import FLOAT, RECORD, Type
from cloneprune.reporting.names import demangle

_MAX_STRING_LENGTH = 60


def format_operand(operand: Operand, names: dict[Operand, Operand]) -> str:
    """Format `operand`, renaming the SSA names and local variables that are keys of `names`."""
    if not isinstance(operand, Expression):
        return _format_atom(names.get(operand, operand))
    texts = [format_operand(part, names) for part in operand.parts]
    opcode = operand.opcode
    if opcode is opcodes.CONSTRUCTOR:
        return _format_initializer([text for text in texts if text])
    if opcode is opcodes.MEM_REF:
        return _format_dereference(texts[0], [texts[1]])
    if opcode is opcodes.TARGET_MEM_REF:
        base, offset, index, step, index2 = texts
        return _format_dereference(base, [f"{index} * {step}" if step else index, index2, offset])
    if opcode is opcodes.ADDR:
        return _format_address(texts[0])
    if opcode in (opcodes.ARRAY_REF, opcodes.ARRAY_RANGE_REF):
        return ("({})[{}]" if texts[0].startswith("*") else "{}[{}]").format(*texts)
    if opcode is opcodes.COMPONENT_REF:
        return _format_field(texts[0], operand.header.get_attribute_values("at"))
    if opcode is opcodes.VIEW_CONVERT:
        return f"bit_cast<{format_type(operand.type)}>({texts[0]})"
    if opcode.symbol and len(texts) == 2:
        return f"({texts[0]} {opcode.symbol} {texts[1]})"
    return f"{opcode.short_text}({', '.join(filter(None, texts))})"


def format_sum(terms: list[str]) -> str:
    first, *rest = terms
    return first + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in rest)


def _format_dereference(base: str, offsets: list[str]) -> str:
    offsets = [offset for offset in offsets if offset not in ("", "0")]
    if offsets:
        return f"*({format_sum([base, *offsets])})"
    return base[1:] if base.startswith("&") else f"*{base}"


def _format_address(text: str) -> str:
    if text.startswith(('"', "&&")):
        return text.removesuffix("[0]")
    return text[1:] if text.startswith("*") else f"&{text}"


def _format_field(record: str, offsets: list[int]) -> str:
    """Format a field access. Records store no field names, so `at8` is the field at byte 8."""
    name = "field"
    if offsets[1:]:
        byte, bit = divmod(offsets[0] * 8 + offsets[1], 8)
        name = f"at{byte}_{bit}" if bit else f"at{byte}"
    return f"{record[1:]}->{name}" if record.startswith("*") else f"{record}.{name}"


def _format_initializer(elements: list[str]) -> str:
    if len(elements) > 2 and len(set(elements)) == 1:
        elements = [elements[0], "..."]
    return "{" + ", ".join(elements) + "}"


def format_type(ir_type: Type) -> str:
    return (
        "struct " + (unescape_field(ir_type.name) or "{}")
        if ir_type.kind == RECORD
        else ir_type.text
    )


@functools.lru_cache(maxsize=1 << 16)
def _format_atom(operand: Operand) -> str:
    if isinstance(operand, operands.Decl):
        if operand.is_global:
            return demangle(operand.name)
        return f"local{operand.name}" if operand.name.isdigit() else operand.name
    if isinstance(operand, operands.Label):
        return f"&&bb{operand.block}"
    if isinstance(operand, operands.String):
        text = operand.contents.removesuffix("\0").replace("\\", "\\\\").replace('"', '\\"')
        return f'"{text[:_MAX_STRING_LENGTH]}"' + ("..." if text[_MAX_STRING_LENGTH:] else "")
    if isinstance(operand, Constant):
        return _format_aggregate(operand) if operand.parts else _format_number(operand)
    if isinstance(operand, operands.Opaque):
        return operand.name
    return "undefined" if isinstance(operand, operands.Uninitialized) else operand.text


def _format_aggregate(constant: Constant) -> str:
    if any(part.parts for part in constant.parts):
        return constant.literal
    elements = [_format_number(part) for part in constant.parts]
    if constant.patterns and (constant.type.is_scalable or constant.type.count != len(elements)):
        return "{" + ", ".join([*elements, "..."]) + "}"
    return _format_initializer(elements)


def _format_number(constant: Constant) -> str:
    if constant.type.kind == FLOAT:
        return _format_float(constant.get_hexadecimal(), constant.type.count)
    number = constant.get_integer()
    if constant.type.count == 64:
        # Display as signed: a 64-bit value with bit 63 set is usually a negative offset or a mask.
        number = (number + 2**63) % 2**64 - 2**63
    return str(number)


def _format_float(value: str, bits: int) -> str:
    """Return the shortest decimal that round-trips `value`, or `value` if no double fits."""
    try:
        number = float.fromhex(value)
    except ValueError, OverflowError:
        return value
    if not number and value.partition("p")[0].strip("-0x."):
        return value
    if bits == 32 and math.isfinite(number):
        for rounded in (float(f"{number:.{digits}g}") for digits in range(1, 10)):
            if abs(rounded) < 3.4028235677e38 and pack("f", rounded) == pack("f", number):
                return repr(rounded)
    return repr(number)
