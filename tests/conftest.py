import os
import zlib
from collections import defaultdict

import pytest
from hypothesis import settings

from ci.plugins import PLUGIN_ENVIRONMENT
from ci.toolchains import TOOLCHAINS
from harness import Project

os.environ.update(PLUGIN_ENVIRONMENT)
# Container images often set this, and every cloneprune command then compiles its modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="omit the tests marked slow, and use one compiler unless a test is marked every_compiler",
    )


def pytest_collection_modifyitems(config, items):
    """A hash of the test's name chooses its compiler, so every run makes the same choice."""
    if not config.getoption("--quick"):
        return
    groups = defaultdict(list)
    for item in items:
        name = item.callspec.params.get("project") if hasattr(item, "callspec") else None
        if name and not item.get_closest_marker("every_compiler"):
            groups[item.nodeid.replace(name, "")].append(item)
    omitted = [item for item in items if item.get_closest_marker("slow")]
    for key, group in groups.items():
        del group[zlib.crc32(key.encode()) % len(group)]
        omitted += group
    config.hook.pytest_deselected(items=omitted)
    items[:] = [item for item in items if item not in omitted]


@pytest.fixture
def project(request, tmp_path):
    """A `Project` in `tmp_path`, with the system's GCC 12 unless `parametrize_toolchains` is used."""
    return Project(TOOLCHAINS[getattr(request, "param", "x86-12")], tmp_path)
