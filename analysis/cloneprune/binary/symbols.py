"""Parses an ELF file's symbols and notes with `struct`.

pyelftools takes seconds on the tables of a large library, or on an archive with thousands of
members, most of which contain no clone.
"""

import struct
from typing import NamedTuple

from cloneprune.binary.archive import ELF_MAGIC, FileContents
from cloneprune.errors import FormatError
from cloneprune.formats.syntax import decode_text

_ARCHITECTURES = frozendict({62: "x86-64", 183: "aarch64"})
_HEADER = struct.Struct("<16xHH20xQ12xH")
_SECTION = struct.Struct("<4xI16xQQI20x")
_SYMBOL = struct.Struct("<IBxHQQ")
_NOTE = struct.Struct("<II4x")
_ET_REL = 1
_SHT_SYMTAB, _SHT_NOTE, _SHT_DYNSYM, _SHT_SYMTAB_SHNDX = 2, 7, 11, 18
_STT_FUNC, _STT_FILE, _STT_GNU_IFUNC = 2, 4, 10
_SHN_XINDEX = 0xFFFF
# In an object file all sections start at 0, so section N is mapped at N * SECTION_SPACING.
SECTION_SPACING = 1 << 40


class NoCodeError(FormatError):
    """A valid file without supported machine code. In an archive, only that member is skipped."""


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    is_ifunc: bool
    # The index of the STT_FILE symbol that precedes a local symbol; 0 for a global symbol.
    scope: int


class SymbolTable:
    def __init__(self, data: FileContents) -> None:
        if data[: len(ELF_MAGIC)] != ELF_MAGIC:
            raise NoCodeError("not an ELF file or an archive of them")
        kind, machine, table_offset, count = _HEADER.unpack_from(data)
        if data[4:6] != b"\2\1" or machine not in _ARCHITECTURES:
            raise NoCodeError("an ELF file, but not for x86-64 or AArch64")
        self.architecture = _ARCHITECTURES[machine]
        self.is_object: bool = kind == _ET_REL
        self._data = data
        if table_offset and not count:
            count = _SECTION.unpack_from(data, table_offset)[2]
        headers = list(_SECTION.iter_unpack(self._read_bytes(table_offset, count * _SECTION.size)))
        by_type = {header[0]: header for header in headers}
        self.is_stripped = _SHT_SYMTAB not in by_type
        self._entries: list[tuple[int, ...]] = []
        self._names = self._extended_indices = b""
        if table := by_type.get(_SHT_SYMTAB) or by_type.get(_SHT_DYNSYM):
            self._entries = list(_SYMBOL.iter_unpack(self._read_bytes(*table[1:3])))
            self._names = self._read_bytes(*headers[table[3]][1:3])
        if _SHT_SYMTAB_SHNDX in by_type:
            self._extended_indices = self._read_bytes(*by_type[_SHT_SYMTAB_SHNDX][1:3])
        self._note_sections = [header[1:3] for header in headers if header[0] == _SHT_NOTE]
        self.files: dict[int, str] = {}
        self.functions = self._read_functions()

    @property
    def is_slim_lto_object(self) -> bool:
        return self.is_object and b"\0__gnu_lto_slim\0" in self._names

    def read_notes(self, owner: str) -> list[bytes]:
        """Return the descriptor of each note whose name is `owner`."""
        notes = []
        for offset, size in self._note_sections:
            end = offset + size
            while offset + _NOTE.size <= end:
                name_size, data_size = _NOTE.unpack_from(self._data, offset)
                name_start = offset + _NOTE.size
                data_start = name_start + name_size + -name_size % 4
                if self._data[name_start : name_start + name_size] == owner.encode() + b"\0":
                    notes.append(self._read_bytes(data_start, data_size))
                offset = data_start + data_size + -data_size % 4
        return notes

    def get_address(self, index: int) -> int:
        """Return the address of symbol `index`; an undefined symbol gets a unique negative one."""
        _, _, section, value, _ = self._entries[index]
        if not section:
            return -index * SECTION_SPACING
        if section == _SHN_XINDEX:
            (section,) = struct.unpack_from("<I", self._extended_indices, 4 * index)
        return value + section * SECTION_SPACING * self.is_object

    def _read_functions(self) -> list[Symbol]:
        functions, scope = [], 0
        for index, (name, info, section, _, size) in enumerate(self._entries):
            kind, is_local = info & 15, info >> 4 == 0
            if kind == _STT_FILE:
                # Linkers list localized hidden symbols after an STT_FILE symbol with an empty name.
                self.files[index] = self._read_name(name)
                scope = index if self.files[index] else 0
            elif section and kind in (_STT_FUNC, _STT_GNU_IFUNC):
                fields = self.get_address(index), size, kind == _STT_GNU_IFUNC, scope * is_local
                functions.append(Symbol(self._read_name(name), *fields))
        return functions

    def _read_name(self, offset: int) -> str:
        return decode_text(self._names[offset : self._names.index(0, offset)])

    def _read_bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self._data):
            raise FormatError("the ELF file is cut short")
        return self._data[offset : offset + size]
