"""Validates the options that `flags` and `run` share, and turns them into compiler flags."""

import os

from cloneprune import options
from cloneprune.auto.targets import parse_targets
from cloneprune.errors import UsageError
from cloneprune.toolchain import cache, driver
from cloneprune.toolchain.layout import PACKAGE, list_source_files

# A boolean option has the value [""].
type OptionValues = dict[options.Option, list[str]]

_SAFE_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._-+,"


def complete_options(selected: OptionValues, plugin: str | None) -> OptionValues:
    """Return `selected` with the options that it implies; raise `UsageError` if it is invalid."""
    if options.TUNE in selected:
        selected = {
            **selected,
            options.REPORT: selected.get(options.REPORT, selected[options.TUNE]),
        }
    _validate_options(selected)
    if plugin and not os.path.isfile(plugin):
        raise UsageError(f"no plugin at {plugin}; make it with `cloneprune build-plugin`")
    return selected


def make_plugin_flags(command: list[str], selected: OptionValues, plugin: str | None) -> list[str]:
    """Return the -fplugin flag and its arguments for the compiler `command`.

    Without a prebuilt `plugin`, the cached one is used, and built if necessary.
    """
    tools = driver.find_tools(command)
    plugin = os.path.abspath(plugin or cache.get_cached_plugin(command, tools))
    if options.AUTOMATIC in selected:
        machine = driver.query_driver(command, "-dumpmachine")
        parse_targets(selected[options.AUTOMATIC][0], driver.parse_architecture(machine))
    selected = selected | {option: [path] for option, path in tools.items()}
    selected[options.STAMP] = [compute_stamp(selected)]
    flags = [f"-fplugin={cache.make_shell_safe_path(plugin, cache.PLUGIN_NAME)}"]
    for option, values in selected.items():
        flags += [_format_plugin_argument(option, value) for value in values]
    return flags


def compute_stamp(selected: OptionValues) -> str:
    """Return a digest of the plan and the backend, neither of which a compiler cache sees."""
    return cache.hash_files([*selected.get(options.PLAN, ()), *list_source_files(PACKAGE)])


def writes_side_outputs(selected: OptionValues) -> bool:
    """Whether the plugin writes files that a hit in a compiler cache would lose."""
    return options.DUMP in selected or options.REPORT in selected


def _validate_options(selected: OptionValues) -> None:
    for option, (value, *_) in selected.items():
        if option.needs and option.needs not in selected:
            raise UsageError(f"--{option.name} needs --{option.needs.name}")
        if option.value and not value:
            raise UsageError(f"--{option.name} is empty; it takes {option.value}")
        if option.value == "PERCENT":
            options.parse_percent(value)
        if option.value == "SECONDS" and not (value.isdecimal() and int(value)):
            raise UsageError(f"--{option.name} takes a whole number of seconds above 0")
    if options.TUNE in selected:
        if selected[options.REPORT] != selected[options.TUNE]:
            raise UsageError("--tune writes the reports to its own directory, so omit --report")
        if unused := selected.keys() & {options.BUDGET, options.KEEP_ALL}:
            name = unused.pop().name
            raise UsageError(f"`cloneprune tune` chooses, so --{name} would do nothing")
    for plan in selected.get(options.PLAN, ()):
        if ignored := next((option for option in selected if option.is_policy), None):
            raise UsageError(f"--plan replaces all decisions, so --{ignored.name} would do nothing")
        if not os.path.isfile(plan):
            raise UsageError(f"no plan at {plan}; make one with `cloneprune plan DIR`")


def _format_plugin_argument(option: options.Option, value: str) -> str:
    if option.value in ("FILE", "DIR"):
        value = os.path.abspath(value)
    return f"-fplugin-arg-cloneprune-{option.name}" + (value and f"={_percent_encode(value)}")


def _percent_encode(value: str) -> str:
    """Percent-encode each byte of `value` that a shell, make or GCC could parse as syntax."""
    characters = os.fsencode(value).decode("latin-1")
    return "".join(c if c in _SAFE_CHARACTERS else f"%{ord(c):02X}" for c in characters)
