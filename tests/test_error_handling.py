"""After any failure, a compile yields a correct object or an error, and leaks no resource."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from ci.toolchains import TOOLCHAINS
from harness import parametrize_toolchains, run_cloneprune

SOURCE = """
IDLE int bump(int x) { return x + 1; }
void add(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] *= b[i]; }
"""
MODES = {"report": ["--dump"], "prune": ["--prune"], "auto": ["--auto", "x86-64-v3"]}
REPLY_HEADER = r"cloneprune\treply\t2\n"
BACKENDS = {
    "missing": (None, "cannot run"),
    "crashing": ("kill -SEGV $$", "killed by signal 11"),
    "failing": ("echo out of cheese >&2; exit 3", "status 3 (out of cheese)"),
    "hanging": ("sleep 97 & wait", "did not answer within 1 s"),
    "mute": ("exec >&- 2>&-; sleep 97", "did not answer within 1 s"),
    "garbage": ("head -c 999 /bin/sh", "could not be read"),
    "truncated": (rf"printf '{REPLY_HEADER}== plan\n'", "could not be read"),
    "nonsense": (rf"printf '{REPLY_HEADER}== plan\nprune bump\n== end\n'", "could not be read"),
}


def find_processes(directory):
    """Map the ID of each process whose working directory is `directory` to its command line."""
    command_lines = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(process / "cwd") == str(directory):
                command_lines[int(process.name)] = (process / "cmdline").read_text()
        except OSError:
            continue
    return command_lines


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def install_mock_backend(project, script):
    path = project.directory / "backend"
    if script:
        project.write_file("backend", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return f"-fplugin-arg-cloneprune-python={path}"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("backend", BACKENDS)
def test_failing_backend_gives_the_plain_code_and_one_warning(project, mode, backend):
    script, message = BACKENDS[backend]
    project.write_file("a.c", SOURCE)
    project.run_compiler("-O3", "-c", "a.c", "-o", "plain.o")
    flags = [
        *project.get_flags(*MODES[mode], "--timeout", 1),
        install_mock_backend(project, script),
    ]
    process = project.run_compiler("-O3", "-Werror", "-c", "a.c", *flags)
    assert process.stderr.count("\n") == process.stderr.count("warning: cloneprune") == 1
    assert message in process.stderr
    assert (project.directory / "a.o").read_bytes() == (project.directory / "plain.o").read_bytes()
    wait_until(lambda: not find_processes(project.directory))


@pytest.mark.parametrize("mode", ["report", "prune"])
def test_file_without_versions_never_starts_python(project, mode):
    project.write_file("a.c", "int f(int x) { return x; }")
    backend = install_mock_backend(project, "touch started")
    assert (
        project.run_compiler("-O2", "-c", "a.c", *project.get_flags(*MODES[mode]), backend).stderr
        == ""
    )
    assert not (project.directory / "started").exists()


def start_slow_compile(project, *options):
    body = "".join(f"if (p[{i}] > x) x = x * {i} + p[x & {i}];" for i in range(1500))
    project.write_file(
        "a.c",
        f'__attribute__((target_clones("default", "popcnt"))) int f(int *p, int x) {{ {body} return x; }}',
    )
    command = [project.toolchain.cc, "-O1", "-c", "a.c", *project.get_flags("--prune", *options)]
    driver = subprocess.Popen(
        command,
        cwd=project.directory,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def find_forked_compile():
        compiler_pids = [
            pid for pid, line in find_processes(project.directory).items() if "cc1" in line
        ]
        return next((pid for pid in compiler_pids if os.getpgid(pid) != driver.pid), None)

    return driver, wait_until(find_forked_compile)


@pytest.mark.parametrize(
    ("signal_number", "message"),
    [(signal.SIGKILL, "killed by signal 9"), (signal.SIGSTOP, "did not answer")],
)
def test_killed_or_hung_forked_compile_keeps_every_clone(project, signal_number, message):
    driver, child_pid = start_slow_compile(project, "--timeout", 2)
    os.kill(child_pid, signal_number)
    diagnostics = driver.communicate()[1]
    assert driver.returncode == 0
    assert diagnostics.count("warning") == 1
    assert message in diagnostics
    assert "f.popcnt" in project.read_symbols("a.o")


def test_interrupt_leaves_no_process_or_file(project):
    driver, _ = start_slow_compile(project, "--report", project.directory / "reports")
    os.killpg(driver.pid, signal.SIGINT)
    driver.communicate()
    assert driver.returncode == -signal.SIGINT
    wait_until(lambda: not find_processes(project.directory))
    assert os.listdir(project.directory) == ["a.c"]


def test_python_ignores_the_environment_and_the_build_directory(project):
    project.write_file("a.c", SOURCE)
    for module in ("json", "os", "gc", "sitecustomize", "cloneprune"):
        project.write_file(f"{module}.py", "raise SystemExit('hijacked')")
    environment = {
        "PYTHONPATH": str(project.directory),
        "PYTHONHOME": "/nowhere",
        "LC_ALL": "tr_TR",
    }
    assert (
        project.run_compiler(
            "-O2", "-c", "a.c", *project.get_flags("--prune"), env=environment
        ).stderr
        == ""
    )
    assert "bump.popcnt" not in project.read_symbols("a.o")


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("dump=/dev/full", "No space left"), ("report=a.c/reports", "Not a directory")],
)
def test_unwritable_output_is_an_error(project, argument, cause):
    project.write_file("a.c", SOURCE)
    flags = [*project.get_flags(), f"-fplugin-arg-cloneprune-{argument}"]
    process = project.run_compiler("-O2", "-c", "a.c", *flags, check=False)
    assert process.returncode == 1
    assert "cloneprune: cannot write" in process.stderr
    assert cause in process.stderr
    assert os.listdir(project.directory) == ["a.c"]


@pytest.mark.parametrize("argument", ["prnue", "report", "dump=", "timeout=soon"])
def test_bad_plugin_argument_is_an_error(project, argument):
    project.write_file("a.c", SOURCE)
    process = project.run_compiler(
        "-c", "a.c", *project.get_flags(), f"-fplugin-arg-cloneprune-{argument}", check=False
    )
    assert process.returncode == 1
    assert argument in process.stderr
    assert "cloneprune flags --help" in process.stderr


@parametrize_toolchains(["x86-12", "x86-16", "a64-15"])
def test_plugin_built_for_another_gcc_prints_the_rebuild_command(project):
    mismatched_flags = run_cloneprune("flags", "--cc", TOOLCHAINS["x86-15"].cc).stdout.split()
    project.write_file("a.c", SOURCE)
    process = project.run_compiler("-c", "a.c", *mismatched_flags, check=False)
    assert process.returncode == 1
    assert "built for another GCC" in process.stderr
    assert "cloneprune flags --cc" in process.stderr


@pytest.mark.parametrize(
    ("mock_response", "message"),
    [
        ("-print-file-name=plugin) echo plugin", "gcc-12-plugin-dev"),
        ("-dumpmachine) echo aarch64-linux-gnu", "14 or later for AArch64"),
        ("-dM) echo '#define __clang__ 1'", "is not GCC"),
    ],
)
def test_unsupported_compiler_gets_a_diagnostic(project, mock_response, message):
    script = f'#!/bin/sh\ncase $1 in {mock_response};; *) exec {project.toolchain.cc} "$@";; esac'
    project.write_file("cc", script).chmod(0o755)
    cache = {"CLONEPRUNE_CACHE": str(project.directory / "cache")}
    process = run_cloneprune("flags", "--cc", project.directory / "cc", check=False, env=cache)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--cc no-such-gcc", "cannot find the compiler"),
        ("--auto sve2", "not a target for x86-64; use x86-64-v2"),
        ("--auto x86-64-v3 --budget much", "not a percentage"),
        ("--keep-all", "needs --auto"),
        ("--plan no-such-plan", "no plan at"),
        ("--purne", "unrecognized arguments"),
    ],
)
def test_bad_option_prints_no_flags(arguments, message):
    process = run_cloneprune("flags", *arguments.split(), check=False)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


def test_function_over_the_statement_limit_is_kept_with_that_reason(project):
    project.write_file("a.c", "IDLE void big(volatile int *p) {" + "*p = *p;" * 50_001 + "}")
    ((verdict, reason),) = project.collect_verdicts("-O0", "-c", "a.c").values()
    assert verdict == "NOPRUNE"
    assert "100,000 statements" in reason
