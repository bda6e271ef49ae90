"""Checks that the target's execution refines the source's: equal effects, and no new ones."""

from cloneprune.interpreter.memory import (
    PAGE_BITS,
    PAGE_SIZE,
    AddressSpace,
    MemoryPage,
    get_object_id,
    unpack_bits,
)
from cloneprune.interpreter.operands import UNDEFINED
from cloneprune.interpreter.program import EXIT_EDGE, ExecutionResult
from cloneprune.interpreter.values import CpuState, RuntimeValue, is_aggregate, is_float
from cloneprune.ir.operands import Operand
from cloneprune.ir.types import Type

# For --relaxed-fp. Reassociation changes sums of the simple floats that it uses by far less.
_RELATIVE_TOLERANCE = 2**-10


class Divergence:
    def __init__(
        self,
        description: str,
        *values: RuntimeValue,
        is_certain: bool = True,
        address: int | None = None,
    ) -> None:
        """`values` are the source's and the target's. If not `is_certain`, a cut may be the cause."""
        self.description, self.values = description, values
        self.is_certain, self.address = is_certain, address


class RefinementChecker:
    def __init__(self, space: AddressSpace, cpu: CpuState, relaxes_rounding: bool) -> None:
        self._space, self._cpu, self._relaxes_rounding = space, cpu, relaxes_rounding
        # Whether the target may store to bytes that the source does not, without changing them.
        self.allows_silent_stores = cpu.rules.may_add_stores
        # The local variables to compare at a cut point, and whether their stores may be eliminated.
        self.shared_locals: set[Operand] = set()
        self.allows_dead_stores = False
        # Whether the target lacks a store of the source, which may be overwritten after a cut point.
        self.has_removed_store = False
        # An aligned block of this size lies within one page, so any byte of it may be read.
        self.readable_alignment = 1

    def compare_results(
        self,
        source: ExecutionResult,
        target: ExecutionResult,
        expected_stop: int,
        live_out: list[Operand],
    ) -> Divergence | None:
        if target.trap:
            return Divergence(target.trap)
        if target.stop_edge != expected_stop:
            return Divergence("it takes another path", is_certain=False)
        if difference := (
            self._compare_registers(source, target, live_out)
            or self._compare_memory(source, target)
            or self._compare_calls(source, target)
        ):
            # The optimizer may know from earlier code a value that the source had to load.
            difference.is_certain &= not _list_source_only_reads(source, target)
            return difference
        if (raised := target.exceptions - source.exceptions) and self._cpu.rules.keeps_exceptions:
            return Divergence("a floating-point exception is new", "none", min(raised))
        return self._find_out_of_bounds_read(source, target)

    def _is_equal(self, expected: RuntimeValue, actual: RuntimeValue) -> bool:
        if isinstance(expected, list):
            is_same_length = len(expected) == len(actual)
            return is_same_length and all(map(self._is_equal, expected, actual, strict=True))
        if not isinstance(expected, float):
            return expected is UNDEFINED or bool(expected == actual)
        if repr(expected) == repr(float(actual)):
            return True
        if expected == actual:
            return self._relaxes_rounding or not self._cpu.rules.keeps_signed_zeros
        tolerance = _RELATIVE_TOLERANCE * (1 + abs(expected))
        return self._relaxes_rounding and bool(abs(expected - actual) <= tolerance)

    def _compare_registers(
        self, source: ExecutionResult, target: ExecutionResult, live_out: list[Operand]
    ) -> Divergence | None:
        if source.return_value is not None and not self._is_equal(
            source.return_value, target.return_value
        ):
            return Divergence("the result differs", source.return_value, target.return_value)
        for name in live_out:
            values = [side.registers[name] for side in (source, target) if name in side.registers]
            if len(values) == 2 and not self._is_equal(*values):
                return Divergence("a result differs", *values)
        return None

    def _compare_calls(self, source: ExecutionResult, target: ExecutionResult) -> Divergence | None:
        callees = [[call[0] for call in side.events] for side in (source, target)]
        if callees[0] != callees[1]:
            return Divergence("the calls differ", *map(", ".join, callees), is_certain=False)
        for source_call, target_call in zip(source.events, target.events, strict=True):
            (name, expected, source_memory), (_, actual, target_memory) = source_call, target_call
            if not self._is_equal(expected, actual):
                return Divergence(f"the arguments of {name} differ", expected, actual)
            if source_memory != target_memory and not self._relaxes_rounding:
                return Divergence(f"memory differs when {name} is called", is_certain=False)
        return None

    def _compare_memory(
        self, source: ExecutionResult, target: ExecutionResult
    ) -> Divergence | None:
        for number in sorted(source.pages.keys() | target.pages.keys()):
            page = source.pages.get(number) or target.pages[number]
            old = source.pages.get(number) or MemoryPage(page.initial_data, page.type)
            new = target.pages.get(number) or MemoryPage(page.initial_data, page.type)
            if old.data == new.data and old.write_mask == new.write_mask:
                continue
            memory = self._space.objects_by_id.get(get_object_id(number << PAGE_BITS))
            is_local = bool(memory and memory.is_local)
            is_live = source.stop_edge != EXIT_EDGE and memory and memory.name in self.shared_locals
            if is_local and not is_live:
                continue
            if difference := self._compare_pages(number << PAGE_BITS, old, new, is_local):
                difference.is_certain &= not self.has_removed_store or source.stop_edge == EXIT_EDGE
                return difference
        return None

    def _compare_pages(
        self, address: int, source: MemoryPage, target: MemoryPage, is_local: bool
    ) -> Divergence | None:
        for offset in range(PAGE_SIZE):
            is_added = target.write_mask[offset] > source.write_mask[offset]
            is_removed = target.write_mask[offset] < source.write_mask[offset]
            if source.data[offset] == target.data[offset]:
                if is_added and not is_local and not self.allows_silent_stores:
                    description = "it stores where the original does not"
                    return Divergence(description, is_certain=False, address=address + offset)
            elif not (is_removed and is_local and self.allows_dead_stores):
                start, element = self._find_element(offset, source, target)
                decode = self._cpu.get_codec(element).decode
                values = [decode(page.data + bytes(16), start) for page in (source, target)]
                if not is_float(element) or not self._is_equal(*values):
                    difference = Divergence("a stored value differs", *values)
                    # A loop may keep a local variable in a register, and store it only afterwards.
                    difference.is_certain = not (is_added or is_removed or is_local)
                    difference.address = address + start
                    return difference
        return None

    def _find_element(self, offset: int, *pages: MemoryPage) -> tuple[int, Type]:
        """The start offset and the type of the scalar that contains the byte at `offset`."""
        for page in pages:
            for start, stored in reversed(page.stored_types.items()):
                element = stored.element.element
                if 0 <= offset - start < self._cpu.get_codec(stored).size and not is_aggregate(
                    element
                ):
                    return offset - (offset - start) % self._cpu.get_codec(element).size, element
        element = pages[0].type.element.element
        size = 1 if is_aggregate(element) else self._cpu.get_codec(element).size
        return offset - offset % size, element

    def _find_out_of_bounds_read(
        self, source: ExecutionResult, target: ExecutionResult
    ) -> Divergence | None:
        """Bytes between two that the source accesses are in the same object, and may be read."""
        extents: dict[int, tuple[int, int]] = {}
        for number, page in target.pages.items():
            source_page = source.pages.get(number)
            if source_page and source_page.read_mask == page.read_mask:
                continue
            new_reads = unpack_bits(page.read_mask) & ~(
                _get_access_mask(source_page) if source_page else 0
            )
            for address in _list_bounds(number, new_reads):
                extents, size = extents or compute_extents(source), self.readable_alignment
                low, high = extents.get(get_object_id(address), (0, -1))
                is_readable = low // size <= address // size <= high // size
                if not is_readable and not self._is_in_variable(address):
                    description = "it reads beyond the original's data, which could fault"
                    return Divergence(description, address=address)
        return None

    def stays_in_bounds(self, result: ExecutionResult) -> bool:
        """Whether a run accessed nothing outside its variables, and nothing near address 0."""
        for number, (low, high) in compute_extents(result).items():
            memory = self._space.objects_by_id.get(number)
            size = memory.storage.size if memory and memory.storage else 0
            start = memory.address if memory else 0
            if not number or (size and not start <= low <= high < start + size):
                return False
        return True

    def folds_hidden_table(self, source: ExecutionResult, target: ExecutionResult) -> bool:
        """Whether the source read generated contents of a table that GCC folded in the target."""
        pages = _list_source_only_reads(source, target)
        objects = [
            self._space.objects_by_id.get(get_object_id(page << PAGE_BITS)) for page in pages
        ]
        return any(item and item.storage and item.storage.has_hidden_contents for item in objects)

    def _is_in_variable(self, address: int) -> bool:
        memory = self._space.objects_by_id.get(get_object_id(address))
        if not memory or not memory.storage:
            return bool(memory and 0 <= address - memory.address < len(memory.contents))
        size, alignment = memory.storage.size, memory.storage.alignment
        return memory.is_local or 0 <= address - memory.address < size + -size % alignment


