"""The environment of a build under `cloneprune run`."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from cloneprune.toolchain import cache
from cloneprune.toolchain.flags import OptionValues, compute_stamp
from cloneprune.toolchain.layout import find_plugin_sources, list_source_files


@dataclass(frozen=True)
class Variable:
    """An environment variable that the build needs, and that `exec.c` restores if it is lost."""

    name: str
    value: str
    # Joins `value` to a list that the variable already holds. With "=", `value` replaces it.
    separator: str = "="


def make_environment(
    environment: Mapping[str, str], variables: list[Variable], program: str
) -> dict[str, str]:
    """Return `environment` with `variables` added, for starting `program`."""
    result = dict(environment)
    for variable in variables:
        previous = result.get(variable.name)
        if not previous or variable.separator == "=":
            result[variable.name] = variable.value
        elif variable.value not in previous:
            result[variable.name] += variable.separator + variable.value
    result["CLONEPRUNE_RUN_VARIABLES"] = "\n".join(
        f"{variable.separator}{variable.name}={variable.value}" for variable in variables
    )
    if os.path.basename(program) == "sccache":
        result["LD_AUDIT"] = result["CLONEPRUNE_RUN_LD_AUDIT"]
    return result


def list_preload_variables(library: str, socket_path: str) -> list[Variable]:
    """Return the variables that make every process load `library`."""
    return [
        Variable("CLONEPRUNE_RUN_SOCKET", socket_path),
        Variable("LD_PRELOAD", library, ":"),
        # `exec.c` renames this to LD_AUDIT when it starts sccache.
        Variable("CLONEPRUNE_RUN_LD_AUDIT", library),
        # For a program whose own __asan_default_options hides that of `preload.c`.
        Variable("ASAN_OPTIONS", "verify_asan_link_order=0", ":"),
        # A foreign program's dynamic linker would print an error for the library.
        Variable("QEMU_UNSET_ENV", "LD_PRELOAD", ","),
        # A remote compiler would run without the plugin.
        Variable("DISTCC_HOSTS", f"localhost/{os.process_cpu_count()}"),
    ]


def compute_cache_key(selected: OptionValues, compiler: str | None, plugin: str | None) -> str:
    """Return a digest of all that `cloneprune run` adds to a compile."""
    settings = sorted(f"{option.name}={values}" for option, values in selected.items())
    plugin_files = [plugin] if plugin else list_source_files(find_plugin_sources())
    return cache.hash_files(plugin_files, compute_stamp(selected), compiler or "", *settings)


def list_cache_variables(
    environment: Mapping[str, str], key: str, directory: str, allows_hits: bool
) -> list[Variable]:
    """Return the variables that add `key` to the hashes of ccache and sccache.

    Neither sees the plugin's flags, so they would otherwise share entries with plain builds.
    """
    key_file = os.path.join(directory, "cache-key")
    with open(key_file, "w") as file:
        file.write(key)
    extra_files = filter(None, [_read_ccache_extra_files(environment), key_file])
    recache_names = () if allows_hits else ("CCACHE_RECACHE", "SCCACHE_RECACHE")
    return [
        Variable("CCACHE_EXTRAFILES", ":".join(extra_files), ":"),
        Variable("SCCACHE_C_CUSTOM_CACHE_BUSTER", key, ":"),
        *(Variable(name, "1") for name in recache_names),
    ]


def _read_ccache_extra_files(environment: Mapping[str, str]) -> str:
    """Return the setting in ccache's configuration file, which CCACHE_EXTRAFILES would override."""
    ccache = shutil.which("ccache", path=environment.get("PATH"))
    if not ccache or "CCACHE_EXTRAFILES" in environment:
        return ""
    command = [ccache, "--get-config", "extra_files_to_hash"]
    return os.fsdecode(subprocess.run(command, env=environment, capture_output=True).stdout).strip()
