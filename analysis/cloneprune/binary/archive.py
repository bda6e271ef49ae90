"""Lists the members of a GNU `ar` archive, or of a zip file such as a wheel."""

import mmap
import os
import zipfile
from collections.abc import Callable
from functools import partial

from cloneprune.errors import FormatError
from cloneprune.formats.syntax import decode_text
from cloneprune.reporting.names import escape_text

type FileContents = bytes | mmap.mmap
# A member's name, and a function that returns its contents.
type Member = tuple[str, Callable[[], FileContents]]
ELF_MAGIC = b"\x7fELF"
_MAGIC, _THIN_MAGIC, _ZIP_MAGIC = b"!<arch>\n", b"!<thin>\n", b"PK\3\4"
_HEADER_SIZE = 60


def map_file(path: str) -> FileContents:
    """Map `path` into memory, so that only the accessed pages of a large file are read."""
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return b""
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def is_archive(data: FileContents) -> bool:
    return data[: len(_MAGIC)].startswith((_MAGIC, _THIN_MAGIC, _ZIP_MAGIC))


def list_members(path: str, data: FileContents) -> list[Member]:
    if data[: len(_ZIP_MAGIC)] == _ZIP_MAGIC:
        return _list_zip_binaries(path)
    return list(_index_members(path, data).values())


def _list_zip_binaries(path: str) -> list[Member]:
    wheel = zipfile.ZipFile(path)
    members: list[Member] = []
    if any(entry.header_offset < 0 for entry in wheel.infolist()):
        raise zipfile.BadZipFile("a member starts before the file does")
    for name in wheel.namelist():
        with wheel.open(name) as file:
            magic = file.read(len(_MAGIC))
        if magic.startswith(ELF_MAGIC):
            members.append((name, partial(wheel.read, name)))
        elif magic == _MAGIC:
            members += _list_nested_members(name, wheel.read(name)).values()
    return members


def _list_nested_members(name: str, archive: FileContents) -> dict[int, Member]:
    """Return the members of the regular archive `name`, which is nested in another archive."""
    if archive[: len(_MAGIC)] != _MAGIC:
        raise FormatError(f"its member {escape_text(name)} is no longer an ordinary archive")
    members = _index_members(name, archive).items()
    return {offset: (f"{name}({member})", read) for offset, (member, read) in members}


def _index_members(path: str, data: FileContents) -> dict[int, Member]:
    is_thin = data[: len(_THIN_MAGIC)] == _THIN_MAGIC
    members: dict[int, Member] = {}
    nested: dict[str, dict[int, Member]] = {}
    long_names, offset = b"", len(_MAGIC)
    while offset < len(data):
        header = data[offset : offset + _HEADER_SIZE]
        name, size = header[:16].rstrip(), header[48:58].strip()
        is_table = name in (b"/", b"//", b"/SYM64/")
        start = offset + _HEADER_SIZE
        if header[58:] != b"`\n" or not size.isdigit():
            raise FormatError("the archive is damaged or cut short")
        end = start if is_thin and not is_table else start + int(size)
        if end > len(data):
            raise FormatError("the archive is cut short")
        if name == b"//":
            long_names = data[start:end]
        elif not is_table:
            member, inner_offset = _read_name(name, long_names)
            member_path = os.path.join(os.path.dirname(path), member)
            if not is_thin:
                members[offset] = member, partial(_read_range, data, start, end)
            elif inner_offset is None:
                members[offset] = member, partial(map_file, member_path)
            else:
                if member not in nested:
                    nested[member] = _list_nested_members(member, map_file(member_path))
                members[offset] = nested[member][inner_offset]
        offset = end + end % 2
    return members


def _read_name(field: bytes, long_names: bytes) -> tuple[str, int | None]:
    """In a thin archive, "/5:68" means the member at byte 68 of the archive with long name 5."""
    if not field.startswith(b"/"):
        return decode_text(field.removesuffix(b"/")), None
    name_offset, _, inner_offset = field.strip(b"/ ").partition(b":")
    name = long_names[int(name_offset) : long_names.index(b"\n", int(name_offset))]
    return decode_text(name.removesuffix(b"/")), int(inner_offset) if inner_offset else None


def _read_range(data: FileContents, start: int, end: int) -> FileContents:
    return data[start:end]
