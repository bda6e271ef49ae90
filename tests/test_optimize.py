"""End-to-end tests of `cloneprune optimize`. No result depends on precise timing."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from cloneprune.optimize.comparison import EQUAL, SIDE_BY_SIDE, Speedup
from harness import CLONEPRUNE, ROOT, parametrize_toolchains, run_cloneprune, run_command
from tuning_programs import (
    DECLARATIONS,
    EXTENSION,
    KERNELS,
    MAIN,
    OLD_PLAN,
    THREADS_AND_CHILDREN,
    VECTOR_SOURCE,
    VERSION_DETECTOR_SOURCE,
    has_process_exited,
    wait_until,
)

# Each phase still gets its minimum number of rounds. This is also the timeout of a first run.
TIME_LIMIT = "4"
SYSTEM_PYTHON = "/usr/bin/python3"
MAKEFILE = """
CFLAGS = -O2 -fPIC -MD
app: main.o kernels.o version_detector.o
	$(CC) $^ -o $@
%.o: %.c
	echo $< >> compiles.log
	$(CC) $(CFLAGS) -c $<
-include *.d
"""


def write_kernel_project(project, main=MAIN, makefile=MAKEFILE):
    sources = {"main.c": main, "kernels.c": KERNELS, "version_detector.c": VERSION_DETECTOR_SOURCE}
    for name, text in {**sources, "Makefile": makefile, "plan": OLD_PLAN}.items():
        project.write_file(name, text)


def run_optimize(project, *workload, build="make", options=("--auto", "popcnt"), **run_options):
    return run_cloneprune(
        *("optimize", "--build", build, "-o", "plan", *options, "--", *workload),
        stdin=subprocess.DEVNULL,
        cwd=project.directory,
        env={"MAKEFLAGS": "", "CC": project.toolchain.cc},
        **run_options,
    )


def get_json_result(project, *workload, options=(), **arguments):
    options = ["--json", "--auto", "popcnt", "--time-limit", TIME_LIMIT, *options]
    return json.loads(run_optimize(project, *workload, options=options, **arguments).stdout)


def read_planned_functions(project):
    return set(re.findall(r"^clone (\S+)", (project.directory / "plan").read_text(), re.M))


def list_temporary_outputs(project):
    """Return the files that hold code of a profiled or tuning build, or are copies of one."""
    return [
        path.name
        for path in project.directory.rglob("*")
        if path.is_file()
        and re.search(rb"cloneprune-[0-9a-f]{16}|CLONEPRUNE_TUNING", path.read_bytes())
    ]


def test_incremental_make_is_tuned_compared_and_left_with_the_release_build(project):
    write_kernel_project(project)
    result = get_json_result(project, "./app", "faster", "slower", options=["--compare-native"])
    assert read_planned_functions(project) == {"faster"}
    assert [build["name"] for build in result["builds"]] == [
        "plain",
        "counting",
        "tuning",
        "native",
        "release",
    ]
    # The counting and tuning builds compile only the file with the hot functions.
    compiles = (project.directory / "compiles.log").read_text().split()
    assert (compiles.count("main.c"), compiles.count("kernels.c")) == (3, 5)
    assert [name for name in project.read_symbols("app") if "." in name and "popcnt" in name] == [
        "faster.popcnt"
    ]
    assert list_temporary_outputs(project) == []
    assert run_command("make", "-q", cwd=project.directory, check=False).returncode == 0

    speedup, native = result["speedup"], result["native"]
    assert result["is_faster"] and not result["is_fixed_time"] and speedup["factor"] > 2
    assert (speedup["method"], speedup["output"]) == ("side by side", "equal")
    # Only the native build has the popcnt instruction in both kernels.
    assert native["flags"] == "-O3 -mpopcnt" and native["factor"] > 1.2
    faster, slower = [f for f in result["functions"] if f["name"] in ("faster", "slower")]
    assert faster["clones"][0]["target"] == "popcnt" and faster["cause"] is None
    assert slower["clones"] == [] and "no faster when timed" in slower["cause"]


SLOW_RELEASE_MAIN = """
#include <stdlib.h>
long by_version(long original, long clone);
extern volatile long sink;
__attribute__((optimize("O2"), noinline)) long is_clone(long n) {
  long sum = 0;
  for (long i = by_version(20000, 1); i > 0; i--) sum += __builtin_popcountl(i * n);
  sink = sum;
  return by_version(0, 1) > 0;
}
int main(void) {
  for (int n = 0; n < 1200; n++)
    if (is_clone(n) && !getenv("CLONEPRUNE_TUNING"))
      for (long i = 0; i < 60000; i++) sink = __builtin_popcountl(i * n);
}
"""


def test_plan_is_discarded_if_the_release_build_is_slower(project):
    write_kernel_project(project, main=SLOW_RELEASE_MAIN)
    result = get_json_result(project, "./app")
    assert result["speedup"]["factor"] < 1 and result["clone_count"] == 0
    causes = {function["name"]: function["cause"] for function in result["functions"]}
    assert "the release build was no faster" in causes["is_clone"]
    assert read_planned_functions(project) == set()
    assert not any("popcnt" in name for name in project.read_symbols("app"))


@pytest.mark.parametrize(
    "factor, margin, is_slower", [(0.97, 0.04, True), (0.999, 0.001, True), (1.001, 0.04, False)]
)
def test_slowdown_counts_even_within_its_margin(factor, margin, is_slower):
    assert Speedup(factor, margin, 1, 1 / factor, 5, SIDE_BY_SIDE, EQUAL).is_slower is is_slower


OBSTACLES = """
#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
float x[999], y[999];
volatile int count = 999;
KERNEL float sum(const float *a, int n) {
  float total = 0;
  for (int i = 0; i < n; i++) total += a[i];
  return total;
}
KERNEL void clamp(float *restrict out, const float *a, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i] > 0 ? a[i] * 2.1f : 0;
}
KERNEL unsigned guarded(unsigned hash, int n) {
#ifdef __AVX2__
  return 0;
#else
  for (int i = 0; i < n; i++) hash = hash * hash + 31;
  return hash;
#endif
}
KERNEL unsigned with_assembly(unsigned hash, int n) {
  for (int i = 0; i < n; i++) __asm__("imull %0, %0; incl %0" : "+r"(hash));
  return hash;
}
int main(void) {
  double total = 0;
  for (int i = 0; i < 999; i++) x[i] = i;
  for (int round = 0; round < 8000; round++) {
    clamp(y, x, count);
    total += sum(y, count) + guarded(round, count) + with_assembly(round, count);
    for (int i = 0; i < 10; i++) total += strtod("1.2345678901e5", 0);
  }
  printf("%f\\n", total);
}
"""


def test_each_hot_function_without_a_clone_has_a_cause_and_advice(project):
    project.write_file("a.c", OBSTACLES)
    # With no budget, a chance gain cannot give a function a clone.
    options = ["--auto", "avx2", "--budget", "0", "--time-limit", TIME_LIMIT]
    text = run_optimize(project, "./app", build="$CC -O2 -s a.c -o app", options=options).stdout
    sections = re.split(r"(?m)^ *[\d.]+%  no clone +", text)
    explanations = {section.split()[0]: " ".join(section.split()) for section in sections}
    assert re.search(r"a.c:9 adds floating-point .* try: .*--re", explanations["sum"])
    assert re.search(r"exception .* try: .*-fno-trapping-math", explanations["clamp"])
    assert re.search(r"a.c:16 depends on __AVX2__.* try: .*`target`", explanations["guarded"])
    assert re.search(r"why: its inline assembly .* try: move", explanations["with_assembly"])
    assert "in libc.so.6, outside the build" in text
    assert "Not worth it: nothing gains" in text and read_planned_functions(project) == set()
    assert list_temporary_outputs(project) == []
    assert project.run_program("app").stdout


# Timing noise decides which recipes gain, so any gain counts here. The first build gets only the
# required recipes, and compile time is left for the second.
FORCED_REFINEMENT = """
import sys
from cloneprune.cli.main import main
from cloneprune.optimize import refinement, search
refinement._MIN_RECIPE_GAIN = refinement._MIN_EXPECTED_SAVING = -99
search._MIN_CANDIDATE_SECONDS, search._CANDIDATE_FRACTION = 0.001, 0
search._TOTAL_TIME_FACTOR = 9999
sys.exit(main())
"""


def test_usual_argument_is_specialized_and_combined_with_other_recipes(project):
    source = ROOT / "test_clone/filter.c"
    project.run_compiler("-O2", source, "-o", "plain")
    process = run_command(
        *(sys.executable, "-c", FORCED_REFINEMENT, "optimize", "--auto", "avx2", "--json"),
        *("--build", f"{project.toolchain.cc} -O2 {source} -o app", "--time-limit", TIME_LIMIT),
        *("-o", "plan", "--", "./app", "21"),
        cwd=project.directory,
        stdin=subprocess.DEVNULL,
    )
    result = json.loads(process.stdout)
    builds = [build["name"] for build in result["builds"]]
    assert builds == ["plain", "counting", "tuning", "refined", "release"]
    (clone,), candidates = (result["functions"][0][key] for key in ("clones", "candidates"))
    assert "specialized" in clone["recipe"] and result["speedup"]["output"] == "equal"
    assert any(candidate["recipe"].startswith("specialized_") for candidate in candidates)
    assert re.search(r"convolve\S* avx2 \w.* arg\d=21 ", (project.directory / "plan").read_text())
    assert project.run_program("app", "5").stdout == project.run_program("plain", "5").stdout


def test_reassociate_fp_lets_a_sum_be_vectorized(project):
    project.write_file("a.c", OBSTACLES)
    options = ["--auto", "avx2", "--reassociate-fp", "--ignore-output", "--time-limit", TIME_LIMIT]
    options += ["--drop", "clamp", "--drop", "guarded"]
    run_optimize(project, "./app", build="$CC -O2 a.c -o app", options=options)
    assert re.search(r"^clone sum .* reassociate ", (project.directory / "plan").read_text(), re.M)


INSTALLING_MAKEFILE = """
lib/libkernels.so: kernels.o version_detector.o
	$(CC) -shared $^ -o libkernels.so
	install -D -s libkernels.so $@
