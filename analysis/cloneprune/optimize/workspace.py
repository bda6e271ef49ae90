"""The temporary directory of one `optimize` run, and the files that its temporary builds make.

plugin/modes/profile.cc adds a note to each object of those builds. The note follows the code into
archives, binaries and wheels, so it identifies what may be deleted, however the build names it.
"""

import contextlib
import mmap
import os
import re
import stat
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from cloneprune.formats.plan import compute_digest
from cloneprune.formats.syntax import decode_text, encode_text, unescape_field

_ELF_MAGIC, _ARCHIVE_MAGIC, _ZIP_MAGIC = b"\x7fELF", b"!<ar", b"PK\3\4"
# File systems round timestamps, and a file server's clock may lag.
_CLOCK_TOLERANCE_SECONDS = 60


@dataclass(frozen=True)
class CompileRecord:
    working_directory: str
    # GCC's base name for auxiliary files, which are in the directory of the output.
    dump_base: str
    is_lto: bool


class Workspace:
    def __init__(self, directory: str) -> None:
        self.directory = Path(directory)
        self.sample_path = self.directory / "samples"
        self._marker = f"cloneprune-{compute_digest(directory)}".encode()
        self._log_path = self.directory / "compiles"
        self._log_path.touch()
        self._min_change_time = self._log_path.stat().st_ctime - _CLOCK_TOLERANCE_SECONDS
        self._known_outputs: set[str] = set()
        # The indexed symbols that each output of the plain build defines.
        self._symbols_by_path: dict[str, set[str]] = {}

    def read_compiles(self) -> list[CompileRecord]:
        """Returns a record for each compile of the temporary builds so far."""
        records = []
        # The text after the last line break is empty, or still being written.
        for row in decode_text(self._log_path.read_bytes()).split("\n")[:-1]:
            directory, dump_base, lto = map(unescape_field, row.split("\t"))
            records.append(CompileRecord(directory, dump_base, bool(lto)))
        return records

    def add_outputs(self, paths: Collection[str]) -> None:
        """Adds `paths` to the search, which otherwise covers only the directories of compiles."""
        self._known_outputs.update(paths)

    def is_output(self, path: str) -> bool:
        return bool(_find_matches(path, re.compile(self._marker)))

    def find_outputs(self) -> list[str]:
        paths = {*self._known_outputs, *self._list_changed_files()}
        return sorted(filter(self.is_output, paths))

    def index_symbols(self, symbols: set[str]) -> None:
        """Must follow the plain build, as only its outputs have function tables."""
        names = b"|".join(re.escape(encode_text(symbol)) for symbol in symbols)
        pattern = re.compile(b" (%b)\0" % names)
        for path in self.find_outputs():
            self._symbols_by_path[path] = set(map(decode_text, _find_matches(path, pattern)))

    def remove_outputs(self, symbols: set[str] | None = None) -> None:
        """Deletes the outputs, or only those with one of the indexed `symbols`, to force a rebuild."""
        paths = self.find_outputs()
        # An LTO object has no function table, but its compile may prepare for the link's clones.
        if symbols is not None and not any(record.is_lto for record in self.read_compiles()):
            paths = [path for path in paths if symbols & self._symbols_by_path.get(path, symbols)]
        remove_build_files(paths)

    def _list_changed_files(self) -> Iterator[str]:
        roots = {os.getcwd()}
        for record in self.read_compiles():
            output = os.path.join(record.working_directory, record.dump_base)
            roots |= {record.working_directory, os.path.dirname(output)}
        pending, visited = list(map(os.path.realpath, roots)), {os.path.realpath(self.directory)}
        while pending:
            if (directory := pending.pop()) in visited:
                continue
            visited.add(directory)
            for entry in _list_directory(directory):
                with contextlib.suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name != ".git" and not os.path.ismount(entry.path):
                            pending.append(entry.path)
                    elif entry.stat(follow_symlinks=False).st_ctime >= self._min_change_time:
                        yield entry.path


def _find_matches(path: str, pattern: re.Pattern[bytes]) -> list[bytes]:
    """Searches an ELF file, an archive or a wheel. Any other file has no match."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return []
        with open(path, "rb") as file:
            magic = file.read(len(_ELF_MAGIC))
            if magic == _ZIP_MAGIC and path.endswith(".whl"):
                with zipfile.ZipFile(file) as wheel:
                    return [*pattern.findall(wheel.read(name)) for name in wheel.namelist()]
            if magic not in (_ELF_MAGIC, _ARCHIVE_MAGIC):
                return []
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return pattern.findall(data)
    except OSError, zipfile.BadZipFile:
        return []


def remove_build_files(paths: Collection[str]) -> None:
    for path in map(Path, paths):
        path.unlink(missing_ok=True)
        if path.suffix == ".o":
            # With libtool, the target that make knows is a text file that names the objects.
            directory = path.parent.parent if path.parent.name == ".libs" else path.parent
            (directory / path.name).with_suffix(".lo").unlink(missing_ok=True)


def _list_directory(directory: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(directory))
    except OSError:
        return []
