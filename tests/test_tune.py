"""End-to-end tests of `cloneprune tune`."""

import json
import os
import re
import signal
import subprocess
import sys
import sysconfig

import pytest

from ci.toolchains import TOOLCHAINS
from cloneprune.reporting.files import load_reports
from cloneprune.tune.candidates import TuningBuild
from cloneprune.tune.progress import Progress
from cloneprune.tune.runner import WorkloadRunner
from cloneprune.tune.selection import Budget
from cloneprune.tune.session import Session
from cloneprune.tune.tuner import Tuner
from cloneprune.tune.workload import Workload
from harness import CLONEPRUNE, ROOT, Project, parametrize_toolchains, run_cloneprune, run_command
from tuning_programs import (
    EXTENSION,
    HANGING_COMMAND,
    KERNELS,
    MAIN,
    OLD_PLAN,
    THREADS_AND_CHILDREN,
    VECTOR_SOURCE,
    VERSION_DETECTOR_SOURCE,
    has_process_exited,
    wait_until,
)


def get_tuning_flags(project, targets="popcnt", *options):
    return project.get_flags("--auto", targets, "--tune", project.directory / "tuning", *options)


def build_kernels(project, output, flags, *arguments):
    """Compile kernels.c with `flags`, and link it with `arguments` into `output`."""
    project.run_compiler("-O2", "-fPIC", "-c", project.write_file("kernels.c", KERNELS), *flags)
    project.run_compiler(
        "-O2",
        "-fPIC",
        *arguments,
        "kernels.o",
        project.write_file("version_detector.c", VERSION_DETECTOR_SOURCE),
        "-o",
        output,
    )


@pytest.fixture(scope="module")
def tuning_project(tmp_path_factory):
    project = Project(TOOLCHAINS["x86-12"], tmp_path_factory.mktemp("tuning"))
    build_kernels(project, "app", get_tuning_flags(project), project.write_file("main.c", MAIN))
    return project


def run_tune(project, *command, options=(), **run_options):
    (project.directory / "plan").write_text(OLD_PLAN)
    run_options = {"stdin": subprocess.DEVNULL, "cwd": project.directory, **run_options}
    return run_cloneprune("tune", "tuning", "-o", "plan", *options, "--", *command, **run_options)


def read_planned_clones(project):
    return re.findall(r"^clone (\S+) (\S+)", (project.directory / "plan").read_text(), re.M)


def read_planned_functions(project):
    return {name for name, _ in read_planned_clones(project)}


def assert_tune_fails(project, *command, **run_options):
    process = run_tune(project, *command, check=False, **run_options)
    assert process.returncode == 2 and "Traceback" not in process.stderr
    assert (project.directory / "plan").read_text() == OLD_PLAN
    return process.stderr


def test_only_measured_gains_are_planned_and_shown_in_every_output_format(tuning_project):
    table = run_tune(tuning_project, "./app", "faster", "slower").stdout
    assert read_planned_clones(tuning_project) == [("faster", "popcnt")]
    assert re.search(r"\d%  default .* \d+  faster\n", table)
    assert re.search(r"\d%  none: no clear gain +slower\n", table)
    assert re.search(r"Whole workload: [\d.]+ s before, [\d.]+ s after, [\d.]+x ± ", table)

    flags = [*tuning_project.get_flags("--plan", tuning_project.directory / "plan"), "-fPIC", "-O2"]
    assert tuning_project.run_compiler("-c", "kernels.c", *flags).stderr == ""
    symbols = tuning_project.read_symbols("kernels.o")
    assert [name for name in symbols if "popcnt" in name] == ["faster.popcnt"]
    assert b"cloneprune_tuning" not in (tuning_project.directory / "kernels.o").read_bytes().lower()

    directory = tuning_project.directory / "tuning"
    functions = json.loads(run_cloneprune("report", directory, "--json").stdout)["functions"]
    measured = {function["name"]: function["variants"][0]["measured"] for function in functions}
    assert measured["faster"]["chosen"] and measured["faster"]["gain"] > 0.9
    assert not measured["slower"]["chosen"] and measured["slower"]["gain"] < 0
    assert measured["faster"]["time_share"] > measured["slower"]["time_share"] > 0
    assert measured["unused"] is None
    assert re.search(
        r"% +\d+% ± \d+ +\d+  \[in the plan\]", run_cloneprune("report", directory).stdout
    )
    assert "; measured gain " in run_cloneprune("explain", directory, "faster").stdout
    run_cloneprune("report", directory, "--html", tuning_project.directory / "page.html")
    assert re.search(
        r'"measured":"\d+% \\u00b1 \d+"', (tuning_project.directory / "page.html").read_text()
    )


