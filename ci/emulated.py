"""Installs conda-forge's AArch64 executables so that they run under QEMU on another host.

The kernel cannot execute them, so each is replaced by a wrapper script that starts QEMU.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ci import conda
from ci.cache import populate_once

TRIPLET = "aarch64-conda-linux-gnu"


def install_packages(prefix: Path, specs: Sequence[str], qemu: str) -> Path:
    def populate_prefix(_: Path) -> None:
        conda.create_environment(prefix, specs, platform="linux-aarch64")
        emulator = [qemu, "-cpu", "cortex-a53", "-L", str(prefix / TRIPLET / "sysroot")]
        for directory in ("bin", "libexec", f"{TRIPLET}/bin"):
            for program in filter(_is_elf_executable, list((prefix / directory).rglob("*"))):
                _wrap_executable(program, emulator)

    return populate_once(prefix, populate_prefix, key=repr((specs, qemu)))


def _wrap_executable(program: Path, emulator: list[str]) -> None:
    renamed_binary = program.rename(f"{program}.aarch64")
    # Preserve argv[0], from which GCC and Python locate their installation directories.
    command = f'{shlex.join(emulator)} -0 "$0" {shlex.quote(str(renamed_binary))} "$@"'
    program.write_text(f"#!/bin/sh\nexec {command}\n")
    program.chmod(0o755)


def _is_elf_executable(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or ".so" in path.suffixes:
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
