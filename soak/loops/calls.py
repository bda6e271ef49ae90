"""Generates inputs for loop kernels, and executes them natively or in the interpreter."""

import functools
import math
import random
import struct
import subprocess
from dataclasses import dataclass

from cloneprune.interpreter import floats
from cloneprune.interpreter.memory import PAGE_SIZE, AddressSpace, Environment
from cloneprune.interpreter.program import GimpleInterpreter
from cloneprune.interpreter.values import RuntimeValue
from cloneprune.ir.operands import Operand
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.types import Type
from cloneprune.validate.regions import ENTRY
from soak.loops.generate import INDEX_LIMIT, MAX_GROUP_SIZE, MAX_LENGTH, LoopKernel, ScalarType

_ELEMENT_COUNT = MAX_GROUP_SIZE * MAX_LENGTH + 96
_DISTRIBUTIONS = ("small", "any", "edges", "sparse", "special", "zeros")
ALL_DISTRIBUTIONS = (*_DISTRIBUTIONS, "extreme", "denormal")
_MIN_DENORMAL = {32: 2.0**-149, 64: 2.0**-1074}
_LENGTHS = (0, 1, 3, 8, 16, 17, 31, 32, 64, 95, 128, MAX_LENGTH)
_FP_EXCEPTIONS = (floats.INVALID, floats.DIVISION_BY_ZERO, floats.OVERFLOW)
_MAX_STEPS = 2_000_000


@dataclass(frozen=True)
class KernelCall:
    kernel: LoopKernel
    length: int
    memory: bytes
    # The byte offsets of the arrays o, p, a, b, x and s in `memory`.
    offsets: tuple[int, ...]
    # The size in bytes of the prefix of `memory` that holds the output arrays o and p.
    output_size: int


@dataclass(frozen=True)
class KernelResult:
    # A bit mask of the raised floating-point exceptions, in the order of `_FP_EXCEPTIONS`.
    flags: int
    memory: bytes


def _get_extreme_values(element_type: ScalarType) -> tuple[float, ...]:
    denormal = _MIN_DENORMAL[element_type.bits]
    min_normal, large = (2.0**-126, 3e38) if element_type.bits == 32 else (2.0**-1022, 1.7e308)
    return (0.0, 1.0, 0.5, math.nan, math.inf, denormal, min_normal / 2, min_normal, large)


def _draw_value(element_type: ScalarType, distribution: str, rng: random.Random) -> float:
    if distribution == "sparse":
        return int(rng.random() < 0.03) * 9
    if not element_type.is_float:
        boundary_values = (
            0,
            1,
            -1,
            100,
            127,
            255,
            1 << element_type.bits - 1,
            (1 << element_type.bits - 1) - 1,
        )
        return {"any": rng.getrandbits(64), "edges": rng.choice(boundary_values)}.get(
            distribution, rng.randrange(-3, 9)
        )
    if distribution == "special" and rng.random() < 0.06:
        return rng.choice((math.nan, math.nan, math.inf, -0.0, 3e38))
    if distribution == "extreme" and rng.random() < 0.5:
        return rng.choice((1, -1)) * rng.choice(_get_extreme_values(element_type))
    if distribution == "denormal" and rng.random() < 0.5:
        return rng.choice((0.0, 1, -1, 3, -1000, 1 << 22)) * _MIN_DENORMAL[element_type.bits]
    if distribution == "zeros":
        return rng.choice((0.0, -0.0, -0.0))
    return rng.uniform(-300, 300) if distribution == "any" else rng.randrange(-6, 16) / 2


