"""`--auto` and `--tune` share one retry rule for a clone that fails validation."""

import pytest

from cloneprune.reporting.files import load_reports

# With FMA, both vector and scalar code give a NaN result another sign than the original does.
NEGATED_FMA = """
void negate(double *restrict out, const double *a, const double *b, const double *c, int count) {
  for (int i = 0; i < count; i++) out[i] = -__builtin_fma(a[i], b[i], c[i]);
}
"""


@pytest.mark.parametrize("mode", ["--report", "--tune"])
def test_a_clone_is_not_recompiled_to_disable_passes_that_changed_nothing(project, mode):
    directory = project.directory / "retries"
    project.write_file("kernel.c", NEGATED_FMA)
    flags = project.get_flags("--auto", "x86-64-v3", "--keep", "negate", mode, directory)
    project.run_compiler("-O2", "-fno-math-errno", "-c", "kernel.c", *flags)
    (report,) = load_reports(str(directory))
    checks = next(iter(report.checks.values()))
    # The retry leaves the loop scalar, after which there is no vector code left to disable.
    assert [check.state for check in checks] == ["differs", "differs"]


def test_a_failed_check_is_not_repeated_for_wider_vectors(project):
    directory = project.directory / "retries"
    project.write_file(
        "kernel.c",
        """void get_signs(int *signs, float *samples, int count) {
               for (int i = 0; i < count; i++) signs[i] = __builtin_signbit(samples[i]);
           }""",
    )
    flags = project.get_flags("--auto", "x86-64-v3,x86-64-v4", "--report", directory)
    project.run_compiler("-O2", "-c", "kernel.c", *flags)
    (report,) = load_reports(str(directory))
    assert [symbol for symbol, checks in report.checks.items() if checks] == [
        "get_signs.arch_x86_64_v3"
    ]
    (verdict,) = [verdict for verdict in report.verdicts if verdict.target == "x86-64-v4"]
    assert not verdict.is_in_object and "signbit at kernel.c:2" in verdict.reason
