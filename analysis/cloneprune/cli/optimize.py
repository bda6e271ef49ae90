"""`cloneprune optimize`."""

import argparse
import os
lazy from contextlib import closing
lazy from tempfile import TemporaryDirectory

from cloneprune import options
from cloneprune.cli import tune
from cloneprune.errors import UsageError
lazy from cloneprune.intercept.compilers import CompilerFlags
lazy from cloneprune.optimize.optimizer import Optimizer
lazy from cloneprune.optimize.output import format_json, format_text
lazy from cloneprune.optimize.settings import Settings
lazy from cloneprune.optimize.workspace import Workspace
lazy from cloneprune.reporting.terminal import Terminal, print_lines
lazy from cloneprune.tune.progress import Progress

_FILTER_OPTIONS = (options.KEEP, options.DROP, options.RELAXED_FP, options.REASSOCIATE_FP)


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    parser = parsers["optimize"]
    parser.set_defaults(run=run_optimize)
    parser.usage = "%(prog)s --build SHELL-COMMAND -o PLAN [OPTION...] -- COMMAND [ARGUMENT...]"
    parser.epilog = "example: cloneprune optimize --build make -o app.plan -- ./app typical-input"
    add = parser.add_argument
    add("--build", metavar="SHELL-COMMAND", required=True, help="compiles and links the program")
    add("--auto", metavar="TARGETS", help="default: x86-64-v3,x86-64-v4, or sve2")
    tune.add_tuning_arguments(parser)
    add("--compare-native", action="store_true", help="also build and time -O3 -march=TARGET")
    add("--alternate", action="store_true", help="never run the workload twice at once")
    add("--json", action="store_true", help="print the result as JSON")
    add("--keep", action="append", metavar="PATTERN", help="try these functions even if not hot")
    add("--drop", action="append", metavar="PATTERN", help=options.DROP.summary)
    for option in (options.RELAXED_FP, options.REASSOCIATE_FP):
        add(f"--{option.name}", action="append_const", const="", help=option.summary)


def run_optimize(arguments: argparse.Namespace) -> int:
    settings = _create_settings(arguments)
    tune.handle_termination_signals()
    with TemporaryDirectory(prefix="cloneprune-") as directory, closing(Progress()) as progress:
        result = Optimizer(settings, Workspace(directory), progress).run_optimization()
    if arguments.json:
        print(format_json(result))
    else:
        print_lines(format_text(result, settings.build_command, Terminal()))
    return 0


def _create_settings(arguments: argparse.Namespace) -> Settings:
    """Validate all that can be validated before the first build."""
    budget_fraction, time_limit = tune.parse_limits(arguments)
    tune.require_writable(arguments.output)
    if os.path.exists(arguments.output) and not os.path.isfile(arguments.output):
        raise UsageError(
            f"{arguments.output} must be a regular file, as the release build reads it"
        )
    if not arguments.build.strip():
        raise UsageError("--build is empty; it takes a shell command, such as 'make -j8'")
    if arguments.auto is not None:
        # The constructor rejects a name that is no architecture's target.
        CompilerFlags({options.AUTOMATIC: [arguments.auto]}, None, None)
    filters = {o: getattr(arguments, o.name.replace("-", "_")) for o in _FILTER_OPTIONS}
    return Settings(
        build_command=arguments.build,
        workloads=tune.create_workloads(arguments),
        plan_path=arguments.output,
        targets=arguments.auto,
        filter_options={option: values for option, values in filters.items() if values},
        budget_fraction=budget_fraction,
        time_limit=time_limit,
        compares_output=not arguments.ignore_output,
        compares_native=arguments.compare_native,
        alternates=arguments.alternate,
    )
