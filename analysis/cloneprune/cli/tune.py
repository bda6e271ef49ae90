"""`cloneprune tune`."""

import argparse
import os
lazy import signal
lazy from contextlib import closing
lazy from tempfile import TemporaryDirectory

from cloneprune.errors import UsageError
from cloneprune.options import parse_percent
lazy from cloneprune.reporting.files import load_reports, write_atomically
lazy from cloneprune.reporting.plan import serialize_plan
lazy from cloneprune.reporting.terminal import Terminal, print_lines
lazy from cloneprune.tune.candidates import TuningBuild
lazy from cloneprune.tune.measurements import store_measurements
lazy from cloneprune.tune.progress import Progress
lazy from cloneprune.tune.runner import WorkloadRunner
lazy from cloneprune.tune.selection import compute_budget
lazy from cloneprune.tune.session import Session
lazy from cloneprune.tune.table import format_tuning_table
lazy from cloneprune.tune.tuner import Tuner
lazy from cloneprune.tune.untimed_specialization import choose_specializations
lazy from cloneprune.tune.workload import Workload


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    parsers["tune"].set_defaults(run=run_tune)
    parsers["tune"].usage = "%(prog)s DIR -o PLAN [OPTION...] -- COMMAND [ARGUMENT...]"
    add = parsers["tune"].add_argument
    add("directory", metavar="DIR", help="the directory given to `flags --tune`")
    add_tuning_arguments(parsers["tune"])


def add_tuning_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("command", metavar="COMMAND", nargs="+", help="a typical run, best of about half a second")
    add("-o", "--output", metavar="PLAN", required=True, help="the plan to write")
    also_help = "another workload; each counts by its CPU time"
    add("--also", action="append", default=[], metavar="SHELL-COMMAND", help=also_help)
    add("--budget", metavar="PERCENT", help="limit the code's growth for all targets (default: 20)")
    add("--time-limit", metavar="SECONDS", help="limit each phase of timing")
    add("--ignore-output", action="store_true", help="compare only exit statuses")


def run_tune(arguments: argparse.Namespace) -> int:
    budget_fraction, time_limit = parse_limits(arguments)
    require_writable(arguments.output)
    directory = arguments.directory
    if not (build := TuningBuild(directory, load_reports(directory))).functions:
        raise UsageError(
            f"{directory} holds no candidates; compile with -O2 or -O3 and `cloneprune flags "
            f"--auto TARGETS --tune {directory}`, and if you have, `report --all` says why"
        )
    budget = compute_budget(budget_fraction, build.code_bytes)
    handle_termination_signals()
    with TemporaryDirectory(prefix="cloneprune-") as temporary, closing(Progress()) as progress:
        session = Session(os.path.join(temporary, "session"), build)
        runner = WorkloadRunner(build, session, create_workloads(arguments), progress.print_note)
        tuner = Tuner(build, runner, progress)
        tuning = tuner.run_tuning(budget, time_limit, not arguments.ignore_output)
    # The size of a specialized clone is unknown, so it could exceed a strict budget.
    specializations = {} if budget.is_strict else choose_specializations(tuning)
    plan = tuning.selection.create_plan(specializations)
    write_atomically(arguments.output, serialize_plan(plan, build.reports))
    print_lines(format_tuning_table(build, tuning, specializations, Terminal()))
    store_measurements(build, tuning)
    return 0


def parse_limits(arguments: argparse.Namespace) -> tuple[float | None, float | None]:
    """Return --budget as a fraction and --time-limit in seconds; None if not given."""
    return (
        None if arguments.budget is None else parse_percent(arguments.budget),
        None if arguments.time_limit is None else _parse_seconds(arguments.time_limit),
    )


def create_workloads(arguments: argparse.Namespace) -> list[Workload]:
    commands = [arguments.command, *[["sh", "-c", line] for line in arguments.also]]
    return list(map(Workload, commands))


def handle_termination_signals() -> None:
    """Raise KeyboardInterrupt for SIGTERM and SIGHUP too, so that they also clean up."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, signal.default_int_handler)


def _parse_seconds(text: str) -> float:
    if not (text.isdecimal() and 0 < int(text) < 10**9):
        raise UsageError("--time-limit takes a whole number of seconds above 0")
    return int(text)


def require_writable(path: str) -> None:
    """Check `path` before measuring, so that a write failure cannot lose the measurements."""
    checked_path = path if os.path.exists(path) else os.path.dirname(os.path.realpath(path))
    if not path or os.path.isdir(path) or not os.access(checked_path, os.W_OK):
        raise UsageError(f"cannot write a plan to {path}")