def test_without_the_tuner_only_originals_run(tuning_project):
    for env in ({}, {"CLONEPRUNE_TUNING": "missing"}, {"CLONEPRUNE_TUNING": "main.c"}):
        assert tuning_project.run_program("app", "wrong", env=env).stdout == f"{sum(range(1200))}\n"


def test_several_workloads_produce_one_plan(tuning_project):
    run_tune(tuning_project, "./app", "faster", options=["--also", "./app also_faster | cat"])
    assert read_planned_functions(tuning_project) == {"faster", "also_faster"}


def test_budget_selects_the_most_profitable_clone_first(tuning_project):
    def measure_code_growth(*options):
        table = run_tune(
            tuning_project, "./app", "faster", "faster", "also_faster", options=options
        ).stdout
        size, percent = re.search(r"([\d,]+) bytes, ([\d.]+)% more code", table).groups()
        return int(size.replace(",", "")), float(percent)

    size, percent = measure_code_growth()
    assert read_planned_functions(tuning_project) == {"faster", "also_faster"}
    assert 0 < measure_code_growth("--budget", f"{percent - 1:.0f}")[0] < size
    assert read_planned_functions(tuning_project) == {"faster"}


def test_clones_that_change_the_result_are_reported_and_excluded(tuning_project):
    table = run_tune(tuning_project, "./app", "wrong", "faster", "crashing").stdout
    assert read_planned_functions(tuning_project) == {"faster"}
    assert re.search(
        r"Left out the default clone of wrong for popcnt: the output of .* chan", table
    )
    assert re.search(r"Left out the default clone of crashing .* signal 11", table)


def test_hanging_clone_is_excluded(tuning_project):
    table = run_tune(tuning_project, "./app", "hanging", "faster").stdout
    assert read_planned_functions(tuning_project) == {"faster"}
    assert re.search("Left out the default clone of hanging .* a hang", table)


def test_nondeterministic_output_is_not_compared(tuning_project):
    process = run_tune(tuning_project, "sh", "-c", "./app faster; echo $$")
    assert "varies, so it is not compared" in process.stderr
    assert read_planned_functions(tuning_project) == {"faster"}


def test_output_can_be_ignored(tuning_project):
    run_tune(
        tuning_project, "./app", *["wrong"] * 4, options=["--ignore-output", "--time-limit", "15"]
    )
    assert read_planned_functions(tuning_project) == {"wrong"}


def test_every_run_gets_a_file_on_standard_input(tuning_project):
    with open(tuning_project.write_file("input", "faster\n")) as source:
        process = run_tune(tuning_project, "xargs", "./app", stdin=source)
    assert "standard input" not in process.stderr
    assert read_planned_functions(tuning_project) == {"faster"}


@pytest.mark.parametrize(
    ("command", "messages"),
    [
        ("./app faster; echo no luck >&2; exit 3", ["ends with exit status 3", "  no luck"]),
        ("./app faster; ! test -e ran && touch ran", ["exit status 1 when it is run again"]),
        ("xargs -r ./app", ["reads standard input", "never calls"]),
        ("./app once", ["too short"]),
        ("./app", ["never calls a function that has candidates"]),
        ("env -i ./app faster", ["CLONEPRUNE_TUNING"]),
        ("./app faster; sleep 1", ["tuning needs at least"]),
    ],
)
def test_unsuitable_workload_is_rejected(tuning_project, command, messages):
    stderr = assert_tune_fails(tuning_project, "sh", "-c", command, options=["--time-limit", "5"])
    assert [message for message in messages if message not in stderr] == []


