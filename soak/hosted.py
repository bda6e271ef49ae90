"""Checks `make` in test_clone with a GCC and a Python that are AArch64 executables.

Both run under QEMU, as does the g++ that builds the plugin. make and the shell run natively.
"""

import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ci import emulated
from ci.cache import CACHE
from ci.toolchains import Toolchain
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import CaseFailure, Workspace

_SPECS = ("gxx_impl_linux-aarch64=15.2", "gmp", "python=3.15")
_PREFIX = CACHE / "toolchains" / "a64-hosted"
_EXAMPLES = Path(__file__).parents[1] / "test_clone"
_MAIN = "import sys; from cloneprune.cli.main import main; sys.exit(main())"


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    for toolchain in toolchains:
        if toolchain.name == "a64-15":
            yield SoakCase("test_clone", toolchain, _check_examples)


def _check_examples(workspace: Workspace) -> Statistics:
    tools = emulated.install_packages(_PREFIX, _SPECS, workspace.toolchain.qemu) / "bin"
    examples = shutil.ignore_patterns("clone-test-*")
    shutil.copytree(_EXAMPLES, workspace.directory, ignore=examples, dirs_exist_ok=True)
    env = {
        "CLONEPRUNE": shlex.join([str(tools / "python"), "-c", _MAIN]),
        "CLONEPRUNE_HOST_CXX": shlex.quote(str(tools / f"{emulated.TRIPLET}-g++")),
        # Expose cloneprune and its dependencies, but not the host Python's standard library.
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if not _is_standard_library(path)),
        "MAKEFLAGS": "",
    }
    workspace.run_command("make", f"CC={tools}/{emulated.TRIPLET}-gcc", env=env)
    verdicts = {
        dump.stem: workspace.read_verdicts(dump.name)
        for dump in workspace.directory.glob("*.verdicts")
    }
    redundant_verdicts, needed_verdicts = (
        verdicts[f"clone-test-aarch64-{name}"] for name in ("prune", "noprune")
    )
    if (
        not redundant_verdicts
        or not all(redundant_verdicts.values())
        or all(needed_verdicts.values())
    ):
        raise CaseFailure(f"wrong verdicts: {verdicts}")
    return Counter(examples=len(verdicts), verdicts=sum(map(len, verdicts.values())))


def _is_standard_library(path: str) -> bool:
    return path.startswith(os.path.dirname(os.__file__)) and "-packages" not in path


PART = SoakPart("hosted", "not used", _generate_cases, required_statistics=("verdicts",))
