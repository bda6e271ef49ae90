"""Unit tests of a tuning build's version selectors and of the tuner's statistics."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloneprune.formats.measurement import Measurement, parse_measurements, serialize_measurements
from cloneprune.reporting.files import load_reports
from cloneprune.tune.candidates import TuningBuild
from cloneprune.tune.session import RunSchedule, Session
from cloneprune.tune.timings import compare_paired_times
from harness import SAMPLE_TOOLCHAINS, parametrize_toolchains

# Covers arguments in every register class and on the stack, a result returned in memory, a COMDAT
# function, a dead function, and an exception.
HEADER = """
#include <cstdarg>
#include <cstdio>
#define LOOP(n) for (int i = 0; i < (n); i++) cells[i] = cells[i] * 3 + i
#define APART __attribute__((noinline))
extern unsigned cells[256];
APART inline void merged(int n) { LOOP(n); }
"""
FIRST_SOURCE = """
#include "header.h"
unsigned cells[256];
struct Big { long words[4]; };
void other(int n), undefined(void);
APART Big many(int n, long b, long c, long d, long e, long f, long g, long h, long k, double x) {
  LOOP(n);
  return {{b + 2 * c + 3 * d, e + 2 * f + 3 * g, h + 2 * k, long(x)}};
}
APART long variadic(int n, ...) {
  va_list rest;
  va_start(rest, n);
  LOOP(n);
  long sum = va_arg(rest, double);
  sum += va_arg(rest, long);
  va_end(rest);
  return sum;
}
APART void throwing(int n) { LOOP(n); if (n % 2) throw n; }
#ifdef DEAD
void dead(int n) { LOOP(n); undefined(); }
#endif
int main(int argc, char **) {
  long sum = 0;
  for (int n = 0; n < 256; n++) {
    Big big = many(n, n + 1, n * 2, n + 3, n * 4, n + 5, n * 6, n + 7, n * argc, n * 1.5);
    sum = sum % 1000003 * 7 + big.words[0] + 5 * big.words[1] + 11 * big.words[2] + big.words[3];
    sum += variadic(n, n * 2.5, n * 9L);
    merged(n), other(n);
    try { throwing(n); } catch (int thrown) { sum += thrown; }
  }
  printf("%ld %u\\n", sum, cells[17]);
}
"""
SECOND_SOURCE = '#include "header.h"\nAPART void other(int n) { merged(n / 2); }\n'


def check_every_version_runs(project, *options):
    project.write_file("header.h", HEADER)
    sources = (
        project.write_file("first.cpp", FIRST_SOURCE),
        project.write_file("second.cpp", SECOND_SOURCE),
    )
    directory = project.directory / "tuning"
    project.run_compiler(
        "-O2",
        *options,
        *sources,
        *project.get_auto_flags("--tune", directory, "--drop", "main"),
        "-o",
        "app",
    )
    expected = project.run_program("app").stdout
    build = TuningBuild(str(directory), load_reports(str(directory)))
    session = Session(str(project.directory / "session"), build)
    versions_by_function = {function: function.versions for function in build.functions.values()}

    def measure_usage(cpu):
        session.write_schedule(RunSchedule(versions_by_function), 200e-6)
        env = {"CLONEPRUNE_TUNING": session.path}
        assert project.run_program("app", cpu=cpu, env=env).stdout == expected
        return session.read_profile().usage

    usage = measure_usage(project.toolchain.old_cpu)
    assert not any(
        version_usage.calls for version, version_usage in usage.items() if version.estimate
    )
    usage = measure_usage(project.toolchain.new_cpu)
    called = {function.name.partition("(")[0] for function in build.list_called_functions()}
    assert called >= {"many", "variadic", "merged", "throwing"}
    for function in build.list_called_functions():
        calls = [usage[version].calls for version in function.versions]
        assert min(calls) > sum(calls) / len(calls) * 0.8


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_calls_are_distributed_evenly_over_versions_and_preserve_arguments(project):
    is_x86 = project.toolchain.arch == "x86-64"
    hardening_option = "-fcf-protection" if is_x86 else "-mbranch-protection=standard"
    check_every_version_runs(
        project, hardening_option, "-g", "-ffunction-sections", "-Wl,--gc-sections", "-DDEAD"
    )


@pytest.mark.parametrize("options", [["-flto"], ["-masm=intel", "-static"]], ids=" ".join)
def test_selectors_work_with_lto_intel_syntax_and_static_linking(project, options):
    check_every_version_runs(project, *options)


@pytest.mark.parametrize("round_count", [2, 5, 30])
def test_confidence_interval_contains_the_true_gain_despite_drift(round_count):
    rng, hit_count, sample_count = random.Random(round_count), 0, 1000
    for _ in range(sample_count):
        speeds = [rng.uniform(0.8, 1.2) for _ in range(round_count)]
        comparison = compare_paired_times(
            [(speed * rng.gauss(0.7, 0.02), speed * rng.gauss(1, 0.02)) for speed in speeds]
        )
        hit_count += abs(comparison.gain - 0.3) <= comparison.gain_margin
    assert 0.92 < hit_count / sample_count < 0.98


def test_single_round_has_an_infinite_margin():
    assert compare_paired_times([(1, 2)]).margin == compare_paired_times([]).margin == math.inf


@given(st.text(), st.text(), st.booleans(), st.none() | st.integers(-9, 1))
def test_measurements_round_trip_through_serialization(symbol, fault, is_chosen, gain):
    measurement = Measurement(0.25, is_chosen, fault)
    if gain is not None:
        measurement.gain, measurement.margin = gain, 0.5
    ((key, parsed),) = parse_measurements(
        serialize_measurements({(symbol, "0f"): measurement})
    ).items()
    assert key == (symbol, "0f") and vars(parsed) == vars(measurement)
