"""`cloneprune flags` and `cloneprune build-plugin`."""

import argparse
import os

from cloneprune import options
from cloneprune.toolchain import cache, driver
from cloneprune.toolchain.flags import (
    OptionValues,
    complete_options,
    make_plugin_flags,
    writes_side_outputs,
)
from cloneprune.toolchain.specs import make_lto_flags
lazy from cloneprune.toolchain.build import build_plugin

_PUBLIC_OPTIONS = [option for option in options.OPTIONS.values() if option.group]
# Neither flag changes any code. ccache never caches a compile with a dump option, and sccache none
# with an option value that starts with "@". GCC ignores a -B directory that does not exist.
_UNCACHEABLE_FLAGS = ("-fdump-noaddr", "-B@cloneprune-uncached/")


def configure_parsers(parsers: dict[str, argparse.ArgumentParser]) -> None:
    default = driver.get_default_compiler()
    for name, run in (("flags", run_flags), ("build-plugin", run_build_plugin)):
        parsers[name].set_defaults(run=run)
        add = parsers[name].add_argument
        add("--cc", default=default, metavar="COMPILER", help="default: $CC, then gcc")
    add = parsers["build-plugin"].add_argument
    add("directory", metavar="DIR", help="where to put cloneprune.so")
    add_plugin_options(parsers["flags"])


def add_plugin_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plugin", metavar="FILE", help="use this plugin from build-plugin")
    titles = dict.fromkeys(option.group for option in _PUBLIC_OPTIONS)
    groups = {title: parser.add_argument_group(title) for title in titles}
    for option in _PUBLIC_OPTIONS:
        add = groups[option.group].add_argument
        if option.value:
            add(f"--{option.name}", action="append", metavar=option.value, help=option.summary)
        else:
            add(f"--{option.name}", action="append_const", const="", help=option.summary)


def collect_options(arguments: argparse.Namespace) -> OptionValues:
    """Return the options in `arguments`. Patterns accumulate; otherwise the last value wins."""
    selected = {}
    for option in _PUBLIC_OPTIONS:
        if values := getattr(arguments, option.name.replace("-", "_")):
            selected[option] = values if option.value == "PATTERN" else values[-1:]
    return selected


def run_flags(arguments: argparse.Namespace) -> int:
    selected = complete_options(collect_options(arguments), arguments.plugin)
    command = driver.parse_compiler_command(arguments.cc)
    flags = make_plugin_flags(command, selected, arguments.plugin)
    if options.AUTOMATIC in selected or options.PLAN in selected:
        flags += make_lto_flags(flags)
    if writes_side_outputs(selected):
        flags += _UNCACHEABLE_FLAGS
    print(*flags)
    return 0


def run_build_plugin(arguments: argparse.Namespace) -> int:
    os.makedirs(arguments.directory, exist_ok=True)
    plugin = os.path.abspath(os.path.join(arguments.directory, cache.PLUGIN_NAME))
    command = driver.parse_compiler_command(arguments.cc)
    build_plugin(command, plugin, driver.find_tools(command))
    print(plugin)
    return 0
