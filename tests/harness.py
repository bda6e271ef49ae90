"""Compiles, links and runs small programs with real compilers, in a per-test directory."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from ci.cpu import get_runnable_targets
from ci.toolchains import TOOLCHAINS

ROOT = Path(__file__).parent.parent
CLONEPRUNE = str(Path(sys.executable).with_name("cloneprune"))

ALL_TOOLCHAINS = list(TOOLCHAINS)
X86_TOOLCHAINS = [name for name in ALL_TOOLCHAINS if name.startswith("x86")]
AARCH64_TOOLCHAINS = [name for name in ALL_TOOLCHAINS if name.startswith("a64")]
FORTRAN_TOOLCHAINS = [name for name in ALL_TOOLCHAINS if TOOLCHAINS[name].has_fortran]
# The oldest and newest x86-64 compilers, and one for AArch64.
SAMPLE_TOOLCHAINS = ["x86-12", "x86-16", "a64-15"]
MISCOMPILES = ROOT / "tests" / "miscompiles"


def parametrize_toolchains(names):
    """Parametrize the test's `project` fixture over the toolchains in `names`."""
    return pytest.mark.parametrize("project", names, indirect=True)


def skip_unless_runnable(target):
    """Skip the test if the host CPU lacks the x86-64 `target`, as only the originals would run."""
    if target not in get_runnable_targets("x86-64"):
        pytest.skip(f"{target} clones were compiled but not run: this CPU lacks {target}")


def run_command(*command, check=True, env=None, **options):
    process = subprocess.run(
        [str(argument) for argument in command],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, **(env or {})},
        timeout=300,
        **options,
    )
    assert not check or process.returncode == 0, (
        f"{command}: {process.returncode}\n{process.stderr}"
    )
    assert "cloneprune: internal error" not in process.stderr, f"{command}\n{process.stderr}"
    return process


def run_cloneprune(*arguments, **options):
    return run_command(CLONEPRUNE, *arguments, **options)


@functools.cache
def _query_flags(cc, options):
    return run_cloneprune("flags", "--cc", cc, *options).stdout.split()


def parse_dump(text):
    """Map each variant symbol in the dump `text` to (verdict, reason). Symbols must be unique."""
    matches = re.findall(r"^ +(PRUNE|NOPRUNE) (\S+): (.+)", text, re.M)
    verdicts = {
        symbol.replace(".sse4.2", ".sse4_2"): (verdict, reason)
        for verdict, symbol, reason in matches
    }
    assert len(verdicts) == len(matches), text
    return verdicts


class Project:
    def __init__(self, toolchain, directory):
        self.toolchain = toolchain
        self.directory = directory
        is_x86 = toolchain.arch == "x86-64"
        # The redundant target changes no integer code; the wide target has wider vectors. Each
        # suffix is that of the target's clone symbols.
        self.redundant_target = "popcnt" if is_x86 else "rng"
        self.redundant_suffix = ".popcnt" if is_x86 else "._Mrng"
        self.wide_target = "x86-64-v3" if is_x86 else "sve2"
        self.wide_suffix = ".arch_x86_64_v3" if is_x86 else "._Msve2"
        self._default_options = [
            f'-DIDLE=__attribute__((target_clones("default","{self.redundant_target}")))',
            *(["-Wno-experimental-fmv-target"] if not is_x86 and toolchain.major > 14 else []),
        ]

    def get_flags(self, *options):
        return list(_query_flags(self.toolchain.cc, tuple(map(str, options))))

    def get_auto_flags(self, *options):
        return self.get_flags("--auto", self.wide_target, *options)

    def write_file(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run_compiler(self, *arguments, cxx=False, **options):
        """Run gfortran for a .f90 source, g++ for a .cpp source or if `cxx` is set, else gcc."""
        if any(str(argument).endswith(".f90") for argument in arguments):
            return run_command(
                self.toolchain.fc,
                "-static-libgfortran",
                *arguments,
                **{"cwd": self.directory, **options},
            )
        is_cxx = cxx or any(str(argument).endswith(".cpp") for argument in arguments)
        driver = self.toolchain.cxx if is_cxx else self.toolchain.cc
        return run_command(
            driver, *self._default_options, *arguments, **{"cwd": self.directory, **options}
        )

    def collect_verdicts(self, *arguments, flags=None):
        """Compile `arguments` with the plugin `flags`, and return the parsed verdict dump."""
        dump = self.directory / "verdicts.txt"
        self.run_compiler(
            *arguments, *(flags or self.get_flags()), f"-fplugin-arg-cloneprune-dump={dump}"
        )
        return parse_dump(dump.read_text())

    def run_program(self, program, *arguments, cpu=None, **options):
        command = [*self.toolchain.get_runner_command(cpu), self.directory / program, *arguments]
        return run_command(*command, cwd=self.directory, **options)

    def run_on_all_cpus(self, program, **options):
        """Run `program` on the toolchain's old and new CPU models, and natively if possible.

        Assert that stdout is the same on each CPU, and return it.
        """
        cpus = [self.toolchain.old_cpu, self.toolchain.new_cpu]
        cpus += [None] if self.toolchain.get_runner_command() == [] else []
        outputs = {self.run_program(program, cpu=cpu, **options).stdout for cpu in cpus}
        assert len(outputs) == 1, outputs
        return outputs.pop()

    def read_symbols(self, name, table=".symtab"):
        """Map each defined symbol in the `table` section of the ELF file `name` to its entry."""
        with open(self.directory / name, "rb") as file:
            return {
                symbol.name.replace(".sse4.2", ".sse4_2"): symbol.entry
                for symbol in ELFFile(file).get_section_by_name(table).iter_symbols()
                if symbol.name and symbol["st_shndx"] != "SHN_UNDEF"
            }
