"""Programs from conda-forge that only some tests use.

They stay out of PATH: Meson would otherwise use sccache in every build, and leave a server running.
"""

from pathlib import Path

from ci import conda
from ci.cache import CACHE, SetupError

_PREFIX = CACHE / "tools" / "build"
# Debian 12 lacks actionlint, and its sccache predates the removal of LD_PRELOAD from compiles.
_SPECS = ("actionlint", "sccache>=0.11")


def install_tools() -> None:
    conda.install_packages(_PREFIX, _SPECS)


def find_tool(name: str) -> Path:
    if not (path := _PREFIX / "bin" / name).exists():
        raise SetupError(f"{name} is missing: run `python -m ci.install`")
    return path
