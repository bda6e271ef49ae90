"""Builds the runner of plugin/runtime/runner/ for a compiler's target, to embed in its plugin."""

import contextlib
import platform
from pathlib import Path

from cloneprune.errors import ToolchainError
from cloneprune.execution.library import list_library_functions
from cloneprune.toolchain.compiler import GccInstallation

_FLAGS = (
    *("-std=gnu11", "-O2", "-s", "-U_FORTIFY_SOURCE", "-fno-stack-protector"),
    *("-fno-strict-aliasing", "-fwrapv", "-Wall", "-Wextra"),
)
_ARCHITECTURE_FLAGS = {
    "x86-64": ("-march=x86-64", "-fcf-protection=none"),
    "aarch64": ("-march=armv8-a", "-mbranch-protection=none"),
}
# Not every distribution installs a static C library, but QEMU could not find a cross compiler's
# dynamic one. Few integers that are mistaken for pointers equal the static address.
_NATIVE_FLAGS = ("-fPIE", "-pie", "-static-libgcc", "-Wl,-z,now")
_CROSS_FLAGS = ("-static", "-Wl,-Ttext-segment=0x5a570000")


def embed_runner(compiler: GccInstallation, sources: Path, build_directory: Path) -> str:
    """Return C++ that embeds the runner. It is empty if `compiler` cannot link a program."""
    runner = build_directory / "runner"
    with contextlib.suppress(ToolchainError):
        build_runner(compiler, sources, runner)
    content = f'.incbin \\"{_escape_path(runner)}\\"' if runner.exists() else ""
    symbols = "cloneprune_runner_start", "cloneprune_runner_end"
    lines = [".pushsection .rodata", f"{symbols[0]}:", content, f"{symbols[1]}:", ".popsection"]
    return f'asm("{"\\n".join(lines)}");\n'


def build_runner(compiler: GccInstallation, sources: Path, destination: Path) -> None:
    functions = list_library_functions(compiler.architecture)
    # The aliases avoid conflicts with the declarations in the C library's headers.
    lines = [f'void library_{name}(void) __asm__("{name}");' for name in functions]
    addresses = [f"library_{name}" if name == own else own for name, own in functions.items()]
    lines.append(f"static void *const library_functions[] = {{{', '.join(addresses)}}};\n")
    (destination.parent / "library-functions.h").write_text("\n".join(lines))
    is_native = compiler.machine.startswith(platform.machine())
    compiler.run_driver(
        *(*_FLAGS, *_ARCHITECTURE_FLAGS[compiler.architecture]),
        *(_NATIVE_FLAGS if is_native else _CROSS_FLAGS),
        *("-iquote", str(destination.parent), "-xc", str(sources / "runtime/runner/main.c")),
        *("-o", str(destination), "-lm"),
    )


def _escape_path(path: Path) -> str:
    """Escape `path` for an assembler string within a C++ string."""
    return "".join(f"\\\\{byte:03o}" for byte in bytes(path))
