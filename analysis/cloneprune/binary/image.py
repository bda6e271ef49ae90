"""Reads an ELF file's contents by address, and a relocatable object's relocations."""

import bisect
import io
import mmap
from dataclasses import dataclass
from typing import IO, cast

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import NoteSection

from cloneprune.binary.archive import FileContents
from cloneprune.binary.symbols import SECTION_SPACING, SymbolTable
from cloneprune.errors import FormatError


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    size: int
    # The file offset; None for an SHT_NOBITS section.
    offset: int | None
    is_code: bool


def _open_elf(data: FileContents) -> ELFFile:
    return ELFFile(cast(IO[bytes], data) if isinstance(data, mmap.mmap) else io.BytesIO(data))


def read_build_id(data: FileContents) -> str | None:
    section = _open_elf(data).get_section_by_name(".note.gnu.build-id")
    notes = list(section.iter_notes()) if isinstance(section, NoteSection) else []
    return str(notes[0]["n_desc"]) if notes else None


class Image:
    def __init__(self, data: FileContents, symbols: SymbolTable) -> None:
        self._data, self._symbols = data, symbols
        self._sections: list[Section] = []
        # By section index: unparsed relocation sections, and parsed offset -> (type, target).
        self._unparsed: dict[int, RelocationSection] = {}
        self._relocations: dict[int, dict[int, tuple[int, int]]] = {}
        for index, section in enumerate(_open_elf(data).iter_sections()):
            flags = section["sh_flags"]
            if symbols.is_object and isinstance(section, RelocationSection):
                self._unparsed[section["sh_info"]] = section
            elif flags & SH_FLAGS.SHF_ALLOC and not flags & SH_FLAGS.SHF_TLS:
                address = index * SECTION_SPACING if symbols.is_object else section["sh_addr"]
                offset = None if section["sh_type"] == "SHT_NOBITS" else section["sh_offset"]
                size, is_code = section["sh_size"], bool(flags & SH_FLAGS.SHF_EXECINSTR)
                self._sections.append(Section(section.name, address, size, offset, is_code))
        self._sections.sort(key=lambda section: (section.address, section.size))

    def find_section(self, address: int) -> Section | None:
        index = bisect.bisect_right(self._sections, address, key=lambda s: s.address) - 1
        section = self._sections[index] if index >= 0 else None
        return section if section and address < section.address + section.size else None

    def read_bytes(self, address: int, size: int) -> bytes:
        """Read up to `size` bytes at `address`, stopping at the end of the section."""
        section = self.find_section(address)
        if section is None or section.offset is None:
            return b""
        start = section.offset + address - section.address
        return self._data[start : min(start + size, section.offset + section.size)]

    def read_code(self, address: int, size: int) -> bytes:
        code = self.read_bytes(address, size)
        if len(code) != size:
            raise FormatError("it lacks its code; give a separate debug file with --symbols")
        return code

    def get_relocations(self, address: int, size: int) -> dict[int, tuple[int, int]]:
        """Map offsets from `address` to their relocation's type and target (symbol plus addend)."""
        index, start = divmod(address, SECTION_SPACING)
        if section := self._unparsed.pop(index, None):
            parsed = self._relocations[index] = {}
            for entry in section.iter_relocations():
                target = self._symbols.get_address(entry["r_info_sym"]) + entry["r_addend"]
                parsed[entry["r_offset"]] = entry["r_info_type"], target
        if not (table := self._relocations.get(index)):
            return {}
        return {offset: table[start + offset] for offset in range(size) if start + offset in table}