@functools.cache
def _generate_value_pool(element_type: ScalarType, distribution: str) -> bytes:
    rng = random.Random(distribution + element_type.name)
    numbers = [_draw_value(element_type, distribution, rng) for _ in range(4 * _ELEMENT_COUNT)]
    if element_type.is_float:
        return struct.pack(f"<{len(numbers)}{element_type.format_character}", *numbers)
    return b"".join(
        (int(n) % 2**element_type.bits).to_bytes(element_type.bits // 8, "little") for n in numbers
    )


def generate_kernel_calls(
    kernel: LoopKernel, count: int, distributions: tuple[str, ...] = _DISTRIBUTIONS
) -> list[KernelCall]:
    rng = random.Random(kernel.name)
    calls = []
    for call_index in range(count):
        arrays = []
        for element_type in kernel.types:
            size, distribution = (
                element_type.bits // 8,
                distributions[call_index]
                if call_index < len(distributions)
                else rng.choice(distributions),
            )
            start = rng.randrange(3 * _ELEMENT_COUNT) * size
            arrays.append(
                _generate_value_pool(element_type, distribution)[
                    start : start + _ELEMENT_COUNT * size
                ]
            )
        indices = struct.pack(f"<{MAX_LENGTH}i", *rng.choices(range(INDEX_LIMIT), k=MAX_LENGTH))
        arrays.insert(4, indices)
        starts = [sum(map(len, arrays[:index])) for index in range(len(arrays))]
        # The array a is either misaligned by a random offset or overlaps o.
        size = kernel.types[2].bits // 8
        offsets = [*starts[:2], starts[2] + rng.randrange(16) * size, *starts[3:]]
        if kernel.may_overlap and call_index % 2:
            offsets[0], offsets[2] = (rng.randrange(40) * size for _ in range(2))
        length = rng.choice(_LENGTHS[6:] if call_index < len(distributions) else _LENGTHS)
        calls.append(KernelCall(kernel, length, b"".join(arrays), tuple(offsets), starts[2]))
    return calls


def execute_calls(
    command: list[str], kernels: list[LoopKernel], calls: list[KernelCall], env: dict[str, str]
) -> list[KernelResult]:
    """Run `calls` through `command`, which starts driver.c linked with `kernels`."""
    stream = b"".join(
        struct.pack(
            "<10I",
            kernels.index(call.kernel),
            call.length,
            len(call.memory),
            call.output_size,
            *call.offsets,
        )
        + call.memory
        for call in calls
    )
    output = subprocess.run(command, input=stream, capture_output=True, env=env, check=True).stdout
    results, offset = [], 0
    for call in calls:
        results.append(
            KernelResult(output[offset], output[offset + 1 : offset + 1 + call.output_size])
        )
        offset += 1 + call.output_size
    return results


def has_equal_values(call: KernelCall, first: KernelResult, second: KernelResult) -> bool:
    """Compare the output arrays of `first` and `second` bitwise, treating all NaNs as equal."""
    return first.memory == second.memory or _decode_values(call, first) == _decode_values(
        call, second
    )


def _decode_values(call: KernelCall, result: KernelResult) -> list[str]:
    arrays = (result.memory[: call.offsets[1]], result.memory[call.offsets[1] :])
    return [
        repr(value)
        for element_type, array in zip(call.kernel.types, arrays, strict=False)
        for value in struct.iter_unpack(f"<{element_type.format_character}", array)
    ]


class _FixedMemoryEnvironment(Environment):
    def __init__(self, address: int, memory: bytes) -> None:
        super().__init__()
        self._first_page, self._memory = address // PAGE_SIZE, memory
        self.is_generating = False

    def generate_page(self, number: int, of_type: Type, source: Operand) -> bytes:
        start = (number - self._first_page) * PAGE_SIZE
        return self._memory[max(start, 0) : max(start + PAGE_SIZE, 0)].ljust(PAGE_SIZE, b"\0")


class KernelInterpreter:
    """Interprets the GIMPLE snapshot `snapshots[stage]` on the same calls as the native driver."""

    def __init__(self, snapshots: list[Snapshot], stage: int, scale: int) -> None:
        address_space = AddressSpace(
            [variable for snapshot in snapshots for variable in snapshot.parse_variables()]
        )
        self._address = address_space.get_object(Operand("arena")).address
        self._program = GimpleInterpreter(
            snapshots[stage].parse_function(),
            address_space,
            snapshots[0].parse_rules(),
            scale,
            set(),
        )

    def run_call(self, call: KernelCall) -> KernelResult | None:
        """Interpret `call` and return its result, or None if execution traps."""
        program = self._program
        program.reset_state(_FixedMemoryEnvironment(self._address, call.memory), _MAX_STEPS)
        arguments: list[RuntimeValue] = [self._address + offset for offset in call.offsets]
        arguments.insert(5, call.length)
        program.registers.update(zip(program.function.parameters, arguments, strict=True))
        outcome = program.execute_region(ENTRY, set(), {})
        flags = sum(
            1 << bit for bit, flag in enumerate(_FP_EXCEPTIONS) if flag in outcome.exceptions
        )
        return (
            None
            if outcome.trap
            else KernelResult(flags, program.memory.read_bytes(self._address, call.output_size))
        )
