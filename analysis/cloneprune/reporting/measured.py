"""The measurements that `cloneprune tune` stores in a tuning build's report directory."""

import functools
import os

from cloneprune.errors import FormatError
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.measurement import (
    FILE_NAME,
    Measurement,
    MeasurementKey,
    parse_measurements,
)
from cloneprune.formats.report import Report, translate_parse_errors
from cloneprune.formats.syntax import PARSE_ERRORS, decode_text
from cloneprune.reporting.names import format_percent


@functools.cache
def load_measurements(report: Report) -> dict[str, Measurement]:
    """Return the measurements of the candidates in `report`, keyed by candidate symbol."""
    if not (stored := _read_measurement_file(os.path.dirname(report.path))):
        return {}
    suffixes = {target.name: target.suffix for target in report.plan.targets}
    with translate_parse_errors(report.path):
        entries = [CloneEstimate.from_row(row).entry for row in report.get_rows("offers")]
        return {
            entry.get_candidate_symbol(suffixes[entry.target]): measurement
            for entry in entries
            if (measurement := stored.get((entry.function, entry.fingerprint)))
        }


@functools.cache
def _read_measurement_file(directory: str) -> dict[MeasurementKey, Measurement]:
    if not os.path.exists(path := os.path.join(directory, FILE_NAME)):
        return {}
    with open(path, "rb") as file:
        try:
            return parse_measurements(decode_text(file.read()))
        except (FormatError, *PARSE_ERRORS) as error:
            raise FormatError(f"{path} cannot be read; delete it, or tune again") from error


def format_measurement(measurement: Measurement | None) -> str:
    """Return the measured gain and its margin of error, or "" if there is no margin."""
    if measurement is None or measurement.margin is None:
        return ""
    return f"{format_percent(measurement.gain)} ± {measurement.margin * 100:.0f}"
