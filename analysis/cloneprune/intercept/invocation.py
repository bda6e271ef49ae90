"""One start of a program that `preload.c` reports."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass

from cloneprune.toolchain.cache import PLUGIN_NAME

_COMPILER_PROGRAMS = ("cc1", "cc1plus", "f951", "lto1")
# The driver passes the input help-dummy for --help and --version.
_ARGUMENTS_WITHOUT_CODE = frozenset({"-E", "-fsyntax-only", "help-dummy"})
_CONFIGURE_DIRECTORIES = frozenset({"CMakeFiles", "meson-private"})
# The driver quotes each argument for a shell. shlex would take milliseconds to split them all.
_QUOTED_ARGUMENT = r"'[^']*'(?:\\''[^']*')*"


@dataclass(frozen=True)
class Invocation:
    directory: str
    # The values of PATH, COLLECT_GCC and COLLECT_GCC_OPTIONS; GCC's driver sets the last two.
    search_path: str
    driver_name: str
    driver_options: str
    arguments: list[str]

    @staticmethod
    def parse_request(request: bytes) -> Invocation | None:
        """Return None for a `request` that ends before the program's first argument."""
        fields = os.fsdecode(request).split("\0")[:-1]
        if len(fields) < 6:
            return None
        directory, search_path, driver, options, *arguments = fields
        return Invocation(directory, search_path, driver, options, arguments)

    @property
    def program(self) -> str:
        return os.path.basename(self.arguments[0])

    @property
    def program_directory(self) -> str:
        return os.path.dirname(os.path.join(self.directory, self.arguments[0]))

    @property
    def is_compiler(self) -> bool:
        return self.program in _COMPILER_PROGRAMS

    @property
    def generates_code(self) -> bool:
        return _ARGUMENTS_WITHOUT_CODE.isdisjoint(self.arguments)

    @property
    def has_plugin_flags(self) -> bool:
        return any(
            argument.startswith("-fplugin=") and argument.endswith(PLUGIN_NAME)
            for argument in self.arguments
        )

    @property
    def is_configure_test(self) -> bool:
        """Whether Autoconf, CMake or Meson is compiling or linking a test program of its own."""
        names = (_get_option_value(self.arguments, option) for option in ("-dumpbase", "-o"))
        return not _CONFIGURE_DIRECTORIES.isdisjoint(self.directory.split("/")) or any(
            os.path.basename(name).partition(".")[0] == "conftest" for name in names
        )

    def find_driver_command(self) -> list[str] | None:
        """Return the GCC driver that started the program, with the -B options that locate its files."""
        directories = [""] if "/" in self.driver_name else self.search_path.split(":")
        for directory in directories:
            if path := shutil.which(os.path.join(self.directory, directory, self.driver_name)):
                prefixes = self._get_driver_values("-B")
                return [path, *(f"-B{os.path.join(self.directory, name)}" for name in prefixes)]
        return None

    def find_object_path(self) -> str | None:
        """Return the object file of a compile with -c, or None for any other."""
        if "'-c'" not in self.driver_options or self.program == "lto1":
            return None
        stem, _ = os.path.splitext(_get_option_value(self.arguments, "-dumpbase"))
        return self._find_output(default=f"{stem}.o")

    def find_linked_path(self) -> str:
        return self._find_output(default="a.out")

    def _find_output(self, default: str) -> str:
        # The program's own -o may name a temporary file, or be hidden in a response file.
        *_, path = default, *self._get_driver_values("-o")
        return os.path.normpath(os.path.join(self.directory, path))

    def _get_driver_values(self, option: str) -> list[str]:
        values = re.findall(f"'{option}' ({_QUOTED_ARGUMENT})", self.driver_options)
        return [shlex.split(value)[0] for value in values]


def _get_option_value(arguments: list[str], option: str) -> str:
    """Return the argument that follows `option`, or "" if there is none."""
    return arguments[arguments.index(option) + 1] if option in arguments[:-1] else ""
