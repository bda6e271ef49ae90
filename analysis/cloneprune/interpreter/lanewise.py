"""Elementwise operations on scalars and vectors, masked or unmasked."""

from cloneprune.interpreter import floats, integers
from cloneprune.interpreter.values import Closure, CpuState, Unsupported, is_float, make_wrapper
from cloneprune.ir.opcodes import parse_opcode
from cloneprune.ir.types import COMPLEX, FLOAT, INTEGER, POINTER, VECTOR, Type

_SELECTIONS = ("cond", "vec_cond", "vcond_mask")


def compile_lane_operation(name: str, result: Type, operands: list[Type], cpu: CpuState) -> Closure:
    """Compile `name` for the element types of `result` and `operands`."""
    result, operand = result.element, operands[0].element
    if name in _SELECTIONS:
        return lambda condition, if_true, if_false: if_true if condition else if_false
    if name == "vec_convert":
        name = get_conversion_name(result, operand)
    float_types = [element for element in (result, operand) if element.kind == FLOAT]
    function = None
    if float_types and not (name in floats.OPERATIONS and all(map(is_float, float_types))):
        pass
    elif is_float(result):
        function = floats.compile_arithmetic(name, result, operand, cpu)
    elif compare := floats.compile_comparison(name, operand, cpu):
        true = make_wrapper(result)(1) if result.count == 1 or operands[0].kind != VECTOR else -1
        return lambda a, b: true if compare(a, b) else 0
    elif is_float(operand):
        function = floats.compile_integer_conversion(name, result, operand, cpu)
    elif name in ("crc", "crc_rev"):
        function = integers.compile_crc(name, result, operands[1].count)
    elif result.kind in (INTEGER, POINTER):
        function = integers.compile_arithmetic(name, result, operand, cpu)
    if not function:
        raise Unsupported(f"{name} of {operand}")
    return function


def get_conversion_name(result: Type, operand: Type) -> str:
    if is_float(result.element) == is_float(operand.element):
        return "convert"
    return "float" if is_float(result.element) else "fix_trunc"


def compile_elementwise(name: str, result: Type, operands: list[Type], cpu: CpuState) -> Closure:
    if (opcode := parse_opcode(name)).is_masked:
        # The first operand is the mask, and the last is the value of inactive lanes.
        unmasked = compile_lane_operation(opcode.name, result, operands[1:-1], cpu)
        return map_lanes(
            lambda mask, *lane: unmasked(*lane[:-1]) if mask else lane[-1], result, operands, cpu
        )
    if name in _SELECTIONS and operands[0].kind != VECTOR:
        return compile_lane_operation(name, result, operands, cpu)
    if result.kind == COMPLEX:
        return integers.compile_overflow_operation(name, result)
    if result.kind != VECTOR and operands[0].kind == VECTOR:
        if compare := name in ("eq", "ne") and floats.compile_comparison(name, operands[0], cpu):
            return lambda a, b: int(compare(a, b))
        raise Unsupported(f"{name} of {operands[0]}")
    return map_lanes(compile_lane_operation(name, result, operands, cpu), result, operands, cpu)


def map_lanes(function: Closure, result: Type, operands: list[Type], cpu: CpuState) -> Closure:
    """Lift the scalar `function` to vectors, if `result` is a vector type."""
    if result.kind != VECTOR:
        return function
    lane_counts = [cpu.get_count(operand) for operand in operands if operand.kind == VECTOR]
    if set(lane_counts) - {cpu.get_count(result)}:
        raise Unsupported(f"an operation from {operands[0]} to {result}")
    if len(lane_counts) == len(operands):
        return lambda *vectors: list(map(function, *vectors, strict=False))
    return make_broadcasting_map(function, cpu.get_count(result), slice(None))


def make_broadcasting_map(function: Closure, lane_count: int, part: slice) -> Closure:
    """Map `function` over `part` of each vector. Scalars, such as shift counts, are broadcast."""

    def apply_function(*values: object) -> list[object]:
        vectors = [x[part] if isinstance(x, list) else [x] * lane_count for x in values]
        return list(map(function, *vectors, strict=False))

    return apply_function
