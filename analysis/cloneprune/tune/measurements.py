"""Stores the measured gain of each candidate in the report directory."""

import math
import os

from cloneprune.formats.measurement import FILE_NAME, Measurement, serialize_measurements
from cloneprune.formats.syntax import encode_text
from cloneprune.reporting.files import write_atomically
from cloneprune.tune.candidates import TuningBuild
from cloneprune.tune.tuner import TuningResult


def store_measurements(build: TuningBuild, result: TuningResult) -> None:
    measurements = {}
    for function, selected in result.selection.selected.items():
        fraction = result.timings.get_time_fraction(function.original)
        for version in function.candidates:
            measurement = Measurement(fraction, version in selected, version.fault)
            comparison = result.timings.compare_versions(version, function.original)
            if math.isfinite(comparison.gain_margin):
                measurement.gain, measurement.margin = comparison.gain, comparison.gain_margin
            measurements[function.symbol, version.get_estimate().entry.fingerprint] = measurement
    write_atomically(
        os.path.join(build.directory, FILE_NAME), encode_text(serialize_measurements(measurements))
    )
