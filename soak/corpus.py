"""Checks that zlib and Lua pass their tests with every function cloned and then pruned.

A full run also clones them for `_LONG_LISTS`. At most `_MAX_DUPLICATE_FRACTION` of the kept bytes
may then duplicate another version, and the tests must pass on CPUs that select different variants.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from ci import corpus
from ci.corpus import TranslationUnit
from ci.toolchains import Toolchain
from soak.part import SoakCase, SoakPart, Statistics, sample_evenly
from soak.repeats import count_duplicate_bytes
from soak.workspace import CaseFailure, Workspace, format_dump_flag

_LUA_WORKLOAD = Path(__file__).with_name("workload.lua")
_MODELS = "haswell skylake skylake-avx512 tigerlake alderlake sapphirerapids znver2 znver3"
_LONG_LISTS = {
    "x86-64": (
        *("mmx", "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2"),
        *(f"arch={model}" for model in _MODELS.split()),
    ),
    "aarch64": ("dotprod", "lse", "sve+fp16", "sve+rng", "sve+i8mm", "sve2"),
}
# CPU models without AVX-512: QEMU lacks it, and clones for such models use it unconditionally.
_CPU_MODELS = {
    "x86-64": (
        *("Nehalem", "SandyBridge", "Haswell", "Broadwell", "Skylake-Client"),
        *("EPYC-Rome", "EPYC-Milan"),
    ),
    "aarch64": ("cortex-a53", "cortex-a76", "a64fx", "max,sve=off", "max"),
}
_MAX_DUPLICATE_FRACTION = 0.02

# A function that links a program from the given objects and tests it on the given CPU models.
type TestRunner = Callable[[Workspace, list[str], Sequence[str | None]], None]


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    programs = {
        "zlib": (corpus.list_zlib_units(), _run_zlib_tests),
        "lua": (corpus.list_lua_units(), _run_lua_tests),
    }
    for toolchain in toolchains:
        for name, (units, test) in programs.items():
            yield SoakCase(name, toolchain, partial(_check_program, units, test, count))
            if count is None:
                yield SoakCase(
                    f"{name}-long-list", toolchain, partial(_check_long_list, units, test)
                )


def _check_program(
    units: Sequence[TranslationUnit], test: TestRunner, count: int | None, workspace: Workspace
) -> Statistics:
    cloned_units = sample_evenly(units, count)
    statistics: Statistics = Counter(programs=1)
    for unit in units:
        if unit in cloned_units:
            statistics += _compile_pruned(workspace, unit, workspace.attribute_targets)
        else:
            workspace.run_command(workspace.toolchain.cc, *unit.flags, "-c", unit.source)
    test(workspace, [f"{unit.source.stem}.o" for unit in units], workspace.cpus)
    return statistics


def _check_long_list(
    units: Sequence[TranslationUnit], test: TestRunner, workspace: Workspace
) -> Statistics:
    statistics: Statistics = Counter(programs=1)
    for unit in units:
        statistics += _compile_pruned(workspace, unit, _LONG_LISTS[workspace.toolchain.arch])
        statistics += count_duplicate_bytes(
            *(workspace.directory / f"{unit.source.stem}.{e}" for e in "so")
        )
    test(
        workspace,
        [f"{unit.source.stem}.o" for unit in units],
        _CPU_MODELS[workspace.toolchain.arch],
    )
    if statistics["bytes repeating a sibling"] > _MAX_DUPLICATE_FRACTION * statistics["bytes kept"]:
        raise CaseFailure(f"too much code repeats a sibling: {dict(statistics)}")
    return statistics


def _compile_pruned(
    workspace: Workspace, unit: TranslationUnit, targets: Sequence[str]
) -> Statistics:
    cc, name = workspace.toolchain.cc, unit.source.stem
    cloned = corpus.clone_all_functions(cc, unit, targets, workspace.directory / f"{name}.i")
    workspace.run_command(
        cc,
        "-O2",
        *cloned.flags,
        *workspace.get_plugin_flags("--prune"),
        format_dump_flag("dump"),
        "-S",
        cloned.source,
    )
    workspace.run_command(cc, "-c", f"{name}.s")
    verdicts = workspace.read_verdicts("dump")
    return Counter({"variants": len(verdicts), "variants pruned": sum(verdicts.values())})


def _run_zlib_tests(workspace: Workspace, objects: list[str], cpus: Sequence[str | None]) -> None:
    library = corpus.list_zlib_units()[0]
    for name in ("example", "infcover"):
        test = library.source.parent / "test" / f"{name}.c"
        workspace.run_command(
            workspace.toolchain.cc, "-w", *library.flags, test, *objects, "-o", name
        )
        if (
            len(
                outputs := {
                    workspace.run_command(*workspace.get_run_command(name, cpu)).stdout
                    for cpu in cpus
                }
            )
            > 1
        ):
            raise CaseFailure(f"{name} has different output on different CPUs: {outputs}")


def _run_lua_tests(workspace: Workspace, objects: list[str], cpus: Sequence[str | None]) -> None:
    workspace.run_command(workspace.toolchain.cc, *objects, "-lm", "-o", "lua")
    for cpu in cpus:
        if (
            output := workspace.run_command(
                *workspace.get_run_command("lua", cpu), _LUA_WORKLOAD
            ).stdout
        ) != "ok\n":
            raise CaseFailure(f"on {cpu}, the workload prints {output!r}")


PART = SoakPart(
    "corpus",
    "files cloned in each program",
    _generate_cases,
    required_statistics=("variants pruned",),
)
