"""The locations of the package's files."""

import os

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def find_plugin_sources() -> str:
    """Return the plugin directory: in the package for a wheel, at the root for a checkout."""
    packaged = os.path.join(PACKAGE, "plugin")
    repository = os.path.dirname(os.path.dirname(PACKAGE))
    return packaged if os.path.isdir(packaged) else os.path.join(repository, "plugin")


def list_source_files(directory: str) -> list[str]:
    return sorted(
        os.path.join(parent, name)
        for parent, _, names in os.walk(directory)
        for name in names
        if name.endswith((".py", ".cc", ".h", ".c"))
    )
