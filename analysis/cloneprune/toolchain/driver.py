"""Fast queries to the compiler driver, for the commands that run in every build."""

import os
import shlex
import shutil
import sys

from cloneprune import options
from cloneprune.errors import ToolchainError
from cloneprune.toolchain.layout import PACKAGE

# The paths of the tools that the plugin runs, keyed by the plugin argument that overrides each.
type ToolPaths = dict[options.Option, str]

# The first GCC that multiversions on each architecture, among those we support.
MIN_GCC_MAJOR = frozendict({"x86-64": 12, "aarch64": 14})
_CODE_OPTIONS = ("-f", "-g", "-m", "-O", "-p", "-W", "-std", "--coverage")


def get_default_compiler() -> str:
    return os.environ.get("CC") or "gcc"


def parse_compiler_command(text: str) -> list[str]:
    """Split `text`, a program or a command such as "ccache gcc" or "gcc -g", into arguments.

    Code generation options are removed: the plugin embeds compiled code, and is shared by all of
    them.
    """
    command = [text] if shutil.which(text) else shlex.split(text)
    if not command or shutil.which(command[0]) is None:
        raise ToolchainError(f"cannot find the compiler {text!r}; name one with --cc or CC")
    return [argument for argument in command if not argument.startswith(_CODE_OPTIONS)]


def query_driver(command: list[str], option: str) -> str:
    """Return the driver's output for `option`. Importing subprocess would be slower than this."""
    read_end, write_end = os.pipe()
    actions = [(os.POSIX_SPAWN_DUP2, write_end, 1), (os.POSIX_SPAWN_DUP2, write_end, 2)]
    pid = os.posix_spawnp(command[0], [*command, option], os.environ, file_actions=actions)
    os.close(write_end)
    with open(read_end, "rb") as output:
        data = output.read()
    os.waitpid(pid, 0)
    return os.fsdecode(data).strip()


def find_tools(command: list[str]) -> ToolPaths:
    assembler = shutil.which(query_driver(command, "-print-prog-name=as"))
    if assembler is None:
        raise ToolchainError(
            f"cannot find the assembler of {shlex.join(command)}; install binutils, or name a GCC "
            "with --cc or CC"
        )
    return {
        options.PYTHON: sys.executable,
        options.PACKAGE_PARENT: os.path.dirname(PACKAGE),
        options.ASSEMBLER: os.path.abspath(assembler),
    }


def is_supported_gcc(machine: str, version: str) -> bool:
    """Check the output of -dumpmachine and -dumpversion, such as x86_64-linux-gnu and 15.2.0."""
    min_major = MIN_GCC_MAJOR.get(parse_architecture(machine))
    return min_major is not None and "linux" in machine and int(version.split(".")[0]) >= min_major


def parse_architecture(machine: str) -> str:
    """Return the architecture of the triplet `machine`, such as x86_64-linux-gnu."""
    return machine.partition("-")[0].replace("_", "-")
