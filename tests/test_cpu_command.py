"""`cloneprune cpu` must predict the dispatch of real programs, for any CLONEPRUNE_CPU value."""

import random
import re
import sys

import pytest

from ci.cpu import get_dispatch_paths as runnable_paths
from cloneprune.auto.targets import get_cpu_masks_by_name, list_named_targets
from cloneprune.binary.cpu import HostCpu
from dispatch_tracing import (
    KERNEL,
    TRACING_PROGRAM,
    detect_clone_execution,
    generate_traced_function,
    generate_tracing_main,
    get_keep_all_flags,
)
from harness import (
    CLONEPRUNE,
    ROOT,
    SAMPLE_TOOLCHAINS,
    parametrize_toolchains,
    run_cloneprune,
    run_command,
    skip_unless_runnable,
)

LEVELS = "x86-64-v2,x86-64-v3,x86-64-v4"
INVALID_OVERRIDES = [
    "v3",
    "x86_64_v3",
    "x86-64-v",
    "x86-64-v33",
    "sve3",
    "SVE2",
    "baseline+",
    "+",
    " ",
]


def run_cpu_command(project, *arguments, cpu_override="", cpu=None, **options):
    command = [
        *project.toolchain.get_runner_command(cpu),
        sys.executable,
        "-m",
        "cloneprune",
        "cpu",
    ]
    return run_command(
        *command, *arguments, cwd=project.directory, env={"CLONEPRUNE_CPU": cpu_override}, **options
    )


def detect_executed_target(project, cpu, cpu_override):
    offset = int(
        project.run_program("program", cpu=cpu, env={"CLONEPRUNE_CPU": cpu_override}).stdout
    )
    symbols = project.read_symbols("program")
    address = symbols["probe"]["st_value"] + offset
    versions = [name for name in symbols if re.fullmatch(r"probe(\..*)?", name)]
    nearest = min(versions, key=lambda name: abs(symbols[name]["st_value"] - address))
    return nearest.partition(".arch_")[2].replace("_", "-") or "baseline"


@pytest.mark.parametrize(
    ("cpu", "cpu_override", "expected"),
    [
        (None, "", runnable_paths("x86-64")[-1]),
        (None, "baseline", "baseline"),
        (None, "avx2+aes", "x86-64-v2"),
        # The CPU has AVX2, but the operating system could not save its registers.
        ("max,-xsave", "x86-64-v4", "x86-64-v2"),
    ],
)
def test_command_names_the_clone_that_runs(project, cpu, cpu_override, expected):
    project.write_file("a.c", TRACING_PROGRAM)
    project.run_compiler(
        "-O2", "a.c", "-o", "program", *project.get_flags("--auto", LEVELS, "--keep-all")
    )
    assert detect_executed_target(project, cpu, cpu_override) == expected
    text = run_cpu_command(project, "program", cpu=cpu, cpu_override=cpu_override).stdout
    assert f"program would run {expected}\n" in text
    assert re.search(rf"^probe +{expected}\b", text, re.M)
    assert ("turned off by CLONEPRUNE_CPU" in text) == (cpu is None and cpu_override != "")
    assert cpu is None or re.search(r"x86-64-v3 +this CPU lacks avx, f16c, fma, avx2\n", text)


def test_avx512_clone_runs_where_the_cpu_has_it(project):
    project.write_file("a.c", TRACING_PROGRAM)
    project.run_compiler(
        "-O2", "a.c", "-o", "program", *project.get_flags("--auto", LEVELS, "--keep-all")
    )
    assert "probe.arch_x86_64_v4" in project.read_symbols("program")
    skip_unless_runnable("x86-64-v4")
    assert detect_executed_target(project, None, "") == "x86-64-v4"


@pytest.mark.parametrize("denies_memfd", [0, 1])
def test_command_needs_no_writable_executable_mapping(project, denies_memfd):
    launcher = ROOT / "tests/deny-write-execute.c"
    project.run_compiler(f"-DDENIES_MEMFD={denies_memfd}", launcher, "-o", "launcher")
    control = "import mmap; mmap.mmap(-1, 1, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)"
    denied = project.run_program("launcher", sys.executable, "-c", control, check=False)
    assert "PermissionError" in denied.stderr
    assert (
        project.run_program("launcher", CLONEPRUNE, "cpu").stdout == run_cpu_command(project).stdout
    )


