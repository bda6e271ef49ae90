"""The cache directory for all development downloads and builds."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cloneprune-dev"
# Executables installed without root. The Makefile adds this directory to PATH.
BIN = CACHE / "bin"
# The plugin cache of the tests.
PLUGINS = CACHE / "plugins"


class SetupError(RuntimeError):
    """A dependency of the tests is missing or could not be installed."""


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Hold an exclusive inter-process lock on `path`, for example against parallel test workers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def populate_once(directory: Path, populate: Callable[[Path], object], key: str = "") -> Path:
    """Call `populate(directory)`, unless `directory` was already populated for the same `key`.

    The directory is populated in place, because installed compilers record their own path. The
    stamp file is written last, so an interrupted run restarts from an empty directory.
    """
    stamp = directory / ".complete"
    with lock_path(directory):
        if not stamp.exists() or stamp.read_text() != key:
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            populate(directory)
            stamp.write_text(key)
    return directory
