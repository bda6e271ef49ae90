"""Packages from conda-forge, installed without root or conda."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
lazy import asyncio

# Loading rattler is slow, and unnecessary when the environment is cached.
lazy import rattler

from ci.cache import populate_once


def install_packages(prefix: Path, specs: Sequence[str]) -> Path:
    """Create an environment at `prefix` with the packages `specs`, unless it is already cached."""
    return populate_once(prefix, lambda _: create_environment(prefix, specs), key=" ".join(specs))


def create_environment(
    prefix: Path, specs: Sequence[str], platform: Literal["linux-aarch64"] | None = None
) -> None:
    """Install `specs` into `prefix` for `platform`, which defaults to the host's platform."""

    async def install_solved_packages() -> None:
        host = rattler.VirtualPackage.detect()
        target_platform = rattler.Platform(platform) if platform else rattler.Platform.current()
        records = await rattler.solve(
            ["conda-forge"], specs, platforms=[target_platform, "noarch"], virtual_packages=host
        )
        await rattler.install(records, prefix, platform=target_platform, show_progress=False)

    print(f"installing {', '.join(specs)} from conda-forge", file=sys.stderr)
    asyncio.run(install_solved_packages())
