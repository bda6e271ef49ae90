"""`cloneprune run`: which compiles get the plugin, the summary, and the command's process state."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ci.toolchains import TOOLCHAINS
from cloneprune import __version__, options
from cloneprune.intercept.build import run_build
from harness import (
    ALL_TOOLCHAINS,
    CLONEPRUNE,
    SAMPLE_TOOLCHAINS,
    parametrize_toolchains,
    run_cloneprune,
    run_command,
)
from recipes import KERNEL, MAIN, OUTPUT, list_clone_symbols

AUTO = ("--auto", "x86-64-v3,sve2")
GCC = TOOLCHAINS["x86-12"].cc
CROSS_GCC = TOOLCHAINS["a64-15"].cc
COMPILE = (GCC, "-O2", "-c", "kernel.c")
REDUNDANT = '__attribute__((target_clones("default", "popcnt"))) int add(int a) { return a + 1; }'
STATIC_LAUNCHER = "#include <unistd.h>\nint main(int c, char **v) { return execvp(v[1], v + 1); }"
CALL_COUNT = 30
# Prints the median extra CPU time in ms of a compile under `run` over one with the flags in argv.
TIMING_SCRIPT = f"""
import os, statistics, sys
plain = {{name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}}
plain["CLONEPRUNE_RUN_SOCKET"] = ""
def measure_compile(flags, environment):
    pid = os.posix_spawnp("gcc", ["gcc", "-O2", "-c", "empty.c", *flags], environment)
    return 1000 * sum(os.wait4(pid, 0)[2][:2])
