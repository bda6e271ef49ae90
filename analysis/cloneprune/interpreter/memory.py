"""Paged memory whose contents are generated on first access, and which tracks reads and writes.

Each variable and each generated pointer has a separate object, 2**OBJECT_BITS bytes from the next.
"""

from cloneprune.interpreter.values import Closure, CpuState, RuntimeValue, compute_digest
from cloneprune.ir.operands import MISSING, RESULT_DECL, Decl, Operand
from cloneprune.ir.snapshots import VariableInfo
from cloneprune.ir.types import Type, parse_type

PAGE_BITS, OBJECT_BITS = 9, 40
PAGE_SIZE = 1 << PAGE_BITS
BYTE = parse_type("u8")
_FULL_MASK = b"\xff" * PAGE_SIZE


def get_object_id(address: int) -> int:
    return address + (1 << OBJECT_BITS - 1) >> OBJECT_BITS


class MemoryObject:
    def __init__(self, name: Operand, occurrence: int | None, object_id: int) -> None:
        # `name` is a variable, a literal, or the input whose value at `occurrence` points here.
        self.name, self.occurrence = name, occurrence
        self.address = object_id << OBJECT_BITS
        self.storage: VariableInfo | None = None
        self.contents, self.is_local = b"", False


class AddressSpace:
    """Shared by all runs of a clone, so that each name keeps its address."""

    def __init__(self, variables: list[VariableInfo]) -> None:
        self._by_name: dict[tuple[Operand, int | None], MemoryObject] = {}
        self.objects_by_id: dict[int, MemoryObject] = {}
        for storage in variables:
            variable = self.get_object(decl := storage.decl)
            variable.storage, variable.contents = storage, storage.contents or variable.contents
            is_local_decl = isinstance(decl, Decl) and not decl.is_global
            variable.is_local = is_local_decl and decl is not RESULT_DECL

    def get_object(self, name: Operand, occurrence: int | None = None) -> MemoryObject:
        if (key := (name, occurrence)) not in self._by_name:
            object_id = len(self.objects_by_id) + 1
            self._by_name[key] = self.objects_by_id[object_id] = MemoryObject(*key, object_id)
        return self._by_name[key]

    def has_variable(self, name: Operand) -> bool:
        return (name, None) in self._by_name

    def is_local(self, object_id: int) -> bool:
        return object_id in self.objects_by_id and self.objects_by_id[object_id].is_local


class Environment:
    """A run's external inputs, which the first run generates and later runs replay."""

    def __init__(self) -> None:
        # Each page's initial contents, and the type that they were generated for.
        self.pages: dict[int, tuple[bytearray, Type]] = {}
        self.call_results: list[RuntimeValue] = []
        # The ids of the objects that calloc has returned.
        self.zeroed_objects: set[int] = set()
        self.is_generating = True

    def generate_page(self, number: int, of_type: Type, source: Operand) -> bytes:
        """`source` is the SSA name that the first access to page `number` defines, if any."""
        raise NotImplementedError

    def generate_value(self, source: Operand, of_type: Type) -> RuntimeValue:
        """Return the next input value for the SSA name `source`."""
        raise NotImplementedError


class MemoryPage:
    def __init__(self, initial_data: bytearray, of_type: Type) -> None:
        self.initial_data, self.data, self.type = initial_data, bytearray(initial_data), of_type
        # The masks hold 0xFF for each byte that was accessed.
        self.read_mask, self.write_mask = bytearray(PAGE_SIZE), bytearray(PAGE_SIZE)
        # The type of the last store at each offset.
        self.stored_types: dict[int, Type] = {}


