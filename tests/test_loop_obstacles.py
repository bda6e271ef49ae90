"""The reasons for rejected automatic clones name the loop, its obstacle and the threshold."""

import json
import re

import pytest

from cloneprune import api
from cloneprune.formats.obstacle import ObstacleKind
from cloneprune.formats.report import list_report_paths, read_reports
from harness import ALL_TOOLCHAINS, parametrize_toolchains, run_cloneprune

# Each function is on one line, and its comment gives the expected kind, or x86-64's and AArch64's.
SOURCE = """\
#include <math.h>
#define FOR_I for (int i = 0; i < n; i++)
struct node { struct node *next; long value; };
void consume(int);
float sum(float *a, int n) { float s = 0; FOR_I s += a[i]; return s; } // FLOATING_POINT_SUM
float peak(float *a, int n) { float m = 0; FOR_I m = a[i] > m ? a[i] : m; return m; } // FLOATING_POINT_EXTREMUM
void divide(float *a, int n) { FOR_I a[i] = a[i] > 1 ? 3 / a[i] : 0; } // FLOATING_POINT_EXCEPTION NONE
void root(double *a, int n) { FOR_I a[i] = sqrt(a[i]); } // MATH_ERRNO
void call(int *a, int n) { FOR_I consume(a[i]); } // CALL
void visit(void (*f)(int), int n) { FOR_I f(i); } // INDIRECT_CALL
int find(int *a, int n) { FOR_I if (a[i] == 7) return i; return -1; } // MULTIPLE_EXITS
void scatter(int *a, int *b, int *k, int n) { FOR_I a[i] = b[k[i]] + 1; } // ALIASING
void shift(int *a, int n) { for (int i = 1; i < n; i++) a[i] = a[i - 1] * 3 + a[i]; } // DEPENDENCE
unsigned hash(unsigned *a, int n) { unsigned h = 1; FOR_I h = h * 31 ^ a[i]; return h; } // RECURRENCE
long chase(struct node *p) { long s = 0; for (; p; p = p->next) s += p->value; return s; } // UNKNOWN_TRIP_COUNT
void poke(volatile int *a, int n) { FOR_I a[i] = i; } // SIDE_EFFECT
void quotient(long *restrict a, long *b, int n) { FOR_I a[i] /= b[i]; } // UNSUPPORTED_OPERATION NONE
void count(int *restrict a, unsigned char *b, int n) { FOR_I a[b[i]]++; } // DEPENDENCE
void scale(int *a, int n) { FOR_I a[i] *= 77; } // NONE
"""


def read_verdicts(directory):
    reports = [report for path in list_report_paths(directory) for report in read_reports(path)]
    return {verdict.symbol: verdict for report in reports for verdict in report.verdicts}


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_each_loop_gets_its_obstacle_and_collecting_them_changes_no_code(project):
    project.write_file("a.c", SOURCE)
    reports = project.directory / "reports"
    arguments = ["-O2", "-S", "-o-", "a.c"]
    assembly = project.run_compiler(*arguments, *project.get_auto_flags("--report", reports))
    assert assembly.stdout == project.run_compiler(*arguments, *project.get_auto_flags()).stdout
    assert assembly.stderr == ""
    verdicts = read_verdicts(reports)
    for line, text in enumerate(SOURCE.splitlines(), 1):
        if match := re.fullmatch(r"\w+ (\w+)\(.* // (.*)", text):
            verdict = verdicts[match[1] + project.wide_suffix]
            expected = match[2].split()[0 if project.toolchain.arch == "x86-64" else -1]
            if expected == "NONE":
                assert not verdict.obstacles, verdict.reason
                continue
            if expected == "UNKNOWN_TRIP_COUNT" and project.toolchain.major >= 16:
                # GCC 16 accepts uncounted loops, and then rejects the pointer's recurrence.
                expected = "RECURRENCE"
            (obstacle,) = verdict.obstacles
            assert obstacle.kind.name == expected, (verdict.reason, obstacle.detail)
            assert (obstacle.file, obstacle.line) == ("a.c", line)
            assert 0.5 < obstacle.work_fraction <= 1
            if verdict.prune and "it gains" not in verdict.reason:
                assert verdict.reason.endswith(f"% is required); {obstacle}")


MIXED_SOURCE = """\
void consume(int);
unsigned mixed(unsigned *a, int n) {
  unsigned h = 1;
  for (int i = 0;
       i < n; i++) {
    REPEAT(REPEAT(REPEAT(h = h * 31 ^ a[i];)))
  }
  return h;
}
void log_all(int *a, int n) {
  for (int i = 0; i < n; i++) {
    if (a[i] < 0)
      break;
    consume(a[i]);
  }
}
"""


def test_dump_and_terminal_give_the_same_reason_and_a_v4_row_names_v4(project):
    project.write_file("a.c", "#define REPEAT(x) x x x x\n" + MIXED_SOURCE)
    directory = project.directory / "reports"
    flags = project.get_flags("--auto", "x86-64-v3,x86-64-v4", "--report", directory)
    reasons = {
        symbol: reason.removeprefix("not cloned: ")
        for symbol, (_, reason) in project.collect_verdicts("-O2", "-c", "a.c", flags=flags).items()
    }
    recurrence = "; the loop at a.c:6 computes a value from that of the previous iteration"
    assert reasons["mixed.arch_x86_64_v3"] == (
        "only 0.0% of its work is vectorized (7% is required)" + recurrence
    )
    assert reasons["mixed.arch_x86_64_v4"].startswith("x86-64-v4 would only add")
    assert reasons["mixed.arch_x86_64_v4"].endswith("(30% is required)" + recurrence)
    assert reasons["log_all.arch_x86_64_v4"].endswith("the loop at a.c:12 calls consume")
    table = run_cloneprune("report", directory, "--all").stdout
    assert all(reason in table for reason in reasons.values())
    assert (
        "The loop at a.c:12 calls consume ("
        in run_cloneprune("explain", directory, "log_all").stdout
    )
    (obstacle,) = api.Build(directory).variants()[-1].obstacles
    assert (obstacle.kind, obstacle.line, obstacle.detail) == ("call", 12, "consume")
    functions = json.loads(run_cloneprune("report", directory, "--json").stdout)["functions"]
    assert functions[-1]["variants"][-1]["obstacles"] == [vars(obstacle)]


@pytest.mark.parametrize(
    ("function", "kind", "options"),
    [
        ("sum", ObstacleKind.FLOATING_POINT_SUM, ["-ffast-math"]),
        (
            "peak",
            ObstacleKind.FLOATING_POINT_EXTREMUM,
            ["-ffinite-math-only", "-fno-signed-zeros"],
        ),
        ("divide", ObstacleKind.FLOATING_POINT_EXCEPTION, ["-fno-trapping-math"]),
        ("root", ObstacleKind.MATH_ERRNO, ["-fno-math-errno"]),
    ],
)
def test_the_matching_option_removes_an_obstacle(project, function, kind, options):
    (line,) = [line for line in SOURCE.splitlines() if f" {function}(" in line]
    assert kind.name in line
    project.write_file("a.c", "\n".join([*SOURCE.splitlines()[:2], line]))
    flags = project.get_auto_flags("--relaxed-fp", "--report", project.directory / "r")
    project.run_compiler("-O2", "-c", "a.c", *options, *flags)
    verdict = read_verdicts(project.directory / "r")[function + project.wide_suffix]
    assert not verdict.obstacles and not verdict.prune, verdict.reason
