"""The speed benchmark's timing, statistics and chart, and the ground truth for verdict scores."""

import os
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bench.speed import command
from bench.speed.programs import MEASURED_INPUT, TRAINING_INPUT
from bench.speed.results import (
    BuildCost,
    ComparisonFailure,
    ComparisonResult,
    ResultStore,
    RunSamples,
    SearchCost,
    Timing,
)
from bench.speed.timing import TimedCommand, compute_median_ratio, run_on_one_core
from bench.verdicts.score import score_unit
from ci.corpus import TranslationUnit
from harness import parametrize_toolchains

V3, V4 = TARGETS = ("x86-64-v3", "x86-64-v4")


def create_result(native_costs, path_costs, code_bytes, checksums=("same",)):
    timing = Timing(
        RunSamples([10], ["same"]),
        {t: RunSamples([cost], ["fused"]) for t, cost in zip(TARGETS, native_costs, strict=True)},
        {
            path: RunSamples([cost], [*checksums])
            for path, cost in zip(("baseline", *TARGETS), path_costs, strict=True)
        },
    )
    natives = dict.fromkeys(TARGETS, BuildCost(150, 3))
    return ComparisonResult(
        "abc", "key", BuildCost(100, 2), natives, BuildCost(code_bytes, 5), {MEASURED_INPUT: timing}
    )


@pytest.fixture
def print_stored(tmp_path, capsys):
    """Return a function that stores `results` and returns (status, cells by row, text)."""

    def store_and_print(build, results, *arguments):
        for program, result in results.items():
            if result:
                ResultStore(tmp_path / "x86-12").save_result(program, f"{build}-O2", result)
        selection = ["--builds", build, "--levels", "O2", "--programs", ",".join(results)]
        status = command.main(
            [
                "--stored",
                "--toolchain",
                "x86-12",
                "--results",
                str(tmp_path),
                *selection,
                *arguments,
            ]
        )
        text = capsys.readouterr().out
        rows = {}
        for table in text.split("\n\n"):
            if table.startswith("|"):
                header, _, *lines = (
                    [cell.strip(" *") for cell in line.split("|")] for line in table.splitlines()
                )
                for line in lines:
                    rows.setdefault(line[1], {}).update(zip(header, line, strict=True))
        return status, rows, text

    return store_and_print


@pytest.mark.parametrize(
    ("checksums", "expected_equality", "expected_status"),
    [(["same"], "yes", 0), (["other", "same"], "NO", 1)],
)
def test_means_include_programs_without_a_speedup(
    print_stored, checksums, expected_equality, expected_status
):
    results = {
        "zlib": create_result((10, 12), (11, 10, 10), 100),
        "lame": create_result((3.6, 2.5), (10, 6.4, 3.6), 144, checksums),
    }
    status, rows, _ = print_stored("auto", results)
    expected = {
        "Saving kept": "80%",
        f"Kept on {V3}": "50%",
        "Slowest path": "1.100",
        "Growth": "20%",
        "Compile time": "2.50",
        "Output equal": expected_equality,
    }
    assert expected.items() <= rows["All 2, geometric mean"].items()
    assert rows["All 2, median"][f"On {V4}"] == "0.680"
    assert rows["Held-out 1, geometric mean"][f"On {V4}"] == "0.360"
    assert status == expected_status


def test_failed_and_unmeasured_programs_are_named(print_stored):
    results = {
        "zlib": create_result((8, 8), (10, 9, 9), 100),
        "opus": ComparisonFailure("make ended with status 2"),
        "lame": None,
    }
    status, rows, text = print_stored("auto", results)
    assert status == 1
    assert "All 1, geometric mean" in rows
    assert "Failed (auto-O2 against baseline-O2): opus." in text
    assert "Not measured (auto-O2 against baseline-O2): lame." in text


def test_reported_speedup_is_compared_on_the_training_input(print_stored):
    result = create_result((8, 8), (10, 9, 8), 110)
    training = Timing(RunSamples([10], ["a"]), {}, {V4: RunSamples([5], ["a"])})
    result = replace(
        result,
        timings=result.timings | {TRAINING_INPUT: training},
        search=SearchCost(9, 60, 50, 1.9),
    )
    _, rows, _ = print_stored("optimize", {"zlib": result})
    expected = {
        "All builds": "4.50",
        "Timing, wall": "60 s",
        "Same input": "2.000x",
        "Report error": "5.0%",
        "Other input": "1.250x",
    }
    assert expected.items() <= rows["zlib"].items()


def test_chart_draws_a_faster_and_larger_build_above_and_to_the_right(print_stored, tmp_path):
    results = {
        "zlib": create_result((9, 9), (10, 10, 11), 100),
        "lame": create_result((5, 5), (10, 6, 4), 180),
    }
    print_stored("auto", results, "--chart", str(tmp_path / "chart.svg"))
    panel = ElementTree.parse(tmp_path / "chart.svg").findall("{*}g")[-1]
    points = {point.findtext("{*}title"): point for point in panel.findall("{*}circle")}
    slow, fast = points["zlib: -10% saved, 0% more code"], points["lame: 60% saved, 80% more code"]
    assert float(fast.get("cx")) > float(slow.get("cx"))
    assert float(fast.get("cy")) < float(slow.get("cy"))


def test_median_ratio_pairs_the_runs_of_each_round():
    assert compute_median_ratio([2, 4, 90], [4, 8, 3]) == 0.5


def test_timed_commands_run_concurrently_on_one_core(tmp_path):
    # Opening a FIFO blocks until its other end is opened, so neither command can finish alone.
    os.mkfifo(tmp_path / "fifo")
    affinity = os.sched_getaffinity(0)
    script = 'grep Cpus_allowed_list /proc/self/status && : {} "$FIFO"'
    environment = {"FIFO": str(tmp_path / "fifo")}
    processes = run_on_one_core(
        [TimedCommand(["timeout", "60", "sh", "-c", script.format(r)], environment) for r in "<>"]
    )
    assert [process.stdout.split()[-1] for process in processes] == [str(max(affinity))] * 2
    assert os.sched_getaffinity(0) == affinity


@parametrize_toolchains(["x86-12", "a64-15"])
def test_scorer_identifies_redundant_variants(project):
    source = project.write_file(
        "sample.c",
        """
int add(int a, int b) { return a + b; }
static void scale(float *restrict values, int count) { while (count--) *values++ *= 3; }
void scale_twice(float *values, int count) { scale(values, count); scale(values, count + 1); }
""",
    )
    score = score_unit(
        project.toolchain, TranslationUnit(source), project.wide_target, project.directory / "a"
    )
    names = ("variants", "redundant", "found", "wrong", "lost", "changed objects")
    # For AArch64, scale_twice calls the dispatcher and not a variant.
    redundant = 1 if project.toolchain.arch == "x86-64" else 2
    assert [score[name] for name in names] == [3, redundant, redundant, 0, 0, 0]
    assert score["removed"] >= 0.9 * score["removable"] > 0
