"""Caches one built plugin per compiler and cloneprune source digest.

`cloneprune flags` runs in every make invocation, so a cache hit needs only file system access and
quick driver queries, and does not import the build code.
"""

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import sys
import time

from cloneprune.errors import ToolchainError
from cloneprune.toolchain.driver import ToolPaths, query_driver
from cloneprune.toolchain.layout import PACKAGE, find_plugin_sources, list_source_files
lazy from cloneprune.toolchain.build import build_plugin

PLUGIN_NAME = "cloneprune.so"
_LOCK = f"{PLUGIN_NAME}.lock"
# The Python files that affect the contents of the plugin.
_GENERATORS = (
    *("options.py", "auto/targets.py", "toolchain/build.py", "toolchain/option_list.py"),
    *("toolchain/probe.py", "toolchain/tuning.py", "__init__.py"),
    *("toolchain/runner.py", "execution/library.py"),
)
_MAX_IDLE_SECONDS = 90 * 24 * 60 * 60


def get_cached_plugin(command: list[str], tools: ToolPaths) -> str:
    """Return the path of the plugin for the compiler `command`, building it on a cache miss.

    All installations of one cloneprune version share the plugin. So its default tool paths are
    symlinks beside it, which point a bare -fplugin to the most recently used `tools`.
    """
    generators = [os.path.join(PACKAGE, name) for name in _GENERATORS]
    sources = list_source_files(find_plugin_sources())
    key = hash_files(sources + generators, _identify_compiler(command))
    directory = os.path.join(_get_cache_root(), key)
    plugin = os.path.join(directory, PLUGIN_NAME)
    if not os.path.exists(plugin):
        try:
            os.makedirs(directory, exist_ok=True)
            _build_under_lock(command, directory, tools)
        except OSError as error:
            raise ToolchainError(
                f"cannot build the plugin in {directory}: {error.strerror}; set CLONEPRUNE_CACHE "
                "to a writable directory, or use `cloneprune build-plugin` and `--plugin`"
            ) from error
        _evict_unused_entries(_get_cache_root())
    # A cache may be read-only.
    with contextlib.suppress(OSError):
        _record_use(directory, tools)
    return plugin


def get_entry_directory(plugin: str) -> str:
    """Return the cache entry for files that belong to `plugin`, creating one if it is external."""
    directory = os.path.dirname(plugin)
    is_cached = os.path.dirname(directory) == _get_cache_root()
    return directory if is_cached else create_entry_directory(hash_files([], plugin))


def create_entry_directory(key: str) -> str:
    """Return the cache entry `key` for files other than a plugin, creating it if necessary."""
    directory = os.path.join(_get_cache_root(), key)
    if not os.path.exists(lock := os.path.join(directory, _LOCK)):
        os.makedirs(directory, exist_ok=True)
        open(lock, "w").close()
    # A cache may be read-only.
    with contextlib.suppress(OSError):
        os.utime(directory)
    return directory


def hash_files(files: list[str], *strings: str) -> str:
    hasher = hashlib.blake2b(os.fsencode("\0".join(strings)), digest_size=8)
    for path in files:
        with open(path, "rb") as file:
            hasher.update(file.read())
    return hasher.hexdigest()


def _build_under_lock(command: list[str], directory: str, tools: ToolPaths) -> None:
    """Build the plugin in `directory`; under make -j, the other processes wait for the lock."""
    plugin = os.path.join(directory, PLUGIN_NAME)
    with open(os.path.join(directory, _LOCK), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(plugin):
            if sys.stderr.isatty():
                print(f"cloneprune: building the plugin for {shlex.join(command)}", file=sys.stderr)
            links = {option: os.path.join(directory, option.name) for option in tools}
            build_plugin(command, plugin, links)


def _record_use(directory: str, tools: ToolPaths) -> None:
    """Touch `directory` and update its symlinks; ccache and make rely on the plugin's mtime."""
    os.utime(directory)
    for option, target in tools.items():
        link = os.path.join(directory, option.name)
        if not os.path.islink(link) or os.readlink(link) != target:
            os.symlink(target, temporary := f"{link}.{os.getpid()}")
            os.replace(temporary, link)


def _evict_unused_entries(cache: str) -> None:
    for entry in os.scandir(cache):
        # Only cache entries contain the lock file, so the user's other files are never removed.
        with contextlib.suppress(OSError):
            if _LOCK in os.listdir(entry) and _get_idle_time(entry.path) > _MAX_IDLE_SECONDS:
                shutil.rmtree(entry)


def _get_idle_time(directory: str) -> float:
    """Use access times too: a configured build reads the files without `cloneprune flags`."""
    files = [entry for entry in os.scandir(directory) if entry.is_file(follow_symlinks=False)]
    return time.time() - max(os.path.getmtime(directory), *(f.stat().st_atime for f in files))


def _identify_compiler(command: list[str]) -> str:
    """Return a key for the cc1 behind `command`, regardless of wrappers and symlinks."""
    program = query_driver(command, "-print-prog-name=cc1")
    if not os.path.isfile(program):
        return shlex.join(command)
    status = os.stat(program)
    return f"{os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}"


def _get_cache_root() -> str:
    if override := os.environ.get("CLONEPRUNE_CACHE"):
        return os.path.abspath(override)
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.path.join(base, "cloneprune"))


def make_shell_safe_path(path: str, name: str) -> str:
    """Return `path`, or a symlink to it, that has the base name `name` and needs no quoting."""
    # A colon separates the entries of LD_PRELOAD.
    if shlex.quote(path) == path and ":" not in path and os.path.basename(path) == name:
        return path
    link_root = f"/tmp/cloneprune-{os.getuid()}"
    os.makedirs(link_root, mode=0o700, exist_ok=True)
    status = os.lstat(link_root)
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise ToolchainError(f"{link_root} is not private, and {path!r} needs shell quoting")
    link = os.path.join(link_root, hash_files([], path), name)
    os.makedirs(os.path.dirname(link), exist_ok=True)
    # The directory name is a hash of `path`, so an existing link is already correct.
    with contextlib.suppress(FileExistsError):
        os.symlink(path, link)
    return link
