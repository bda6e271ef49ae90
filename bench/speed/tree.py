"""Configures, compiles and links one program in a private copy of its source package.

The package is configured once, with CC, CXX and FC set to wrapper scripts. Each build rewrites the
scripts, deletes the objects and reruns make. The build's flags thus follow the build system's, all
builds share one configuration, and object paths match those in the profile.
"""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from bench.process import CommandResult, print_progress, run_command
from bench.speed.builds import BuildConfiguration, get_baseline_build
from bench.speed.programs import DRIVERS, BenchmarkProgram, ProgramLanguage
from ci import debian
from ci.cache import CACHE, populate_once
from ci.toolchains import Toolchain

# The logs of the compilers' CPU time in a build's directory.
_TIMES, PLAIN_TIMES = "times", "plain-times"


class BuildTree:
    def __init__(self, program: BenchmarkProgram, toolchain: Toolchain):
        self.program = program
        self.toolchain = toolchain
        self.cache_directory = CACHE / "bench" / toolchain.name / program.name
        self._baseline = get_baseline_build(toolchain.arch, "O2")

    @property
    def library_key(self) -> str:
        """The inputs of the library, apart from its compiler flags, as a cache key."""
        program = self.program
        extra_sources = [file.read_text() for file in sorted(DRIVERS.glob(f"{program.name}_*"))]
        recipe = (program.package, program.configure, program.make)
        return repr((self.toolchain.specs, recipe, extra_sources))

    @property
    def workload_key(self) -> str:
        """The inputs of the library and of its workload, as a cache key."""
        drivers = [file.read_text() for file in self._driver_sources]
        return repr((self.library_key, drivers, self.program.repeats, self.program.flags))

    def get_flags(self, build: BuildConfiguration) -> list[str]:
        march = f"-march={build.march}"
        return [f"-{build.level}", "-g0", march, *self.program.flags, *build.flags]

    def make_library(
        self,
        flags: list[str],
        clones: Sequence[str],
        directory: Path,
        plain_flags: list[str] | None = None,
    ) -> None:
        """Build the library as `directory`/library.o.

        With `plain_flags`, each compile is preceded by one with those flags. The machine's speed
        drifts, so only such paired times give a reliable ratio.
        """
        self.prepare_build(flags, clones, directory)
        if plain_flags:
            self._add_plain_compiles(plain_flags, directory / PLAIN_TIMES)
        process = self.run_in_tree(["sh", "-c", self.format_library_command(directory)])
        (directory / "make.log").write_text(process.stdout + process.stderr)

    def prepare_build(self, flags: list[str], clones: Sequence[str], directory: Path) -> None:
        """Clean the tree, and make the compilers add `flags` and log their times in `directory`."""
        for file in list(self._source_directory.rglob("*")):
            if file.suffix in (".o", ".lo", ".a", ".la"):
                file.unlink()
        print_progress(f"building {self.program.name}: {directory.name}")
        self._write_compiler_wrappers(flags, clones, directory / _TIMES)

    def format_library_command(self, directory: Path) -> str:
        """Return a shell command that runs make and merges the objects without COMDAT duplicates."""
        merge = [self.toolchain.cc, "-r", "-nostdlib", "-Wl,--whole-archive", self.program.library]
        merge += ["-o", str(directory / "library.o")]
        return f"{self.program.make} && {shlex.join(merge)}"

    def get_link_command(self, directory: Path, *flags: str) -> list[str]:
        match self.program.language:
            case ProgramLanguage.C:
                linker = self.toolchain.cc
            case ProgramLanguage.CXX:
                linker = self.toolchain.cxx
            case ProgramLanguage.FORTRAN:
                # A cross compiler's libgfortran is outside QEMU's library path.
                linker, flags = self.toolchain.fc, (*flags, "-static-libgfortran")
        objects = map(str, [*self._driver_objects, directory / "library.o"])
        return [linker, *flags, *objects, "-lm", "-o", str(directory / "workload")]

    def link_workload(self, directory: Path, *flags: str) -> Path:
        run_command(self.get_link_command(directory, *flags))
        return directory / "workload"

    def run_in_tree(self, command: Sequence[str | Path]) -> CommandResult:
        return run_command(command, cwd=self._source_directory, env=self._environment)

    @property
    def _environment(self) -> dict[str, str]:
        return {
            "CC": str(self.cache_directory / "gcc"),
            "CXX": str(self.cache_directory / "g++"),
            "FC": str(self.cache_directory / "gfortran"),
            "DRIVERS": str(DRIVERS),
            "HOST": f"{self.toolchain.arch.replace('-', '_')}-linux-gnu",
            # Variables passed to an outer make would override the package's Makefile.
            "MAKEFLAGS": "",
        }

    @cached_property
    def _source_directory(self) -> Path:
        def configure_tree(tree: Path) -> None:
            print_progress(f"configuring {self.program.name}")
            source = debian.fetch_source(self.program.package)
            shutil.copytree(source, tree, symlinks=True, dirs_exist_ok=True)
            flags = self.get_flags(self._baseline)
            self._write_compiler_wrappers(flags, (), tree / "configure-times")
            run_command(["sh", "-c", self.program.configure], cwd=tree, env=self._environment)

        return populate_once(self.cache_directory / "tree", configure_tree, key=self.library_key)

    @property
    def _driver_sources(self) -> list[Path]:
        return [DRIVERS / "workload.c", *DRIVERS.glob(f"{self.program.name}.c*")]

    @cached_property
    def _driver_objects(self) -> list[Path]:
        includes = [f"-I{self._source_directory / path}" for path in self.program.includes]
        flags = ["-O2", f"-march={self._baseline.march}", *includes]
        run_command(
            [self.toolchain.cc, *flags, "-c", *self._driver_sources], cwd=self.cache_directory
        )
        return [self.cache_directory / f"{file.stem}.o" for file in self._driver_sources]

    @property
    def _compilers(self) -> dict[str, list[str]]:
        """The compiler commands, by the names of their wrapper scripts."""
        # These packages predate C23, the default from GCC 15 on.
        compilers = {"gcc": [self.toolchain.cc, "-std=gnu17"], "g++": [self.toolchain.cxx]}
        if self.program.language is ProgramLanguage.FORTRAN:
            compilers["gfortran"] = [self.toolchain.fc]
        return compilers

    def _write_compiler_wrappers(
        self, flags: list[str], clones: Sequence[str], times: Path
    ) -> None:
        for name, command in self._compilers.items():
            _write_script(self.cache_directory / name, _format_timed_call(command, flags, times))
        if clones:
            cc, *options = self._compilers["gcc"]
            timed = self.cache_directory / "timed-gcc"
            _write_script(timed, _format_timed_call([cc], [], times))
            wrapper = ["env", f"PYTHONPATH={DRIVERS.parents[1]}", sys.executable, "-P"]
            wrapper += ["-m", "bench.speed.cloning_cc", cc, str(timed), ",".join(clones), *options]
            _write_script(self.cache_directory / "gcc", _format_call(wrapper, flags))

    def _add_plain_compiles(self, flags: list[str], times: Path) -> None:
        for name, command in self._compilers.items():
            path = self.cache_directory / name
            plain_call = f"({_format_timed_call(command, flags, times)}) >/dev/null 2>&1"
            _write_script(path, f"{plain_call}\n({path.read_text()})")


def _format_call(command: list[str], trailing_flags: list[str]) -> str:
    return f'{shlex.join(command)} "$@" {shlex.join(trailing_flags)}'


def _format_timed_call(command: list[str], trailing_flags: list[str], times: Path) -> str:
    """Time each compiler process, to exclude the overhead of make and libtool from the ratios."""
    log = f"status=$?\ntimes >>{shlex.quote(str(times))}\nexit $status"
    return f"{_format_call(command, trailing_flags)}\n{log}"


def _write_script(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)


def read_compile_seconds(directory: Path, log_name: str = _TIMES) -> float:
    """Return the CPU time of the compiler processes of the builds in `directory`."""
    # Every second line that bash's `times` prints has the times of the child processes.
    children = " ".join((directory / log_name).read_text().replace(",", ".").splitlines()[1::2])
    return sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", children))