class Memory:
    def __init__(self, space: AddressSpace, cpu: CpuState) -> None:
        self.space, self._cpu, self.environment = space, cpu, Environment()
        self.pages: dict[int, MemoryPage] = {}
        # For each address that was dereferenced as a struct or array, the size of that type.
        self.aggregate_sizes: dict[int, int] = {}

    def reset_pages(self, environment: Environment) -> None:
        self.environment = environment
        self.pages.clear()
        self.aggregate_sizes.clear()

    def _map_page(self, address: int, of_type: Type, lhs: Operand = MISSING) -> MemoryPage:
        environment, number = self.environment, address >> PAGE_BITS
        if number not in environment.pages:
            object_id = get_object_id(address)
            is_zero = object_id in environment.zeroed_objects
            data = bytearray(
                PAGE_SIZE if is_zero else environment.generate_page(number, of_type, lhs)
            )
            owner = self.space.objects_by_id.get(object_id)
            if owner and (offset := (number << PAGE_BITS) - owner.address) >= 0:
                constant_data = owner.contents[offset : offset + PAGE_SIZE]
                data[: len(constant_data)] = constant_data
            environment.pages[number] = data, of_type
        self._cpu.consume_steps(8)
        page = self.pages[number] = MemoryPage(*environment.pages[number])
        return page

    def _split_range(
        self, address: int, size: int, of_type: Type
    ) -> list[tuple[MemoryPage, slice]]:
        self._cpu.consume_steps(size >> 3)
        segments = []
        while size:
            length = min(size, PAGE_SIZE - (offset := address % PAGE_SIZE))
            page = self.pages.get(address >> PAGE_BITS) or self._map_page(address, of_type)
            segments.append((page, slice(offset, offset + length)))
            address, size = address + length, size - length
        return segments

    def read_bytes(self, address: int, size: int, of_type: Type = BYTE) -> bytes:
        segments = self._split_range(address, size, of_type)
        for page, span in segments:
            page.read_mask[span] = _FULL_MASK[span]
        return b"".join([page.data[span] for page, span in segments])

    def write_bytes(self, address: int, data: bytes, of_type: Type = BYTE) -> None:
        end = 0
        for page, span in self._split_range(address, len(data), of_type):
            start, end = end, end + span.stop - span.start
            page.write_mask[span], page.data[span] = _FULL_MASK[span], data[start:end]

    def initialize_variable(self, address: int, of_type: Type, value: RuntimeValue) -> None:
        page, data = self._map_page(address, of_type), self._cpu.get_codec(of_type).encode(value)
        page.initial_data[: len(data)] = page.data[: len(data)] = data
        page.read_mask[: len(data)] = _FULL_MASK[: len(data)]

    def make_loader(
        self, of_type: Type, lhs: Operand = MISSING, standalone: bool = False
    ) -> Closure:
        """Return a closure that loads an `of_type` from an address, for the SSA name `lhs`.

        A page is generated as an array of one type. A value of another type, or a `standalone`
        value (not an array element), is generated separately.
        """
        codec, pages, element = self._cpu.get_codec(of_type), self.pages, of_type.element
        size, decode = codec.size, codec.decode
        mask, max_offset = _FULL_MASK[:size], PAGE_SIZE - size

        def load_value(address: int) -> RuntimeValue:
            offset = address & PAGE_SIZE - 1
            if offset > max_offset:
                return decode(self.read_bytes(address, size, element))
            page = pages.get(address >> PAGE_BITS) or self._map_page(address, element, lhs)
            is_new = (standalone or page.type is not element) and lhs and not page.read_mask[offset]
            if is_new and self._can_generate(page, address, size):
                span = slice(offset, offset + size)
                value = self.environment.generate_value(lhs, of_type)
                page.data[span] = page.initial_data[span] = codec.encode(value)
            page.read_mask[offset : offset + size] = mask
            return decode(page.data, offset)

        return load_value

    def terminate_string(self, address: int) -> None:
        page = self.pages.get(address >> PAGE_BITS) or self._map_page(address, BYTE)
        if self._can_generate(page, address, 1):
            page.data[address % PAGE_SIZE] = page.initial_data[address % PAGE_SIZE] = 0

    def _can_generate(self, page: MemoryPage, address: int, size: int) -> bool:
        object_id, offset = get_object_id(address), address % PAGE_SIZE
        owner, span = self.space.objects_by_id.get(object_id), slice(offset, offset + size)
        is_fixed = (owner and owner.contents) or object_id in self.environment.zeroed_objects
        if is_fixed or not self.environment.is_generating:
            return False
        return not any(page.read_mask[span]) and not any(page.write_mask[span])

    def make_storer(self, of_type: Type) -> Closure:
        codec, pages, element = self._cpu.get_codec(of_type), self.pages, of_type.element
        size, encode = codec.size, codec.encode
        mask, max_offset = _FULL_MASK[:size], PAGE_SIZE - size

        def store_value(address: int, value: RuntimeValue) -> None:
            offset = address & PAGE_SIZE - 1
            page = pages.get(address >> PAGE_BITS) or self._map_page(address, element)
            page.stored_types[offset] = of_type
            if offset > max_offset:
                return self.write_bytes(address, encode(value), element)
            page.write_mask[offset : offset + size] = mask
            page.data[offset : offset + size] = encode(value)

        return store_value

    def hash_visible_changes(self, pointers: list[int]) -> int:
        """Hash the modifications of non-local objects, and of objects that `pointers` point to."""
        escaped_ids, checksum = set(map(get_object_id, pointers)), 0
        self._cpu.consume_steps(len(self.pages))
        for number, page in self.pages.items():
            if page.data != page.initial_data:
                object_id = get_object_id(number << PAGE_BITS)
                if object_id in escaped_ids or not self.space.is_local(object_id):
                    changed_bits = unpack_bits(page.data) ^ unpack_bits(page.initial_data)
                    checksum += changed_bits % (2**61 - 1) * compute_digest(number)
        return checksum


def unpack_bits(data: bytes | bytearray) -> int:
    return int.from_bytes(data, "little")
