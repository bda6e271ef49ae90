"""Determines which `--auto` targets the host can execute."""

import functools
from pathlib import Path

from ci.toolchains import HOST_ARCH

# The `--auto` targets under test for each architecture, oldest first.
AUTOMATIC_TARGETS = {"x86-64": ("x86-64-v3", "x86-64-v4"), "aarch64": ("sve2",)}
BASELINE = "baseline"

# Required /proc/cpuinfo flags. Using cloneprune's CPU probe would let its bugs skip a path.
_KERNEL_FLAGS = {
    "x86-64-v3": {"avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"},
    "x86-64-v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "sve2": {"sve2"},
}


@functools.cache
def get_runnable_targets(arch: str, is_emulated: bool = False) -> tuple[str, ...]:
    """Return the executable targets of `arch`, oldest first.

    A foreign `arch` always runs under QEMU, which supports every target except AVX-512.
    """
    if is_emulated or arch != HOST_ARCH:
        return AUTOMATIC_TARGETS[arch][:1]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return tuple(target for target in AUTOMATIC_TARGETS[arch] if _KERNEL_FLAGS[target] <= flags)


def get_dispatch_paths(arch: str, is_emulated: bool = False) -> tuple[str, ...]:
    """Return the CLONEPRUNE_CPU values that select distinct dispatch paths on this host."""
    return (BASELINE, *get_runnable_targets(arch, is_emulated))
