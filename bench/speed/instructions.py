"""Counts executed instructions under QEMU. Unlike timing, this resolves 1% on any architecture."""

from pathlib import Path

from bench.process import run_command
from ci.cache import CACHE, populate_once
from ci.toolchains import Toolchain

_SOURCE = Path(__file__).with_name("count_plugin.c")
# Most SVE2 hardware has 128-bit vectors. QEMU's default of 512 bits would overstate the gain.
_CPUS = {"x86-64": "max", "aarch64": "max,sve-default-vector-length=16"}


def get_counting_runner(toolchain: Toolchain) -> list[str]:
    """Return a command prefix that runs a program and appends its instruction count to stderr."""

    def build_plugin(directory: Path) -> None:
        run_command(["gcc", "-O2", "-shared", "-fPIC", _SOURCE, "-o", directory / "count.so"])

    qemu_plugin = (
        populate_once(CACHE / "bench" / "counter", build_plugin, key=_SOURCE.read_text())
        / "count.so"
    )
    return [*toolchain.get_runner_command(_CPUS[toolchain.arch]), "-plugin", str(qemu_plugin)]


def parse_instruction_count(standard_error: str) -> int:
    return int(standard_error.rpartition("instructions: ")[2])
