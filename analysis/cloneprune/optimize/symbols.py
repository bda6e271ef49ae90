"""Maps the code addresses of a running process to functions."""

import bisect
import io
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from cloneprune.binary.symbols import SymbolTable
from cloneprune.errors import FormatError
from cloneprune.formats.syntax import decode_text
from cloneprune.optimize.workspace import Workspace

# plugin/modes/profile.cc writes a row of address, size and symbol for each function.
_TABLE_SECTION, _TABLE_ROW = ".cloneprune.functions", re.compile(rb"(.{16}) ([^\0]*)\0", re.DOTALL)
# An emulator does not map the guest's code as executable, so every file mapping counts.
_FILE_MAPPING = re.compile(rb"^(\w+)-(\w+) \S+ (\w+) \S+ (\d+) +(/.*?)(?: \(deleted\))?$", re.M)


@dataclass(frozen=True)
class CodeLocation:
    # The path of the program or library; empty for generated code and for the kernel's vDSO.
    binary: str
    # Empty if the binary has no symbol for the code.
    symbol: str = ""
    # Whether the build command compiled the function.
    is_in_build: bool = False


class MappedBinary:
    """Holds all that it needs in memory, as a workload may delete the binaries that it runs."""

    def __init__(self, path: str, is_output: bool) -> None:
        self.path, self.is_output = path, is_output
        self.architecture, self.code_bytes = "", 0
        # The file offset, size and address of each segment.
        self._segments: list[tuple[int, int, int]] = []
        # The address, size and location of each function, in order of address.
        self._functions: list[tuple[int, int, CodeLocation]] | None = None
        if is_output:
            self._functions = self._read_functions()

    def find_location(self, file_offset: int) -> CodeLocation:
        if self._functions is None:
            self._functions = self._read_functions()
        for offset, size, segment_address in self._segments:
            if offset <= file_offset < offset + size:
                address = segment_address + file_offset - offset
                if index := bisect.bisect_right(self._functions, address, key=lambda row: row[0]):
                    start, function_bytes, location = self._functions[index - 1]
                    if address < start + function_bytes:
                        return location
        return CodeLocation(self.path)

    def _read_functions(self) -> list[tuple[int, int, CodeLocation]]:
        try:
            data = Path(self.path).read_bytes()
            symbols, elf = SymbolTable(data), ELFFile(io.BytesIO(data))
        except OSError, FormatError, ELFError, struct.error:
            return []
        self.architecture = symbols.architecture
        for segment in elf.iter_segments("PT_LOAD"):
            self._segments.append((segment["p_offset"], segment["p_filesz"], segment["p_vaddr"]))
        table = elf.get_section_by_name(_TABLE_SECTION) if self.is_output else None
        compiled = {}
        for bounds, name in _TABLE_ROW.findall(table.data() if table else b""):
            address, size = struct.unpack("<2Q", bounds)
            compiled[address] = size, CodeLocation(self.path, decode_text(name), True)
        self.code_bytes = sum(size for size, _ in compiled.values())
        compiled_symbols = {location.symbol for _, location in compiled.values()}
        functions = {}
        # Of several aliases, the shortest name is usually the public one, and is assigned last.
        for symbol in sorted(symbols.functions, key=lambda symbol: -len(symbol.name)):
            name = symbol.name.removesuffix(".cold")
            location = CodeLocation(self.path, name, name in compiled_symbols)
            functions[symbol.address] = symbol.size, location
        # A row of the table starts at the padding before its function's symbol.
        for address, (size, location) in compiled.items():
            functions[address] = size, location
        rows, end = [], 0
        for address, (size, location) in sorted(functions.items()):
            if address >= end or address in compiled:
                rows.append((address, size, location))
                end = address + size
        return rows


class AddressSpace:
    """The file mappings of one process."""

    def __init__(self, mappings: list[tuple[int, int, int, MappedBinary]]) -> None:
        # The start, end, file offset and file of each mapping.
        self._mappings = mappings
        self.has_output = any(binary.is_output for *_, binary in mappings)

    def find_location(self, address: int) -> CodeLocation:
        for start, end, offset, binary in self._mappings:
            if start <= address < end:
                return binary.find_location(address - start + offset)
        return CodeLocation("")


class Symbolizer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # By path and inode.
        self._binaries: dict[tuple[bytes, bytes], MappedBinary] = {}

    def list_outputs(self) -> list[MappedBinary]:
        """Returns the build's binaries that any process has mapped."""
        return list({b.path: b for b in self._binaries.values() if b.is_output}.values())

    def parse_address_space(self, maps: bytes) -> AddressSpace:
        """`maps` is the contents of /proc/PID/maps."""
        mappings = []
        for start, end, offset, inode, name in _FILE_MAPPING.findall(maps):
            if (name, inode) not in self._binaries:
                path = os.fsdecode(name)
                self._binaries[name, inode] = MappedBinary(path, self._workspace.is_output(path))
            binary = self._binaries[name, inode]
            mappings.append((int(start, 16), int(end, 16), int(offset, 16), binary))
        return AddressSpace(mappings)
