"""Assembles the source and relocates it into one read-only image, with no call of a linker.

The image holds a stub for each callee, a GOT, the constants and then the assembler's sections.
"""

import posix
from struct import iter_unpack, pack_into, unpack_from

from cloneprune.execution import addresses
from cloneprune.execution.addresses import CannotRun, round_up
from cloneprune.execution.architecture import Architecture
from cloneprune.execution.assembly import restore_symbol
from cloneprune.formats.executable import SymbolInfo
from cloneprune.formats.syntax import decode_text, encode_text

_SYMBOL_TABLE, _RELOCATIONS, _PROGRAM_DATA, _IS_ALLOCATED = 2, 4, 1, 2
# For an array that is declared without a size.
_DEFAULT_VARIABLE_BYTES = 1 << 20
_CONSTANT_ALIGNMENT = 256
# The stack guard's code, in plugin/transform/stack-guard.cc, refers to these.
_GUARD_SYMBOLS = (
    [".Lcloneprune_slots", "variable", "65536", "", "0", ""],
    [".Lcloneprune_slots_pointer", "constant", "8", "", "0", "&.Lcloneprune_slots+0"],
)


def _remove_guard_suffix(symbol: str) -> str:
    """The runner has one table for the stack guards of all functions, so their suffix is removed."""
    stem = symbol.rpartition(".")[0]
    return stem if any(stem == name for name, *_ in _GUARD_SYMBOLS) else symbol


def _open_anonymous_file() -> int:
    """Not every build of Python has `memfd_create`."""
    directory = posix.environ.get(b"TMPDIR") or b"/tmp"
    return posix.open(directory, posix.O_TMPFILE | posix.O_RDWR, 0o600)


def run_assembler(assembler: str, source: str) -> bytes:
    with (
        open(_open_anonymous_file(), "w+b") as source_file,
        open(_open_anonymous_file(), "rb") as object_file,
    ):
        source_file.write(encode_text(source))
        source_file.seek(0)
        actions = [
            (posix.POSIX_SPAWN_DUP2, source_file.fileno(), 0),
            (posix.POSIX_SPAWN_DUP2, object_file.fileno(), 1),
            (posix.POSIX_SPAWN_OPEN, 2, "/dev/null", posix.O_WRONLY, 0),
        ]
        command = [assembler, "-o", "/proc/self/fd/1"]
        if posix.waitpid(posix.posix_spawn(assembler, command, {}, file_actions=actions), 0)[1]:
            raise CannotRun("it does not assemble on its own")
        return object_file.read()