@parametrize_toolchains(["x86-12", "a64-15"])
def test_program_and_command_parse_every_override_identically(project):
    arch, rng = project.toolchain.arch, random.Random(1)
    # QEMU's CPU model supports all these targets.
    target_names = (
        ("x86-64-v2", "avx2", "bmi", "aes") if arch == "x86-64" else ("lse", "sha3", "sve", "sve2")
    )
    targets = [target for target in list_named_targets(arch) if target.name in target_names]
    names = [f"f{index}" for index in range(len(targets))]
    for name, target in zip(names, targets, strict=True):
        flags = project.get_flags("--auto", target.name, "--keep-all")
        project.run_compiler(
            "-O2", "-c", project.write_file(f"{name}.c", generate_traced_function(name)), *flags
        )
    objects = [f"{name}.o" for name in names]
    project.run_compiler(
        "-static",
        project.write_file("main.c", generate_tracing_main(*names)),
        *objects,
        "-o",
        "program",
    )
    assert {name for name in project.read_symbols("program") if "cloneprune" in name} == {
        f"__cloneprune3_{name}" for name in ("probe", "get_flags", "separator")
    }
    valid_overrides = list(get_cpu_masks_by_name(arch))
    cpu_with_all_features = HostCpu(arch, (2**64 - 1,) * 5)
    for cpu_override in valid_overrides + [
        "+".join(rng.sample(valid_overrides, 3)) for _ in range(10)
    ]:
        expected = [
            cpu_with_all_features.apply_override(cpu_override).supports_target(target)
            for target in targets
        ]
        assert (
            detect_clone_execution(project, project.toolchain.new_cpu, cpu_override) == expected
        ), cpu_override


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_program_reports_an_invalid_override_once_and_runs_no_clone(project):
    targets = LEVELS if project.toolchain.arch == "x86-64" else "sve,sve2"
    flags = project.get_flags("--auto", targets, "--keep-all")
    sources = [project.write_file("a.c", TRACING_PROGRAM), project.write_file("b.c", KERNEL)]
    project.run_compiler("-O2", *sources, "-o", "program", *flags)
    for cpu_override in [
        *INVALID_OVERRIDES,
        f"{project.wide_target}+typo",
        f"{project.wide_target},baseline",
    ]:
        process = project.run_program(
            "program", cpu=project.toolchain.new_cpu, env={"CLONEPRUNE_CPU": cpu_override}
        )
        (line,) = process.stderr.splitlines()
        assert line.startswith("cloneprune: CLONEPRUNE_CPU names no target")
        assert process.stdout == "0 "


def test_command_reports_an_invalid_override(project):
    for cpu_override in ("v3", "x86_64_v3"):
        process = run_cpu_command(project, cpu_override=cpu_override, check=False)
        assert process.returncode == 2
        assert re.search(r"CLONEPRUNE_CPU names no target.*did you mean x86-64-v3", process.stderr)


def test_command_output_is_a_valid_target_for_the_host_cpu(project):
    target = run_cpu_command(project).stdout.removeprefix("This CPU runs ").strip()
    assert target.startswith(runnable_paths("x86-64")[-1])
    project.write_file("a.c", TRACING_PROGRAM)
    project.run_compiler(
        "-O2", "a.c", "-o", "program", *project.get_flags("--auto", target, "--keep-all")
    )
    assert (
        detect_clone_execution(project, None)
        == detect_clone_execution(project, None, target)
        == [True]
    )


def test_stripped_plain_and_unreadable_binaries(project):
    project.write_file("a.c", TRACING_PROGRAM)
    project.run_compiler("-O2", "-s", "a.c", "-o", "stripped", *get_keep_all_flags(project))
    project.run_compiler("-O2", "-s", "a.c", "-o", "plain")
    project.run_compiler("-O2", "-c", project.write_file("b.c", "IDLE int f(int x) { return x; }"))
    assert (
        "stripped would run baseline"
        in run_cpu_command(project, "stripped", cpu_override="sse3").stdout
    )
    assert "plain has no automatic clones" in run_cpu_command(project, "plain").stdout
    assert (
        "resolvers choose for 1 multiversioned function" in run_cpu_command(project, "b.o").stdout
    )
    process = run_cpu_command(project, "a.c", check=False)
    assert process.returncode == 2 and "not an ELF file" in process.stderr


@parametrize_toolchains(["a64-15"])
def test_binary_for_another_architecture(project):
    project.run_compiler(
        "-O2", "-c", project.write_file("a.c", KERNEL), *get_keep_all_flags(project)
    )
    process = run_cloneprune("cpu", project.directory / "a.o", check=False)
    assert process.returncode == 2 and "is for aarch64, with clones for sve2" in process.stderr