def test_invalid_arguments_are_rejected_before_any_run(tuning_project, project):
    assert (
        "`cloneprune tune`"
        in run_cloneprune("plan", tuning_project.directory / "tuning", check=False).stderr
    )
    assert "cannot run ./missing" in assert_tune_fails(tuning_project, "./missing")
    assert "--time-limit takes" in assert_tune_fails(
        tuning_project, "./app", options=["--time-limit", "0"]
    )
    assert "cannot write a plan" in assert_tune_fails(
        tuning_project, "./app", options=["-o", "no/such/plan"]
    )
    build_kernels(
        project,
        "app",
        project.get_auto_flags("--report", project.directory / "tuning"),
        tuning_project.directory / "main.c",
    )
    assert "holds no candidates" in assert_tune_fails(project, "./app", "faster")
    for options in (["--tune", "d"], ["--auto", "avx2", "--tune", "d", "--budget", "5"]):
        assert run_cloneprune("flags", *options, check=False).returncode == 2


def test_program_from_another_build_is_detected(tuning_project, project):
    build_kernels(
        project,
        "app",
        [*get_tuning_flags(project), "-fno-ivopts"],
        tuning_project.directory / "main.c",
    )
    assert "a tuning build that tuning is not from" in assert_tune_fails(
        project, tuning_project.directory / "app", "faster"
    )


