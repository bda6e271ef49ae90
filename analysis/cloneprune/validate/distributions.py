"""Distributions of generated data. The length of a distribution's name seeds its value pool."""

import math
from _random import Random

from cloneprune.interpreter.floats import SMALLEST_NORMAL, make_rounder
from cloneprune.interpreter.memory import PAGE_SIZE
from cloneprune.interpreter.values import (
    NAN,
    CpuState,
    RuntimeValue,
    get_bounds,
    is_float,
    make_wrapper,
)
from cloneprune.ir.types import Type

# Magnitudes: the widest that overflows nothing exposes a lost carry or sign.
TINY, BYTES, SHORT, HALF, WIDE, FULL = "tiny", "bytes", "short", "half", "wide", "full"
# The bounds of the type, and values adjacent to the function's constants.
EDGES = "edges"
# One value nearly throughout, for conditions that hold in no lane, in all, or in one.
SPARSE, FLAT, LOW, HIGH, ZERO = "sparse", "flat", "low", "high", "zero"
# Few bits set, or few clear, so that an OR or AND reduction still depends on each element.
FEW_ONES, FEW_ZEROS = "few ones", "few zeros"
# Only for floats. LARGE values overflow an integer, but not a sum.
ZEROS, MINUS_ZERO, NANS = "zeros", "minus-zero", "nans"
LARGE, HUGE, SPECIAL = "large", "huge", "special"
# Runs with these set flush-to-zero and denormals-are-zero. The second also satisfies conditions.
DENORMALS, SOME_DENORMALS = FLUSHED_DISTRIBUTIONS = ("denormals", "some denormals")
# For values that must stay small: indices, shift counts and divisors.
OFFSET, COUNTS, POSITIVE = "offset", "counts", "positive"
# With these, each array and scalar draws a distribution from the tuple in `COMPONENTS`.
MIXED, UNIFORM = "mixed", "uniform"

CONSTANT_DISTRIBUTIONS = (LOW, HIGH, ZERO)
SMALL_DISTRIBUTIONS = (BYTES, TINY, MIXED, TINY, FLAT)
BRANCH_DISTRIBUTIONS = (FLAT, SPARSE, LOW, HIGH, FULL, SPECIAL, TINY, ZERO)
EXCEPTION_DISTRIBUTIONS = (NANS, HUGE, LARGE, ZEROS, TINY)
_MIXTURE = (TINY, TINY, BYTES, BYTES, SHORT, HALF, FULL, EDGES, EDGES, SPARSE, FLAT)
COMPONENTS = frozendict({MIXED: _MIXTURE, UNIFORM: CONSTANT_DISTRIBUTIONS})
BEYOND_INTEGERS = 1e22
_BIT_COUNTS = frozendict({BYTES: 8, SHORT: 12, HALF: 16, WIDE: 26, FULL: 128})
_POOL_VALUES, _POOL_BYTES = 64, 4 * PAGE_SIZE

# Constants that the EDGES distribution draws from.
type Dictionary = tuple[RuntimeValue, ...]


def list_distributions(uses_floats: bool, reduces_bits: bool) -> tuple[str, ...]:
    """The distributions to try on a region, the most effective first."""
    names = [FULL, EDGES, TINY, SHORT, MIXED, HALF, SPARSE, WIDE, MIXED]
    if uses_floats:
        names = [MINUS_ZERO, NANS, HUGE, *names[:3], SPECIAL, ZEROS, *names[3:]]
    return (FEW_ONES, FEW_ZEROS, *names) if reduces_bits else tuple(names)


class Rng:
    """Mersenne Twister without the `random` module, which is slow to import."""

    def __init__(self, seed: int) -> None:
        self.draw_bits = Random(seed).getrandbits

    def draw_int(self, limit: int) -> int:
        return self.draw_bits(48) % limit

    def choose(self, choices: list[RuntimeValue] | tuple[RuntimeValue, ...]) -> RuntimeValue:
        return choices[self.draw_bits(48) % len(choices)]


