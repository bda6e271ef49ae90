"""Masks the address fields in machine code, which differ between copies of the same function."""

import re
import struct
from collections.abc import Callable

from cloneprune.binary.image import Image
from cloneprune.binary.symbols import Symbol

# The code with its address fields cleared, and each field's offset, kind and target.
type MaskedCode = tuple[bytes, list[tuple[int, int, int]]]

# Finding x86 instruction boundaries needs a disassembler. Instead, match the opcode and ModRM bytes
# that can precede an address field, and accept a match if the address is a plausible target.
_X86_FIELDS = re.compile(
    rb"(?=(?P<branch>[\xe8\xe9]|\x0f[\x80-\x8f])|(?P<short>[\xeb\x70-\x7f])"
    rb"|(?P<data>[\x05\x0d\x15\x1d\x25\x2d\x35\x3d])|(?P<table>\xff\x24[\xc5\xcd\xd5\xdd\xe5\xed\xf5\xfd]))"
)
X86_PC_RELATIVE = (2, 4)
# PC-relative AArch64 encodings: (opcode mask, opcode, field's lowest bit, field width).
_AARCH64_FIELDS = (
    (0x7C000000, 0x14000000, 0, 26),  # b, bl
    (0xFF000010, 0x54000000, 5, 19),  # b.cond
    (0x7E000000, 0x34000000, 5, 19),  # cbz, cbnz
    (0x7E000000, 0x36000000, 5, 14),  # tbz, tbnz
    (0x3B000000, 0x18000000, 5, 19),  # ldr of a literal
)
_ADR_MASK, _ADR, _ADR_FIELD = 0x1F000000, 0x10000000, 0x60FFFFE0
_NOT_A_RELOCATION = -1


def mask_x86_code(image: Image, function: Symbol, is_target: Callable[[int], bool]) -> MaskedCode:
    """Mask the addresses in `function`; `is_target` tests whether it can branch to an address."""
    code = bytearray(image.read_code(function.address, function.size))
    references = image.get_relocations(function.address, function.size)
    for offset, (relocation_type, target) in references.items():
        references[offset] = relocation_type, target + 4 * (relocation_type in X86_PC_RELATIVE)
    masked_offsets = {offset + index for offset in references for index in range(4)}
    for match in _X86_FIELDS.finditer(bytes(code)):
        kind = str(match.lastgroup)
        start, width = match.end(kind), 1 if kind == "short" else 4
        end = start + width
        target = int.from_bytes(code[start:end], "little", signed=True)
        target += 0 if kind == "table" else function.address + end
        if 0 <= target - function.address < function.size or end > len(code):
            continue
        if kind in ("branch", "short"):
            # A rel8 jump matches too easily, so accept it only as the last instruction.
            is_plausible = is_target(target) and (kind == "branch" or end == len(code))
        else:
            section = image.find_section(target)
            is_plausible = section is not None and (not section.is_code or is_target(target))
        if is_plausible and masked_offsets.isdisjoint(range(start - 1, end)):
            masked_offsets.update(range(start, end))
            references[start] = (_NOT_A_RELOCATION, target)
            code[start:end] = bytes(width)
    return bytes(code), [(offset, *references[offset]) for offset in sorted(references)]


def mask_aarch64_code(image: Image, function: Symbol) -> MaskedCode:
    code = bytearray(image.read_code(function.address, function.size))
    relocations = image.get_relocations(function.address, function.size)
    references = []
    for offset in range(0, len(code) - 3, 4):
        (instruction,) = struct.unpack_from("<I", code, offset)
        if offset in relocations:
            references.append((offset, *relocations[offset]))
        elif field := _decode_aarch64_target(instruction, function.address + offset):
            references.append((offset, _NOT_A_RELOCATION, field[1]))
            struct.pack_into("<I", code, offset, instruction & ~field[0])
    return bytes(code), references


def _decode_aarch64_target(instruction: int, address: int) -> tuple[int, int] | None:
    """Return the field mask and target of a PC-relative `instruction`, or None for any other."""
    if instruction & _ADR_MASK == _ADR:
        displacement = _sign_extend((instruction >> 5 & 0x7FFFF) << 2 | instruction >> 29 & 3, 21)
        is_page = instruction >> 31
        # Complement an ADRP page number, so that it never equals a function's address.
        return _ADR_FIELD, ~((address >> 12) + displacement) if is_page else address + displacement
    for mask, value, shift, bits in _AARCH64_FIELDS:
        if instruction & mask == value:
            field = (1 << bits) - 1
            return field << shift, address + 4 * _sign_extend(instruction >> shift & field, bits)
    return None


def _sign_extend(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)
