"""Compares the machine code of two functions in a binary.

Functions are identical if their bytes are equal outside address fields, and each pair of addresses
is equal or has the same offset in functions that are identical in turn. An unrecognized reference
is compared as bytes, which conservatively makes copies differ.
"""

import bisect
from functools import partial

from cloneprune.binary import references
from cloneprune.binary.image import Image
from cloneprune.binary.symbols import Symbol, SymbolTable

type _Pair = tuple[Symbol, Symbol]


class CodeComparer:
    def __init__(self, image: Image, symbols: SymbolTable) -> None:
        self._image = image
        self._is_x86 = symbols.architecture == "x86-64"
        self._is_object = symbols.is_object
        self._functions = {f.address: f for f in symbols.functions if f.size and not f.is_ifunc}
        self._starts = sorted(self._functions)
        self._conditions: dict[_Pair, list[_Pair] | None] = {}

    def are_identical(self, first: Symbol, second: Symbol) -> bool:
        """Compare `first` and `second`; visited pairs are assumed equal, to handle recursion."""
        worklist, visited = [(first, second)], {(first, second)}
        while worklist:
            pair = worklist.pop()
            if pair not in self._conditions:
                self._conditions[pair] = self._compare_code(*pair)
            if (conditions := self._conditions[pair]) is None:
                return False
            worklist += set(conditions) - visited
            visited.update(conditions)
        return True

    def _compare_code(self, first: Symbol, second: Symbol) -> list[_Pair] | None:
        """Return the referenced pairs that must also be identical, or None if the code differs."""
        if first.size != second.size:
            return None
        (code, fields), (other_code, other_fields) = map(self._mask_addresses, (first, second))
        if code != other_code or [f[:2] for f in fields] != [f[:2] for f in other_fields]:
            return None
        conditions = []
        targets = [(a[2], b[2]) for a, b in zip(fields, other_fields, strict=True)]
        while targets:
            left, right = targets.pop()
            if left == right:
                continue
            owner, other_owner = self._find_function(left), self._find_function(right)
            if owner and other_owner and left - owner.address == right - other_owner.address:
                conditions.append((owner, other_owner))
                continue
            tables = self._read_jump_table(left, first), self._read_jump_table(right, second)
            if owner or other_owner or not tables[0] or len(tables[0]) != len(tables[1]):
                return None
            targets += zip(*tables, strict=True)
        return conditions

    def _mask_addresses(self, function: Symbol) -> references.MaskedCode:
        if not self._is_x86:
            return references.mask_aarch64_code(self._image, function)
        is_target = partial(self._is_branch_target, function)
        return references.mask_x86_code(self._image, function, is_target)

    def _find_function(self, address: int) -> Symbol | None:
        index = bisect.bisect_right(self._starts, address) - 1
        function = self._functions[self._starts[index]] if index >= 0 else None
        return function if function and address < function.address + function.size else None

    def _is_branch_target(self, source: Symbol, address: int) -> bool:
        if function := self._find_function(address):
            return address == function.address or _is_same_function(source, function)
        section = self._image.find_section(address)
        return section is not None and "plt" in section.name and address % 8 == 0

    def _read_jump_table(self, address: int, function: Symbol) -> list[int]:
        """Read the jump table at `address` up to the first target outside `function`."""
        if not self._is_x86:
            return []
        for width in (4, 8):
            targets: list[int] = []
            while True:
                target = self._read_table_entry(address, len(targets) * width, width)
                if not _is_same_function(function, self._find_function(target)):
                    break
                targets.append(target)
            if len(targets) > 1:
                return targets
        return []

    def _read_table_entry(self, table: int, offset: int, width: int) -> int:
        """Return an entry's target: relative to `table` if `width` is 4, absolute if it is 8."""
        if self._is_object:
            kind, target = self._image.get_relocations(table + offset, 1).get(0, (0, -1))
            return target - offset if kind in references.X86_PC_RELATIVE else target
        entry = int.from_bytes(self._image.read_bytes(table + offset, width), "little", signed=True)
        return table + entry if width == 4 else entry


def _is_same_function(first: Symbol, second: Symbol | None) -> bool:
    return bool(second and first.name.partition(".cold")[0] == second.name.partition(".cold")[0])
