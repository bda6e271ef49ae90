"""Parses the command line, runs one command, and turns errors into messages."""

import argparse
import os
import sys

from cloneprune import __version__
from cloneprune.cli import cpu, flags, optimize, plan, results, run, tune
from cloneprune.errors import ClonepruneError
lazy from cloneprune.reporting.names import suggest_names

_SUMMARIES = {
    "optimize": "profile and tune a build on a workload, write a plan, and measure its gain",
    "run": "run a build command, adding the plugin to every GCC that it starts",
    "flags": "print the compiler flags that load the plugin",
    "report": "list a build's verdicts, gains and savings",
    "explain": "show how a function's versions differ",
    "graph": "draw a function's control flow, dominance or dependences",
    "plan": "turn a build's reports into a plan for `run --plan`",
    "tune": "time a tuning build's clones on a workload, and write a plan of the best",
    "inspect": "list the clones in any binary, and which are the same code",
    "cpu": "show which target, and which of a binary's clones, this machine would run",
    "build-plugin": "build the plugin into a directory of your choice",
}


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cloneprune",
        description="Add GCC function clones for newer CPUs, or find and remove redundant ones.",
        epilog="example: cloneprune run --auto x86-64-v3,x86-64-v4 -- make",
    )
    parser.add_argument("--version", action="version", version=f"cloneprune {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in _SUMMARIES.items()
    }
    for module in (cpu, flags, optimize, plan, results, run, tune):
        module.configure_parsers(parsers)
    return parser


def _parse_arguments() -> argparse.Namespace:
    parser, argv = _build_parser(), sys.argv[1:]
    if argv and not argv[0].startswith("-") and argv[0] not in _SUMMARIES:
        hint = suggest_names(argv[0], _SUMMARIES) or f"; use one of {', '.join(_SUMMARIES)}"
        parser.error(f"no command {argv[0]!r}{hint}")
    return parser.parse_args(argv)


def main() -> int:
    arguments = _parse_arguments()
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Redirect stdout to /dev/null, because Python flushes it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ClonepruneError, OSError) as error:
        print(f"cloneprune: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
