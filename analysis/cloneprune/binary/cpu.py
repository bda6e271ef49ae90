"""Detects CPU features and applies CLONEPRUNE_CPU, exactly as plugin/runtime/cpu-probe.c does."""

import ctypes
import functools
import mmap
import os
import platform
import struct
import tempfile
from dataclasses import dataclass
from typing import BinaryIO

from cloneprune.auto.targets import CloneTarget, get_cpu_masks_by_name
from cloneprune.errors import UsageError
from cloneprune.reporting.names import suggest_names

_AT_HWCAP, _AT_HWCAP2 = 16, 26
_OSXSAVE = 1 << 27
_FMA_AND_F16C, _AVX512F = 1 << 12 | 1 << 29, 1 << 16
_SVE = 1 << 22
# In AT_HWCAP2, the bits of I8MM and BF16, each with the bit of its SVE form.
_SVE_FORMS = frozendict({1 << 13: 1 << 9, 1 << 14: 1 << 12})
# Machine code of void f(unsigned leaf, unsigned *registers), which stores eax, ebx and ecx.
# /proc/cpuinfo is unsuitable: it describes the host, not the CPU that an emulator presents.
_CPUID = bytes.fromhex(
    "53 89f8 31c9 0fa2"  # push %rbx; mov %edi,%eax; xor %ecx,%ecx; cpuid
    "8906 895e04 894e08"  # mov %eax,(%rsi); mov %ebx,4(%rsi); mov %ecx,8(%rsi)
    "5b c3"  # pop %rbx; ret
)
_XGETBV = bytes.fromhex("89f9 0f01d0 8906 c3")  # mov %edi,%ecx; xgetbv; mov %eax,(%rsi); ret


@dataclass(frozen=True)
class HostCpu:
    architecture: str
    # Feature bit masks, in the order that auto/targets.py defines.
    feature_masks: tuple[int, ...]

    def supports_target(self, target: CloneTarget) -> bool:
        pairs = zip(target.get_cpu_feature_masks(), self.feature_masks, strict=False)
        return not any(required & ~available for required, available in pairs)

    def clear_incomplete_features(self) -> HostCpu:
        """Clear each feature with which GCC emits instructions that this CPU does not report."""
        first, second, *rest = self.feature_masks
        if self.architecture == "x86-64":
            if ~first & _FMA_AND_F16C:
                second &= ~_AVX512F
        elif first & _SVE:
            incomplete = second & sum(bit for bit, form in _SVE_FORMS.items() if not second & form)
            if incomplete:
                first, second = first & ~_SVE, second & ~incomplete
        return HostCpu(self.architecture, (first, second, *rest))

    def apply_override(self, override: str) -> HostCpu:
        """Return the features that programs detect when CLONEPRUNE_CPU is `override`."""
        if not override:
            return self
        masks_by_name, allowed = (
            get_cpu_masks_by_name(self.architecture),
            [0] * len(self.feature_masks),
        )
        for name in override.split("+"):
            if name not in masks_by_name:
                hint = suggest_names(name, masks_by_name) or f"; use {', '.join(masks_by_name)}"
                problem = f"CLONEPRUNE_CPU names no target with {name!r}"
                raise UsageError(f"{problem}, so no clones would run{hint}")
            allowed = [old | new for old, new in zip(allowed, masks_by_name[name], strict=False)]
        pairs = zip(self.feature_masks, allowed, strict=True)
        return HostCpu(self.architecture, tuple(bits & mask for bits, mask in pairs))


def detect_cpu() -> HostCpu:
    machine = platform.machine()
    if machine == "x86_64":
        return HostCpu("x86-64", _read_x86_features()).clear_incomplete_features()
    if machine == "aarch64":
        prototype = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)
        getauxval = prototype(("getauxval", ctypes.CDLL(None)))
        masks = (getauxval(_AT_HWCAP), getauxval(_AT_HWCAP2))
        return HostCpu("aarch64", masks).clear_incomplete_features()
    raise UsageError(f"this machine is {machine}, and clones run only on x86-64 and AArch64")


def _read_x86_features() -> tuple[int, ...]:
    features, extended = _query_cpuid(1)[2], _query_cpuid(0x80000001)[2]
    saved_state = _execute_code(_XGETBV, 0)[0] if features & _OSXSAVE else 0
    return (features, *_query_cpuid(7)[1:], extended, saved_state)


def _query_cpuid(leaf: int) -> tuple[int, ...]:
    max_leaf = _execute_code(_CPUID, leaf & 0x80000000)[0]
    return _execute_code(_CPUID, leaf) if leaf <= max_leaf else (0, 0, 0)


def _execute_code(code: bytes, leaf: int) -> tuple[int, ...]:
    registers = ctypes.create_string_buffer(12)
    ctypes.CFUNCTYPE(None, ctypes.c_uint, ctypes.c_char_p)(_map_code(code))(leaf, registers)
    return struct.unpack("<3I", registers.raw)


@functools.cache
def _map_code(code: bytes) -> int:
    """Return the address of `code`, mapped from a file: W^X policies forbid any other way."""
    # The mmap module does not give the address of a read-only mapping.
    map_file = ctypes.CDLL(None, use_errno=True).mmap
    map_file.restype = ctypes.c_ssize_t
    map_file.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    protection = mmap.PROT_READ | mmap.PROT_EXEC
    with _open_anonymous_file() as file:
        file.write(code)
        file.flush()
        address: int = map_file(None, len(code), protection, mmap.MAP_PRIVATE, file.fileno(), 0)
    if address == -1:
        reason = os.strerror(ctypes.get_errno())
        raise UsageError(f"cannot run CPUID, as mmap with PROT_EXEC failed: {reason}")
    return address


def _open_anonymous_file() -> BinaryIO:
    """Prefer memfd_create, as /tmp may be noexec; use a temporary file if a sandbox denies it."""
    # Portable builds of Python lack os.memfd_create.
    memfd_create = getattr(ctypes.CDLL(None), "memfd_create", None)
    descriptor = memfd_create(b"cloneprune-cpuid", 0) if memfd_create else -1
    return open(descriptor, "wb") if descriptor >= 0 else tempfile.TemporaryFile()