def test_hanging_workload_is_killed(tuning_project, tmp_path):
    (temp_directory := tmp_path / "scratch").mkdir()
    stderr = assert_tune_fails(
        tuning_project,
        *HANGING_COMMAND,
        options=["--time-limit", "2"],
        env={"TMPDIR": str(temp_directory)},
    )
    assert "did not end within 2 s" in stderr
    wait_until(lambda: has_process_exited(tmp_path / "pid"))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_no_process_or_file(tuning_project, tmp_path, signal_number):
    (temp_directory := tmp_path / "scratch").mkdir()
    (plan := tmp_path / "plan").write_text(OLD_PLAN)
    with subprocess.Popen(
        [
            CLONEPRUNE,
            "tune",
            tuning_project.directory / "tuning",
            "-o",
            plan,
            "--",
            *HANGING_COMMAND,
        ],
        env={**os.environ, "TMPDIR": str(temp_directory)},
        stderr=subprocess.PIPE,
        # A shell's background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as tuner:
        wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        tuner.send_signal(signal_number)
        assert b"Traceback" not in tuner.communicate()[1]
    assert tuner.returncode == 130
    wait_until(lambda: has_process_exited(tmp_path / "pid"))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["pid", "plan", "scratch"]
    assert plan.read_text() == OLD_PLAN


def test_threads_children_and_an_installed_stripped_library(project):
    (project.directory / "lib").mkdir()
    build_kernels(project, "libkernels.so", get_tuning_flags(project), "-shared")
    run_command("install", "-s", "libkernels.so", "lib", cwd=project.directory)
    (project.directory / "libkernels.so").unlink()
    source = project.write_file("main.c", THREADS_AND_CHILDREN)
    project.run_compiler(
        "-O2", source, "-pthread", "-Llib", "-lkernels", "-Wl,-rpath,$ORIGIN/lib", "-o", "app"
    )
    project.write_file("Makefile", "check:\n\t./app\n")
    process = run_tune(project, "make", "check", env={"MAKEFLAGS": ""})
    assert read_planned_functions(project) == {"faster", "also_faster", "unused"}
    # The program fails if a signal interrupts its poll() call.
    assert "Left out" not in process.stdout


# The library that installs the signal handler is unloaded while its timers run.
SCRIPT = """
import ctypes, _ctypes, extension
library = ctypes.CDLL("./copy.so")
print(sum(library.also_faster(n) for n in range(600)))
_ctypes.dlclose(library._handle)
sum(range(300_000))
print(sum(map(extension.call, range(600))))
"""


def test_python_extension_and_an_unloaded_library(project):
    include, source = (
        f"-I{sysconfig.get_path('include')}",
        project.write_file("module.c", EXTENSION),
    )
    build_kernels(project, "extension.so", get_tuning_flags(project), "-shared", include, source)
    project.run_compiler("-shared", "-fPIC", "kernels.o", "version_detector.c", "-o", "copy.so")
    run_tune(
        project,
        sys.executable,
        "-S",
        project.write_file("script.py", SCRIPT),
        options=["--time-limit", "15"],
    )
    assert read_planned_functions(project) == {"faster", "also_faster"}


def test_another_build_of_a_file_gets_the_same_clones(project):
    """libtool compiles each file twice in this way, for a static and a shared library."""
    static_arguments = ["-O2", "-fno-pic", "-c", "kernels.c", "-o", "static.o"]
    build_kernels(project, "app", get_tuning_flags(project), project.write_file("main.c", MAIN))
    project.run_compiler(*static_arguments, *get_tuning_flags(project))
    run_tune(project, "./app", "faster")
    assert (
        project.run_compiler(
            *static_arguments, *project.get_flags("--plan", project.directory / "plan")
        ).stderr
        == ""
    )
    assert "faster.popcnt" in project.read_symbols("static.o")


def build_vector_program(project, pass_count, flags):
    sources = (
        project.write_file("vectors.c", VECTOR_SOURCE),
        project.write_file("version_detector.c", VERSION_DETECTOR_SOURCE),
    )
    return project.run_compiler(
        "-O2", f"-DPASSES={pass_count}", *sources, *flags, "-o", "app"
    ).stderr


def test_target_unsupported_by_the_host_gets_estimates(project):
    build_vector_program(
        project, 3000, get_tuning_flags(project, "sse4.1,x86-64-v4", "--drop", "main")
    )
    baseline_environment = {"CLONEPRUNE_CPU": "baseline"}
    table = run_tune(project, "./app", env=baseline_environment).stdout
    assert "x86-64-v4: this machine cannot run it" in table and "Whole workload" not in table
    assert re.search(r"\d%  default +about [\d.]+x", table)
    assert read_planned_clones(project) == [("scale", "sse4.1"), ("scale", "x86-64-v4")]
    assert (
        build_vector_program(project, 3000, project.get_flags("--plan", project.directory / "plan"))
        == ""
    )


@pytest.mark.parametrize("cpu, clone_count", [("sse4.1", 1), ("baseline", 0)])
def test_only_a_measured_saving_may_exceed_the_default_budget(
    project, monkeypatch, cpu, clone_count
):
    build_vector_program(project, 3000, get_tuning_flags(project, "sse4.1", "--drop", "main"))
    monkeypatch.setenv("CLONEPRUNE_CPU", cpu)
    reports = str(project.directory / "tuning")
    build, workload = (
        TuningBuild(reports, load_reports(reports)),
        Workload([str(project.directory / "app")]),
    )
    runner = WorkloadRunner(
        build, Session(str(project.directory / "session"), build), [workload], print
    )
    tuning = Tuner(build, runner, Progress()).run_tuning(Budget(0, is_strict=False), None, True)
    assert sum(map(len, tuning.selection.selected.values())) == clone_count


@parametrize_toolchains(["a64-15"])
def test_tuning_works_on_aarch64(project):
    build_vector_program(project, 300, get_tuning_flags(project, "sve2", "--drop", "main"))
    table = run_tune(
        project, *project.toolchain.get_runner_command(), "./app", options=["--time-limit", "15"]
    ).stdout
    assert read_planned_clones(project) == [("scale", "sve2")] and "Whole workload" in table
    assert (
        build_vector_program(project, 300, project.get_flags("--plan", project.directory / "plan"))
        == ""
    )
    assert "scale._Msve2" in project.read_symbols("app")
    assert project.run_on_all_cpus("app") == f"28 {1018 * 1018 + 3}\n"


def test_constant_trip_count_gets_a_specialization_that_the_plan_build_validates(project):
    source = ROOT / "test_clone/filter.c"
    project.run_compiler("-O2", source, "-o", "plain")
    arguments = ["-O2", source, "-o", "app"]
    project.run_compiler(*arguments, *get_tuning_flags(project, "avx2", "--drop", "main"))
    table = run_tune(project, "./app", "21", options=["--time-limit", "8"]).stdout
    assert re.search(r"clone of convolve.* is specialized for argument \d = 21", table)
    flags = project.get_flags("--plan", project.directory / "plan", "--strict")
    assert project.run_compiler(*arguments, *flags).stderr == ""
    assembly = project.run_compiler("-O2", source, "-S", "-o-", *flags).stdout
    assert re.search(r"cmpl\t\$21, ", assembly) and assembly.count("vaddps") >= 20
    for tap_count in ("21", "5"):
        expected = project.run_program("plain", tap_count).stdout
        assert project.run_program("app", tap_count).stdout == expected
