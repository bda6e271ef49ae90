"""Decides which flags each GCC of a build gets, and builds its plugin."""

import os

from cloneprune import options
from cloneprune.auto.targets import parse_targets
from cloneprune.errors import UsageError
from cloneprune.intercept.invocation import Invocation
from cloneprune.toolchain import driver
from cloneprune.toolchain.flags import OptionValues, make_plugin_flags


class SkippedCompilerError(Exception):
    """The compiler runs without the plugin. The message names it and gives the reason."""


class CompilerFlags:
    """The flags for each GCC installation, computed when the build first uses it."""

    def __init__(self, selected: OptionValues, compiler: str | None, plugin: str | None) -> None:
        self._selected, self._plugin = selected, plugin
        self._targets = _group_targets(_list_target_names(selected))
        if options.AUTOMATIC in selected:
            _validate_target_names(_list_target_names(selected), self._targets)
        # A prebuilt plugin fits only one compiler.
        if plugin and not compiler:
            compiler = driver.get_default_compiler()
        self._only_directory = compiler and _find_program_directory(
            driver.parse_compiler_command(compiler)
        )

    def make_flags(self, invocation: Invocation) -> list[str]:
        """Return the flags for the GCC of `invocation`, or raise `SkippedCompilerError`."""
        name, command = os.path.basename(invocation.driver_name), invocation.find_driver_command()
        if command is None:
            raise SkippedCompilerError(f"{invocation.program} (not started by a GCC driver)")
        if self._only_directory and _find_program_directory(command) != self._only_directory:
            raise SkippedCompilerError(f"{name} (not the compiler of --cc)")
        machine = driver.query_driver(command, "-dumpmachine")
        version = driver.query_driver(command, "-dumpversion")
        selected = self._select_options(name, driver.parse_architecture(machine))
        if not driver.is_supported_gcc(machine, version):
            raise SkippedCompilerError(f"{name} (GCC {version} for {machine} is unsupported)")
        return make_plugin_flags(command, selected, self._plugin)

    def _select_options(self, name: str, architecture: str) -> OptionValues:
        """Return the options for a compiler, with only the targets of its `architecture`."""
        selected = self._selected
        if targets := self._targets.get(architecture):
            is_automatic = options.AUTOMATIC in selected
            return selected | {options.AUTOMATIC: [",".join(targets)]} if is_automatic else selected
        if not self._targets:
            return selected
        if options.PRUNE not in selected:
            raise SkippedCompilerError(f"{name} (no target for {architecture})")
        return {
            option: values
            for option, values in selected.items()
            if options.AUTOMATIC not in (option, option.needs)
        }


def _find_program_directory(command: list[str]) -> str:
    """Return the directory of the compilers proper, which identifies a GCC installation."""
    return os.path.realpath(os.path.dirname(driver.query_driver(command, "-print-prog-name=cc1")))


def _list_target_names(selected: OptionValues) -> list[str]:
    """Return the targets of --auto, or those that the plan of --plan defines."""
    for plan in selected.get(options.PLAN, ()):
        with open(plan, errors="replace") as file:
            rows = [line.split() for line in file]
        return [row[1] for row in rows if len(row) > 1 and row[0] == "target"]
    return [name for text in selected.get(options.AUTOMATIC, ()) for name in text.split(",")]


def _group_targets(names: list[str]) -> dict[str, list[str]]:
    """Map each architecture to its targets in `names`. A name such as "aes" can belong to both."""
    groups: dict[str, list[str]] = {}
    for architecture in driver.MIN_GCC_MAJOR:
        for name in names:
            if _find_target_error(name, architecture) is None:
                groups.setdefault(architecture, []).append(name)
    return groups


def _validate_target_names(names: list[str], groups: dict[str, list[str]]) -> None:
    for name in names:
        if not any(name in targets for targets in groups.values()):
            errors = (
                _find_target_error(name, architecture) for architecture in driver.MIN_GCC_MAJOR
            )
            raise UsageError(". ".join(map(str, errors)))


def _find_target_error(name: str, architecture: str) -> UsageError | None:
    try:
        parse_targets(name, architecture)
    except UsageError as error:
        return error
    return None
