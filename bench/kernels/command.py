"""Check estimated gains against the measured ones of generated kernels. Needs an x86-64-v3 CPU."""

import math
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.kernels.generate import SHAPES
from bench.kernels.measure import (
    OPTION_PAIRS,
    TimeRatio,
    build_driver,
    compare_estimates,
    read_recorded_functions,
)
from bench.markdown import print_table
from bench.options import create_parser, save_json
from bench.process import print_progress, run_command
from ci.toolchains import TOOLCHAINS

# Relative time changes below this threshold are within noise, so their sign is not scored.
_NOISE_THRESHOLD = 0.1
# The cost model was calibrated on seeds below this value.
_FIRST_HELD_OUT_SEED = 100_000


def main(arguments: list[str]) -> int:
    parser = create_parser("kernels", __doc__, rounds=25)
    parser.add_argument("--seed", type=int, default=_FIRST_HELD_OUT_SEED, help="the first kernel's")
    parser.add_argument("--count", type=int, default=6 * len(OPTION_PAIRS) * len(SHAPES))
    options = parser.parse_args(arguments)
    toolchain = TOOLCHAINS[options.toolchain]
    if toolchain.arch != "x86-64":
        parser.error("the kernels are timed on x86-64 only")

    seeds = range(options.seed, options.seed + options.count)
    with tempfile.TemporaryDirectory(prefix="bench-") as directory_name:
        directory = Path(directory_name)
        print_progress(f"compiling {len(seeds)} kernels")
        build_driver(toolchain.cc, seeds, directory)
        print_progress("timing them")
        timings = run_command([directory / "driver", str(options.rounds)]).stdout
        results = compare_estimates(seeds, read_recorded_functions(directory), timings)

    print(f"## Estimates with {toolchain.name}\n")
    groups = {
        pairing: [result for result in results if result.pairing == pairing]
        for pairing in OPTION_PAIRS
    }
    groups["all"] = results
    _print_accuracy_table(
        "Long loops", {name: [result.long for result in group] for name, group in groups.items()}
    )
    _print_accuracy_table(
        "Short loops", {name: [result.short for result in group] for name, group in groups.items()}
    )
    save_json(options, kernels=results)
    return 0


def _format_sign_accuracy(
    changes: list[TimeRatio], is_included: Callable[[float], bool]
) -> str | None:
    """Format the fraction of `changes` whose estimate has the correct sign; a ratio of 1 is wrong."""
    counted = [change for change in changes if is_included(change.measured - 1)]
    correct_count = sum((change.estimated - 1) * (change.measured - 1) > 0 for change in counted)
    return (
        f"{correct_count} of {len(counted)} ({correct_count / len(counted):.1%})"
        if counted
        else None
    )


def _format_median_error(changes: list[TimeRatio]) -> str | None:
    errors = [abs(math.log(change.estimated / change.measured)) for change in changes]
    return f"{math.exp(statistics.median(errors)) - 1:.0%}" if errors else None


_COLUMNS: dict[str, Callable[[list[TimeRatio]], str | None]] = {
    "kernels": lambda changes: str(len(changes)),
    "right sign": lambda changes: _format_sign_accuracy(
        changes, lambda delta: abs(delta) > _NOISE_THRESHOLD
    ),
    "of the faster": lambda changes: _format_sign_accuracy(
        changes, lambda delta: delta < -_NOISE_THRESHOLD
    ),
    "of the slower": lambda changes: _format_sign_accuracy(
        changes, lambda delta: delta > _NOISE_THRESHOLD
    ),
    "median error": _format_median_error,
}


def _print_accuracy_table(title: str, groups: dict[str, list[TimeRatio]]) -> None:
    print_table(title, groups, _COLUMNS, lambda row, column: _COLUMNS[column](groups[row]))