%.o: %.c
	$(CC) -O2 -fPIC -c $<
app: main.c lib/libkernels.so
	$(CC) -O2 $< -pthread -Llib -lkernels -Wl,-rpath,'$$ORIGIN/lib' -o $@
check: app
	mkdir lock
	./app; status=$$?; rmdir lock; exit $$status
"""


def test_make_check_with_threads_children_a_stripped_library_and_a_lock(project):
    # The threads block every signal. A sample may interrupt the poll() call, which is removed.
    main = THREADS_AND_CHILDREN.replace("poll(0, 0, 5) != 0", "0")
    write_kernel_project(project, main, INSTALLING_MAKEFILE)
    result = get_json_result(project, "make", "check")
    assert read_planned_functions(project) == {"faster", "also_faster", "unused"}
    assert result["speedup"]["method"] == "alternating" and result["speedup"]["factor"] > 1.5
    assert list_temporary_outputs(project) == []


SETUP = """
from setuptools import Extension, setup
sources = ["a_module.c", "kernels.c", "version_detector.c"]
setup(name="extension", version="1", ext_modules=[Extension("extension", sources)])
"""
WHEEL_WORKLOAD = """
import glob, sys, tempfile, zipfile
with tempfile.TemporaryDirectory() as sys.path[0]:
    zipfile.ZipFile(*glob.glob("dist/*.whl")).extractall(sys.path[0])
    import extension
    print(sum(map(extension.call, range(3000))))
