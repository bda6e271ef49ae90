"""Compare the speed, size and output of real programs built with and without cloneprune."""

import argparse
import shlex
from pathlib import Path

from bench.options import create_list_type, create_parser, save_json
from bench.speed.builder import Builder
from bench.speed.builds import CANDIDATES, LEVELS, BuildComparison, create_comparisons
from bench.speed.chart import draw_chart
from bench.speed.measure import measure_comparison
from bench.speed.programs import GROUPS, PROGRAMS, BenchmarkProgram, ProgramLanguage
from bench.speed.ratios import compute_ratios
from bench.speed.results import ComparisonFailure, ComparisonResult, ResultStore, StoredResult
from bench.speed.tables import print_comparison
from ci.cache import CACHE, lock_path
from ci.cpu import get_runnable_targets
from ci.toolchains import HOST_ARCH, TOOLCHAINS


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("speed", __doc__, rounds=5)
    for option, choices, default in (
        ("--programs", [*GROUPS, *PROGRAMS], list(GROUPS)),
        ("--builds", CANDIDATES, ["auto"]),
        ("--levels", LEVELS, list(LEVELS)),
    ):
        help_text = f"any of {', '.join(choices)}; default: {','.join(default)}"
        parser.add_argument(option, type=create_list_type(choices), default=default, help=help_text)
    add = parser.add_argument
    add(
        "--results",
        type=Path,
        default=CACHE / "bench" / "results",
        metavar="DIR",
        help="where results are stored; default: %(default)s",
    )
    add("--chart", type=Path, metavar="FILE", help="also write an SVG chart of speed against size")
    add("--exact", action="store_true", help="give the -march builds -ffp-contract=off")
    add(
        "--instructions",
        action="store_true",
        help="count instructions under QEMU instead of timing",
    )
    add(
        "--auto-args",
        type=shlex.split,
        default=[],
        help="more arguments for `cloneprune flags`, in which {} stands for PROGRAM-BUILD;"
        " for example --auto-args='--report /tmp/reports/{}'",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fresh", action="store_true", help="reuse no build and no timing")
    add("--retime", action="store_true", help="reuse the builds, but no timing")
    add("--stored", action="store_true", help="only print the stored results")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options = _parse_arguments(arguments)
    toolchain = TOOLCHAINS[options.toolchain]
    # Run time under emulation is meaningless, so count instructions instead.
    options.instructions |= toolchain.arch != HOST_ARCH
    runnable = get_runnable_targets(toolchain.arch, options.instructions)
    comparisons = create_comparisons(
        toolchain.arch, runnable, options.builds, options.levels, options.exact
    )
    names = [name for selection in options.programs for name in GROUPS.get(selection, [selection])]
    programs = [PROGRAMS[name] for name in dict.fromkeys(names)]
    series = toolchain.name + "-instructions" * options.instructions + "-exact" * options.exact
    store = ResultStore(options.results / series)
    if not options.stored:
        for program in programs:
            _measure_program(program, comparisons, store, options)

    metric = "Instructions" if options.instructions else "CPU time"
    print(f"## {metric} with {toolchain.name}\n")
    results: dict[str, dict[str, StoredResult | None]] = {}
    has_failure = False
    for comparison in comparisons:
        build = comparison.candidate.name
        results[build] = {
            program.name: store.load_result(program.name, build)
            for program in programs
            if _is_applicable(comparison, program)
        }
        print_comparison(f"{build} against {comparison.baseline.name}", results[build])
        has_failure |= any(_is_failure(comparison, result) for result in results[build].values())
    save_json(options, builds=results)
    if options.chart:
        ratios = {
            build: {n: compute_ratios(r) for n, r in row.items() if isinstance(r, ComparisonResult)}
            for build, row in results.items()
        }
        options.chart.write_text(draw_chart(ratios, metric))
    return int(has_failure)


def _measure_program(
    program: BenchmarkProgram,
    comparisons: list[BuildComparison],
    store: ResultStore,
    options: argparse.Namespace,
) -> None:
    builder = Builder(program, TOOLCHAINS[options.toolchain], options.auto_args, options.fresh)
    with lock_path(builder.cache_directory):
        for comparison in comparisons:
            if not _is_applicable(comparison, program):
                continue
            build = comparison.candidate.name
            reuses_timings = not (options.fresh or options.retime)
            previous = store.load_result(program.name, build) if reuses_timings else None
            result = measure_comparison(
                builder, comparison, options.rounds, options.instructions, previous
            )
            store.save_result(program.name, build, result)


def _is_applicable(comparison: BuildComparison, program: BenchmarkProgram) -> bool:
    return program.language is ProgramLanguage.C or not comparison.candidate.clones


def _is_failure(comparison: BuildComparison, result: StoredResult | None) -> bool:
    if result is None or isinstance(result, ComparisonFailure):
        return True
    return comparison.candidate.preserves_output and not compute_ratios(result).is_output_equal
