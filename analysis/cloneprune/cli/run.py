"""`cloneprune run`."""

import argparse
import contextlib
import os
import sys
lazy import resource
lazy import signal
lazy from typing import NoReturn

from cloneprune.cli.flags import add_plugin_options, collect_options
from cloneprune.errors import UsageError
lazy from cloneprune.intercept.build import run_build
lazy from cloneprune.intercept.process import CommandError


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    parser = parsers["run"]
    parser.set_defaults(run=run_command)
    parser.usage = "cloneprune run [OPTIONS] -- COMMAND [ARGUMENT ...]"
    parser.epilog = "example: cloneprune run --auto x86-64-v3,x86-64-v4 -- make -j8"
    add = parser.add_argument
    add("--cc", metavar="COMPILER", help="add the plugin only to this GCC (default: every GCC)")
    add_plugin_options(parser)
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the build command")


def run_command(arguments: argparse.Namespace) -> NoReturn:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise UsageError(
            "no command to run; give it after --, as in `cloneprune run --prune -- make`"
        )
    try:
        result = run_build(
            collect_options(arguments), command, compiler=arguments.cc, plugin=arguments.plugin
        )
    except CommandError as error:
        _exit_with_message(f"error: {error}", error.exit_status)
    _exit_with_message(result.summary.format_line(), result.exit_status)


def _exit_with_message(message: str, exit_status: int) -> NoReturn:
    # A closed or full stream must not replace the command's status.
    with contextlib.suppress(OSError):
        os.write(2, os.fsencode(f"cloneprune: {message}\n"))
    if exit_status < 0:
        _exit_by_signal(-exit_status)
    sys.exit(exit_status)


def _exit_by_signal(number: int) -> None:
    """End as the command did, so that a calling shell or make sees the signal."""
    # A core dump of this process would overwrite the command's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
