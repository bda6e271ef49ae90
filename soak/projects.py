"""Checks that Debian packages built with --auto pass their test suites on every dispatch path."""

import json
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from bench.binaries import count_code_bytes
from bench.markdown import print_table
from bench.process import run_cloneprune, run_command
from ci import debian
from ci.cache import CACHE, populate_once
from ci.cpu import AUTOMATIC_TARGETS, BASELINE, get_dispatch_paths
from ci.toolchains import HOST_ARCH, Toolchain
from cloneprune.formats.check import DIFFERS, UNCHECKED
from soak.packages import PACKAGES, Package
from soak.part import SoakCase, SoakPart, Statistics
from soak.workspace import Workspace, check_plugin_warnings


def _generate_cases(toolchains: Sequence[Toolchain], count: int | None) -> Iterator[SoakCase]:
    for toolchain in toolchains:
        for package in PACKAGES[:count]:
            can_run = package.cross_compiles or toolchain.arch == HOST_ARCH
            if can_run and not (package.needs and toolchain.specs):
                debian.install_packages(["dpkg-dev", *package.needs])
                yield SoakCase(package.name, toolchain, partial(_check_package, package))


def _check_package(package: Package, workspace: Workspace) -> Statistics:
    plain_seconds, plain_bytes = _get_plain_measurements(package, workspace)
    reports = workspace.directory / "reports"
    targets = ",".join(AUTOMATIC_TARGETS[workspace.toolchain.arch])
    options = ["--auto", targets, "--report", str(reports), *["--keep-all"] * package.keeps_all]
    # Builds the plugin now, so that its time is not counted as the package's.
    workspace.get_auto_flags()
    launcher = [str(Path(sys.executable).with_name("cloneprune")), "run", *options, "--"]
    seconds, product = _build_and_test_package(
        package, workspace, launcher, get_dispatch_paths(workspace.toolchain.arch)
    )
    functions = json.loads(run_cloneprune("report", "--json", reports).stdout)["functions"]
    checks = [
        variant["check"]
        for function in functions
        for variant in function["variants"]
        if variant["check"]
    ]
    attempt_states = [
        [check["state"] for check in (*last_check["earlier"], last_check)] for last_check in checks
    ]
    return Counter(
        {
            "native builds" if workspace.toolchain.arch == HOST_ARCH else "cross builds": 1,
            "builds with LTO": int(package.has_lto),
            "builds with --keep-all": int(package.keeps_all),
            "clones": workspace.count_automatic_clones(product),
            "failed checks": sum(DIFFERS in states for states in attempt_states),
            "unchecked": sum(states[-1] == UNCHECKED for states in attempt_states),
            "code bytes": count_code_bytes(product),
            "plain code bytes": plain_bytes,
            "ms to build": round(1000 * seconds),
            "ms to build plain": round(1000 * plain_seconds),
        }
    )


def _get_plain_measurements(package: Package, workspace: Workspace) -> tuple[float, int]:
    """Return the plain build's CPU time and code size. Its tests run too, as a control."""

    def measure_plain_build(directory: Path) -> None:
        seconds, product = _build_and_test_package(package, workspace, (), [BASELINE])
        (directory / "figures").write_text(json.dumps([seconds, count_code_bytes(product)]))

    cache_directory = CACHE / "soak" / workspace.toolchain.name / package.name
    seconds, size = json.loads(
        (
            populate_once(cache_directory, measure_plain_build, key=repr(package)) / "figures"
        ).read_text()
    )
    return seconds, size


def _build_and_test_package(
    package: Package, workspace: Workspace, launcher: Sequence[str], cpus: Sequence[str]
) -> tuple[float, Path]:
    """Build `package`, test it on each of `cpus`, and return the build's CPU time and binary.

    Both commands start with `launcher`, because many packages compile their tests on first use.
    """
    tree = workspace.directory / ("auto" if launcher else "plain") / "tree"
    shutil.copytree(debian.fetch_source(package.name), tree, symlinks=True)
    env = _create_environment(package, workspace)
    setup_command = f'cd {shlex.quote(str(tree))} && eval "$(dpkg-buildflags --export=sh)"'
    build_process = run_command(
        [*launcher, "sh", "-c", f"{setup_command} && {package.build}"], env=env
    )
    check_plugin_warnings(build_process.stdout + build_process.stderr, package.build)
    for cpu in cpus:
        workspace.run_command(
            *launcher,
            "sh",
            "-c",
            f"{setup_command} && {package.test}",
            env={**env, "CLONEPRUNE_CPU": cpu},
        )
    (product,) = tree.glob(package.product)
    return build_process.cpu_seconds, product


def _create_environment(package: Package, workspace: Workspace) -> dict[str, str]:
    toolchain = workspace.toolchain
    return {
        "DEB_CFLAGS_APPEND": " ".join(workspace.old_c_flags),
        "DEB_BUILD_OPTIONS": "nocheck" + " optimize=+lto" * package.has_lto,
        "CC": toolchain.cc,
        "CXX": toolchain.cxx,
        "FC": "gfortran",
        "RUNNER": shlex.join(toolchain.get_runner_command()),
        # Meson is installed in the directory of `sys.executable`.
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        # Variables passed to an outer make would override the package's Makefile.
        "MAKEFLAGS": "",
    }


def _print_table(results: Mapping[SoakCase, Statistics]) -> None:
    rows = {
        f"{case.name}, {case.toolchain.name}": {
            "With": ", ".join(x for x in ("LTO", "--keep-all") if statistics[f"builds with {x}"])
            or "-",
            "Clones": str(statistics["clones"]),
            "Growth": f"{statistics['code bytes'] / statistics['plain code bytes'] - 1:.0%}",
            "Plain build": f"{statistics['ms to build plain'] / 1000:.0f} s",
            "Build time": f"{statistics['ms to build'] / statistics['ms to build plain']:.2f}",
            "Failed a check": str(statistics["failed checks"]),
            "Refused unchecked": str(statistics["unchecked"]),
        }
        for case, statistics in results.items()
    }
    print_table("Packages", rows, next(iter(rows.values()), ()), lambda row, name: rows[row][name])


PART = SoakPart(
    "projects",
    "packages",
    _generate_cases,
    required_statistics=("clones",),
    report_results=_print_table,
)
