"""The interpreter's values, and their little-endian representation in memory.

An integer or pointer is an int within its type's range, so a true lane of a mask is -1. A float is
a float, a vector or complex number a list, and an aggregate its bytes. A floating-point format that
Python lacks is represented by the int of its bits.
"""

from struct import Struct
lazy from collections.abc import Callable
lazy from typing import Any

from cloneprune.ir.operands import Constant
from cloneprune.ir.snapshots import SemanticRules
from cloneprune.ir.types import ARRAY, COMPLEX, FLOAT, OTHER, RECORD, VECTOR, Type, parse_type

# A value of a GIMPLE type, and a compiled statement, operand or operation.
type RuntimeValue = Any
type Closure = Callable[..., Any]

ADDRESS_MASK = 2**64 - 1
NAN = float("nan")
# `struct` format codes. An integer width has an unsigned code, then a signed code.
_FLOAT_CODES = {parse_type("f16HF"): "e", parse_type("f32"): "f", parse_type("f64"): "d"}
_INTEGER_CODES = frozendict({8: "Bb", 16: "Hh", 32: "Ii", 64: "Qq"})


class Unsupported(Exception):
    """The message names a construct that the interpreter does not implement."""


class Trap(Exception):
    """Native code would crash here. The message gives the cause."""


class StepLimitExceeded(Exception):
    """The run needs more than `CpuState.remaining_steps`."""


class CpuState:
    """The execution state other than registers and memory."""

    def __init__(self, rules: SemanticRules, scale: int) -> None:
        # `scale` is the length of an SVE vector, in units of 16 bytes.
        self.rules, self.scale = rules, scale
        # The floating-point exceptions raised, one entry for each raising operation.
        self.exceptions: list[str] = []
        # Whether the run had undefined behaviour. Execution continues with an arbitrary result.
        self.is_undefined = False
        # Whether arithmetic replaces denormal results, and denormal operands, with zero.
        self.flushes_to_zero = self.denormals_are_zero = False
        self.remaining_steps = 0
        self._codecs: dict[Type, Codec] = {}

    def get_count(self, of_type: Type) -> int:
        return of_type.count * self.scale if of_type.is_scalable else of_type.count

    def get_codec(self, of_type: Type) -> Codec:
        if of_type not in self._codecs:
            self._codecs[of_type] = Codec(of_type, self.get_count(of_type))
        return self._codecs[of_type]

    def consume_steps(self, steps: int) -> None:
        if steps > self.remaining_steps:
            raise StepLimitExceeded
        self.remaining_steps -= steps


def is_float(of_type: Type) -> bool:
    return of_type in _FLOAT_CODES


def has_lanes(of_type: Type) -> bool:
    return of_type.kind in (VECTOR, COMPLEX)


def is_aggregate(of_type: Type) -> bool:
    return of_type.kind in (ARRAY, RECORD)


def get_bounds(of_type: Type) -> tuple[int, int]:
    low = -(1 << of_type.count - 1) if of_type.is_signed and of_type.kind != FLOAT else 0
    return low, low + (1 << of_type.count) - 1


def make_wrapper(of_type: Type) -> Closure:
    low, high = get_bounds(of_type)
    mask = high - low
    return lambda number: (number - low & mask) + low


def make_undefined_lanes(of_type: Type, cpu: CpuState) -> list[RuntimeValue]:
    """Model an uninitialized vector, with floats on which most operations raise an exception."""
    element = of_type.element
    lowest = {16: -65504.0, 32: -(2.0**127)}.get(element.count, -(2.0**1023))
    pattern = (lowest, NAN, 0.0) if is_float(element) else (make_wrapper(element)(-91),)
    return [pattern[lane % len(pattern)] for lane in range(cpu.get_count(of_type))]


