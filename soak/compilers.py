"""Runs the per-toolchain tests on `OTHER_TOOLCHAINS`, which `make test` omits."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ci.cache import PLUGINS
from ci.toolchains import OTHER_TOOLCHAINS, OTHER_TOOLCHAINS_VARIABLE, TOOLCHAINS, Toolchain
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import Workspace

_TESTS = Path(__file__).parents[1] / "tests"
_TIMEOUT_HOURS = 2


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    architectures = {toolchain.arch for toolchain in toolchains}
    files = sorted(_TESTS.glob("test_*.py"), key=lambda file: (file.stem != "test_cases", file))
    for toolchain in OTHER_TOOLCHAINS.values():
        if toolchain.arch in architectures:
            yield SoakCase(toolchain.name, toolchain, partial(_run_tests, files[:count]))


def _run_tests(files: Sequence[Path], workspace: Workspace) -> Statistics:
    toolchain = workspace.toolchain
    toolchain.install_compilers()
    env = {OTHER_TOOLCHAINS_VARIABLE: "1", "CLONEPRUNE_CACHE": str(PLUGINS)}
    if toolchain.is_emulated:
        # Cross-compile the plugin as an AArch64 library, so that the tests find it in the cache.
        cross_compiler = f"{TOOLCHAINS['a64-15'].cxx} -Werror -static-libstdc++ -static-libgcc"
        flags = [sys.executable, "-m", "cloneprune", "flags", "--cc", toolchain.cc]
        workspace.run_command(*flags, env={**env, "CLONEPRUNE_HOST_CXX": cross_compiler})
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=line",
        f"--basetemp={workspace.directory}/tests",
    ]
    process = workspace.run_command(
        *pytest, *files, "-k", toolchain.name, env=env, timeout_seconds=_TIMEOUT_HOURS * 3600
    )
    return Counter(tests=int(re.findall(r"(\d+) passed", process.stdout)[-1]))


PART = SoakPart(
    "compilers", "files of tests, the cases first", _generate_cases, required_statistics=("tests",)
)
