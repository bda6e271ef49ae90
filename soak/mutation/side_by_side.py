"""Builds a random program with and without --prune, and runs both on old and new CPUs."""

from collections import Counter

from soak.mutation.oracle import HARNESS_DIRECTORY
from soak.mutation.programs import write_program
from soak.part import Statistics
from soak.workspace import CaseFailure, Workspace, format_dump_flag

_FLAGS = ("-O2", "-O3", "-O1", "-O2 -fPIC", "-Os", "-O2 -g", "-Og")
# CPU models between `old_cpu` and `new_cpu`, which select the intermediate targets.
_MIDDLE_CPUS = {"x86-64": ("Haswell", "EPYC-Rome"), "aarch64": ("cortex-a76", "a64fx")}


def check_program(seed: int, workspace: Workspace) -> Statistics:
    toolchain = workspace.toolchain
    (workspace.directory / "program.cc").write_text(write_program(seed, toolchain))
    flags = _FLAGS[seed % len(_FLAGS)].split()
    build = [
        toolchain.cxx,
        *flags,
        "-fchecking",
        "-fno-strict-aliasing",
        f"-I{HARNESS_DIRECTORY}",
        "program.cc",
    ]
    workspace.run_command(*build, "-o", "plain")
    workspace.run_command(
        *build, *workspace.get_plugin_flags("--prune"), format_dump_flag("dump"), "-o", "pruned"
    )
    for cpu in (toolchain.old_cpu, *_MIDDLE_CPUS[toolchain.arch], toolchain.new_cpu):
        plain, pruned = (
            set(workspace.run_command(*workspace.get_run_command(name, cpu)).stdout.splitlines())
            for name in ("plain", "pruned")
        )
        if differing_functions := sorted({line.split()[0] for line in plain ^ pruned}):
            raise CaseFailure(
                f"with {' '.join(flags)} on {cpu}, pruning changes {', '.join(differing_functions)}"
            )
    verdicts = workspace.read_verdicts("dump")
    return Counter(
        {
            "programs alike when pruned": 1,
            "variants pruned": sum(verdicts.values()),
            "variants kept": len(verdicts) - sum(verdicts.values()),
            "variants shared": (workspace.directory / "dump").read_text().count("shares the code"),
        }
    )
