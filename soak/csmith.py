"""Checks that Csmith programs keep their checksum when cloned and pruned, and with --keep-all."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ci import debian
from ci.corpus import TranslationUnit, clone_all_functions
from ci.toolchains import HOST_ARCH, Toolchain
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace, describe_failure, format_dump_flag

_PROGRAM_COUNT = 1000
# Native toolchains get this many seeds per emulated one, as emulation is slower.
_NATIVE_WEIGHT = 4
_REPLACEMENT_STEP = 1_000_000
_CSMITH_OPTIONS = (
    *("--max-funcs", "4", "--max-block-depth", "3", "--max-expr-complexity", "5"),
    *("--max-array-dim", "2", "--max-array-len-per-dim", "8", "--max-struct-fields", "5"),
    # Csmith takes the addresses of packed fields, which is undefined once a loop is vectorized.
    *("--no-packed-struct", "--no-argc", "--concise"),
)
# Csmith programs terminate quickly or never. A CPU-time limit is independent of host load.
_TIMEOUT_HEADER = """\
#include <sys/time.h>
__attribute__((constructor)) static void set_deadline(void) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 100000}, 0);
}
"""


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    schedule = [
        toolchain
        for toolchain in toolchains
        for _ in range(_NATIVE_WEIGHT if toolchain.arch == HOST_ARCH else 1)
    ]
    for seed in range(count or _PROGRAM_COUNT):
        yield SoakCase(f"seed {seed}", schedule[seed % len(schedule)], partial(_check_seed, seed))


def _check_seed(seed: int, workspace: Workspace) -> Statistics:
    # USE_MATH_MACROS keeps Csmith's safe-math functions from dominating the cloned code.
    flags = (
        f"-I{debian.locate_file('/usr/include/csmith')}",
        "-DUSE_MATH_MACROS",
        *workspace.old_c_flags,
    )
    unit = TranslationUnit(workspace.directory / "random.c", flags)
    while (checksum := _generate_program(workspace, seed, unit)) is None:
        seed += _REPLACEMENT_STEP
    level = "-O3" if seed % 2 else "-O2"
    cc, targets = workspace.toolchain.cc, workspace.attribute_targets
    cloned = clone_all_functions(cc, unit, targets, workspace.directory / "cloned.i")
    prune_flags = [*workspace.get_plugin_flags("--prune"), format_dump_flag("dump")]
    is_changed_by_gcc = _compare_checksums(
        workspace, "pruned", cloned, checksum, [level], prune_flags
    )
    # Without -fno-inline, every function is inlined into main.
    options = [level, "-fno-inline"]
    is_changed_by_gcc |= _compare_checksums(
        workspace, "auto", unit, checksum, options, workspace.get_auto_flags("--keep-all")
    )
    verdicts = workspace.read_verdicts("dump")
    return Counter(
        {
            f"{workspace.toolchain.arch} programs": 1,
            "whose checksum GCC alone changes when optimizing": int(is_changed_by_gcc),
            "variants": len(verdicts),
            "variants pruned": sum(verdicts.values()),
            "programs with automatic clones": int(workspace.has_automatic_clones("auto")),
        }
    )


def _generate_program(workspace: Workspace, seed: int, unit: TranslationUnit) -> str | None:
    """Write the program for `seed` to `unit` and return its checksum, or None on a timeout."""
    unit.source.write_text(
        workspace.run_command("csmith", "--seed", str(seed), *_CSMITH_OPTIONS).stdout
    )
    timeout_header = workspace.directory / "deadline.h"
    timeout_header.write_text(_TIMEOUT_HEADER)
    workspace.run_command(
        workspace.toolchain.cc,
        "-w",
        *unit.flags,
        "-include",
        timeout_header,
        unit.source,
        "-oplain",
    )
    process = workspace.try_command(*workspace.get_run_command("plain"))
    if process.returncode == -signal.SIGVTALRM:
        return None
    if process.returncode:
        raise CaseFailure(describe_failure(process))
    return process.stdout


def _compare_checksums(
    workspace: Workspace,
    name: str,
    unit: TranslationUnit,
    checksum: str,
    options: Sequence[str],
    plugin_flags: Sequence[str],
) -> bool:
    """Return whether `options` alone change `checksum`, as union aliasing can.

    Raise CaseFailure if `plugin_flags` change the output. `checksum` comes from an -O0 build; the
    plain build with `options` is compiled only after a mismatch.
    """
    build = [workspace.toolchain.cc, *unit.flags, *options, str(unit.source), "-o"]
    workspace.run_command(*build, name, *plugin_flags)
    if (output := workspace.get_output_on_all_cpus(name)) == checksum:
        return False
    workspace.run_command(*build, "plain")
    if output != (plain := workspace.get_output_on_all_cpus("plain")):
        raise CaseFailure(f"{name} prints {output!r}, and the plain build {plain!r}")
    return True


PART = SoakPart(
    "csmith",
    "programs",
    _generate_cases,
    required_statistics=("variants pruned", "programs with automatic clones"),
)
