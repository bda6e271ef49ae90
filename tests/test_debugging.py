"""gdb stops once per call of a cloned function, whichever version is dispatched."""

import os
import re
import subprocess
import time

import pytest

from harness import SAMPLE_TOOLCHAINS, parametrize_toolchains, run_command

SOURCE = """\
__attribute__((noinline)) void add(int *__restrict a, int *b, int n)
{
    a[0] = n;
    for (int i = 1; i < n; i++)
        a[i] *= b[i];
}
__attribute__((noinline)) void one_line(int *a, int n) { while (n--) a[n] += 3; }
int a[99], b[99];
__attribute__((noipa)) void from_plain_code(int n) { add(a, b, n); one_line(a, n); one_line(b, n); }
int main(int n, char **v) {
    from_plain_code(n + 40);
    add(a, b, n + 50);
}
"""


def build_program(project, name, *options):
    """Build SOURCE as `name`, and map each CLONEPRUNE_CPU value to its version's suffix."""
    if project.toolchain.arch == "x86-64":
        suffixes = {"x86-64-v2": ".arch_x86_64_v2", "x86-64-v3": ".arch_x86_64_v3"}
    else:
        suffixes = {"sve": "._Msve", "sve2": "._Msve2"}
    flags = project.get_flags("--auto", ",".join(suffixes), "--keep-all")
    project.run_compiler(
        "-O2", "-g", "-static", *options, project.write_file(name, SOURCE), "-o", "program", *flags
    )
    return {"baseline": "", **suffixes}


def run_gdb(project, cpu_override, *commands):
    """Run gdb `commands` through QEMU's stub, which supports all targets and needs no ptrace."""
    socket = project.directory / "gdb"
    emulator = [
        *project.toolchain.get_runner_command(project.toolchain.new_cpu),
        "-g",
        "gdb",
        "./program",
    ]
    environment = {**os.environ, "CLONEPRUNE_CPU": cpu_override}
    with subprocess.Popen(emulator, cwd=project.directory, env=environment) as process:
        try:
            while not socket.exists() and process.poll() is None:
                time.sleep(0.01)
            script = [f"-ex={command}" for command in ("target remote ./gdb", *commands)]
            return run_command(
                "gdb-multiarch", "-nx", "-batch", *script, "program", cwd=project.directory
            ).stdout
        finally:
            process.kill()
            socket.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("project", "name", "options"),
    [
        *((name, "a.c", "") for name in SAMPLE_TOOLCHAINS),
        ("x86-12", "a.cpp", "-fcf-protection"),
        ("a64-14", "a.cpp", "-mbranch-protection=standard"),
    ],
    indirect=["project"],
)
def test_breakpoint_is_hit_once_for_each_call(project, name, options):
    locations = ["add", f"{name}:1", f"{name}:2", f"{name}:3", "one_line", f"{name}:7"]
    setup = [f"break {location}" for location in locations]
    setup += [f"ignore {index + 1} 99" for index in range(len(locations))]
    for cpu_override in build_program(project, name, *options.split()):
        text = run_gdb(project, cpu_override, *setup, "continue", "info breakpoints")
        assert re.findall(r"already hit (\d+) time", text) == ["2"] * len(locations), (
            cpu_override,
            text,
        )


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_next_steps_into_the_dispatched_version(project):
    for cpu_override, suffix in build_program(project, "a.c").items():
        commands = ["break add", "continue", "next", "next", "info symbol $pc", "backtrace 3"]
        text = run_gdb(project, cpu_override, *commands)
        assert len(re.findall(r"^Breakpoint 1[.\d]*, ", text, re.M)) == 1, text
        assert re.search(rf"^add{re.escape(suffix)} \+ \d+ in section", text, re.M), text
        assert re.findall(r"^#\d +(?:\S+ in )?(\w+)", text, re.M) == [
            "add",
            "from_plain_code",
            "main",
        ]