"""


def test_wheel_that_each_run_installs(project):
    write_kernel_project(project)
    for name, text in {
        "setup.py": SETUP,
        "a_module.c": EXTENSION,
        "run.py": WHEEL_WORKLOAD,
    }.items():
        project.write_file(name, text)
    build = f"{SYSTEM_PYTHON} setup.py bdist_wheel"
    result = get_json_result(project, SYSTEM_PYTHON, "-S", "run.py", build=build)
    assert read_planned_functions(project) == {"faster"}
    assert result["speedup"]["factor"] > 1.2 and result["speedup"]["output"] == "equal"
    (wheel,) = project.directory.glob("dist/*.whl")
    run_command(sys.executable, "-m", "zipfile", "-e", wheel, project.directory / "site")
    assert "faster.popcnt" in project.read_symbols(*project.directory.glob("site/*.so"))
    assert list_temporary_outputs(project) == []


FIXED_TIME_MAIN = f"""
#include <time.h>
{DECLARATIONS}
static double read_clock(void) {{
  struct timespec time;
  clock_gettime(CLOCK, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}}
int main(void) {{
  for (double end = read_clock() + 0.05; read_clock() < end;) faster(1), slower(1);
}}
"""


def test_workload_that_runs_for_a_fixed_time_is_measured_per_call(project):
    write_kernel_project(project, FIXED_TIME_MAIN.replace("(CLOCK,", "(CLOCK_PROCESS_CPUTIME_ID,"))
    result = get_json_result(project, "./app")
    assert result["is_fixed_time"] and read_planned_functions(project) == {"faster"}
    assert result["speedup"]["method"] == "per call" and result["speedup"]["factor"] > 2


@parametrize_toolchains(["a64-15"])
def test_aarch64_under_qemu_with_the_default_target(project):
    project.write_file("vectors.c", VECTOR_SOURCE)
    project.write_file("version_detector.c", VERSION_DETECTOR_SOURCE)
    text = run_optimize(
        project,
        *(*project.toolchain.get_runner_command(), "./app"),
        build="$CC -O2 -DPASSES=300 vectors.c version_detector.c -o app",
        options=["--drop", "main", "--time-limit", TIME_LIMIT],
    ).stdout
    assert re.search(r"\d%  sve2 .* scale\n", text) and re.search(r"\nrelease .* equal\n", text)
    assert "as fast as the plain build. plan has 1 clone" in text
    assert "scale._Msve2" in project.read_symbols("app")
    assert project.run_on_all_cpus("app") == f"28 {1018 * 1018 + 3}\n"


@pytest.mark.parametrize(
    ("build", "workload", "message"),
    [
        ("make; $CC absent.c", "./app faster", r"plain build, .* exit status 1\n(?s:.*)absent.c"),
        ("true", "./app faster", "compiled nothing .* clean it first"),
        ("make", "./app faster; echo broken >&2; exit 3", "ends with exit status 3\n  broken"),
        ("make", "sleep 200", "did not end within 2 s"),
        ("make", "./app", "too short to time"),
        ("make", "head -c 30M /dev/zero | md5sum", "runs no program or library that the build"),
        ("test -e done || make && touch done", "./app faster", "counting build, .* `make clean &&"),
    ],
    ids=["build-fails", "no-compile", "fails", "hangs", "short", "other-program", "no-rebuild"],
)
def test_error_leaves_the_old_plan_and_no_temporary_binary(project, build, workload, message):
    write_kernel_project(project)
    options = ["--auto", "popcnt", "--time-limit", "2" if "sleep" in workload else "60"]
    process = run_optimize(project, "sh", "-c", workload, build=build, options=options, check=False)
    assert process.returncode == 2 and re.search(f"cloneprune: error: .*{message}", process.stderr)
    assert (project.directory / "plan").read_text() == OLD_PLAN
    assert list_temporary_outputs(project) == []


def test_release_build_that_changes_the_output_is_removed(project):
    write_kernel_project(project)
    # Only the release build's executable has a clone, and no variable for the tuning runtime.
    workload = "./app faster; grep -q CLONEPRUNE_TUNING app || grep -ao faster.popcnt app; true"
    process = run_optimize(project, "sh", "-c", workload, check=False)
    assert process.returncode == 2 and "the release build changes the output" in process.stderr
    assert (project.directory / "plan").read_text() == OLD_PLAN
    assert not [*project.directory.glob("*app*"), *project.directory.glob("*.o")]


# The shell ignores the signal, and its child leaves the session.
HANG = "trap '' INT; setsid sleep 200 & echo $! > pid; wait"


@pytest.mark.parametrize(
    ("build", "workload"), [(f"make; {HANG}", "true"), ("make", HANG)], ids=["build", "workload"]
)
def test_interrupt_leaves_no_process_or_temporary_file(project, build, workload):
    write_kernel_project(project)
    (temporary_directory := project.directory / "temporary").mkdir()
    pid_file = project.directory / "pid"
    with subprocess.Popen(
        [CLONEPRUNE, "optimize", "--build", build, "-o", "plan", "--", "sh", "-c", workload],
        cwd=project.directory,
        env={**os.environ, "TMPDIR": str(temporary_directory), "MAKEFLAGS": ""},
        stderr=subprocess.PIPE,
        # A shell's background job inherits SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and has_process_exited(pid_file)
    assert (project.directory / "plan").read_text() == OLD_PLAN
    assert list_temporary_outputs(project) == list(temporary_directory.iterdir()) == []


def test_invalid_arguments_are_rejected_before_the_build(project):
    for options, message in [
        (["--auto", "avx9"], "'avx9' is not a target"),
        (["--budget", "much"], "not a percentage"),
        (["-o", "absent/plan"], "cannot write a plan"),
        (["-o", os.devnull], "must be a regular file"),
    ]:
        process = run_optimize(project, "true", build="touch built", options=options, check=False)
        assert process.returncode == 2 and message in process.stderr
    assert not (project.directory / "built").exists()
