"""Integer operations on one lane, computed in infinite precision and then wrapped."""

import operator

from cloneprune.interpreter.values import (
    Closure,
    CpuState,
    Trap,
    Unsupported,
    get_bounds,
    make_wrapper,
)
from cloneprune.ir.types import FLOAT, Type

# The result of an out-of-range shift. No CPU produces it, so any use of it causes a mismatch.
_POISON = 0x5A5A_5A5A_5A5A_5A5A

_PLAIN: dict[str, Closure] = {
    **dict.fromkeys(["plus", "pointer_plus", "widen_plus"], operator.add),
    **dict.fromkeys(["minus", "pointer_diff", "widen_minus"], operator.sub),
    **dict.fromkeys(["mult", "widen_mult"], operator.mul),
    **dict.fromkeys(["bit_and", "truth_and"], operator.and_),
    **dict.fromkeys(["bit_ior", "truth_or"], operator.or_),
    **dict.fromkeys(["bit_xor", "truth_xor"], operator.xor),
    **dict.fromkeys(["abs", "absu"], abs),
    **dict.fromkeys(["abd", "widen_abd"], lambda a, b: abs(a - b)),
    **dict.fromkeys(["convert", "paren"], operator.pos),
    **dict.fromkeys(["fma", "widen_mult_plus"], lambda a, b, c: c + a * b),
    **dict.fromkeys(["fnma", "widen_mult_minus"], lambda a, b, c: c - a * b),
    "negate": operator.neg,
    "bit_not": operator.invert,
    "bit_andn": lambda a, b: a & ~b,
    "bit_iorn": lambda a, b: a | ~b,
    "min": min,
    "max": max,
    "widen_lshift": operator.lshift,
    "avg_floor": lambda a, b: a + b >> 1,
    "avg_ceil": lambda a, b: a + b + 1 >> 1,
    "div_pow2": lambda a, b: _divide_truncating(a, 1 << b),
}
_MAY_OVERFLOW = frozenset(["plus", "minus", "mult", "negate", "abs"])
_RANGE_PRESERVING = frozenset(["convert", "bit_and", "bit_ior", "bit_xor", "min", "max"])
_SATURATING = frozendict(sat_add="plus", sat_sub="minus", sat_mul="mult", sat_trunc="convert")


