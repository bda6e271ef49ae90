"""Calls that access memory: masked, interleaved and gather/scatter accesses, and <string.h>."""

import math

from cloneprune.interpreter import values
from cloneprune.interpreter.memory import BYTE, Memory
from cloneprune.interpreter.values import ADDRESS_MASK, Closure, CpuState, RuntimeValue
from cloneprune.ir.types import POINTER, Type

_MAX_ACCESS_SIZE = 2**31
_MAX_GENERATED_STRING_LENGTH = 45


class AccessCompiler:
    def __init__(self, cpu: CpuState, memory: Memory) -> None:
        self._cpu, self._memory = cpu, memory

    def compile_call(self, name: str, result: Type, operands: list[Type]) -> Closure | None:
        """Return None unless `name` is a known function that accesses memory."""
        match name:
            case "mask_load":
                load, mask_type = self._make_masked_load(result), operands[2]
                # Without an else operand, AVX-512 preserves inactive lanes; other ISAs zero them.
                is_avx512 = mask_type.element.count == 1 and not mask_type.is_scalable
                default = values.make_undefined_lanes(result, self._cpu) if is_avx512 else None
                return lambda base, _, mask, inactive=default: load(base, mask, inactive)
            case "mask_store":
                store = self._make_masked_store(operands[3])
                return lambda base, _, mask, lanes: store(base, mask, lanes)
            case "load_lanes":
                return self._make_transpose(result, self._count_vectors(result))
            case "store_lanes":
                return self._make_transpose(operands[0], self._cpu.get_count(operands[0].element))
            case "mask_load_lanes":
                return self._make_interleaved_load(result.element, self._count_vectors(result))
            case "mask_store_lanes":
                array = operands[3]
                return self._make_interleaved_store(array.element, self._count_vectors(array))
            case "gather_load" | "mask_gather_load":
                return _skip_alias_pointer(self._make_gather(result), operands)
            case "scatter_store" | "mask_scatter_store":
                vector = operands[4 if operands[1].kind == POINTER else 3]
                return _skip_alias_pointer(self._make_scatter(vector), operands)
            case _ if name.startswith("ia32_gather") and "pf" not in name:
                return self._make_x86_gather(result)
            case _ if name.startswith("ia32_scatter") and "pf" not in name:
                write = self._make_lane_writer(operands[3])
                return lambda base, mask, indices, lanes, scale: write(
                    *_decode_x86_operands(base, indices, scale, mask, len(lanes)), lanes
                )
            case "memcpy" | "memmove" | "__memcpy_chk" | "__memmove_chk":
                return self._copy_bytes
            case "mempcpy":
                return lambda *arguments: self._copy_bytes(*arguments) + arguments[2]
            case "memset" | "__memset_chk":
                return self._fill_bytes
        return self._get_string_length if name == "strlen" else None

    def _make_lane_reader(self, vector: Type) -> Closure:
        """The closure loads the lanes that `mask` enables, and takes the rest from `inactive`."""
        load = self._memory.make_loader(vector.element)
        zeros = self._cpu.get_codec(vector).from_bits(0)

        def read_lanes(addresses: list[int], mask: list[int], inactive: RuntimeValue) -> object:
            lanes = list(inactive or zeros)
            for index, address in enumerate(addresses):
                if not mask or mask[index]:
                    lanes[index] = load(address & ADDRESS_MASK)
            return lanes

        return read_lanes

    def _make_lane_writer(self, vector: Type) -> Closure:
        store = self._memory.make_storer(vector.element)

        def write_lanes(addresses: list[int], mask: list[int], lanes: RuntimeValue) -> None:
            for index, address in enumerate(addresses):
                if not mask or mask[index]:
                    store(address & ADDRESS_MASK, lanes[index])

        return write_lanes

    def _make_masked_load(self, vector: Type, group_size: int = 1) -> Closure:
        """The closure loads one of `group_size` interleaved vectors, from its first lane's address."""
        read, codec = self._make_lane_reader(vector), self._cpu.get_codec(vector)
        size, stride = codec.size * group_size, codec.lane_size * group_size
        return lambda base, mask, inactive: read(range(base, base + size, stride), mask, inactive)

    def _make_masked_store(self, vector: Type, group_size: int = 1) -> Closure:
        write, codec = self._make_lane_writer(vector), self._cpu.get_codec(vector)
        size, stride = codec.size * group_size, codec.lane_size * group_size
        return lambda base, mask, lanes: write(range(base, base + size, stride), mask, lanes)

    def _count_vectors(self, array: Type) -> int:
        return self._cpu.get_count(array) // self._cpu.get_codec(array.element).size

    def _make_interleaved_load(self, vector: Type, group_size: int) -> Closure:
        load, codec = self._make_masked_load(vector, group_size), self._cpu.get_codec(vector)
        offsets = [index * codec.lane_size for index in range(group_size)]
        return lambda base, _, mask, inactive=None: b"".join(
            [codec.encode(load(base + offset, mask, inactive)) for offset in offsets]
        )

    def _make_interleaved_store(self, vector: Type, group_size: int) -> Closure:
        store, codec = self._make_masked_store(vector, group_size), self._cpu.get_codec(vector)

        def store_vectors(base: int, _: int, mask: list[int], data: bytes) -> None:
            for index in range(group_size):
                store(base + index * codec.lane_size, mask, codec.decode(data, index * codec.size))

        return store_vectors

    def _make_transpose(self, array: Type, stride: int) -> Closure:
        """The closure interleaves or deinterleaves `array`, by taking every `stride`th lane."""
        size = self._cpu.get_codec(array.element).lane_size
        count = self._cpu.get_count(array) // size
        offsets = [lane * size for first in range(stride) for lane in range(first, count, stride)]
        return lambda data: b"".join([data[offset : offset + size] for offset in offsets])

    def _make_gather(self, vector: Type) -> Closure:
        read = self._make_lane_reader(vector)
        return lambda base, offsets, scale, _, mask=None, inactive=None: read(
            [base + offset * scale for offset in offsets], mask, inactive
        )

    def _make_scatter(self, vector: Type) -> Closure:
        write = self._make_lane_writer(vector)
        return lambda base, offsets, scale, lanes, mask=None: write(
            [base + offset * scale for offset in offsets], mask, lanes
        )

    def _make_x86_gather(self, vector: Type) -> Closure:
        read, count = self._make_lane_reader(vector), vector.count
        zeros = self._cpu.get_codec(vector).from_bits(0)
        return lambda inactive, base, indices, mask, scale: (
            read(*_decode_x86_operands(base, indices, scale, mask, count), inactive)[: len(indices)]
            + zeros[len(indices) :]
        )

    def _limit_size(self, size: int) -> int:
        """Reduce a huge `size`, such as the difference of two generated pointers, and continue."""
        self._cpu.is_undefined |= size >= _MAX_ACCESS_SIZE
        return size if size < _MAX_ACCESS_SIZE else 64 + size % 61

    def _copy_bytes(self, destination: int, source: int, size: int, *_: int) -> int:
        self._memory.write_bytes(
            destination, self._memory.read_bytes(source, self._limit_size(size))
        )
        return destination

    def _fill_bytes(self, destination: int, byte: int, size: int, *_: int) -> int:
        self._cpu.consume_steps((size := self._limit_size(size)) >> 3)
        self._memory.write_bytes(destination, bytes([byte & 255]) * size)
        return destination

    def _get_string_length(self, address: int) -> int:
        load, length = self._memory.make_loader(BYTE), 0
        self._memory.terminate_string(address + _MAX_GENERATED_STRING_LENGTH)
        while load(address + length):
            self._cpu.consume_steps(1)
            length += 1
        return length


def _skip_alias_pointer(function: Closure, operands: list[Type]) -> Closure:
    """Newer GCCs pass a null pointer after the base address, for its alias type only."""
    has_alias_pointer = operands[1].kind == POINTER
    return (lambda base, _, *rest: function(base, *rest)) if has_alias_pointer else function


def _decode_x86_operands(
    base: int, indices: list[int], scale: int, mask: RuntimeValue, lane_count: int
) -> tuple[list[int], list[int]]:
    """Return up to `lane_count` addresses, and a flag per lane from `mask`'s bits or sign bits."""
    addresses = [base + index * scale for index in indices[:lane_count]]
    if isinstance(mask, int):
        return addresses, [mask >> index & 1 for index in range(lane_count)]
    return addresses, [math.copysign(1, lane) < 0 for lane in mask]
