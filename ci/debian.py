"""Debian's binary and source packages, with or without root.

Without root, packages are downloaded with a private apt state and unpacked into the cache,
and a wrapper in `BIN` starts each program with the paths it needs to run from there.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from ci import conda
from ci.cache import BIN, CACHE, SetupError, lock_path, populate_once

_APT = CACHE / "apt"
_ROOT = CACHE / "root"
# Debian's builds of these packages hard-code /usr, whereas conda-forge's are relocatable. The
# Autotools load each other's macros, so they share an environment.
_FROM_CONDA = {
    ("autoconf", "automake", "libtool"): (
        *("aclocal", "autoconf", "autoheader", "autom4te", "automake", "autoreconf"),
        "libtoolize",
    ),
    ("graphviz",): ("dot",),
}
_TESTSUITE = (
    "gcc.c-torture/execute/*",
    "gcc.dg/vect/*",
    "gcc.target/i386/mv*",
    "g++.target/i386/mv*",
    # Files that the tests above include.
    "gcc.target/i386/*.h",
    "g++.target/i386/*.h",
    "gcc.dg/*.h",
    "gcc.dg/pr*.c",
)


def install_packages(packages: Iterable[str]) -> None:
    """Install those of the binary `packages` that are missing."""
    missing = _find_missing_packages(list(packages))
    if not missing:
        return
    print(f"installing {', '.join(missing)} from Debian", file=sys.stderr)
    if os.geteuid() == 0:
        _run_command("apt-get", "-qq", "update")
        _run_command("apt-get", "-qq", "install", "--no-install-recommends", *missing)
    else:
        _install_without_root(missing)


def locate_file(path: str) -> Path:
    """Return Debian's absolute `path`, or its equivalent under the unprivileged root `_ROOT`."""
    for candidate in (Path(path), _ROOT / path.lstrip("/")):
        if candidate.exists():
            return candidate
    raise SetupError(f"{path} is missing: run `python -m ci.install`")


def fetch_source(package: str) -> Path:
    """Return the patched tree of source `package`. The tree is shared: copy it before modifying it."""

    def download_source(directory: Path) -> None:
        install_packages(["dpkg-dev"])
        _run_private_apt("source", "--only-source", "--download-only", package, cwd=directory)
        (description,) = directory.glob("*.dsc")
        _run_command("dpkg-source", "--no-copy", "-x", description, directory / "tree")

    return populate_once(CACHE / "sources" / package, download_source) / "tree"


def unpack_gcc_testsuite() -> Path:
    """Return GCC 12's gcc/testsuite directory, with only the files that match `_TESTSUITE`."""

    def unpack_tarball(directory: Path) -> None:
        install_packages(["gcc-12-source"])
        (tarball,) = locate_file("/usr/src/gcc-12").glob("gcc-12*.tar.xz")
        members = [f"*/gcc/testsuite/{pattern}" for pattern in _TESTSUITE]
        _run_command(
            "tar", "-xf", tarball, "--strip-components=3", "--wildcards", *members, cwd=directory
        )

    return populate_once(CACHE / "gcc-testsuite", unpack_tarball, key=" ".join(_TESTSUITE))


def _run_command(*command: str | Path, cwd: Path | None = None) -> None:
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "DEBIAN_FRONTEND": "noninteractive"}
    process = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if process.returncode:
        raise SetupError(
            f"{shlex.join(map(str, command))} failed:\n{process.stdout}{process.stderr}"
        )


def _find_missing_packages(packages: list[str]) -> list[str]:
    if not shutil.which("apt-get"):
        raise SetupError(f"Debian 12's apt is needed to install {', '.join(packages)}")
    query = ["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", *packages]
    status = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return [
        package
        for package in packages
        if f"{package} installed" not in status and not _get_stamp_path(package).exists()
    ]


def _get_stamp_path(package: str) -> Path:
    return _ROOT / f".{package}.installed"


def _run_private_apt(*arguments: str, cwd: Path | None = None) -> None:
    with lock_path(_APT):
        _run_command(*_prepare_apt_command(), *arguments, cwd=cwd)


