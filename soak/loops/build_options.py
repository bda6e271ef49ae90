"""The language and the compiler options of one batch of loops, drawn from a seed."""

import random
from dataclasses import dataclass
from enum import StrEnum

from ci.cpu import get_runnable_targets
from ci.toolchains import Toolchain


class SourceLanguage(StrEnum):
    """A source language. Each value is its file extension."""

    C = "c"
    CXX = "cc"
    FORTRAN = "f90"


_CONTROL_FLOW_PROTECTION = {"x86-64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}
_HARDENING = "-fstack-protector-strong -fstack-clash-protection -fPIE -Wl,-z,relro"
# dpkg-buildflags of Debian 13 and %{build_cflags} of Fedora 42, without warnings and spec files.
_DEBIAN = f"-g -O2 -D_FORTIFY_SOURCE=2 {_HARDENING}"
_FEDORA = (
    "-O2 -fexceptions -g -grecord-gcc-switches -pipe "
    f"-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -D_GLIBCXX_ASSERTIONS {_HARDENING} -Wl,-z,now "
    "-fasynchronous-unwind-tables -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
)
_FEDORA_BY_ARCH = {"x86-64": "-m64 -march=x86-64 -mtune=generic -mtls-dialect=gnu2", "aarch64": ""}
# For each architecture, the values of -mtune by the first GCC release that accepts them.
_TUNE_MODELS = {
    "x86-64": {
        12: "core2 sandybridge haswell skylake skylake-avx512 icelake-server sapphirerapids "
        "alderlake silvermont tremont intel bdver2 btver2 znver1 znver2 znver3",
        13: "znver4",
        15: "znver5",
    },
    "aarch64": {
        14: "cortex-a53 cortex-a72 cortex-a76 cortex-a510 cortex-x3 neoverse-n1 neoverse-n2 "
        "neoverse-v1 neoverse-v2 neoverse-512tvb a64fx ampere1 thunderx2t99 tsv110"
    },
}
_TLS_DIALECTS = {"x86-64": ("gnu", "gnu2"), "aarch64": ("trad", "desc")}
_BASELINES = {"x86-64": "-march=x86-64-v2", "aarch64": "-march=armv8.2-a"}
_FLAG_PROBABILITIES = {
    "-funroll-loops": 0.3,
    "-fno-math-errno": 0.4,
    "-fno-trapping-math": 0.15,
    "-ffp-contract=off": 0.3,
    "-fexceptions": 0.4,
    "-freorder-blocks-and-partition": 0.2,
    "-fno-omit-frame-pointer": 0.1,
    "-fno-strict-aliasing": 0.1,
    "-fwrapv": 0.1,
    "-fno-plt": 0.1,
}


@dataclass(frozen=True)
class BuildOptions:
    language: SourceLanguage
    # Flags for both the compile and the link command.
    flags: tuple[str, ...]
    is_shared_object: bool
    target: str
    # Without --keep-all, the profitability rules apply and callees get clones of their own.
    keeps_all: bool

    @property
    def has_exceptions(self) -> bool:
        return self.language == SourceLanguage.CXX or "-fexceptions" in self.flags


def draw_options(seed: int, toolchain: Toolchain) -> BuildOptions:
    rng, arch = random.Random(f"options {seed}"), toolchain.arch
    language = rng.choices(list(SourceLanguage), weights=(11, 5, 4 * toolchain.has_fortran))[0]
    protection = _CONTROL_FLOW_PROTECTION[arch]
    debian, fedora = f"{_DEBIAN} {protection}", f"{_FEDORA} {_FEDORA_BY_ARCH[arch]} {protection}"
    base = rng.choices(("-O2", "-O3", debian, fedora), weights=(7, 5, 5, 3))[0]
    flags = base.split()
    # Fedora's fat LTO objects compile each loop twice, and a link uses only one of the results:
    # the link-time code, or the object's own in a static library. Build just that one.
    if base == fedora and rng.random() < 0.7:
        flags.append("-flto=auto")
    # Half of the distribution builds add no optimization option.
    if base not in (debian, fedora) or rng.random() < 0.5:
        flags += [
            flag for flag, probability in _FLAG_PROBABILITIES.items() if rng.random() < probability
        ]
        if rng.random() < 0.6:
            flags.append(f"-mtune={rng.choice(_list_tune_models(toolchain))}")
        if rng.random() < 0.1:
            flags.append(_BASELINES[arch])
    is_shared_object = rng.random() < 0.35
    if is_shared_object or rng.random() < 0.1:
        flags.append("-fPIC")
        if base != fedora:
            flags.append(f"-mtls-dialect={rng.choice(_TLS_DIALECTS[arch])}")
    keeps_all = rng.random() < 0.75
    target = rng.choice(get_runnable_targets(arch))
    return BuildOptions(language, tuple(flags), is_shared_object, target, keeps_all)


def _list_tune_models(toolchain: Toolchain) -> list[str]:
    return [
        model
        for first_release, models in _TUNE_MODELS[toolchain.arch].items()
        if first_release <= toolchain.major
        for model in models.split()
    ]
