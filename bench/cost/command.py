"""Compare the CPU time and memory of each mode with a plain compile, and time the commands."""

import argparse
import tempfile
from pathlib import Path

from bench.cost.inputs import FIXED, GENERATED, create_input, is_valid_input
from bench.cost.measure import MODES, CostBenchmark
from bench.cost.tables import print_tables
from bench.options import create_list_type, create_parser, save_json
from bench.process import print_progress
from ci.toolchains import TOOLCHAINS

# For each architecture, one target in `target_clones` syntax and in `--auto` syntax.
_TARGETS = {"x86-64": ("arch=x86-64-v3", "x86-64-v3"), "aarch64": ("sve2", "sve2")}


def main(arguments: list[str]) -> int:
    parser = create_parser("cost", __doc__, rounds=3)
    parser.add_argument(
        "--inputs",
        type=_parse_inputs,
        default=[*FIXED, *GENERATED],
        help=f"{', '.join(FIXED + GENERATED)}; a generated one takes any size",
    )
    parser.add_argument(
        "--modes", type=create_list_type(MODES), default=MODES, help=", ".join(MODES)
    )
    parser.add_argument("--no-commands", action="store_true", help="time only the compiles")
    options = parser.parse_args(arguments)

    toolchain = TOOLCHAINS[options.toolchain]
    clone_target, auto_target = _TARGETS[toolchain.arch]
    modes = [mode for mode in MODES if mode in ("plain", *options.modes)]
    results = {}
    for name in options.inputs:
        print_progress(f"compiling {name}")
        with tempfile.TemporaryDirectory(prefix="bench-") as directory:
            compile_input = create_input(name, toolchain.cc, clone_target, Path(directory))
            benchmark = CostBenchmark(toolchain, auto_target, compile_input, Path(directory))
            results[name] = benchmark.measure_modes(modes, options.rounds, not options.no_commands)
    print(f"## Cost with {toolchain.name}\n")
    print_tables(results)
    save_json(options, inputs=results)
    return int(any(result.errors for result in results.values()))


def _parse_inputs(text: str) -> list[str]:
    for name in text.split(","):
        if not is_valid_input(name):
            raise argparse.ArgumentTypeError(f"{name!r} is not an input; see --help")
    return text.split(",")
