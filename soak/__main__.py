"""Checks that the plugin never breaks a build. A failed case's directory is kept and printed."""

import argparse
import os
import sys

from bench.process import CommandError
from ci.cache import SetupError
from ci.cpu import AUTOMATIC_TARGETS, get_runnable_targets
from ci.toolchains import TOOLCHAINS
from soak import compilers, corpus, csmith, fmv, hosted, projects, torture, vect
from soak.fuzz import check as fuzz
from soak.loops import assembly_mutants, differential, mutants, results
from soak.mutation import check as mutation
from soak.part import run_part

PARTS = {
    module.PART.name: module.PART
    for module in (
        torture,
        fmv,
        csmith,
        mutation,
        corpus,
        projects,
        fuzz,
        hosted,
        compilers,
        differential,
        results,
        mutants,
        assembly_mutants,
        vect,
    )
}
_DEFAULT_TOOLCHAINS = ("x86-12", "a64-15")


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}")
    units = "; ".join(f"{part.name}: {part.unit}" for part in PARTS.values())
    parser.add_argument("--count", type=int, metavar="N", help=f"run only a slice ({units})")
    parser.add_argument(
        "--toolchain",
        action="append",
        choices=TOOLCHAINS,
        help=f"may be repeated; default: {' and '.join(_DEFAULT_TOOLCHAINS)}",
    )
    parser.add_argument(
        "--case", action="append", default=[], metavar="NAME", help="run only this; may be repeated"
    )
    parser.add_argument("--jobs", type=int, metavar="N", default=len(os.sched_getaffinity(0)))
    options = parser.parse_args(arguments)
    for name in options.parts:
        if name not in PARTS:
            parser.error(f"{name!r} is not one of {', '.join(PARTS)}")
    if options.jobs < 1 or (options.count is not None and options.count < 1):
        parser.error("--count and --jobs take a positive number")
    return options


def main(arguments: list[str]) -> int:
    options = _parse_arguments(arguments)
    toolchains = [TOOLCHAINS[name] for name in options.toolchain or _DEFAULT_TOOLCHAINS]
    passed = [
        run_part(PARTS[name], toolchains, options.count, options.jobs, options.case)
        for name in options.parts or PARTS
    ]
    for arch in sorted({toolchain.arch for toolchain in toolchains}):
        for target in AUTOMATIC_TARGETS[arch]:
            if target not in get_runnable_targets(arch):
                print(f"skipped: no {target} clone was run, as this CPU lacks {target}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (CommandError, SetupError) as error:
        sys.exit(f"error: {error}")
