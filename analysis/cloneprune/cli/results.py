"""The commands that read results: report, explain, graph and inspect."""

import argparse
import sys
lazy import json

from cloneprune.errors import UsageError
from cloneprune.options import parse_percent
lazy from cloneprune.binary.audit import audit_binary
lazy from cloneprune.binary.listing import format_audit, serialize_audit
lazy from cloneprune.graphs.dominance import Dominators, compute_post_dominators
lazy from cloneprune.reporting.drawing import build_graph, parse_block, render_graph
lazy from cloneprune.reporting.entries import REDUNDANT
lazy from cloneprune.reporting.explain import Explainer
lazy from cloneprune.reporting.files import load_reports, write_atomically
lazy from cloneprune.reporting.lookup import filter_by_unit, find_entries, find_function
lazy from cloneprune.reporting.names import format_count
lazy from cloneprune.reporting.page import render_page
lazy from cloneprune.reporting.summary import Summary
lazy from cloneprune.reporting.table import ReportFormatter
lazy from cloneprune.reporting.terminal import Terminal, print_lines

_GRAPH_KINDS = ("cfg", "dom", "postdom", "frontier", "dag", "pdg", "freq")


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    for name, run in (("report", run_report), ("explain", run_explain), ("graph", run_graph)):
        parsers[name].set_defaults(run=run)
        add = parsers[name].add_argument
        add("directory", metavar="DIR", help="the directory that a build with --report wrote")

    add = parsers["report"].add_argument
    add("--full", action="store_true", help="list every variant, even in a large build")
    add("--all", action="store_true", help="--full, and the functions that --auto did not clone")
    add("--min-gain", metavar="PERCENT", help="report as if the build had had this threshold")
    add("--json", action="store_true", help="print JSON instead of the table")
    add("--html", metavar="FILE", help="write one self-contained page instead of the table")
    add("--check", action="store_true", help="exit with 1 if redundant clones remain")

    add = parsers["explain"].add_argument
    add("function", metavar="FUNCTION", help="a source name or a symbol")
    add("--all", action="store_true", help="show every block and instruction")

    add = parsers["graph"].add_argument
    add("symbol", metavar="SYMBOL", help="a version such as f.default, or a recorded function")
    add("--kind", choices=_GRAPH_KINDS, default="cfg", help="default: cfg")
    add("--block", metavar="BLOCK", help="draw only this block's dag or pdg")
    add = parsers["graph"].add_mutually_exclusive_group().add_argument
    add("-o", "--output", metavar="FILE", help="write *.svg, *.png or *.dot; default: print DOT")
    query_help = "does block A dominate B (post-dominate, with --kind postdom)? Exit 1 if not"
    add("--dominates", nargs=2, metavar=("A", "B"), help=query_help)
    for add in (parsers["explain"].add_argument, parsers["graph"].add_argument):
        add("--unit", metavar="FILE", help="look only in this source or report file")

    parsers["inspect"].set_defaults(run=run_inspect)
    add = parsers["inspect"].add_argument
    add("binary", metavar="BINARY", help="an object, archive, executable or shared library")
    add("--symbols", metavar="FILE", help="the separate debug file of a stripped binary")
    add("--json", action="store_true", help="print JSON instead of the table")


def run_report(arguments: argparse.Namespace) -> int:
    min_gain = None if arguments.min_gain is None else parse_percent(arguments.min_gain)
    summary = Summary(load_reports(arguments.directory), min_gain)
    if arguments.html is not None:
        page = render_page(summary, arguments.directory, arguments.all)
        write_atomically(arguments.html, page.encode())
    if arguments.json:
        # An `indent` argument would select the slow encoder.
        print(json.dumps(summary.to_json()))
    elif arguments.html is not None:
        print_lines(ReportFormatter(summary, Terminal()).format_totals())
    else:
        is_full = arguments.full or arguments.all
        print_lines(ReportFormatter(summary, Terminal()).format_report(is_full, arguments.all))
    if arguments.check and (remaining := summary.totals[REDUNDANT].variants):
        sys.stdout.flush()
        problem = format_count(remaining, "redundant clone remains", "redundant clones remain")
        print(f"cloneprune: {problem}; shorten the attributes or use --prune", file=sys.stderr)
        return 1
    return 0


def run_explain(arguments: argparse.Namespace) -> int:
    reports = filter_by_unit(load_reports(arguments.directory), arguments.unit)
    entries = find_entries(reports, arguments.function)
    print_lines(Explainer(Terminal(), arguments.all).format_entries(entries))
    return 0


def run_graph(arguments: argparse.Namespace) -> int:
    if arguments.block is not None and arguments.kind not in ("dag", "pdg"):
        raise UsageError("--block needs --kind dag or --kind pdg")
    reports = filter_by_unit(load_reports(arguments.directory), arguments.unit)
    match = find_function(reports, arguments.symbol)
    body = match.function.body
    if arguments.dominates:
        upper, lower = (parse_block(body, text) for text in arguments.dominates)
        is_post = arguments.kind == "postdom"
        holds = (compute_post_dominators if is_post else Dominators)(body.graph).is_dominator(
            upper, lower
        )
        verb = "post-dominate" if is_post else "dominate"
        print(f"bb{upper} {verb}s bb{lower}" if holds else f"bb{upper} does not {verb} bb{lower}")
        return 0 if holds else 1
    block = None if arguments.block is None else parse_block(body, arguments.block)
    dot = build_graph(match, arguments.kind, block)
    if arguments.output is None:
        sys.stdout.buffer.write(dot.encode())
    else:
        write_atomically(arguments.output, render_graph(dot, arguments.output))
    return 0


def run_inspect(arguments: argparse.Namespace) -> int:
    audit = audit_binary(arguments.binary, arguments.symbols)
    if arguments.json:
        print(json.dumps(serialize_audit(audit)))
    else:
        print_lines(format_audit(audit, Terminal()))
    return 0