class ValuePools:
    """`is_exact` keeps floats so simple that their sums and products are exact in any order.

    It keeps huge values, which reveal new exceptions, unless `has_reductions`: whether a reduction
    overflows depends on its order.
    """

    def __init__(self, cpu: CpuState, is_exact: bool, has_reductions: bool = False) -> None:
        self._cpu, self._is_exact, self._has_reductions = cpu, is_exact, has_reductions
        self._values: dict[object, list[RuntimeValue]] = {}
        self._bytes: dict[object, bytes] = {}

    def get_values(self, name: str, value_type: Type, dictionary: Dictionary) -> list[RuntimeValue]:
        if (key := (name, value_type, dictionary if name == EDGES else ())) not in self._values:
            rng, indices = Rng(len(name) + value_type.count), range(_POOL_VALUES)
            if is_float(value_type):
                values = [_draw_float(name, rng, value_type, dictionary) for _ in indices]
                self._values[key] = list(
                    map(make_rounder(value_type), map(self._limit_float, values))
                )
            else:
                values = [_draw_integer(name, rng, value_type, dictionary, i) for i in indices]
                self._values[key] = list(map(make_wrapper(value_type), values))
        return self._values[key]

    def _limit_float(self, value: float) -> float:
        if not math.isfinite(value):
            return 1.0 if self._cpu.rules.assumes_finite or self._is_exact else value
        if self._is_exact and (abs(value) < 1e30 or self._has_reductions):
            return math.copysign(round(abs(value) % 8 * 2) % 16 / 2, value)
        return value

    def draw_page(self, name: str, value_type: Type, dictionary: Dictionary, rng: Rng) -> bytes:
        codec = self._cpu.get_codec(value_type)
        if (key := (name, value_type, dictionary if name == EDGES else ())) not in self._bytes:
            pool = Rng(value_type.count).draw_bits(8 * _POOL_BYTES).to_bytes(_POOL_BYTES, "little")
            if name != FULL or is_float(value_type) or value_type.count != 8 * codec.size:
                encoded = list(map(codec.encode, self.get_values(name, value_type, dictionary)))
                pool = b"".join(map((encoded * 4).__getitem__, pool[: _POOL_BYTES // codec.size]))
            self._bytes[key] = pool
        start = rng.draw_int((_POOL_BYTES - PAGE_SIZE) // codec.size) * codec.size
        return self._bytes[key][start : start + PAGE_SIZE]


def _draw_integer(name: str, rng: Rng, value_type: Type, dictionary: Dictionary, index: int) -> int:
    low, high = get_bounds(value_type)
    if name in _BIT_COUNTS:
        bit_count = min(_BIT_COUNTS[name], value_type.count)
        return rng.draw_bits(bit_count) - (1 << bit_count - 1 if value_type.is_signed else 0)
    if name == EDGES:
        constants = [int(value) for value in dictionary if abs(value) < 2**64]
        if constants and index % 4:
            return int(rng.choose(constants) + rng.choose((0, 0, 1, -1)))
        return int(rng.choose((low, high, low + 1, high - 1, high // 2 + 1, 0, 1, -1)))
    if name in (SPARSE, FLAT):
        return int(name == FLAT) if index else 5
    if name in (FEW_ONES, FEW_ZEROS):
        bit = 0 if index % 4 else 1 << rng.draw_int(value_type.count)
        return bit if name == FEW_ONES else ~bit
    if name in (OFFSET, COUNTS, POSITIVE):
        return rng.draw_int(32 if name == OFFSET else 8) + (name == POSITIVE)
    uniform = {LOW: max(low, -1000), HIGH: min(high, 1000), ZERO: 0}
    return uniform.get(name, rng.draw_int(6) - 2 * value_type.is_signed)


def _draw_float(name: str, rng: Rng, value_type: Type, dictionary: Dictionary) -> float:
    fraction = rng.draw_bits(53) / 2**52 - 1
    largest = {16: 6e4, 32: 3e38}.get(value_type.count, 1e308)
    if name == EDGES and dictionary:
        return float(rng.choose(dictionary) + rng.choose((0, 0, 1, -1, fraction / 64)))
    if name in (WIDE, FULL):
        return math.ldexp(fraction, rng.draw_int(25) - 12 if name == WIDE else rng.draw_int(14))
    if name in (SPARSE, FLAT):
        return float(name == FLAT) if rng.draw_int(48) else 5.5
    if name == NANS:
        return 8 * fraction if rng.draw_int(8) else NAN
    if name in FLUSHED_DISTRIBUTIONS:
        is_denormal = name == DENORMALS or rng.draw_int(2)
        return fraction * (SMALLEST_NORMAL[value_type.count] if is_denormal else 8)
    choices = {
        **{LOW: (-1000.0,), HIGH: (1000.0,), ZERO: (0.0,), MINUS_ZERO: (-0.0,), ZEROS: (0.0, -0.0)},
        **{BYTES: (100 * fraction,), SHORT: (fraction,), HALF: (abs(fraction) * 255,)},
        LARGE: (fraction * min(largest, BEYOND_INTEGERS),),
        HUGE: (largest, -largest, largest, math.inf, -math.inf, 1.0),
        SPECIAL: (NAN, math.inf, -math.inf, 0.0, -0.0, largest, -largest, -1.0),
    }
    return float(rng.choose(choices.get(name, (-2.0, -1.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0))))
