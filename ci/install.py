"""Install the compilers and tools that the tests need: `python -m ci.install`."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from ci import debian, tools
from ci.cache import SetupError
from ci.toolchains import HOST_ARCH, TOOLCHAINS

_TOOLS = (
    *("qemu-user", "graphviz", "chromium", "chromium-driver"),
    *("autoconf", "automake", "libtool", "ccache", "cmake", "ninja-build", "gfortran", "g++"),
    *(
        "csmith",
        "libcsmith-dev",
        "gcc-12-source",
        "dpkg-dev",
        "rpm",
        "build-essential",
        "python3-dev",
        "clang-16",
        "lld-16",
        "bolt-16",
        "gdb-multiarch",
    ),
)


def install_dependencies() -> None:
    debian.install_packages(_TOOLS)
    tools.install_tools()
    for toolchain in TOOLCHAINS.values():
        toolchain.install_compilers()


def install_demo_compiler() -> str:
    """Return a GCC with multiversioning and plugin support, installing the minimum required."""
    if not shutil.which("g++"):
        debian.install_packages(["g++"])
    major = int(_query_gcc("-dumpversion").split(".")[0])
    if major >= min(
        toolchain.major for toolchain in TOOLCHAINS.values() if toolchain.arch == HOST_ARCH
    ):
        if Path(_query_gcc("-print-file-name=plugin"), "include/gcc-plugin.h").exists():
            return "gcc"
        if shutil.which("apt-get"):
            debian.install_packages([f"gcc-{major}-plugin-dev", "libgmp-dev"])
            return "gcc"
    toolchain = TOOLCHAINS["x86-15" if HOST_ARCH == "x86-64" else "a64-15"]
    toolchain.install_compilers()
    return toolchain.cc


def _query_gcc(option: str) -> str:
    return subprocess.check_output(["gcc", option], text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ci.install", description=__doc__)
    parser.add_argument(
        "--demo", action="store_true", help="install only one compiler, and print its name"
    )
    try:
        if parser.parse_args().demo:
            print(install_demo_compiler())
        else:
            install_dependencies()
    except SetupError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