print(statistics.median(
    measure_compile([], os.environ) - measure_compile(sys.argv[1:], plain) for _ in range({CALL_COUNT})
))
"""


@pytest.fixture(autouse=True)
def write_sources(project):
    project.write_file("kernel.c", KERNEL)
    project.write_file("main.c", MAIN)


def run_with_plugin(project, *command, plugin_options=AUTO, **arguments):
    return run_cloneprune(
        "run", *plugin_options, "--", *command, cwd=project.directory, **arguments
    )


def get_summary(project, *command, **arguments):
    return run_with_plugin(project, *command, **arguments).stderr.splitlines()[-1]


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_object_equals_that_of_flags_and_the_summary_counts_its_clones(project):
    command = (project.toolchain.cc, "-O2", "-g", "-c", "kernel.c")
    run_command(*command, *project.get_auto_flags(), cwd=project.directory)
    expected = (project.directory / "kernel.o").read_bytes()
    summary = get_summary(project, *command)
    assert (project.directory / "kernel.o").read_bytes() == expected
    match = re.fullmatch(
        r"cloneprune: 1 file compiled, 1 clone kept, about (\d+) bytes added", summary
    )
    size = project.read_symbols("kernel.o")[f"scale{project.wide_suffix}"]["st_size"]
    assert int(match[1]) == pytest.approx(size, rel=0.25)


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_lto_link_gets_the_plugin(project):
    command = (project.toolchain.cc, "-O2", "-flto=auto", "main.c", "kernel.c", "-o", "demo")
    assert get_summary(project, *command).startswith("cloneprune: 2 files compiled, 1 clone kept")
    assert list_clone_symbols(project)
    assert project.run_on_all_cpus("demo") == OUTPUT


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_plugin_registers_its_version(project):
    process = project.run_compiler("-v", "-fsyntax-only", "kernel.c", *project.get_auto_flags())
    assert f" cloneprune: {__version__}\n" in process.stderr


def test_native_and_cross_compilers_each_get_their_own_targets(project):
    script = f"{GCC} -O2 -c kernel.c -o native.o & {CROSS_GCC} -O2 -c kernel.c -o cross.o; wait"
    assert "2 files compiled, 2 clones kept" in get_summary(project, "sh", "-c", script)
    assert "scale.arch_x86_64_v3" in project.read_symbols("native.o")
    assert "scale._Msve2" in project.read_symbols("cross.o")


@pytest.mark.parametrize(
    ("compiler", "plugin_options", "reason"),
    [
        ("clang-16", AUTO, "clang-16 (not GCC)"),
        (GCC, ("--auto", "sve2"), "gcc-12 (no target for x86-64)"),
        (GCC, (*AUTO, "--cc", CROSS_GCC), "gcc-12 (not the compiler of --cc)"),
    ],
    ids=["clang", "no-target", "other-compiler"],
)
def test_other_compiles_pass_through(project, compiler, plugin_options, reason):
    run_command(compiler, *COMPILE[1:], cwd=project.directory)
    expected = (project.directory / "kernel.o").read_bytes()
    process = run_with_plugin(project, compiler, *COMPILE[1:], plugin_options=plugin_options)
    assert process.stderr == f"cloneprune: no file compiled with the plugin: skipped {reason}\n"
    assert (project.directory / "kernel.o").read_bytes() == expected


def test_plan_for_another_architecture_is_not_applied(project):
    run_with_plugin(project, CROSS_GCC, *COMPILE[1:], plugin_options=(*AUTO, "--report", "reports"))
    project.write_file("plan", run_cloneprune("plan", project.directory / "reports").stdout)
    assert "no target for x86-64" in get_summary(
        project, *COMPILE, plugin_options=("--plan", "plan")
    )
    summary = get_summary(project, CROSS_GCC, *COMPILE[1:], plugin_options=("--plan", "plan"))
    assert "1 clone kept" in summary


def test_compiler_without_targets_still_prunes(project):
    project.write_file("kernel.c", KERNEL + REDUNDANT)
    summary = get_summary(
        project, *COMPILE, plugin_options=("--prune", "--auto", "sve2", "--keep-all")
    )
    assert summary == "cloneprune: 1 file compiled, 0 clones kept, 0 bytes added, 1 version removed"
    assert "add.popcnt" not in project.read_symbols("kernel.o")


def test_compile_with_its_own_plugin_flags_keeps_them(project):
    summary = get_summary(project, *COMPILE, *project.get_flags("--prune"))
    assert "skipped compiles that have the output of `cloneprune flags`" in summary
    assert not list_clone_symbols(project, "kernel.o")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("true", "no file compiled with the plugin: the command started no GCC compile"),
        ("gcc -E kernel.c; gcc -fsyntax-only kernel.c; gcc -v --version", "started no GCC compile"),
        ("cp main.c conftest.c; gcc -O2 -c conftest.c", "ran only configure tests"),
        (
            "gcc -c kernel.c main.c",
            "2 files compiled, 0 clones kept, 0 bytes added; all were unopt",
        ),
        ("gcc -c main.c; gcc -O2 -c kernel.c", "added; 1 file unoptimized"),
        ("gcc -O2 -save-temps -fcompare-debug -c main.c", ": 1 file compiled"),
        ("gcc -O2 -pipe -xc -c - <kernel.c", "1 file compiled, 1 clone kept"),
        ("ln -s $(which gcc) cc; ./cc -O2 -c kernel.c", "1 file compiled, 1 clone kept"),
        ("echo -O2 -c -I. kernel.c >list; gcc @list", "1 file compiled, 1 clone kept"),
        (
            "echo '#include <stdio.h>' >a.h; gcc -O2 a.h; gcc -O2 -Werror=invalid-pch -include a.h -c kernel.c",
            "1 clone kept",
        ),
        (
            "cloneprune run --auto x86-64-v3 -- gcc -O2 -c kernel.c 2>log; grep '1 clone' log",
            "no file",
        ),
    ],
    ids=[
        "nothing",
        "no-code",
        "conftest",
        "unoptimized",
        "partly-unoptimized",
        "temporary-files",
        "pipe",
        "relative-driver",
        "response-file",
        "precompiled-header",
        "nested",
    ],
)
def test_summary_describes_the_build(project, script, expected):
    path = f"{Path(CLONEPRUNE).parent}:{os.environ['PATH']}"
    assert expected in get_summary(project, "sh", "-ec", script, env={"PATH": path})


@pytest.mark.parametrize(
    "script",
    [
        'env -i PATH="$PATH" make -j2',
        'env -i PATH="$PATH" sh -c "env -i PATH=\'$PATH\' gcc -O2 -c kernel.c"',
        "LD_PRELOAD=libm.so.6 gcc -O2 -c kernel.c",
        "unset LD_PRELOAD; fakeroot make",
        "./static gcc -O2 -c kernel.c",
        f"{sys.executable} -Sc \"import os; os.execve('/bin/sh', "
        "['sh', '-c', 'export PATH; make'], {})\"",
    ],
    ids=["cleared", "cleared-twice", "overwritten", "unset", "static-launcher", "empty"],
)
def test_compile_is_seen_whatever_the_build_does_to_its_environment(project, script):
    project.write_file("Makefile", "kernel.o:\n\tgcc -O2 -c kernel.c\n")
    if "./static" in script:
        project.write_file("static.c", STATIC_LAUNCHER)
        project.run_compiler("-static", "static.c", "-o", "static")
    assert "1 file compiled, 1 clone kept" in get_summary(project, "sh", "-ec", script)


def test_restored_environment_keeps_the_values_of_the_build(project):
    script = "env -i env; env -i A=1 LD_PRELOAD=libm.so.6 sh -c 'echo $A $LD_PRELOAD'"
    output = run_with_plugin(project, "sh", "-c", script).stdout
    assert re.fullmatch(r"1 libm.so.6:[^:]*/cloneprune-run.so\n", output)


def test_empty_socket_variable_opts_out(project):
    assert "no file" in get_summary(project, "env", "CLONEPRUNE_RUN_SOCKET=", *COMPILE)


@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(" '\"\\$%@=\té", min_size=1, max_size=6))
def test_result_has_the_outputs_whatever_their_names(project, text):
    # A Fortran source is the argument that moves into the response file.
    source, object_name, library = (f"a{text}.{extension}" for extension in ("f90", "o", "so"))
    project.write_file(source, "subroutine empty\nend subroutine\n")
    script = 'gfortran -O2 -c "$1" -o "$2" && gcc -O2 -fPIC -c kernel.c && gcc -shared "$2" kernel.o -o "$3"'
    command = ["sh", "-c", script, "sh", source, object_name, library]
    result = run_build({}, command, cwd=project.directory)
    assert (result.exit_status, result.summary.file_count) == (0, 2)
    assert result.summary.objects == [
        f"{project.directory}/{name}" for name in (object_name, "kernel.o")
    ]
    assert result.summary.linked_outputs == [f"{project.directory}/{library}"]


def test_result_has_the_cpu_time_of_descendants(project):
    script = f"{sys.executable} -c 'import time\nwhile time.process_time() < 0.2: pass'; sleep 0.3; exit 3"
    result = run_build({options.PRUNE: [""]}, ["sh", "-c", script])
    assert result.exit_status == 3 and 0.19 < result.cpu_seconds < 0.45


def test_streams_descriptors_and_status_are_passed_on(project):
    script = (
        f"{CLONEPRUNE} run --prune -- sh -c 'cat; echo error >&2; echo extra >&3; exit 7' 3>extra"
    )
    process = run_command("sh", "-c", script, input="input\n", cwd=project.directory, check=False)
    assert (process.returncode, process.stdout) == (7, "input\n")
    assert re.fullmatch("error\ncloneprune: [^\n]*\n", process.stderr)
    assert (project.directory / "extra").read_text() == "extra\n"


@pytest.mark.parametrize("redirection", ["<&- >&-", "2>&-", "2>/dev/full"])
def test_status_is_passed_on_with_unusable_streams(redirection):
    script = f"{CLONEPRUNE} run -- sh -c 'exit 7' {redirection}"
    process = run_command("sh", "-c", script, check=False)
    assert (process.returncode, process.stdout) == (7, "")


def test_script_without_an_interpreter_line_runs_in_a_shell(project):
    project.write_file("build", 'gcc -c "$1"\n').chmod(0o755)
    assert "1 file compiled" in get_summary(project, "./build", "kernel.c")


@pytest.mark.parametrize(
    ("number", "is_trapped"),
    [(signal.SIGINT, False), (signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGHUP, True)],
)
def test_signal_reaches_the_command_and_its_outcome_is_repeated(number, is_trapped):
    handler = "lambda *_: sys.exit(9)" if is_trapped else "signal.SIG_DFL"
    script = f"import signal, sys, time; signal.signal({number:d}, {handler}); print(flush=True)\n"
    script += "for _ in range(600): time.sleep(0.1)"
    command = ["env", "--default-signal", CLONEPRUNE, "run", "--", sys.executable, "-Sc", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(timeout=30) == (9 if is_trapped else -number)


def test_signal_dispositions_are_those_of_a_direct_start():
    command = ("grep", "-E", "Sig(Ign|Blk)", "/proc/self/status")
    expected = run_command("nohup", *command).stdout
    assert run_command("nohup", CLONEPRUNE, "run", "--", *command).stdout == expected


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_program_runs_inside_the_build(project, sanitizer):
    project.write_file("hook.c", 'const char *__asan_default_options(void) { return ""; }')
    project.run_compiler(f"-fsanitize={sanitizer}", "main.c", "kernel.c", "hook.c", "-o", "demo")
    process = run_with_plugin(project, "setarch", "--addr-no-randomize", "./demo")
    assert process.stdout == OUTPUT


@parametrize_toolchains(["a64-15"])
def test_emulated_program_runs_inside_the_build_without_loader_errors(project):
    project.run_compiler("-O2", "main.c", "kernel.c", "-o", "demo")
    process = run_with_plugin(project, *project.toolchain.get_runner_command(), "./demo")
    assert process.stdout == OUTPUT and len(process.stderr.splitlines()) == 1


def test_compiler_that_outlives_run_compiles_plainly(project):
    variables = run_with_plugin(project, "env", "--null").stdout.split("\0")[:-1]
    environment = dict(variable.split("=", 1) for variable in variables)
    assert run_command(*COMPILE, cwd=project.directory, env=environment).stderr == ""
    assert not list_clone_symbols(project, "kernel.o")


@pytest.mark.parametrize(
    ("prefix", "package"),
    [
        ("usr", "gcc-12-plugin-dev on Debian"),
        ("opt/rh/gcc-toolset-12/root", "gcc-toolset-12-gcc-plugin-devel"),
    ],
)
def test_missing_headers_fail_the_compile_and_name_their_package(project, prefix, package):
    # A -B directory with its own cc1 and an empty plugin directory is another GCC, without headers.
    directory = project.write_file(f"{prefix}/libgcc.a", "").parent
    (directory / "plugin").mkdir()
    shutil.copy(run_command(GCC, "-print-prog-name=cc1").stdout.strip(), directory)
    process = run_with_plugin(project, *COMPILE, f"-B{prefix}/", check=False)
    assert process.returncode == 1 and package in process.stderr.splitlines()[-1]
    assert not (project.directory / "kernel.o").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--prune"], 2, "no command to run"),
        (["--auto", "x86-64-v9", "--", "true"], 2, "'x86-64-v9' is not a target"),
        (["--keep-all", "--", "true"], 2, "--keep-all needs --auto"),
        (["--plan", "absent", "--", "true"], 2, "no plan at absent"),
        (["--cc", "absent", "--", "true"], 2, "cannot find the compiler 'absent'"),
        (["--", "absent"], 127, "cannot run absent: No such file"),
        (["--", "./main.c"], 126, "cannot run ./main.c: Permission denied"),
    ],
)
def test_bad_input_names_its_cause(project, arguments, status, message):
    process = run_cloneprune("run", *arguments, cwd=project.directory, check=False)
    assert process.returncode == status and message in process.stderr


def test_interception_adds_under_5_ms_to_a_compiler_call(project):
    project.write_file("empty.c", "")
    command = [sys.executable, "-c", TIMING_SCRIPT, *project.get_flags("--prune")]
    # CPU time, unlike elapsed time, does not depend on other tests. The server is in this process.
    with (project.directory / "output").open("w") as output:
        start = time.process_time()
        result = run_build({options.PRUNE: [""]}, command, cwd=project.directory, stdout=output)
        server_ms = 1000 * (time.process_time() - start) / CALL_COUNT
    compiler_ms = float((project.directory / "output").read_text())
    print(f"{compiler_ms:.1f} ms in the compiler's processes, {server_ms:.1f} ms in the server")
    assert result.summary.file_count == CALL_COUNT
    assert compiler_ms + server_ms < 5
