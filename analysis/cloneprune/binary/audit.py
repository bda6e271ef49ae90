"""Reads a binary, or each member of an archive, and collects statistics on its clones."""

import bisect
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError

from cloneprune.auto.targets import CloneTarget
from cloneprune.binary import archive
from cloneprune.binary.archive import ELF_MAGIC, FileContents
from cloneprune.binary.clone_targets import PROBE_PREFIX, read_clone_targets
from cloneprune.binary.image import Image, read_build_id
from cloneprune.binary.same_code import CodeComparer
from cloneprune.binary.symbols import NoCodeError, SymbolTable
from cloneprune.binary.version_sets import BinaryVersionSet, find_version_sets
from cloneprune.errors import FormatError, UsageError
from cloneprune.reporting.names import escape_text, format_count
from cloneprune.reporting.terminal import track_progress

_PARSE_ERRORS = (
    *(ELFError, ConstructError, struct.error, ValueError, LookupError, OverflowError),
    # zipfile raises RuntimeError for an encrypted member or an unknown compression method.
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
)


@dataclass
class Audit:
    # Sorted by origin and symbol.
    version_sets: list[BinaryVersionSet] = field(default_factory=list)
    # The architecture and clone targets of each file or archive member with automatic clones.
    target_lists: list[tuple[str, list[CloneTarget]]] = field(default_factory=list)
    unstripped_file_count: int = 0
    function_count: int = 0
    function_bytes: int = 0
    # The total size of the ifunc resolvers and of the CPU probes of automatic clones.
    dispatch_bytes: int = 0
    # Hand-written ifuncs, and ifuncs whose versions are in another file or have no symbols.
    other_ifunc_count: int = 0
    # Maps each reason to the members that were skipped for it; a non-archive file is named "".
    skipped: dict[str, list[str]] = field(default_factory=dict)


@contextmanager
def _prefix_errors(name: str) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise type(error)(f"{escape_text(name)}: {error}") from error
    except _PARSE_ERRORS as error:
        raise FormatError(f"{escape_text(name)}: the file is damaged") from error


def audit_binary(path: str, symbols_path: str | None) -> Audit:
    """Call `read_binary`, and raise FormatError if stripping removed all clone information."""
    audit = read_binary(path, symbols_path)
    if audit.skipped and not (audit.unstripped_file_count or audit.target_lists):
        raise FormatError(f"{escape_text(path)}: {'; '.join(audit.skipped)}")
    return audit


def read_binary(path: str, symbols_path: str | None = None) -> Audit:
    data, audit = _load_file(path), Audit()
    if not archive.is_archive(data):
        table = _read_debug_symbols(path, data, symbols_path) if symbols_path else None
        with _prefix_errors(path):
            _add_file(audit, data, table or _read_symbols(data), "")
        return audit
    if symbols_path:
        raise UsageError("--symbols is for executables and shared libraries, not archives")
    with _prefix_errors(path):
        members = archive.list_members(path, data)
    skipped_count = 0
    for name, read_member in track_progress(members, "Reading members"):
        with _prefix_errors(f"{path}({name})"):
            member = read_member()
            try:
                _add_file(audit, member, _read_symbols(member), name)
            except NoCodeError as error:
                audit.skipped.setdefault(str(error), []).append(name)
                skipped_count += 1
    if members and skipped_count == len(members):
        raise FormatError(f"{path}: no member can be read: {'; '.join(audit.skipped)}")
    return audit


def _load_file(path: str) -> FileContents:
    if not os.path.isfile(path):
        raise UsageError(f"{path} {'is not a file' if os.path.exists(path) else 'does not exist'}")
    return archive.map_file(path)


def _read_symbols(data: FileContents) -> SymbolTable:
    table = SymbolTable(data)
    if table.is_slim_lto_object:
        raise NoCodeError("compiled with -flto, so it has no machine code until it is linked")
    return table


def _describe_stripped(table: SymbolTable) -> str:
    if table.is_object:
        return "stripped of all symbols, or empty"
    ifuncs = sum(symbol.is_ifunc for symbol in table.functions)
    ifunc_note = f" (it exports {format_count(ifuncs, 'ifunc')})" if ifuncs else ""
    return (
        f"stripped, so any clones in it have no names{ifunc_note}; "
        "inspect it before stripping, or give its debug file with --symbols"
    )


def _read_debug_symbols(path: str, data: FileContents, symbols_path: str) -> SymbolTable:
    debug_data = _load_file(symbols_path)
    with _prefix_errors(symbols_path):
        table, expected = _read_symbols(debug_data), read_build_id(debug_data)
        if table.is_stripped:
            raise FormatError(_describe_stripped(table))
    with _prefix_errors(path):
        if data[: len(ELF_MAGIC)] != ELF_MAGIC or read_build_id(data) != expected:
            raise UsageError(f"{symbols_path} is not the debug file of {path}")
    if table.is_object:
        raise UsageError("--symbols is for executables and shared libraries, not objects")
    return table


def _add_file(audit: Audit, data: FileContents, table: SymbolTable, member: str) -> None:
    if targets := read_clone_targets(table):
        audit.target_lists.append((table.architecture, targets))
    if table.is_stripped:
        audit.skipped.setdefault(_describe_stripped(table), []).append(member)
        return
    audit.unstripped_file_count += 1
    if groups := find_version_sets(table, targets):
        comparer = CodeComparer(Image(data, table), table)
        for group in groups:
            group.origin = member or group.origin
            _mark_duplicates(group, comparer)
    sizes = {symbol.address: symbol.size for symbol in table.functions if not symbol.is_ifunc}
    resolvers = {f.resolver.symbol.address: f.resolver.bytes for f in groups if f.resolver}
    probes = [symbol.size for symbol in table.functions if symbol.name.startswith(PROBE_PREFIX)]
    ifuncs = {symbol.address for symbol in table.functions if symbol.is_ifunc}
    for group in groups:
        bisect.insort(audit.version_sets, group, key=lambda group: (group.origin, group.symbol))
    audit.function_count += len(sizes)
    audit.function_bytes += sum(sizes.values())
    audit.dispatch_bytes += sum(resolvers.values()) + sum(probes)
    audit.other_ifunc_count += len(ifuncs - resolvers.keys())


def _mark_duplicates(group: BinaryVersionSet, comparer: CodeComparer) -> None:
    for index, version in enumerate(group.versions):
        earlier, symbol = group.versions[:index], version.symbol
        if aliased := next((v for v in earlier if v.symbol.address == symbol.address), None):
            version.is_alias, version.same_as = True, aliased.suffix
            # The cold partition is named after only one of the two aliases.
            aliased.bytes = version.bytes = max(aliased.bytes, version.bytes)
        else:
            duplicates = (v.suffix for v in earlier if comparer.are_identical(symbol, v.symbol))
            version.same_as = next(duplicates, None)