@functools.cache
def _prepare_apt_command() -> list[str]:
    """Update the private apt state, and return an apt-get command that writes only to the cache."""
    for directory in ("sources", "lists/partial", "archives/partial"):
        (_APT / directory).mkdir(parents=True, exist_ok=True)
    for source_list in Path("/etc/apt").rglob("*"):
        if source_list.suffix in (".list", ".sources"):
            text = re.sub(r"(?m)^Types:.*", "Types: deb deb-src", source_list.read_text())
            text = re.sub(r"(?m)^deb (.*)", r"deb \1\ndeb-src \1", text)
            (_APT / "sources" / source_list.name).write_text(text)
    # The system's apt hooks clean system directories, which requires root.
    (_APT / "no-hooks.conf").write_text("#clear APT::Update;\n#clear DPkg;\n")
    command = [
        *("apt-get", "-qq", "-c", str(_APT / "no-hooks.conf"), "-oDebug::NoLocking=1"),
        *("-oDir::Etc::SourceList=/dev/null", f"-oDir::Etc::SourceParts={_APT}/sources"),
        *(f"-oDir::State::Lists={_APT}/lists", f"-oDir::Cache={_APT}"),
        f"-oDir::State::extended_states={_APT}/extended_states",
    ]
    _run_command(*command, "update")
    return command


def _install_without_root(packages: list[str]) -> None:
    with lock_path(_ROOT):
        _ROOT.mkdir(exist_ok=True)
        BIN.mkdir(exist_ok=True)
        for group, programs in _FROM_CONDA.items():
            if not set(group).isdisjoint(packages):
                prefix = conda.install_packages(CACHE / "tools" / group[0], group)
                for program in programs:
                    _write_wrapper(program, [str(prefix / "bin" / program)], {})
        if debs := set(packages).difference(*_FROM_CONDA):
            # apt still reads the system's dpkg status, so it adds only the missing dependencies.
            _run_private_apt("install", "--download-only", "--no-install-recommends", *debs)
            for deb in _APT.glob("archives/*.deb"):
                _run_command("dpkg", "-x", deb, _ROOT)
                deb.unlink()
            _wrap_unpacked_programs()
        for package in packages:
            _get_stamp_path(package).touch()


def _wrap_unpacked_programs() -> None:
    usr = _ROOT / "usr"
    triplet = sysconfig.get_config_var("MULTIARCH")
    libraries = [usr / "lib" / triplet, _ROOT / "lib" / triplet, usr / "lib"]
    libraries += usr.glob(f"lib/{triplet}/pulseaudio")
    paths = {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "PERL5LIB": f"{usr}/share/perl5"}
    if (usr / "share/dpkg/cputable").exists():
        paths["DPKG_DATADIR"] = f"{usr}/share/dpkg"

    # Debian's /usr/bin/chromium is a script that hard-codes /usr/lib.
    for program in (*usr.glob("bin/*"), *usr.glob("lib/chromium/chromium")):
        _write_wrapper(program.name, [str(program)], paths)

    # A GCC installation can be split between /usr and the cache, so its drivers search both.
    for driver in (*Path("/usr/bin").iterdir(), *usr.glob("bin/*")):
        if not re.fullmatch(r"(cc|c\+\+|gcc|g\+\+|gfortran)(-\d+)?", driver.name):
            continue
        gcc_directory = f"lib/gcc/{triplet}/{driver.resolve().name.rpartition('-')[2]}/"
        command = [
            str(driver),
            f"-B{usr}/{gcc_directory}",
            f"-B/usr/{gcc_directory}",
            f"-L{libraries[0]}",
        ]
        command += [f"-idirafter{usr}/include", f"-idirafter{usr}/include/{triplet}"]
        if driver.name.startswith("gfortran"):
            command.append(f"-Wl,-rpath,{libraries[0]}")
        _write_wrapper(driver.name, command, paths)


def _write_wrapper(name: str, command: list[str], variables: dict[str, str]) -> None:
    exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())
    (BIN / name).write_text(f'#!/bin/sh\n{exports}exec {shlex.join(command)} "$@"\n')
    (BIN / name).chmod(0o755)
