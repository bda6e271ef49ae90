"""`cloneprune cpu`."""

import argparse
import os

lazy from cloneprune.binary.audit import read_binary
lazy from cloneprune.binary.cpu import detect_cpu
lazy from cloneprune.binary.paths import describe_cpu, format_dispatch
lazy from cloneprune.reporting.terminal import Terminal, print_lines


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    parsers["cpu"].set_defaults(run=run_cpu)
    add = parsers["cpu"].add_argument
    add("binary", metavar="BINARY", nargs="?", help="a program, library, archive or wheel")
    add("--symbols", metavar="FILE", help="the separate debug file of a stripped binary")


def run_cpu(arguments: argparse.Namespace) -> int:
    cpu, setting, terminal = detect_cpu(), os.environ.get("CLONEPRUNE_CPU", ""), Terminal()
    lines = describe_cpu(cpu, setting, terminal)
    if arguments.binary is not None:
        audit = read_binary(arguments.binary, arguments.symbols)
        lines += format_dispatch(arguments.binary, audit, cpu, setting, terminal)
    print_lines(lines)
    return 0