def compute_extents(result: ExecutionResult) -> dict[int, tuple[int, int]]:
    """The lowest and the highest address that each memory object is known to have."""
    addresses = [
        end for start, size in result.aggregate_sizes.items() for end in (start, start + size - 1)
    ]
    for number, page in result.pages.items():
        addresses += _list_bounds(number, _get_access_mask(page))
    extents: dict[int, tuple[int, int]] = {}
    for address in addresses:
        low, high = extents.get(get_object_id(address), (address, address))
        extents[get_object_id(address)] = min(low, address), max(high, address)
    return extents


def _get_access_mask(page: MemoryPage) -> int:
    return unpack_bits(page.read_mask) | unpack_bits(page.write_mask)


def _list_bounds(page_number: int, mask: int) -> list[int]:
    """The addresses of the first and the last byte of a page that are set in `mask`."""
    bits = [(mask & -mask).bit_length(), mask.bit_length()] if mask else []
    return [(page_number << PAGE_BITS) + (bit - 1) // 8 for bit in bits]


def _list_source_only_reads(source: ExecutionResult, target: ExecutionResult) -> list[int]:
    """The numbers of the pages with bytes that the source read and the target did not."""
    masks = {number: unpack_bits(page.read_mask) for number, page in target.pages.items()}
    return [n for n, page in source.pages.items() if unpack_bits(page.read_mask) & ~masks.get(n, 0)]
