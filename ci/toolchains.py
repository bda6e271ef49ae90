"""The GCC toolchains under test, and the commands that run their output."""

import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from ci import conda, debian, emulated
from ci.cache import BIN, CACHE, SetupError

HOST_ARCH = platform.machine().replace("_", "-")


@dataclass(frozen=True)
class Toolchain:
    """A GCC installation. Accessing a missing tool raises SetupError, so tests cannot skip it."""

    name: str
    arch: str
    major: int
    # The conda-forge package specs; empty for Debian's system compiler.
    specs: tuple[str, ...] = ()
    # Whether the compiler is an AArch64 executable, as conda-forge lacks this cross compiler.
    is_emulated: bool = False
    # conda-forge has no Fortran cross compiler for some versions.
    has_fortran: bool = True

    @property
    def cc(self) -> str:
        return self._find_driver("gcc")

    @property
    def cxx(self) -> str:
        return self._find_driver("g++")

    @property
    def fc(self) -> str:
        return self._find_driver("gfortran")

    @property
    def old_cpu(self) -> str:
        """A QEMU CPU without AVX or SVE. conda-forge's x86 start-up code needs x86-64-v2."""
        return "Nehalem" if self.arch == "x86-64" else "cortex-a53"

    @property
    def new_cpu(self) -> str:
        """A QEMU CPU with x86-64-v3 (QEMU has no AVX-512) or SVE2."""
        return "max"

    @property
    def qemu(self) -> str:
        return self._find_executable(f"qemu-{self._machine}")

    def get_runner_command(self, cpu: str | None = None) -> list[str]:
        """Return the command prefix that runs a binary on QEMU model `cpu`; None prefers the host."""
        if cpu is None and self.arch == HOST_ARCH:
            # A native conda-forge GCC sets an rpath to its run-time libraries.
            return []
        command = [self.qemu, "-cpu", cpu or self.new_cpu]
        if self.arch != HOST_ARCH:
            libraries = next(self._prefix.glob(f"lib/gcc/{self._triplet}/{self.major}.*"))
            command += ["-L", str(self._prefix / self._triplet / "sysroot")]
            command += ["-E", f"LD_LIBRARY_PATH={libraries}"]
        return command

    def install_compilers(self) -> None:
        """Install the C, C++ and Fortran compilers and the plugin headers, unless they exist."""
        if not self.specs:
            names = ("g++-{}", "gfortran-{}", "gcc-{}-plugin-dev", "libgmp-dev")
            debian.install_packages([name.format(self.major) for name in names])
            return
        specs = (*self.specs, "gmp")
        if self.has_fortran:
            specs += (self.specs[0].replace("gxx", "gfortran"),)
        if self.is_emulated:
            emulated.install_packages(self._prefix, specs, self.qemu)
        else:
            conda.install_packages(self._prefix, specs)

    @property
    def _prefix(self) -> Path:
        return CACHE / "toolchains" / self.name

    @property
    def _machine(self) -> str:
        return self.arch.replace("-", "_")

    @property
    def _triplet(self) -> str:
        return f"{self._machine}-conda-linux-gnu"

    def _find_driver(self, name: str) -> str:
        if self.specs:
            return self._find_executable(f"{self._triplet}-{name}")
        return self._find_executable(f"{name}-{self.major}")

    def _find_executable(self, name: str) -> str:
        path = shutil.which(name, path=f"{self._prefix}/bin:{BIN}:/usr/bin")
        if path is None:
            raise SetupError(f"toolchain {self.name} lacks {name}: run `python -m ci.install`")
        return path


# The start-up code of newer sysroots uses x86-64-v2 instructions.
_X86_SYSROOT = "sysroot_linux-64=2.28"

TOOLCHAINS: dict[str, Toolchain] = {
    toolchain.name: toolchain
    for toolchain in (
        Toolchain("x86-12", "x86-64", 12),
        Toolchain("x86-14", "x86-64", 14, ("gxx_impl_linux-64=14.3", _X86_SYSROOT)),
        Toolchain("x86-15", "x86-64", 15, ("gxx_impl_linux-64=15.2", _X86_SYSROOT)),
        Toolchain("x86-16", "x86-64", 16, ("gxx_impl_linux-64=16.2", _X86_SYSROOT)),
        Toolchain("a64-14", "aarch64", 14, ("gxx_impl_linux-aarch64=14.3",), has_fortran=False),
        Toolchain("a64-15", "aarch64", 15, ("gxx_impl_linux-aarch64=15.2",)),
    )
}

# Toolchains that only the soak uses. It sets OTHER_TOOLCHAINS_VARIABLE to run the tests on them.
OTHER_TOOLCHAINS: dict[str, Toolchain] = {
    toolchain.name: toolchain
    for toolchain in (
        Toolchain("x86-13", "x86-64", 13, ("gxx_impl_linux-64=13.4", _X86_SYSROOT)),
        Toolchain(
            "a64-16",
            "aarch64",
            16,
            ("gxx_impl_linux-aarch64=16",),
            is_emulated=True,
            has_fortran=False,
        ),
    )
}
OTHER_TOOLCHAINS_VARIABLE = "CLONEPRUNE_TEST_OTHER_TOOLCHAINS"
if os.environ.get(OTHER_TOOLCHAINS_VARIABLE):
    TOOLCHAINS |= OTHER_TOOLCHAINS
