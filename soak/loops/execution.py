"""Encodes the calls for driver.cc, and decodes and compares their results."""

import math
import random
import signal
import struct
from dataclasses import dataclass, replace
from typing import NamedTuple

from soak.loops.calls import ALL_DISTRIBUTIONS, KernelCall, generate_kernel_calls
from soak.loops.features import Feature, GeneratedLoop

_CALL_HEADER, _RESULT_HEADER = struct.Struct("<14I"), struct.Struct("<4I")
_DENORMAL_MODES = ("IEEE denormals", "flush-to-zero", "denormals-are-zero", "FTZ and DAZ")
# Each of ALL_DISTRIBUTIONS runs first with IEEE denormals. Later calls draw a denormal mode.
_DISTRIBUTIONS = (*ALL_DISTRIBUTIONS, "denormal", "denormal", "extreme", "extreme")
_CALL_COUNT = len(_DISTRIBUTIONS) + 6


@dataclass(frozen=True)
class DriverCall:
    loop: GeneratedLoop
    arguments: KernelCall
    # The driver's header, followed by the arrays.
    encoded: bytes
    denormal_mode: int


class DriverResult(NamedTuple):
    signal_number: int
    fp_exceptions: int
    error_number: int
    # A hash of the call arguments, cleanups and uncaught exceptions, in execution order.
    event_digest: int
    # The contents of the output arrays o and p.
    memory: bytes


def generate_calls(loop: GeneratedLoop, kernel_index: int) -> list[DriverCall]:
    rng, driver_calls = random.Random(f"calls {loop.kernel.name}"), []
    for index, call in enumerate(generate_kernel_calls(loop.kernel, _CALL_COUNT, _DISTRIBUTIONS)):
        # Reduce the alignment of o, p and b to that of their element type; a is misaligned already.
        offsets = list(call.offsets)
        for array in (0, 1, 3):
            offsets[array] += rng.randrange(16) * loop.kernel.types[array].bits // 8
        denormal_mode = 0 if index < len(ALL_DISTRIBUTIONS) else rng.choice((0, 1, 2, 3, 3))
        calls_until_throw = rng.choice((0, 0, 1, 2, 5)) if Feature.EXCEPTION in loop.features else 0
        # A thread's first access to a library's TLS allocates it, in a call to the dynamic linker.
        uses_new_thread = Feature.TLS in loop.features and index % 4 == 1
        header = _CALL_HEADER.pack(
            *(kernel_index, call.length, len(call.memory), call.output_size, *offsets),
            *(denormal_mode, 16 * (index % 4), calls_until_throw, uses_new_thread),
        )
        arguments = replace(call, memory=b"")
        driver_calls.append(DriverCall(loop, arguments, header + call.memory, denormal_mode))
    return driver_calls


def parse_results(output: bytes, calls: list[DriverCall]) -> list[DriverResult]:
    results, offset = [], 0
    for call in calls:
        start = offset + _RESULT_HEADER.size
        fields = _RESULT_HEADER.unpack_from(output, offset)
        offset = start + call.arguments.output_size
        results.append(DriverResult._make((*fields, output[start:offset])))
    return results


def describe_difference(call: DriverCall, expected: DriverResult, actual: DriverResult) -> str:
    """Describe how `actual` differs from `expected`, ignoring FP exceptions; empty if they match."""
    if actual.signal_number != expected.signal_number:
        number = actual.signal_number or expected.signal_number
        return f"only one build gets {signal.Signals(number).name}"
    if actual.memory != expected.memory and (difference := _compare_arrays(call, expected, actual)):
        return difference
    if actual.event_digest != expected.event_digest:
        return "the calls, cleanups or C++ exceptions differ"
    if actual.error_number != expected.error_number:
        return f"errno is {actual.error_number}, expected {expected.error_number}"
    return ""


def describe_call(call: DriverCall) -> str:
    return f"n = {call.arguments.length}, {_DENORMAL_MODES[call.denormal_mode]}"


def _compare_arrays(call: DriverCall, expected: DriverResult, actual: DriverResult) -> str:
    """Describe the first differing output element, comparing bitwise with all NaNs equal."""
    boundary = call.arguments.offsets[1]
    extents = (slice(boundary), slice(boundary, None))
    for name, element_type, extent in zip("op", call.loop.kernel.types, extents, strict=False):
        if expected.memory[extent] == actual.memory[extent]:
            continue
        expected_values, actual_values = (
            struct.iter_unpack(f"<{element_type.format_character}", result.memory[extent])
            for result in (expected, actual)
        )
        for (expected_value,), (value,) in zip(expected_values, actual_values, strict=True):
            if value != expected_value:
                if math.isnan(value) and math.isnan(expected_value):
                    continue
            elif value or math.copysign(1, value) == math.copysign(1, expected_value):
                continue
            return f"an element of {name} is {value!r}, expected {expected_value!r}"
    return ""