def _divide_truncating(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_DIVISIONS: dict[str, Closure] = {
    **dict.fromkeys(["trunc_div", "exact_div"], _divide_truncating),
    "floor_div": operator.floordiv,
    "ceil_div": lambda a, b: -(-a // b),
    "trunc_mod": lambda a, b: a - b * _divide_truncating(a, b),
    "floor_mod": operator.mod,
}


def compile_arithmetic(name: str, result: Type, operand: Type, cpu: CpuState) -> Closure | None:
    exact = _PLAIN.get(name) or _compile_width_dependent(name, result.count, operand.count)
    if not (exact := exact or _compile_range_checked(name, result, cpu)):
        return None
    (low, high), wrap = get_bounds(result), make_wrapper(result)
    may_overflow = name in _MAY_OVERFLOW and result.is_signed and not cpu.rules.integers_wrap

    def record_overflow(number: int) -> int:
        cpu.is_undefined = True
        return int(wrap(number))

    wrap_result = record_overflow if may_overflow else wrap
    operand_low, operand_high = get_bounds(operand)
    is_subrange = operand.kind != FLOAT and low <= operand_low and operand_high <= high
    if name in _RANGE_PRESERVING and is_subrange:
        return exact
    if name == "convert":
        return wrap
    if name in _BINARY:
        return lambda a, b: c if low <= (c := exact(a, b)) <= high else wrap_result(c)
    return lambda *operands: c if low <= (c := exact(*operands)) <= high else wrap_result(c)


# The most frequent operations, whose closures avoid argument packing.
_BINARY = frozenset(
    ["plus", "pointer_plus", "minus", "mult", "bit_and", "bit_ior", "bit_xor", "lshift", "rshift"]
)


def _compile_width_dependent(name: str, bits: int, operand_bits: int) -> Closure | None:
    mask = (1 << operand_bits) - 1

    def rotate_left(a: int, count: int) -> int:
        return (a & mask) << count % bits | (a & mask) >> -count % bits

    operations: dict[str, Closure] = {
        **dict.fromkeys(["mult_highpart", "mulh"], lambda a, b: a * b >> bits),
        "mulhs": lambda a, b: a * b >> bits - 1,
        "mulhrs": lambda a, b: (a * b >> bits - 2) + 1 >> 1,
        "vec_trunc_add_high": lambda a, b: a + b >> bits,
        "lrotate": rotate_left,
        "rrotate": lambda a, count: rotate_left(a, -count),
        "popcount": lambda a: (a & mask).bit_count(),
        "parity": lambda a: (a & mask).bit_count() & 1,
        "clz": lambda a, zero=operand_bits: operand_bits - (a & mask).bit_length() if a else zero,
        "ctz": lambda a, zero=operand_bits: (a & -a).bit_length() - 1 if a else zero,
        "ffs": lambda a: (a & -a).bit_length(),
        "clrsb": lambda a: operand_bits - 1 - min(a & mask, ~a & mask).bit_length(),
        "bswap": lambda a: int.from_bytes((a & mask).to_bytes(bits // 8, "little"), "big"),
    }
    return operations.get(name)


def _compile_range_checked(name: str, result: Type, cpu: CpuState) -> Closure | None:
    """Compile a shift, division or saturating operation, whose operands need a range check."""
    (low, high), bits = get_bounds(result), result.count

    def produce_poison() -> int:
        cpu.is_undefined = True
        return _POISON

    def divide_or_trap(a: int, b: int) -> int:
        if not b or (b == -1 and a == low):
            raise Trap("a division traps")
        return int(_DIVISIONS[name](a, b))

    if name == "lshift":
        return lambda a, count: a << count if 0 <= count < bits else produce_poison()
    if name == "rshift":
        return lambda a, count: a >> count if 0 <= count < bits else produce_poison()
    if name in _SATURATING:
        exact = _PLAIN[_SATURATING[name]]
        return lambda *operands: max(low, min(high, exact(*operands)))
    return divide_or_trap if name in _DIVISIONS else None


_WITH_OVERFLOW: dict[str, Closure] = {
    **{"add_overflow": operator.add, "sub_overflow": operator.sub, "mul_overflow": operator.mul},
    **{"uaddc": lambda a, b, carry: a + b + carry, "usubc": lambda a, b, borrow: a - b - borrow},
}


def compile_overflow_operation(name: str, result: Type) -> Closure:
    """The complex `result` holds the wrapped value and the overflow flag."""
    if not (exact := _WITH_OVERFLOW.get(name)):
        raise Unsupported(f"{name} of {result}")
    wrap = make_wrapper(result.element)
    return lambda *operands: [wrapped := wrap(value := exact(*operands)), int(wrapped != value)]


def compile_crc(name: str, result: Type, data_bits: int) -> Closure:
    """Compile .CRC or .CRC_REV, with which GCC replaces a bitwise CRC loop."""
    bits, mask, wrap = result.count, (1 << result.count) - 1, make_wrapper(result)

    def compute_crc(crc: int, data: int, polynomial: int) -> int:
        for shift in reversed(range(data_bits)):
            crc = (crc << 1 ^ polynomial * ((crc >> bits - 1 ^ data >> shift) & 1)) & mask
        return int(wrap(crc))

    def compute_reflected_crc(crc: int, data: int, polynomial: int) -> int:
        crc, reflected = crc & mask, int(f"{polynomial & mask:0{bits}b}"[::-1], 2)
        for shift in range(data_bits):
            crc = crc >> 1 ^ reflected * ((crc ^ data >> shift) & 1)
        return int(wrap(crc))

    return compute_crc if name == "crc" else compute_reflected_crc