class Image:
    """`stubs` maps each function's symbol to the index of its stub, and may be many-to-one."""

    def __init__(
        self,
        architecture: Architecture,
        symbols: dict[str, SymbolInfo],
        stubs: dict[str, int],
        stub_count: int,
    ) -> None:
        self._architecture = architecture
        self.data = bytearray().join(
            architecture.encode_stub(index).ljust(addresses.STUB_BYTES, b"\0")
            for index in range(stub_count)
        )
        self.addresses = {name: get_stub_address(index) for name, index in stubs.items()}
        self.addresses["_GLOBAL_OFFSET_TABLE_"] = addresses.IMAGE
        # The symbols that lie outside the image, in the order of their addresses.
        self.variables: list[SymbolInfo] = []
        self._got_offset = len(self.data)
        self._got_entries: dict[int, int] = {}
        self.data += bytes(8 * (len(symbols) + 8))
        self._got_end = len(self.data)
        self._allocate_data([*symbols.values(), *map(SymbolInfo, _GUARD_SYMBOLS)])

    def _allocate_data(self, symbols: list[SymbolInfo]) -> None:
        blocks: dict[tuple[str, str], list[SymbolInfo]] = {}
        for info in symbols:
            if not info.kind.endswith("function"):
                blocks.setdefault((info.block, "" if info.block else info.name), []).append(info)
            if info.kind == "constant" and info.has_hidden_contents:
                raise CannotRun("it uses a constant that contains addresses")
        next_variable = addresses.VARIABLES
        for members in blocks.values():
            objects = sorted((m for m in members if m.kind != "anchor"), key=lambda m: m.offset)
            for info in objects:
                info.size = info.size or _DEFAULT_VARIABLE_BYTES
            # The offsets keep their alignment.
            start = min([info.offset for info in objects], default=0) & -_CONSTANT_ALIGNMENT
            size = max([info.offset + info.size for info in objects], default=0) - start
            if any(info.contents for info in objects):
                address = self._append_bytes(bytes(size), _CONSTANT_ALIGNMENT)
                for info in objects:
                    offset = address - addresses.IMAGE + info.offset - start
                    self.data[offset : offset + len(info.contents)] = info.contents
            else:
                address = next_variable
                next_variable += round_up(size, addresses.MAX_PAGE_BYTES) + addresses.MAX_PAGE_BYTES
                self.variables += objects
            self.addresses |= {info.name: address + info.offset - start for info in members}
        if next_variable > addresses.VARIABLES_END:
            raise CannotRun("its variables are too large")
        for info in symbols:
            if info.address:
                value = self._get_address(info.address[0]) + info.address[1]
                pack_into("<q", self.data, self.addresses[info.name] - addresses.IMAGE, value)

    def _append_bytes(self, data: bytes, alignment: int) -> int:
        offset = round_up(len(self.data), alignment)
        if addresses.IMAGE + offset + len(data) > addresses.VARIABLES:
            raise CannotRun("its constants are too large")
        self.data += bytes(offset - len(self.data)) + data
        return addresses.IMAGE + offset

    def _get_address(self, name: str) -> int:
        if name not in self.addresses:
            raise CannotRun(f"it refers to {name}, which the runner cannot provide")
        return self.addresses[name]

    def _get_got_entry(self, address: int) -> int:
        offset = self._got_entries.setdefault(
            address, self._got_offset + 8 * len(self._got_entries)
        )
        assert offset < self._got_end
        pack_into("<q", self.data, offset, address)
        return addresses.IMAGE + offset

    def load_object(self, elf: bytes) -> None:
        """Appends the sections of the relocatable file `elf`, and adds its symbols' addresses."""
        (table_offset,), (section_count,) = unpack_from("<Q", elf, 40), unpack_from("<H", elf, 60)
        headers = list(iter_unpack("<IIQQQQIIQQ", elf[table_offset:][: 64 * section_count]))
        contents = [elf[header[4] : header[4] + header[5]] for header in headers]
        bases = {
            index: self._append_bytes(contents[index], max(header[8], 1))
            for index, header in enumerate(headers)
            if header[1] == _PROGRAM_DATA and header[2] & _IS_ALLOCATED
        }
        table = next(index for index, header in enumerate(headers) if header[1] == _SYMBOL_TABLE)
        names, values = contents[headers[table][6]], []
        for name_offset, _, _, section, value, _ in iter_unpack("<IBBHQQ", contents[table]):
            name = decode_text(names[name_offset : names.index(0, name_offset)])
            if section or not name:
                values.append(bases.get(section, 0) + value)
                self.addresses[name] = values[-1]
            else:
                values.append(self._get_address(_remove_guard_suffix(restore_symbol(name))))
        for header, relocations in zip(headers, contents, strict=True):
            if header[1] == _RELOCATIONS and header[7] in bases:
                for offset, kind, symbol, addend in iter_unpack("<QIIq", relocations):
                    value = values[symbol]
                    if self._architecture.uses_got(kind):
                        value = self._get_got_entry(value)
                    offset += bases[header[7]] - addresses.IMAGE
                    self._architecture.apply_relocation(self.data, offset, kind, value + addend)


def get_stub_address(index: int) -> int:
    return addresses.IMAGE + addresses.STUB_BYTES * index
