"""Build the tests' plugin for every compiler: `python -m ci.plugins`.

Test processes would otherwise wait for each other while one of them builds a plugin.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ci.cache import CACHE
from ci.toolchains import TOOLCHAINS, Toolchain

# Each compiler's plugin is built with -Wall -Wextra; here any warning fails the build. -O0 is
# three times as quick to build, and test_install.py covers the optimized plugin.
PLUGIN_ENVIRONMENT = frozendict(
    CLONEPRUNE_HOST_CXX="g++ -Werror -O0", CLONEPRUNE_CACHE=str(CACHE / "plugins")
)


def build_plugin(toolchain: Toolchain) -> int:
    """Return the exit status of the build."""
    command = [str(Path(sys.executable).with_name("cloneprune")), "flags", "--cc", toolchain.cc]
    environment = {**os.environ, **PLUGIN_ENVIRONMENT}
    return subprocess.run(command, env=environment, stdout=subprocess.DEVNULL).returncode


if __name__ == "__main__":
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        sys.exit(any(list(executor.map(build_plugin, TOOLCHAINS.values()))))