class Codec:
    """Encodes values of `of_type` as bytes, and decodes them."""

    encode: Closure
    decode: Closure

    def __init__(self, of_type: Type, count: int) -> None:
        if of_type.kind == OTHER or (not count and not is_aggregate(of_type)):
            raise Unsupported(f"the type {of_type}")
        element = of_type.element
        if is_aggregate(of_type):
            self.size = self.lane_size = count
            self.encode = bytes
            self.decode = lambda data, offset=0: bytes(data[offset : offset + count])
            return
        lanes = count if has_lanes(of_type) else 1
        bits = max(8, 1 << (element.count - 1).bit_length())
        # The lanes of AVX-512's and SVE's masks are smaller than a byte.
        if of_type.kind == VECTOR and element.is_signed and element.count < 8:
            bits = element.count
        self.lane_bits, self.lane_size, self.size = bits, bits // 8, (lanes * bits + 7) // 8
        format_code = _FLOAT_CODES.get(element)
        if not format_code and element.kind != FLOAT and element.count in _INTEGER_CODES:
            format_code = _INTEGER_CODES[bits][element.is_signed]
        if format_code:
            self._install_struct_codec(Struct(f"<{lanes}{format_code}"), has_lanes(of_type))
        else:
            self._install_bit_codec(make_wrapper(element), lanes, has_lanes(of_type))

    def _install_struct_codec(self, layout: Struct, is_list: bool) -> None:
        pack, unpack = layout.pack, layout.unpack_from
        if is_list:
            self.encode = lambda lanes: pack(*lanes)
            self.decode = lambda data, offset=0: list(unpack(data, offset))
        else:
            self.encode, self.decode = pack, lambda data, offset=0: unpack(data, offset)[0]

    def _install_bit_codec(self, wrap: Closure, lanes: int, is_list: bool) -> None:
        size, mask = self.size, (1 << self.lane_bits) - 1
        shifts = range(0, lanes * self.lane_bits, self.lane_bits)

        def encode_lanes(value: RuntimeValue) -> bytes:
            pairs = zip(value if is_list else [value], shifts, strict=True)
            return sum([(lane & mask) << shift for lane, shift in pairs]).to_bytes(size, "little")

        def decode_lanes(data: bytes, offset: int = 0) -> RuntimeValue:
            bits = int.from_bytes(data[offset : offset + size], "little")
            return [wrap(bits >> shift) for shift in shifts] if is_list else wrap(bits)

        self.encode, self.decode = encode_lanes, decode_lanes

    def to_bits(self, value: RuntimeValue) -> int:
        return int.from_bytes(self.encode(value), "little")

    def from_bits(self, bits: int) -> RuntimeValue:
        return self.decode((bits & (1 << 8 * self.size) - 1).to_bytes(self.size, "little"))


def evaluate_constant(constant: Constant, cpu: CpuState) -> RuntimeValue:
    of_type = constant.type
    if has_lanes(of_type):
        lanes = [evaluate_constant(part, cpu) for part in constant.parts]
        return _extend_patterns(lanes, constant, cpu) if of_type.kind == VECTOR else lanes
    if is_float(of_type):
        return constant.get_float()
    if of_type.kind == FLOAT:
        return make_wrapper(of_type)(compute_digest(constant.literal))
    if constant.parts:
        base, coefficient = map(Constant.get_integer, constant.parts)
        return make_wrapper(of_type)(base + coefficient * (cpu.scale - 1))
    return make_wrapper(of_type)(constant.get_integer())


def _extend_patterns(
    lanes: list[RuntimeValue], constant: Constant, cpu: CpuState
) -> list[RuntimeValue]:
    """Extend each pattern by repeating its last element, or its last step if it has three elements."""
    patterns, count = constant.patterns, cpu.get_count(constant.type)
    is_stepped, wrap = len(lanes) == 3 * patterns, make_wrapper(constant.type.element)
    while len(lanes) < count:
        last = lanes[-patterns]
        lanes.append(wrap(2 * last - lanes[-2 * patterns]) if is_stepped else last)
    return lanes[:count]


def compute_digest(*items: object) -> int:
    """Hash the `repr` of `items`. Unlike `hash`, the result is equal in every process."""
    return int.from_bytes(repr(items).encode(), "little") * 0x9E3779B97F4A7C15 % (2**61 - 1)
