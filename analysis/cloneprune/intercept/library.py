"""Builds and caches the library that `cloneprune run` preloads."""

import os
import platform
import tempfile

from cloneprune.errors import ToolchainError
from cloneprune.toolchain import cache
lazy from cloneprune.toolchain.compiler import get_host_compiler, run_tool

_NAME = "cloneprune-run.so"
_SOURCES = [os.path.join(os.path.dirname(__file__), name) for name in ("preload.c", "exec.c")]
# Only the C library is linked: any other would be loaded into every process of the build.
_FLAGS = ("-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-nodefaultlibs")
_LIBRARIES = ("-Wl,--as-needed", "-ldl", "-lc", "-lgcc")


def get_preload_library() -> str:
    """Return a path of the library that LD_PRELOAD accepts, building it on a cache miss."""
    # A cache may be mounted in containers that have different C libraries.
    key = cache.hash_files(_SOURCES, platform.machine(), *platform.libc_ver())
    try:
        library = os.path.join(cache.create_entry_directory(key), _NAME)
        if not os.path.exists(library):
            with tempfile.TemporaryDirectory(dir=os.path.dirname(library)) as directory:
                output = os.path.join(directory, _NAME)
                # g++ applies -xc only to the next file.
                inputs = [argument for source in _SOURCES for argument in ("-xc", source)]
                run_tool([*get_host_compiler(), *_FLAGS, *inputs, "-o", output, *_LIBRARIES])
                os.replace(output, library)
    except OSError as error:
        raise ToolchainError(
            f"cannot write {error.filename}: {error.strerror}; set CLONEPRUNE_CACHE to a writable "
            "directory"
        ) from error
    return cache.make_shell_safe_path(library, _NAME)
