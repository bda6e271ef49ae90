"""Floating-point operations and comparisons on one lane, with IEEE 754's exceptions.

Computing in double precision rounds sums, products, quotients and square roots of narrower formats
correctly. Every computed NaN is canonical, as C does not specify its bits. A fused operation rounds
twice, like its source expression: code/floating_point.py checks contraction. Where instructions
differ by target or between scalar and vector form, validate/target_dependence.py rejects the clone.
"""

import math
import operator
from struct import Struct

from cloneprune.interpreter.values import NAN, Closure, CpuState, get_bounds, is_float
from cloneprune.ir.types import Type

INVALID, DIVISION_BY_ZERO, OVERFLOW = "invalid operation", "division by zero", "overflow"
# Keyed by width in bits. Flush-to-zero and denormals-are-zero do not apply to half precision.
SMALLEST_NORMAL = {16: 0.0, 32: 2.0**-126, 64: 2.0**-1022}


def _divide_floats(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _make_float_rounding(rounding: Closure) -> Closure:
    return lambda a: math.copysign(rounding(a), a) if a - a == 0 else a


def _round_away(a: float) -> int:
    integer = math.trunc(a)
    return integer + (a - integer >= 0.5) - (a - integer <= -0.5)


def _select_minimum(a: float, b: float) -> float:
    """As AArch64's fminnm: a quiet NaN is ignored, and -0.0 is less than +0.0."""
    return b if a != a or b < a or (b == a and math.copysign(1, b) < 0) else a


def _select_maximum(a: float, b: float) -> float:
    return -_select_minimum(-a, -b)


def _flush_denormal(number: float, smallest_normal: float) -> float:
    return number * 0.0 if abs(number) < smallest_normal else number


_ROUNDINGS: dict[str, Closure] = dict.fromkeys(["rint", "nearbyint", "roundeven"], round)
_ROUNDINGS |= {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "round": _round_away}
_INTEGER_ROUNDINGS: frozendict[str, Closure] = frozendict(
    {p + name: _ROUNDINGS[name] for name in ("floor", "ceil", "round", "rint") for p in "il"},
    fix_trunc=math.trunc,
)
_ARITHMETIC: dict[str, Closure] = {
    **{"plus": operator.add, "minus": operator.sub, "mult": operator.mul, "rdiv": _divide_floats},
    **{name: _make_float_rounding(rounding) for name, rounding in _ROUNDINGS.items()},
    **{"convert": operator.pos, "abd": lambda a, b: abs(a - b)},
    "sqrt": lambda a: math.sqrt(a) if a >= 0 else NAN,
    **dict.fromkeys(["min", "fmin"], _select_minimum),
    **dict.fromkeys(["max", "fmax"], _select_maximum),
}
# Operations that change at most the sign bit, even with flush-to-zero or denormals-are-zero.
_BITWISE: dict[str, Closure] = {
    "negate": operator.neg,
    **dict.fromkeys(["abs", "fabs"], abs),
    "paren": operator.pos,
    "copysign": math.copysign,
    "xorsign": lambda a, b: a * math.copysign(1, b),
}
# The signs of the product and of the addend.
_FUSED = frozendict(fma=(1, 1), fms=(1, -1), fnma=(-1, 1), fnms=(-1, -1))


def make_rounder(result: Type) -> Closure:
    if result.count == 64:
        return float
    layout = Struct("<f" if result.count == 32 else "<e")
    pack, unpack = layout.pack, layout.unpack

    def round_to_format(number: float) -> float:
        try:
            return unpack(pack(number))[0]  # type: ignore[no-any-return]
        except OverflowError:
            return math.copysign(math.inf, number)

    return round_to_format


def compile_arithmetic(name: str, result: Type, operand: Type, cpu: CpuState) -> Closure | None:
    if name in _FUSED:
        multiply = _compile_rounded(operator.mul, result, operand, cpu)
        add = _compile_rounded(operator.add, result, operand, cpu)
        product_sign, addend_sign = _FUSED[name]
        return lambda a, b, c: add(product_sign * multiply(a, b), addend_sign * c)
    if name == "float":
        convert = float if result.count == 64 else _round_to_odd
        return _compile_rounded(convert, result, operand, cpu)
    if name == "convert" and result is operand:
        return operator.pos
    if name in _ARITHMETIC:
        return _compile_rounded(_ARITHMETIC[name], result, operand, cpu)
    return _BITWISE.get(name)


def _round_to_odd(number: int) -> float:
    """Round to odd (with a sticky bit), so that a second rounding has no double-rounding error."""
    excess_bits = max(0, number.bit_length() - 52)
    return float((number >> excess_bits | (number & (1 << excess_bits) - 1 != 0)) << excess_bits)


def _compile_rounded(exact: Closure, result: Type, operand: Type, cpu: CpuState) -> Closure:
    round_to_format, exceptions = make_rounder(result), cpu.exceptions
    smallest_operand = SMALLEST_NORMAL[operand.count] if is_float(operand) else 0.0
    is_selection = exact in (_select_minimum, _select_maximum)
    smallest_result = 0.0 if is_selection else SMALLEST_NORMAL[result.count]

    def compute_result(*operands: float) -> float:
        if cpu.denormals_are_zero:
            operands = tuple([_flush_denormal(x, smallest_operand) for x in operands])
        number: float = round_to_format(exact(*operands))
        if cpu.flushes_to_zero:
            number = _flush_denormal(number, smallest_result)
        if number - number == 0:
            return number
        cpu.is_undefined |= cpu.rules.assumes_finite
        if number != number:
            if not any(map(math.isnan, operands)):
                exceptions.append(INVALID)
            return NAN
        if all(map(math.isfinite, operands)):
            is_pole = exact is _divide_floats and not operands[1]
            exceptions.append(DIVISION_BY_ZERO if is_pole else OVERFLOW)
        return number

    return compute_result


def compile_integer_conversion(
    name: str, result: Type, operand: Type, cpu: CpuState
) -> Closure | None:
    """Compile a float-to-integer cast, or a function such as lrint or ifloor."""
    if name == "signbit":
        # The nonzero value is unspecified. Unlike the 1 that GCC folds it to, this is the mask
        # that the scalar code for a float returns.
        sign_mask = get_bounds(result)[0] or 1
        return lambda a: sign_mask if math.copysign(1, a) < 0 else 0
    if not (rounding := _INTEGER_ROUNDINGS.get(name)):
        return None
    low, high = get_bounds(result)
    # CPUs convert to at least 32 bits, so a result in this range raises no exception.
    quiet_range = range(-(2**31), 2**31)

    def convert_float(a: float) -> int:
        if cpu.denormals_are_zero:
            a = _flush_denormal(a, SMALLEST_NORMAL[operand.count])
        integer = rounding(a) if a - a == 0 else 2**128
        if low <= integer <= high:
            return int(integer)
        cpu.is_undefined = True
        if integer not in quiet_range:
            cpu.exceptions.append(INVALID)
        return (int(integer) - low) % (high - low + 1) + low

    return convert_float


_ORDERED: dict[str, Closure] = {
    **{"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge},
    "ltgt": operator.ne,
}
_QUIET: dict[str, Closure] = {
    **{"eq": operator.eq, "ne": operator.ne, "uneq": lambda a, b: not (a < b or a > b)},
    **{"unlt": lambda a, b: not a >= b, "unle": lambda a, b: not a > b},
    **{"ungt": lambda a, b: not a <= b, "unge": lambda a, b: not a < b},
    **{"ordered": lambda a, b: a == a and b == b, "unordered": lambda a, b: a != a or b != b},
}
# Every operation on a floating-point lane. The tests compare each with native execution.
OPERATIONS = frozenset(
    [*_ARITHMETIC, *_BITWISE, *_FUSED, *_INTEGER_ROUNDINGS, *_ORDERED, *_QUIET, "float", "signbit"]
)


def compile_comparison(name: str, operand: Type, cpu: CpuState) -> Closure | None:
    """The closure returns a bool. `operand` may be any type; None means `name` is no comparison."""
    predicate = _ORDERED.get(name) or _QUIET.get(name)
    if not predicate or not is_float(operand):
        return predicate
    is_signalling, smallest_normal = name in _ORDERED, SMALLEST_NORMAL[operand.count]

    def compare_floats(a: float, b: float) -> bool:
        if is_signalling and (a != a or b != b):
            cpu.exceptions.append(INVALID)
            return False
        if cpu.denormals_are_zero:
            a, b = _flush_denormal(a, smallest_normal), _flush_denormal(b, smallest_normal)
        return bool(predicate(a, b))

    return compare_floats
