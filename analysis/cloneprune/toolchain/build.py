"""Compiles the plugin's source, which ships in the package, for one GCC."""

import os
import tempfile
from pathlib import Path

from cloneprune import __version__
from cloneprune.toolchain.compiler import (
    GccInstallation,
    get_host_compiler,
    inspect_compiler,
    run_tool,
)
from cloneprune.toolchain.driver import ToolPaths
from cloneprune.toolchain.layout import find_plugin_sources
from cloneprune.toolchain.option_list import generate_options_header
from cloneprune.toolchain.probe import generate_probe_assembly
from cloneprune.toolchain.runner import embed_runner
from cloneprune.toolchain.tuning import generate_tuning_assembly, generate_workspace_assembly

_PLUGIN_FLAGS = (
    *("-std=gnu++17", "-fPIC", "-Wall", "-Wextra"),
    *("-fno-rtti", "-fno-exceptions", "-fvisibility=hidden", "-fmax-errors=3"),
)


def build_plugin(command: list[str], destination: str, tools: ToolPaths) -> None:
    """Build the plugin for the compiler `command`, and write it atomically to `destination`.

    `tools` become the plugin's default tool paths, which plugin arguments can override.
    """
    compiler = inspect_compiler(command)
    sources = Path(find_plugin_sources())
    with tempfile.TemporaryDirectory(dir=os.path.dirname(destination), prefix=".build") as name:
        build_dir = Path(name)
        (build_dir / "built-with.h").write_text(_generate_built_with(compiler, sources, tools))
        (build_dir / "known-options.h").write_text(generate_options_header())
        unit, plugin = _compile_plugin(compiler, sources, build_dir), f"{name}/cloneprune.so"
        link = [*get_host_compiler(), "-shared", "-s", "-Wl,--no-as-needed", unit, "-o", plugin]
        run_tool(link)
        compiler.run_driver(f"-fplugin={plugin}", "-fsyntax-only", "-xc", os.devnull)
        # This GCC has every imported symbol, but another GCC may not. With weak references, that
        # GCC still loads the plugin, which can then report the version mismatch.
        _weaken_imports(unit, plugin)
        run_tool(link)
        os.replace(plugin, destination)


def _compile_plugin(compiler: GccInstallation, sources: Path, build_dir: Path) -> str:
    """Compile all sources as one unit, because parsing GCC's headers dominates the build time."""
    files = [path for path in sorted(sources.rglob("*.cc")) if path.parent.name != "arch"]
    files.append(sources / "arch" / f"{compiler.architecture}.cc")
    unit = build_dir / "unit.cc"
    text = "".join(f'#include "{path.relative_to(sources)}"\n' for path in files)
    unit.write_text(text + embed_runner(compiler, sources, build_dir))
    headers = compiler.plugin_headers
    includes = ["-iquote", str(build_dir), "-iquote", str(sources), "-isystem", str(headers)]
    # GCC's headers need gmp.h, which a self-contained toolchain keeps under its own prefix.
    includes += ["-idirafter", f"{headers}/../../../../../../include"]
    host = get_host_compiler()
    level = [] if any(argument.startswith("-O") for argument in host) else ["-O2"]
    run_tool([*host, *level, *_PLUGIN_FLAGS, *includes, "-c", str(unit), "-o", f"{unit}.o"])
    return f"{unit}.o"


def _weaken_imports(unit: str, plugin: str) -> None:
    """Weaken, in the object `unit`, only the symbols that are undefined in the linked `plugin`.

    Weak references do not extract archive members, and manylinux links part of libstdc++
    statically.
    """
    host = get_host_compiler()
    nm, objcopy = (run_tool([*host, f"-print-prog-name={name}"]) for name in ("nm", "objcopy"))
    lines = run_tool([nm, "--dynamic", "--undefined-only", plugin]).splitlines()
    names = (line.split()[-1].partition("@")[0] for line in lines)
    run_tool([objcopy, *(f"--weaken-symbol={name}" for name in names), unit])


def _generate_built_with(compiler: GccInstallation, sources: Path, tools: ToolPaths) -> str:
    constants = {
        **{option.name.replace("-", "_"): path for option, path in tools.items()},
        "machine": compiler.machine,
        "version": __version__,
        "probe_assembly": generate_probe_assembly(compiler, sources / "runtime" / "cpu-probe.c"),
        "tuning_assembly": generate_tuning_assembly(compiler, sources / "runtime" / "tuning.c"),
        "profiler_assembly": generate_workspace_assembly(compiler, sources / "runtime/profiler.c"),
        "counters_assembly": generate_workspace_assembly(compiler, sources / "runtime/counters.c"),
    }
    lines = ["#pragma once", "namespace cloneprune::built_with {"]
    for name, value in constants.items():
        octal = "".join(f"\\{byte:03o}" for byte in os.fsencode(value))
        lines.append(f'constexpr char {name}[] = "{octal}";')
    return "\n".join([*lines, "}", ""])
