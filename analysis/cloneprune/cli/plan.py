"""`cloneprune plan`."""

import argparse
import sys

from cloneprune.options import parse_percent
lazy from cloneprune.merge import merge_plans, reject_tuning_reports, select_entries_in_budget
lazy from cloneprune.reporting.files import load_reports, write_atomically
lazy from cloneprune.reporting.plan import serialize_plan


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    parsers["plan"].set_defaults(run=run_plan)
    add = parsers["plan"].add_argument
    add("directory", metavar="DIR", help="the directory that a build with --report wrote")
    add("-o", "--output", metavar="FILE", help="default: standard output")
    budget_help = "reselect the automatic clones, to this growth of the whole build for each target"
    add("--budget", metavar="PERCENT", help=budget_help)


def run_plan(arguments: argparse.Namespace) -> int:
    budget = None if arguments.budget is None else parse_percent(arguments.budget)
    reports = load_reports(arguments.directory)
    reject_tuning_reports(reports)
    entries = {report: report.plan.units[report.unit] for report in reports}
    if budget is not None:
        entries = select_entries_in_budget(reports, budget)
    plan = merge_plans(reports, entries)
    if arguments.output is None:
        sys.stdout.buffer.write(serialize_plan(plan, reports))
    else:
        write_atomically(arguments.output, serialize_plan(plan, reports))
    return 0
