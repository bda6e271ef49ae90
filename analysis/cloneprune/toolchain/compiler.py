"""Queries the user's compiler, and checks that it can load the plugin."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cloneprune import options
from cloneprune.errors import ToolchainError
from cloneprune.toolchain.driver import find_tools, is_supported_gcc, parse_architecture


@dataclass(frozen=True)
class GccInstallation:
    command: list[str]
    machine: str
    plugin_headers: Path

    @property
    def architecture(self) -> str:
        return parse_architecture(self.machine)

    @property
    def assembler(self) -> str:
        return find_tools(self.command)[options.ASSEMBLER]

    def run_driver(self, *arguments: str) -> str:
        return run_tool([*self.command, *arguments])


def run_tool(command: list[str]) -> str:
    """Run `command` and return its standard output; raise `ToolchainError` if it fails."""
    # An enclosing `cloneprune run` would intercept the plugin's own build, and wait for its lock.
    environment = {**os.environ, "CLONEPRUNE_RUN_SOCKET": ""}
    try:
        process = subprocess.run(
            command, env=environment, capture_output=True, stdin=subprocess.DEVNULL
        )
    except OSError as error:
        raise ToolchainError(f"cannot run {command[0]}: {error.strerror}") from error
    if process.returncode:
        errors = os.fsdecode(process.stderr)[-4000:]
        raise ToolchainError(f"{shlex.join(command)} failed:\n{errors}")
    return os.fsdecode(process.stdout).strip()


def get_host_compiler() -> list[str]:
    """Return the native C++ compiler: even a cross compiler's plugin runs on the host."""
    command = shlex.split(os.environ.get("CLONEPRUNE_HOST_CXX", "g++"))
    if not command or shutil.which(command[0]) is None:
        raise ToolchainError(
            "building the plugin needs a C++ compiler for this machine; install g++, or name one "
            "in CLONEPRUNE_HOST_CXX"
        )
    return command


def inspect_compiler(command: list[str]) -> GccInstallation:
    """Describe the compiler `command`; raise `ToolchainError` if it cannot load the plugin."""
    name = shlex.join(command)
    macros = run_tool([*command, "-dM", "-E", "-xc", os.devnull])
    if "__GNUC__" not in macros or "__clang__" in macros:
        raise ToolchainError(f"{name} is not GCC; name a GCC with --cc or CC")
    machine = run_tool([*command, "-dumpmachine"])
    version = run_tool([*command, "-dumpversion"])
    major = version.partition(".")[0]
    if not is_supported_gcc(machine, version):
        raise ToolchainError(
            f"{name} is GCC {major} for {machine}, whose function multiversioning is missing or "
            "unsupported; use GCC 12 or later for x86-64 Linux, or 14 or later for AArch64 Linux"
        )
    headers = Path(run_tool([*command, "-print-file-name=plugin"]), "include")
    if not (headers.is_absolute() and (headers / "gcc-plugin.h").exists()):
        libraries = run_tool([*command, "-print-libgcc-file-name"])
        packages = _describe_header_packages(libraries, machine, major)
        raise ToolchainError(f"{name} has no plugin headers; install them ({packages})")
    return GccInstallation(command, machine, headers.resolve())


def _describe_header_packages(libgcc_path: str, machine: str, major: str) -> str:
    # Red Hat's newer compilers, which manylinux uses, are separate packages under /opt/rh.
    if match := re.search(r"/(gcc-toolset-\d+)/", libgcc_path):
        return f"{match[1]}-gcc-plugin-devel"
    suffix = f"-{machine.replace('_', '-')}" if "/gcc-cross/" in libgcc_path else ""
    return f"gcc-{major}-plugin-dev{suffix} on Debian and Ubuntu, gcc-plugin-devel on Fedora"
